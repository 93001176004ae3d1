"""A column, cell or file that might change what is labelled is understood, or named."""

import shutil

import pytest

from pondear import api
from pondear.node_runtime.errors import PondearError
from pondear.recordings.labels.dataset import load
from pondear.recordings.labels.records import Span
from pondear.recordings.results.clips import cut_clip

BIRDNET = "Start (s),End (s),Scientific name,Common name,Confidence\n"


@pytest.fixture
def data_of(tmp_path, save, calls):
    """Loads a folder with these recordings and text files."""

    def make(recordings, texts=(), **options):
        for seed, name in enumerate(recordings.split("|")):
            save(tmp_path / name, calls(seed=seed))
        for name, text in dict(texts).items():
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load([tmp_path], **options)

    return make


def said(found):
    return "\n".join([*found.notes, *(f"{path} {why}" for path, why in found.skipped)])


@pytest.mark.parametrize(
    "results",
    [
        {"pond.pondear.labels.txt": "0.4\t0.9\tnewt\n"},
        {"pond.BirdNET.results.csv": BIRDNET + "0,3,Bufo,Newt,0.9"},
        {"labels.csv": "file,start,end,label,confidence\npond.wav,0.4,0.9,newt,0.9"},
    ],
)
def test_a_persons_marks_outrank_a_models(data_of, results):
    found = data_of("pond.wav", {"pond.txt": "0.5\t0.8\ttoad\n"} | results)
    assert [(r.spans, r.model_labelled) for r in found.recordings] == [((Span(0.5, 0.8, "toad"),), False)]
    assert "1 row(s) are a model's" in said(found)


def test_a_persons_empty_track_or_listing_outranks_a_model(data_of, tmp_path):
    results = {"a.pondear.labels.txt": "0\t1\tnewt\n"}
    assert data_of("a.wav", results | {"a.txt": ""}, complete=True).classes == ["background"]
    (tmp_path / "a.txt").unlink()
    assert data_of("a.wav", {"survey.csv": "file,species\na.wav,toad"}).classes == ["toad"]


@pytest.mark.parametrize(
    ("format", "output"), [("raven", "."), ("audacity", "toad/a.txt"), ("csv", "labels.csv")]
)
def test_class_folders_outrank_our_own_results(data_of, tmp_path, make_model, format, output):
    data_of("toad/a.wav|frog/b.wav|frog/c.wav")
    model = make_model(["Wood Frogs"] if format == "csv" else ["newt"])
    audio = tmp_path / "toad/a.wav" if format == "audacity" else tmp_path
    api.classify_archive(model, audio, tmp_path / output, format=format)
    assert [r.label for r in load([tmp_path]).recordings] == ["frog", "frog", "toad"]


def test_folders_that_are_taken_for_sites_are_named(data_of):
    results = {
        f"{name}.BirdNET.results.csv": BIRDNET + "0,3,Bufo,Toad,0.9" for name in ("north/a", "south/b")
    }
    found = data_of("north/a.wav|south/b.wav", results)
    assert found.classes == ["Toad"] and "(north, south) are not taken as classes" in said(found)


@pytest.mark.parametrize(
    "columns",
    [
        "t_min,t_max",
        "Start time (sec),End time (sec)",
        "onset_s,offset_s",
    ],
)
@pytest.mark.parametrize("name", ["labels.csv", "a.csv"])
def test_times_under_other_names(data_of, columns, name):
    found = data_of("a.wav", {name: f"file,{columns},label\na.wav,0.5,2.5,toad"})
    assert found.recordings[0].spans == (Span(0.5, 2.5, "toad"),)


@pytest.mark.parametrize(
    ("columns", "cells"),
    [("debut,fin", "0.5,2.5"), ("from,to", "1,2"), ("von,bis", "0:00.5,0:02"), ("position,duration", "2,1")],
)
def test_columns_that_look_like_times_are_never_dropped(data_of, columns, cells):
    with pytest.raises(PondearError, match=f'"{columns.split(",")[0]}" and .* may be times'):
        data_of("a.wav", {"labels.csv": f"file,{columns},label\na.wav,{cells},toad"})


def test_other_columns_are_named(data_of):
    table = "file,label,lat,lon,low_hz,high_hz,second species,empty\na.wav,toad,1.5,2.5,100.5,900,frog,"
    found = data_of("a.wav", {"labels.csv": table})
    assert "not used: lat, lon, low_hz, high_hz, second species." in said(found)


@pytest.mark.parametrize(
    "scores",
    [
        ("0.9", "0.3", "NA"),
        ("0.9", "0.3", ""),
        ("90", "30", "NA"),
        ("90%", "0.7 %", "nan"),
        ("91.5", "3", "NA"),
    ],
)
@pytest.mark.parametrize("name", ["a.BirdNET.results.csv", "a.csv"])
def test_missing_confidences_and_percentages(data_of, scores, name):
    rows = "".join(f"{i},{i + 1},X y,c{i},{score}\n" for i, score in enumerate(scores))
    found = data_of("a.wav", {name: BIRDNET + rows})
    assert (found.classes, found.recordings[0].model_labelled) == (["c0"], True)
    assert "1 row(s) have no confidence" in said(found)


def test_a_row_that_a_person_added_to_results_is_used(data_of):
    table = "file,start,end,label,confidence\na.wav,0,1,newt,0.2\na.wav,1,2,toad,"
    assert data_of("a.wav", {"labels.csv": table}).classes == ["toad"]


def test_a_slip_in_a_confidence_gets_its_line(data_of):
    with pytest.raises(PondearError, match='line 4: the confidence is "7"'):
        data_of("a.wav", {"a.csv": BIRDNET + "0,1,X,a,0.9\n1,2,X,a,0.3\n2,3,X,a,7"})


def test_a_persons_verdict_on_a_models_rows(data_of):
    rows = "0,1,X,a,0.9,no\n1,2,X,b,0.2,Yes\n2,3,X,c,0.9,"
    assert data_of("a.wav", {"a.csv": BIRDNET.replace("\n", ",Correct\n") + rows}).classes == ["b", "c"]


def test_missing_values(data_of):
    table = "file,start,end,label,group,fold\na.wav,NA,NA,toad,NA,NA\nb.wav,0,1,NA,x,1\nb.wav,1,2,frog,x,1"
    found = data_of("a.wav|b.wav", {"labels.csv": table})
    assert [(r.labels, r.group, r.fold) for r in found.recordings] == [
        (["toad"], "a.wav", None),
        (["frog"], "x", "1"),
    ]


@pytest.mark.parametrize("name", ["survey.csv", "survey.txt", "north/survey.csv"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_listing_that_is_not_utf8_is_refused(data_of, name, encoding):
    listing = "file,label\na.wav,crapaud épineux\nb.wav,rainette".encode(encoding)
    with pytest.raises(PondearError, match=rf"{name} is not UTF-8.*CSV UTF-8"):
        data_of("north/a.wav|south/b.wav", {name: listing})


def test_a_listing_in_each_sites_folder(data_of):
    listings = {"north/labels.csv": "file,label\na.wav,toad", "south/list.txt": "file\tlabel\na.wav\tfrog"}
    assert [r.label for r in data_of("north/a.wav|south/a.wav", listings).recordings] == ["toad", "frog"]


def test_a_listing_adds_groups_to_class_folders(data_of):
    found = data_of("frog/b.wav|toad/a.wav", {"meta.csv": "file,label,group\na.wav,toad,x\nb.wav,frog,x"})
    assert [(r.label, r.group) for r in found.recordings] == [("frog", "x"), ("toad", "x")]


@pytest.mark.parametrize("name", ["survey.xlsx", "survey.csv", "north/a.TextGrid", "north/a.txt"])
def test_a_file_that_is_not_read_is_named(data_of, name):
    assert name in said(data_of("north/a.wav|south/b.wav", {name: "file,art\na.wav,toad"}))


def test_annotations_beside_a_labels_file_are_named(data_of):
    assert "a.txt: not read" in said(data_of("a.wav", {"labels.csv": "file,label\na,x", "a.txt": "0\t1\ty"}))


@pytest.mark.parametrize("line", ["O.5\t1\ttoad", "0.5.1\t1.x\ttoad", "n/a\t1\ttoad", "0,5s;1;toad"])
@pytest.mark.parametrize("rest", ["", "\n1\t2\ttoad"])
def test_a_bad_number_on_the_first_line_of_a_track(data_of, line, rest):
    with pytest.raises(PondearError, match=r"a.txt, line 1: the start is"):
        data_of("a.wav", {"a.txt": line + rest})


def test_a_group_in_several_folds_is_refused(data_of, tmp_path):
    with pytest.raises(PondearError, match='group "north" is in the folds 1 and 2'):
        data_of("a.wav|b.wav", {"labels.csv": "file,label,group,fold\na,x,north,1\nb,x,north,2"})
    (tmp_path / "features.csv").write_text("f1,f2,label,group,fold\n1.5,2,x,north,1\n2.5,3,x,north,2")
    with pytest.raises(PondearError, match='group "north"'):
        load([tmp_path / "features.csv"])


def test_groups_that_a_copy_joins_get_one_fold(data_of, tmp_path):
    data_of("x/a.wav|x/c.wav")
    shutil.copy(tmp_path / "x/a.wav", tmp_path / "x/b.wav")
    (tmp_path / "labels.csv").write_text("file,label,group,fold\na,x,north,1\nb,x,south,2\nc,x,south,2")
    assert {(r.group, r.fold) for r in load([tmp_path]).recordings} == {("north", "1")}


def test_repeated_rows_and_overlapping_spans_give_several_labels(data_of):
    rows = 'a,,,toad\na,,,frog\na,,,Toad\nb,0,2,toad\nb,1,3,frog\nc,0,1,toad;frog\nd,,,"toad, frog"'
    a, b, c, d = data_of(
        "a.wav|b.wav|c.wav|d.wav", {"labels.csv": "file,start,end,label\n" + rows}
    ).recordings
    assert (a.label, a.further_labels) == (d.label, d.further_labels) == ("frog", ("toad",))
    assert b.spans == (Span(0, 2, "toad"), Span(1, 3, "frog"))
    assert c.spans == (Span(0, 1, "frog"), Span(0, 1, "toad"))


def test_birdnets_folders(data_of):
    found = data_of("-Toad/1.wav|Frog, Green/1.wav|newt,toad/1.wav|noise/1.wav|toad/1.wav|toad, newt/1.wav")
    assert [(r.labels, r.absent) for r in found.recordings] == [
        (["background"], ("toad",)),
        (["Frog, Green"], ()),
        (["newt", "toad"], ()),
        (["noise"], ()),
        (["toad"], ()),
        (["newt", "toad"], ()),
    ]
    assert 'call it "background"' in said(found)


def test_sound_without_a_class_that_the_data_lacks_is_no_background(data_of):
    """A rejected label's clip most often holds another species."""
    rejected, toad = data_of("-newt/1.wav|toad/1.wav").recordings
    assert (rejected.absent, rejected.has_background, toad.has_background) == (("newt",), False, False)


def test_clips_of_one_call_join_and_know_their_site(tmp_path, save, calls):
    one, other = (save(tmp_path / f"{seed}.wav", calls(seed=seed)) for seed in (1, 2))
    for source, folder in ((one, "toad"), (one, "a%2Cb"), (one, "-newt"), (other, "-toad")):
        cut_clip(source, 1.5, 1.8, tmp_path / "checked" / folder / "clip.wav", site="north pond")
    found = load([tmp_path / "checked"]).recordings
    assert [(r.labels, r.absent, r.site) for r in found] == [
        (["a,b", "toad"], (), "north pond"),
        (["background"], ("toad",), "north pond"),
    ]
    assert len({r.group for r in found}) == 2
    assert {r.group for r in load([tmp_path / "checked"], group="site").recordings} == {"north pond"}


def test_marks_on_a_time_expanded_file_are_in_its_played_time(data_of, tmp_path):
    data_of("x/a.wav")
    path = tmp_path / "x/a.wav"
    path.write_bytes(path.read_bytes() + b"guan\6\0\0\0TE: 10")
    path.with_suffix(".txt").write_text("1\t2\ttoad")
    assert load([tmp_path]).recordings[0].spans == (Span(0.1, 0.2, "toad"),)


def test_background_alone(tmp_path, save, calls):
    save(tmp_path / "20240412_200000.wav", calls())
    (recording,) = load([], background=[tmp_path]).recordings
    assert (recording.label, recording.start.hour) == ("background", 20)


def test_of_reviewed_clips_only_the_checked_are_read(data_of, tmp_path):
    names = "frog/a.wav|clips/newt/b.wav|clips/checked/toad/c.wav"
    found = data_of(names, {"clips/.pondear-clips": "", "clips/checked/.pondear-clips": ""})
    assert found.classes == ["frog", "toad"] and "b.wav" in said(found)
    found = load([tmp_path / "clips"])
    assert found.classes == ["toad"] and "only the clips in checked/" in said(found)
