import csv
import re
import shlex
from pathlib import Path

import numpy as np

from pondear.commands.demo import _spare
from pondear.node_runtime.model.file import load_model
from pondear.recordings.labels.records import AudioSet, Recording

from ..train.conftest import lightened


def test_the_demo_needs_no_data(tmp_path, capsys, exit_of):
    with lightened(steps=300):
        assert not exit_of("demo")
    printed, folder = capsys.readouterr().out, tmp_path / "pondear-demo"
    commands = [shlex.split(line)[2:] for line in printed.splitlines() if line.startswith("$ ")]
    assert [words[0] for words in commands] == ["train", "classify", "export", "export", "export", "simulate"]
    assert "synthetic calls" in printed
    assert "Days on" in printed and "nrf52840: it fits" in printed
    assert 0 < float(re.search(r"Seconds on air, of 30 +([\d.]+)", printed)[1]) <= 30
    assert "synthetic calls" in (folder / "synthetic-pond.html").read_text(encoding="utf-8")
    assert all((folder / f"synthetic-pond{ending}").exists() for ending in ("-c", ".tflite", ".onnx"))

    unheard, model = Path(commands[1][2]), load_model(folder / "synthetic-pond.pondear")
    assert model.evaluation["items"] == len(list(folder.rglob("*.wav"))) - 1
    assert model.id in (folder / "synthetic-pond.html").read_text(encoding="utf-8")
    with (folder / "detections.csv").open(encoding="utf-8-sig") as file:
        assert {row["label"] for row in csv.DictReader(file)} == {unheard.parent.name}


def test_it_runs_again_on_a_table_but_not_over_a_users_file(tmp_path, monkeypatch, capsys, exit_of):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # workers would take longer to start than this to train
    values = np.random.default_rng(0).standard_normal((40, 6))
    rows = [
        f"{','.join(map(str, row + 4 * (n % 2)))},{'xy'[n % 2]},{n // 20}" for n, row in enumerate(values)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["a,b,c,d,e,f,kind,site", *rows]))
    line = "demo t.csv -o . --label kind --group site"
    assert not exit_of(line) and not exit_of(line)
    assert "no recording to classify" in capsys.readouterr().out

    (tmp_path / "model.pondear").write_text("mine")
    refusal = exit_of(line)
    assert "model.pondear" in refusal and "--overwrite" in refusal and not capsys.readouterr().out
    assert (tmp_path / "model.pondear").read_text() == "mine"
    (tmp_path / "model.onnx").write_text("mine")
    assert not exit_of(f"{line} --overwrite")
    assert load_model(tmp_path / "model.pondear").labels == ("x", "y")


def test_no_class_loses_its_only_group():
    def data(*pairs):
        return AudioSet(tuple(Recording(Path(group), 5, 8000, group, label=label) for label, group in pairs))

    assert _spare(data(("toad", "a"), ("toad", "b"), ("peeper", "a"), ("background", "c"))).group == "b"
    assert _spare(data(("toad", "a"), ("peeper", "b"))) is None
