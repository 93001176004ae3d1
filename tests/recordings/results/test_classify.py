import csv
import io
import json
import os
import sys
from datetime import datetime

import crowsetta
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondear import api
from pondear.commands import main
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.outputs import LEDGER
from pondear.node_runtime.spreadsheet import from_cell, to_cell
from pondear.recordings.audio import reader
from pondear.recordings.labels.dataset import load

MOTH = "Recorded at 04:59:58 21/05/2025 (UTC+1) by AudioMoth 24A1B2C3D4E5F607"


@pytest.fixture
def model(tmp_path, make_model):
    make_model().save(tmp_path / "m.pondear")
    return tmp_path / "m.pondear"


@pytest.fixture
def card(tmp_path, save, calls):
    save(tmp_path / "card/north/20250521_045958.WAV", calls(4), comment=MOTH)
    save(tmp_path / "card/south/a.flac", calls(3, 48000, hz=900, seed=1), 48000)
    return tmp_path / "card"


def table(text, **options):
    return list(csv.DictReader(io.StringIO(text), **options))


def test_it_lists_what_the_core_accepts(run, model, card):
    path, loaded = card / "north/20250521_045958.WAV", api.load_model(model)
    core = api.Stream(loaded)
    events = [event for event in core.push(reader.read(path, 16000)) + core.flush() if event.accepted]
    listed = json.loads(run("classify", model, path, "--format", "json").stdout)
    assert len(events) >= 4
    assert [(d["file"], d["start"], d["end"], d["label"], d["confidence"]) for d in listed] == [
        (str(path), e.start / 16000, e.end / 16000, loaded.labels[e.label], round(e.confidence, 4))
        for e in events
    ]
    for detection in listed:
        began = datetime.fromisoformat("2025-05-21T04:59:58+01:00")
        assert detection["time"].endswith("+01:00")
        assert (datetime.fromisoformat(detection["time"]) - began).total_seconds() == pytest.approx(
            detection["start"]
        )


def test_csv_json_and_the_api_agree(run, model, card, tmp_path):
    found = api.classify(model, card)
    run("classify", model, card, card / "south/a.flac", "-o", tmp_path / "out.json")
    for rows in (table(run("classify", model, card).stdout), json.loads((tmp_path / "out.json").read_text())):
        assert [(r["file"], float(r["start"]), r["label"], bool(r["time"])) for r in rows] == [
            (d.file, d.start, d.label, d.time is not None) for d in found
        ]
    assert {d.time is None for d in found} == {True, False}
    assert sorted(path.name for path in tmp_path.iterdir()) == [LEDGER, "card", "m.pondear", "out.json"]


def test_thresholds(run, model, card):
    everything = api.classify(model, card)
    label = everything[0].label
    rows = table(run("classify", model, card, "--threshold", f"{label.upper()}=0", "--threshold", "1").stdout)
    assert len(rows) == sum(d.label == label or d.confidence == 1 for d in everything)
    assert len(table(run("classify", model, card, "--threshold", f"{label}=1").stdout)) < len(everything)
    for setting, message in (
        ("newt=0.5", "transmits no 'newt'"),
        ("toad", "has no number"),
        ("toad=80", "0 to 1"),
    ):
        with pytest.raises(PondearError, match=message):
            run("classify", model, card, "--threshold", setting)


def test_silence_gives_valid_empty_results(run, model, save, tmp_path):
    path = save(tmp_path / "a.wav", np.zeros(16000))
    assert json.loads(run("classify", model, path, "--format", "json").stdout) == []
    assert run("classify", model, path).stdout == "file,start,end,label,confidence,time\n"


def test_crowsetta_reads_the_raven_tables_and_audacity_labels(run, model, card, tmp_path):
    found = api.classify(model, card / "south")
    expected = [(d.start, d.end, d.label) for d in found]
    run("classify", model, card, "--format", "raven", "-o", tmp_path / "out")
    run("classify", model, card, "--format", "audacity", "-o", tmp_path / "out")
    raven = crowsetta.formats.bbox.Raven.from_file(tmp_path / "out/south/a.pondear.selections.txt")
    assert [(box.onset, box.offset, box.label) for box in raven.to_bbox()] == expected
    assert list(raven.df["Selection"]) == list(range(1, len(found) + 1))
    track = crowsetta.formats.seq.AudSeq.from_file(tmp_path / "out/south/a.pondear.labels.txt")
    assert list(zip(track.start_times, track.end_times, track.labels, strict=True)) == expected


@pytest.mark.parametrize(
    ("format", "output"), [("raven", "all.txt"), ("audacity", "tracks"), ("csv", "labels.csv")]
)
def test_results_read_back_as_model_labelled_data(run, model, card, format, output):
    found = api.classify(model, card)
    run("classify", model, card, "--format", format, "-o", card / output)
    recordings = load([card], min_confidence=0).recordings
    assert [(s.start, s.end, s.label) for r in recordings for s in r.spans] == [
        (d.start, d.end, d.label) for d in found
    ]
    assert all(recording.model_labelled for recording in recordings)


def test_ravens_times_run_on_across_files(run, model, card):
    rows = table(run("classify", model, card, "--format", "raven").stdout, delimiter="\t")
    shifts = {
        (r["Begin Path"][-4:], round(float(r["Begin Time (s)"]) - float(r["File Offset (s)"]), 3))
        for r in rows
    }
    assert shifts == {(".WAV", 0), ("flac", 4)}


def test_recordings_with_one_stem_get_their_own_tables(run, model, save, calls, tmp_path):
    files = [save(tmp_path / name, calls(1)) for name in ("x/a.wav", "x/a.flac", "y/a.wav")]
    run("classify", model, *files, "--format", "audacity", "-o", tmp_path / "out")
    written = sorted(str(path.relative_to(tmp_path / "out")) for path in (tmp_path / "out").rglob("*.txt"))
    assert written == [f"{name}.pondear.labels.txt" for name in ("x/a.flac", "x/a.wav", "y/a")]


def test_refusals(run, model, card, make_model, tmp_path):
    make_model(inputs=5).save(tmp_path / "table.pondear")
    (tmp_path / "empty").mkdir()
    for arguments, message in (
        ((model, card, "--format", "audacity"), "Give a folder"),
        ((model, card, "-o", card / "south/a.flac"), "would replace"),
        ((model, card, "-o", model), "would replace"),
        ((model, tmp_path / "empty"), "no audio in"),
        ((model, tmp_path / "gone"), "does not exist"),
        ((model, model), "not audio"),
        ((model, card, "--channel", 2), "(?s)no channel 2.*None of the 2 files"),
        ((tmp_path / "table.pondear", card), "no front end"),
    ):
        with pytest.raises(PondearError, match=message):
            run("classify", *arguments)


def test_bad_files_are_named_and_counted_and_the_rest_go_on(run, model, card):
    good = api.classify(model, card)
    content = (card / "north/20250521_045958.WAV").read_bytes()
    for name, part in (
        ("0.WAV", b""),
        ("header.WAV", content[: content.index(b"data") + 8]),
        ("z.WAV", content[:70000]),
    ):
        (card / name).write_bytes(part)
    (card / "link.wav").symlink_to(card / "nowhere")
    result = run("classify", model, card)
    assert (
        len([row for row in table(result.stdout) if "z.WAV" not in row["file"]])
        == len(good)
        < len(table(result.stdout))
    )
    for text in (
        "0.WAV: it is empty",
        "header.WAV: it has a header but no",
        "z.WAV: it is cut off",
        "3 file(s) could not",
    ):
        assert text in result.stderr
    with pytest.warns(UserWarning) as caught:
        api.classify(model, card)
    assert len(caught) == 4


def test_a_folder_that_cannot_be_listed_is_named_and_the_rest_go_on(run, model, card, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path).endswith("north"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    result = run("classify", model, card)
    assert "a.flac" in result.stdout and f"Skipped {card / 'north'}" in result.stderr


def test_a_note_is_not_repeated_for_every_file(run, model, save, calls, tmp_path):
    for number in range(8):
        save(tmp_path / f"{number}.wav", calls(1, 8000), 8000)
    messages = run("classify", model, tmp_path).stderr
    assert messages.count("no sound above 4,000 Hz") == 4 and "5 more file(s)" in messages


@given(st.text(alphabet="'=+-@ \t\ra1"))
def test_a_cell_is_never_a_formula_and_comes_back_unchanged(text):
    assert not to_cell(text).lstrip().startswith(("=", "+", "-", "@"))
    assert from_cell(to_cell(text)) == text


def test_labels_and_file_names_stay_text(run, make_model, save, calls, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    label = '=SUM(1,"$x^$")\t../蛙'
    make_model([label]).save("m.pondear")
    save("@a.wav", calls()).rename(os.fsdecode(b"@caf\xe9.wav"))
    run("classify", "m.pondear", ".", "-o", "out.csv", "--summary", "summary", "--clips", "clips")
    row = table((tmp_path / "out.csv").read_text())[0]
    assert (row["file"], row["label"]) == ("'@caf\\udce9.wav", f"'{label}")
    assert table((tmp_path / "summary/files.csv").read_text())[0].keys() == {
        "file",
        "minutes",
        f"'{label}",
        "problem",
    }
    monkeypatch.setattr(sys, "argv", ["pondear", "classify", "m.pondear", ".", "--format", "raven"])
    with pytest.raises(SystemExit, match="0"):
        main()
    raven = table(capsys.readouterr().out, delimiter="\t")
    assert raven[0]["Annotation"] == "'" + label.replace("\t", " ")
    assert load([tmp_path / "clips"]).classes == [label.replace("\t", " ")]


def test_the_summary_counts_by_species_file_and_hour(run, model, card, tmp_path):
    found = api.classify(model, card)
    (card / "bad.wav").touch()
    run("classify", model, card, "--summary", tmp_path / "s")
    species, files, hours = (
        table((tmp_path / f"s/{name}.csv").read_text()) for name in ("species", "files", "hours")
    )
    labels = [row["label"] for row in species]
    assert [int(row["detections"]) for row in species] == [
        sum(d.label == label for d in found) for label in labels
    ]
    assert [sum(int(row[label]) for label in labels) for row in files[:2]] == [
        sum(name in d.file for d in found) for name in ("north", "south")
    ]
    assert "empty" in files[2]["problem"]
    assert [(row["hour"], row["minutes"], sum(int(row[label]) for label in labels)) for row in hours] == [
        (f"2025-05-21T0{hour}:00+01:00", "0.033", sum(bool(d.time) and d.time.hour == hour for d in found))
        for hour in (4, 5)
    ]
    assert (tmp_path / "s/summary.png").read_bytes().startswith(b"\x89PNG")
