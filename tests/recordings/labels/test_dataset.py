import shutil

import numpy as np
import pytest

from pondear.node_runtime.errors import PondearError
from pondear.recordings.audio import reader
from pondear.recordings.labels import tables
from pondear.recordings.labels.dataset import load, messages
from pondear.recordings.labels.records import Span

CLEAN = """file,start,end,label,group,fold
audio/a.wav,0.5,0.8,Spring Peeper,north,1
audio/a.wav,1.5,1.8,Spring Peeper,north,1
audio/b.wav,0.5,1.75,Toad,south,2
audio/c.wav,,,Toad,south,2
audio/d.wav,0.25,1,Spring Peeper,north,1
"""
HEADER, *ROWS = CLEAN.splitlines()
MESSY = {
    "semicolons": CLEAN.replace(",", ";").replace("0.", "0,").replace("1.", "1,"),
    "tabs": CLEAN.replace(",", "\t"),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"')
    .replace("0.8", '"0,8"')
    .replace("1.5,1.8", '"1,5","1,8"')
    .replace("1.75", '"1,75"')
    .replace("0.25", '"0,25"'),
    "mark and CR LF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "sep=,\nPond survey, by file and species,,,,\n\n" + CLEAN,
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,,,\n\n"),
    "headings": CLEAN.replace(HEADER, "File Name,Start (s),END,Species,Group,Fold"),
    "spaces": CLEAN.replace(",", " , "),
    "case": CLEAN.replace("1,Spring Peeper,north", "1,spring  peeper,North"),
    "hyphens": CLEAN.replace("1,Spring Peeper,north", "1,spring-peeper,north"),
    "Windows paths": CLEAN.replace("audio/", "C:\\Users\\me\\Audio\\").replace("a.wav", "A.WAV"),
    "relative Windows paths": CLEAN.replace("audio/", ".\\audio\\"),
    "bare names": CLEAN.replace("audio/", "").replace(".wav", ""),
    "order, repeats and comments": "\n".join([HEADER, *ROWS[::-1], "# second visit", HEADER, ROWS[0]]),
    "whole numbers with a point": CLEAN.replace(",1\n", ",1.0\n"),
    "clock times": CLEAN.replace("1.5,1.8", "0:01.5,00:00:01.8"),
}


@pytest.fixture
def pond(tmp_path, save, calls):
    for seed, name in enumerate("abcd"):
        save(tmp_path / f"audio/{name}.wav", calls(seed=seed))
    return tmp_path


def labelled(folder, text, **options):
    (folder / "labels.csv").write_bytes(text.encode())
    return load([folder], **options)


def test_a_labels_file(pond):
    found = labelled(pond, CLEAN)
    a, b, c, _ = found.recordings
    assert found.classes == ["Spring Peeper", "Toad"]
    assert a.spans == (Span(0.5, 0.8, "Spring Peeper"), Span(1.5, 1.8, "Spring Peeper"))
    assert (a.path, a.seconds, a.rate, a.group, a.fold, a.label) == (
        pond / "audio/a.wav",
        3,
        16000,
        "north",
        "1",
        None,
    )
    assert (b.group, c.group, c.label, c.spans) == ("south", "south", "Toad", ())
    assert not a.complete and not a.model_labelled
    assert load([pond / "labels.csv"]) == found


def test_a_models_spelling_of_a_class_joins_the_persons(tmp_path, save, calls):
    """As when checked clips are added to a person's own folders."""
    folders = [
        "Fowler's Toad",
        "Fowler's Toad",
        "fowlers-toad",
        "-fowlers_toad",
        "A-B",
        "AB",
        "call-1-2",
        "call-12",
    ]
    for seed, folder in enumerate(folders):
        save(tmp_path / folder / f"{seed}.wav", calls(seed=seed))
    found = load([tmp_path])
    assert found.classes == ["A-B", "AB", "Fowler's Toad", "background", "call-1-2", "call-12"]
    assert [each.absent for each in found.recordings if each.absent] == [("Fowler's Toad",)]
    assert '"fowlers-toad" is read as "Fowler\'s Toad".' in found.notes


@pytest.mark.parametrize("form", MESSY)
def test_a_messy_labels_file_reads_as_the_clean_one(pond, form):
    assert labelled(pond, MESSY[form]).recordings == labelled(pond, CLEAN).recordings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1.75", "soon"), 'line 4: end is "soon", not a number'),
        (CLEAN.replace("1.75", "0.1"), "line 4: the span from 0.5 to 0.1 s ends before"),
        (CLEAN.replace("1.75", '"1,750"'), 'line 4: "1,750" and "0.5" on line 2 have different marks'),
        (CLEAN.replace("1.75", "1,75"), "line 4: the row has more cells"),
        (CLEAN.replace("0.8,Spring", '0.8,"Spring'), "line 2: a quote is not closed"),
        (
            CLEAN.replace("label", "what"),
            "line 1: there is no column of labels. The columns are: file, start, end, what",
        ),
        (CLEAN.replace("group", "label"), 'two columns are called "label"'),
        (CLEAN.replace("start,end", "start_ms,end_ms"), '"start_ms" and "end_ms" may be times'),
        (
            CLEAN + "audio/c.wav,,,background,south,2",
            'line 7: audio/c.wav is background here, but "Toad" on line 5',
        ),
        (CLEAN + "audio/d.wav,2,3,Toad,north,2", 'line 7: audio/d.wav has the fold "2", but "1" on line 6'),
        (CLEAN + ",2,3,Toad", "line 7: file is empty"),
        (CLEAN.replace("audio/", "elsewhere/"), "named on line 2 of labels.csv, but was not found"),
        (
            'file,start,end,label\na.wav,0,"1,234",Toad',
            'the comma in "1,234" may be decimal or part thousands',
        ),
        (HEADER, "no rows below its header"),
        ("", "labels.csv has no header"),
    ],
)
def test_an_ambiguous_labels_file_gets_its_line_and_cause(pond, text, message):
    with pytest.raises(PondearError) as error:
        labelled(pond, text)
    assert message in str(error.value)


def test_other_encodings_and_workbooks_get_the_fix(pond):
    (pond / "labels.csv").write_text(CLEAN, encoding="utf-16")
    with pytest.raises(PondearError, match="CSV UTF-8"):
        load([pond])
    (pond / "labels.csv").rename(pond / "labels.xlsx")
    with pytest.raises(PondearError, match="is a workbook"):
        load([pond])


def test_a_name_that_two_files_have_is_refused(pond, save, calls):
    save(pond / "more/a.wav", calls(seed=9))
    with pytest.raises(PondearError, match="line 2: this could be about"):
        labelled(pond, "file,label\na.wav,Toad")


def test_what_is_not_used_is_named(pond):
    (pond / "audio/b.wav").write_bytes(b"")
    found = labelled(pond, "file,start,end,label\na,0,1,x\na,7,8,x\na,1,2,\nb,0,1,y\nc,2,9,y\ngone.wav,0,1,y")
    assert [r.spans for r in found.recordings] == [(Span(0, 1, "x"),), (Span(2, 3, "y"),)]
    assert [(path.name, why[:11]) for path, why in found.skipped] == [
        ("b.wav", "it is empty"),
        ("d.wav", "labels.csv "),
        ("gone.wav", "it is named"),
    ]
    assert "have no label" in found.notes[0] and "start after the end" in found.notes[1]


def test_a_file_that_would_fail_in_training_is_skipped_and_a_cut_one_has_its_true_length(
    tmp_path, save, calls
):
    content = save(tmp_path / "x/cut.flac", np.c_[calls(8), calls(8)]).read_bytes()
    (tmp_path / "x/cut.flac").write_bytes(content[: len(content) // 2])
    (tmp_path / "x/zeroed.flac").write_bytes(content[:8400] + bytes(20000))
    save(tmp_path / "x/mono.wav", calls())
    found = load([tmp_path], channel=2)
    assert [r.seconds for r in found.recordings] == [pytest.approx(4, abs=0.5)]
    assert [path.name for path, _ in found.skipped] == ["mono.wav", "zeroed.flac"]


def test_class_folders_and_background(tmp_path, save, calls):
    names = [
        "d/toad/1.wav",
        "d/toad/site/2.flac",
        "d/Wood Frog/1.wav",
        "d/Wood Frog/2.wav",
        "d/wood  frog/3.wav",
    ]
    for seed, name in enumerate([*names, "d/BACKGROUND/1.wav", "d/loose.wav", "noise/rain/1.mp3"]):
        save(tmp_path / name, calls(1, seed=seed))
    (tmp_path / "d/README.txt").write_bytes(b"Recorded at the caf\xe9")
    (tmp_path / "d/credits.csv").write_text("file,species,author\n1.wav,toad,unknown")
    found = load([tmp_path / "d"], background=[tmp_path / "noise", tmp_path / "d/BACKGROUND"])
    assert [r.label for r in found.recordings] == [
        "background",
        *["Wood Frog"] * 2,
        "toad",
        "toad",
        "Wood Frog",
        "background",
    ]
    assert len({r.group for r in found.recordings}) == 7
    assert [path.name for path, _ in found.skipped] == ["loose.wav"]


def test_a_labels_file_under_another_name_outranks_folders_that_are_not_its_classes(pond):
    (pond / "night 2").mkdir()
    (pond / "audio/b.wav").rename(pond / "night 2/b.wav")
    (pond / "survey.csv").write_text("filename,category\na.wav,frog\nb.wav,toad")
    assert load([pond]).classes == ["frog", "toad"]


def test_a_group_column_that_nothing_has_is_refused(pond):
    with pytest.raises(PondearError, match='No table here has a column "site"'):
        load([pond], group="site")


@pytest.mark.parametrize(("name", "message"), [("missing", "does not exist"), (".", "holds no audio")])
def test_no_data(tmp_path, name, message):
    with pytest.raises(PondearError, match=message):
        load([tmp_path / name])


def test_copies_in_any_format_share_a_group_and_a_fold(pond, save, calls):
    original = reader.read(pond / "audio/a.wav", 44100) / 32768
    shutil.copy(pond / "audio/a.wav", pond / "audio/same.wav")
    save(pond / "audio/quiet.flac", original / 10, 44100)
    save(pond / "audio/lossy.mp3", original, 44100)
    names = ["a.wav", "b.wav", "c.wav", "lossy.mp3", "quiet.flac", "same.wav"]
    found = labelled(
        pond, "file,label,group,fold\n" + "".join(f"{name},x,g{i},{i}\n" for i, name in enumerate(names))
    )
    assert [(r.group, r.fold) for r in found.recordings] == [
        ("g0", "0"),
        ("g1", "1"),
        ("g2", "2"),
        *[("g0", "0")] * 3,
    ]


def test_the_same_call_over_other_noise_is_not_a_copy(tmp_path, save, calls):
    for seed in range(4):
        save(tmp_path / f"x/{seed}.wav", calls(seed=0) + calls(seed=seed + 1, hz=0))
    assert len({r.group for r in load([tmp_path]).recordings}) == 4


def test_limits(pond, monkeypatch):
    with pytest.raises(PondearError, match="251 classes, and the limit is 250"):
        labelled(pond, "file,start,end,label\n" + "".join(f"a,0,1,c{i}\n" for i in range(251)))
    with pytest.raises(PondearError, match="5,000 columns, and the limit is 4,200"):
        labelled(pond, ",".join(f"c{i}" for i in range(5000)))
    monkeypatch.setattr(tables, "MAX_ROWS", 4)
    with pytest.raises(PondearError, match="more than 4 rows"):
        labelled(pond, CLEAN)


def test_real_data(data):
    birds = load([data / "birds"])
    assert (len(birds.recordings), len(birds.classes), birds.skipped) == (555, 24, ())
    assert len({r.group for r in birds.recordings}) == 555
    assert sum(r.label == "background" for r in birds.recordings) == 100


def test_an_empty_class_folder_is_named(write_pcm16, tmp_path):
    for name in "toad", "wood-frog", ".git":
        (tmp_path / name).mkdir()
    write_pcm16(tmp_path / "toad" / "a.wav", np.arange(8000))
    assert messages(load([tmp_path])) == [
        f"{tmp_path / 'wood-frog'}: it holds no audio, so wood-frog is not a class."
    ]
