import shutil

import pytest

from pondear.node_runtime.errors import PondearError
from pondear.recordings.labels.annotations import AnnotationFile
from pondear.recordings.labels.dataset import load
from pondear.recordings.labels.records import Span

RAVEN = "Selection|View|Channel|Begin Time (s)|End Time (s)|Low Freq (Hz)|High Freq (Hz)"
SPANS = (Span(0.5, 0.75, "toad"), Span(1.5, 2.0, "wood frog"))


@pytest.fixture
def annotate(tmp_path, save, calls):
    """Writes tables, with | for a tab, beside two recordings, and loads the folder."""
    save(tmp_path / "a.wav", calls())
    save(tmp_path / "a_2.wav", calls(seed=1))

    def write(tables, **options):
        for name, text in tables.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text.replace("|", "\t"))
        return load([tmp_path], **options)

    return write


def raven(column, *labels):
    rows = "1|Spectrogram 1|1|0.5|0.75|100|900|{}\n2|Spectrogram 1|1|1.5|2|100|900|{}"
    return f"{RAVEN}|{column}\n{rows.format(*labels)}"


@pytest.mark.parametrize("column", ["Species", "Annotation", "Common Name", "Art|"])
@pytest.mark.parametrize(
    "name", ["a.Table.1.selections.txt", "tables/A.selections.txt", "a.wav.txt", "a_labels.csv"]
)
def test_ravens_label_column_and_recording_are_found(annotate, column, name):
    found = annotate({name: raven(column, "toad", "wood frog")})
    assert [(r.path.name, r.spans) for r in found.recordings] == [("a.wav", SPANS)]
    assert [(path.name, why) for path, why in found.skipped] == [("a_2.wav", "it has no annotation file.")]


def test_an_unclear_label_column_is_asked_for(annotate):
    table = {"a.txt": raven("Art|Call", "toad|song", "wood frog|song")}
    with pytest.raises(PondearError, match=r"a.txt, line 1.*Art, Call. Name it with --label"):
        annotate(table)
    assert annotate(table, label="art").recordings[0].spans == SPANS


def test_an_empty_label_column_gives_way_to_a_filled_one(annotate):
    assert (
        annotate({"a.txt": raven("Species|Annotation", "|toad", "|wood frog")}).recordings[0].spans == SPANS
    )


def test_a_row_per_view_is_one_span(annotate):
    rows = ["1|Waveform 1|1|0,5|0,75|0|8000|", "1|Spectrogram 1|1|0,5|0,75|0|900|toad"]
    rows += ["2|Waveform 1|1|1,5|2|0|8000|wood frog", "2|Spectrogram 1|1|1,5|2|0|900|wood frog"]
    found = annotate({"a.txt": "\n".join([f"{RAVEN}|Species", *rows])})
    assert (found.recordings[0].spans, found.notes) == (SPANS, ())


def test_a_table_over_several_files_uses_the_offsets(annotate):
    rows = "1|S|1|2.5|3.5|0|9|D:\\card\\a.wav|2.5|toad\n2|S|1|4.5|5|0|9|D:\\card\\a_2.wav|1.5|wood frog"
    found = annotate({"night.txt": f"{RAVEN}|Begin Path|File Offset (s)|Species\n{rows}"})
    assert [r.spans for r in found.recordings] == [(Span(2.5, 3, "toad"),), SPANS[1:]]
    with pytest.raises(PondearError, match=r"File Offset \(s\)"):
        annotate({"night.txt": f"{RAVEN}|Begin Path|Other|Species\n{rows}"})


def test_audacity_with_frequencies_and_points(annotate):
    found = annotate(
        {
            "a_2.txt": "0,5|0,75|toad\r\n\\|100,0|900,0\r\n\r\n1,75|1,75|wood frog\r\n",
            "a.txt": "1.75|wood frog",
        }
    )
    assert [r.spans for r in found.recordings] == [SPANS[1:], SPANS]


@pytest.mark.parametrize(
    "text",
    [
        'Pond, night 2\n\n"0.5"|"0.75"|"toad"\n"1.5"|"2"|"wood frog"',
        "0,5;0,75;toad\n1,5;2;wood frog",
        "0.5,0.75,toad\n1.5,2,wood frog",
        "start|end|label\n0.5|0.75|toad\n1.5|2|wood frog",
    ],
)
def test_audacity_labels_saved_again_by_a_spreadsheet(annotate, text):
    assert annotate({"a.txt": text}).recordings[0].spans == SPANS


def test_a_faulty_end_is_not_taken_for_a_point_label(annotate):
    with pytest.raises(PondearError, match='line 2: the end is "n/a"'):
        annotate({"a.txt": "0|1|toad\n1|n/a|toad"})


def test_an_annotation_is_not_given_to_a_recording_with_a_like_name(annotate, save, calls, tmp_path):
    save(tmp_path / "south/b.wav", calls(seed=2))
    found = annotate(dict.fromkeys(("a_2.txt", "a_north.txt", "a.3.txt", "south/a_labels.txt"), "0|1|toad"))
    assert [recording.path.name for recording in found.recordings] == ["a_2.wav"]


def test_unmarked_time_is_background_only_if_the_marks_are_complete(annotate):
    tables = {"a.txt": raven("Species", "toad", "wood frog"), "a_2.txt": RAVEN}
    assert annotate(tables).classes == ["toad", "wood frog"]
    marked, empty = annotate(tables, complete=True).recordings
    assert (marked.spans, marked.complete, empty.label) == (SPANS, True, "background")
    assert marked.seconds_by_label() == {"toad": 0.25, "wood frog": 0.5, "background": 2.25}


BIRDNET = {
    "a.BirdNET.results.csv": "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
    "0.0,1.0,Bufo bufo,Toad,0.9,/mnt/a.wav\n1.0,2.0,Rana rana,Frog,0.3,/mnt/a.wav",
    "a.BirdNET.selection.table.txt": f"{RAVEN}|Common Name|Species Code|Confidence|"
    "Begin Path|File Offset (s)\n"
    "1|S|1|0|1|0|9|Toad|toad1|0.9|a.wav|0\n2|S|1|1|2|0|9|Frog|frog1|0.3|a.wav|1\n3|S|1|2|3|0|9|nocall|nocall|1.0|a.wav|2",
    "a.BirdNET.results.txt": "0|1|Bufo bufo_Toad|0.9\n1|2|Rana rana, Frog|0.3",
    "a.old.BirdNET.results.txt": "0|1|Bufo bufo, Toad, 0.9\n1|2|Rana rana, Frog, 0.3",
}


@pytest.mark.parametrize("names", [*([name] for name in BIRDNET), list(BIRDNET)])
def test_birdnet_results_are_model_labelled_and_have_a_lowest_confidence(annotate, names):
    tables = {name: BIRDNET[name] for name in names}
    found = annotate(tables)
    assert found.recordings[0].spans == (Span(0, 1, "Toad"),)
    assert found.recordings[0].model_labelled and "model-labelled" in found.notes[-1]
    assert annotate(tables, min_confidence=0.3).classes == ["Frog", "Toad"]
    # A doubtful call is neither its species nor background.
    doubted = annotate(tables, complete=True).recordings[0]
    assert (doubted.spans, doubted.complete) == ((Span(0, 1, "Toad"), Span(2, 3, "background")), False)


def test_a_persons_grades_are_not_a_models_confidence(annotate):
    recording = annotate({"a.txt": raven("Species|Confidence", "toad|0", "wood frog|3")}).recordings[0]
    assert (recording.spans, recording.model_labelled) == (SPANS, False)


def test_class_folders_outrank_a_models_results(tmp_path, save, calls):
    save(tmp_path / "toad/a.wav", calls())
    save(tmp_path / "frog/b.wav", calls(seed=1))
    (tmp_path / "toad/a.pondear.labels.txt").write_text("0\t1\tfrog\n")
    assert [(r.label, r.model_labelled) for r in load([tmp_path]).recordings] == [
        ("frog", False),
        ("toad", False),
    ]


def test_audacitys_default_name_serves_a_lone_recording(tmp_path, save, calls):
    save(tmp_path / "a.wav", calls())
    (tmp_path / "Labels 1.txt").write_text("0.5\t0.75\ttoad\n1.5\t2\twood frog\n")
    assert load([tmp_path]).recordings[0].spans == SPANS


def test_real_annotation_files(data, tmp_path):
    for path in (data / "annotations").glob("*.txt"):
        marks = AnnotationFile(path).marks()
        rows = [line for line in path.read_text().splitlines() if line[:1].isdigit()]
        assert len(marks) == len(rows), path
        assert sum(not mark.label for mark in marks) == path.name.startswith("MSD")  # one row there is blank
        assert all((mark.confidence is not None) == ("BirdNET" in path.name) for mark in marks)
    for name in ("spinetail.txt", "spinetail.wav"):
        shutil.copy(data / "annotations" / name, tmp_path)
    assert load([tmp_path]).recordings[0].spans[:2] == (
        Span(0.101385, 0.36752, "SP"),
        Span(0.506924, 3.041545, "CRER"),
    )
