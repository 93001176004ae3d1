import csv
import wave
from unittest import mock

import numpy as np
import pytest
from sklearn.metrics import f1_score
from typer.testing import CliRunner

from pondear import api
from pondear.commands import build_app
from pondear.study import plots, runner, store
from pondear.study.comparison import resampled_f1
from pondear.study.experiments import DEFAULT, EXPERIMENTS
from pondear.study.names import Name
from pondear.train import demo_pond
from pondear.train.evaluate import cross_validation
from pondear.train.fit import fitting
from pondear.train.fit.descent import Schedule


@pytest.fixture(autouse=True)
def brief(tiny, monkeypatch):
    monkeypatch.setattr(fitting, "schedule", lambda *_: Schedule(steps=40, noise=0.2))
    monkeypatch.setattr(cross_validation, "run_all", lambda function, tasks, **_: map(function, tasks))


def save(path, values, labels, groups):
    with path.open("w", newline="") as file:
        header = ["label", "group", *(f"x{index}" for index in range(values.shape[1]))]
        rows = ([label, group, *row] for label, group, row in zip(labels, groups, values, strict=True))
        csv.writer(file).writerows([header, *rows])
    return path


@pytest.fixture
def table(blobs, tmp_path):
    values, labels, groups = blobs
    return save(tmp_path / "table.csv", values, np.array(["a", "b", "<script>"])[labels], groups)


def study(data, output, experiments, **choices):
    """Runs a study without drawing its scores, which takes longer than these tests' methods."""
    with mock.patch.object(plots, "scores", lambda _: ""):
        return api.study(data, output, experiments=experiments, **{"folds": 2, "jobs": 1} | choices)


def read(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_command_runs_every_experiment_that_suits_a_table(table, tmp_path):
    arguments = ["study", str(table), "-o", str(tmp_path / "out"), "--folds", "2", "--jobs", "1"]
    done = CliRunner().invoke(build_app(["study"]), arguments, catch_exceptions=False)
    assert "recurrent: left out" in done.stderr
    assert "condensed, cosine" in done.stdout

    rows, suited = read(tmp_path / "out/results.csv"), list(Name)[:-2]
    assert [(row["experiment"], row["folds"], row["method"]) for row in rows] == [
        (name, folding, method)
        for name in suited
        for folding in EXPERIMENTS[name].foldings
        for method in EXPERIMENTS[name].methods
    ]
    assert all(float(row["score_low"]) <= float(row["score"]) <= float(row["score_high"]) for row in rows)
    assert {(row["items"], row["groups"]) for row in rows if row["folds"] == "leave-one-out"} == {("40", "4")}
    assert {row["curve"] for row in read(tmp_path / "out/curves.csv")} == {"training", "unseen", "error"}
    page = (tmp_path / "out/index.html").read_text()
    assert page.count("<section") == 1 + len(suited)
    opening = " ".join(page.split("<section")[1].split())
    assert "Study of methods on table.csv" in page
    assert "other methods clearly beat" in opening
    assert "against “cross-entropy”" in opening
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_only_random_folds_reward_knowing_the_recording(tmp_path):
    rng, groups = np.random.default_rng(0), np.arange(400) // 10
    values = rng.normal(size=(40, 8))[groups] + rng.normal(0, 0.01, (400, 8))
    table = save(tmp_path / "table.csv", values, groups % 2, groups)
    rows = {(row.folds, row.method): row for row in study(table, tmp_path / "out", "classifiers")}
    honest, flattered = rows["group", "1-NN, L2"], rows["random", "1-NN, L2"]
    assert flattered.score.value > 0.98
    assert honest.score.low < 0.5 < honest.score.high
    assert honest.score.high - honest.score.low > 0.2  # as 40 recordings give, and not 400 rows
    assert honest.over_first.value == pytest.approx(
        honest.score.value - rows["group", "80 neurons"].score.value
    )
    scores = api.evaluate(table, folds=2)
    assert rows["group", DEFAULT].score == (scores["accuracy"], *scores["accuracy_interval"])
    assert rows["group", DEFAULT].macro_f1 == pytest.approx(scores["macro_f1"])


def test_an_interrupted_study_resumes_to_the_same_figures(table, tmp_path, monkeypatch):
    whole, run_task, begun = study(table, tmp_path / "whole", "loss"), runner.run_task, []

    def interrupted_once(task):
        begun.append(task[0])
        if len(begun) == 3:
            raise KeyboardInterrupt
        return run_task(task)

    monkeypatch.setattr(runner, "run_task", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        study(table, tmp_path / "out", "loss")
    assert study(table, tmp_path / "out", "loss") == whole
    assert begun[3:] == [begun[2], begun[4]]
    assert (tmp_path / "out/curves.csv").read_text() == (tmp_path / "whole/curves.csv").read_text()


def test_a_folder_gathers_experiments_but_never_mixes_settings(table, blobs, tmp_path):
    def shown():
        return {row["experiment"] for row in read(tmp_path / "out/results.csv")}

    first = study(table, tmp_path / "out", "approximation")
    study(table, tmp_path / "out", "tree")
    assert shown() == {"approximation", "tree"}
    assert study(table, tmp_path / "out", "approximation", seed=1) != first
    assert shown() == {"approximation"}
    save(table, blobs[0] ** 2, np.array(["a", "b", "<script>"])[blobs[1]], blobs[2])
    assert study(table, tmp_path / "out", "approximation") != first


def test_the_least_data_still_gives_every_figure(tmp_path):
    values = np.array([[0.5, 1], [1.5, 1], [7.5, 1]])
    table = save(tmp_path / "table.csv", values, "abc", "xyz")
    rows = study(table, tmp_path / "out", ["classifiers", "perceptrons", "tree", "approximation"])
    assert {row.score.value for row in rows if row.measure == "accuracy"} == {0}  # no class is ever met twice


def test_what_cannot_run_is_refused_before_anything_is_written(table, tmp_path):
    for output, experiments, choices, message in [
        (tmp_path / "out", "lose", {}, "Choose from classifiers, loss"),
        (tmp_path / "out", "recurrent", {}, "needs audio"),
        (tmp_path / "out", "loss", {"folds": 13}, "13 folds need"),
        (tmp_path / "out", "loss", {"steps": 0}, "Give 1 to 200,000"),
        (tmp_path / "out", "loss", {"repeats": 0}, "1 or more repeats"),
    ]:
        with pytest.raises(api.PondearError, match=message):
            study(table, output, experiments, **choices)
    assert list(tmp_path.iterdir()) == [table]


def test_a_study_replaces_only_its_own_unedited_files(table, tmp_path):
    study(table, tmp_path / "out", "approximation")
    (tmp_path / "out/results.csv").write_text("my notes")
    with pytest.raises(api.PondearError, match=r"results\.csv.*--overwrite"):
        study(table, tmp_path / "out", "approximation")
    assert (tmp_path / "out/results.csv").read_text() == "my notes"
    study(table, tmp_path / "out", "approximation", overwrite=True)
    assert read(tmp_path / "out/results.csv")[0]["method"] == "linear"


def test_stored_results_do_not_outlive_a_change_to_the_code(table, tmp_path, monkeypatch):
    (source := tmp_path / "code" / "method.py").parent.mkdir()
    monkeypatch.setattr(store, "files", lambda _: source.parent)
    said = []
    for code in "width = 16", "width = 16", "width = 17":
        source.write_text(code)
        study(table, tmp_path / "out", "approximation", say=said.append)
    assert [line.split("; ")[1][:6] for line in said if "to do" in line] == ["2 of 2", "0 of 2", "2 of 2"]


def test_macro_f1_is_scikit_learns():
    rng = np.random.default_rng(0)
    truth, chosen = rng.integers(4, size=200), rng.integers(-1, 5, size=200)
    value, *resampled = resampled_f1(truth, chosen, np.arange(200) // 5)
    assert value == pytest.approx(f1_score(truth, chosen, labels=range(4), average="macro"))
    assert min(resampled) < value < max(resampled)


def test_recurrent_networks_and_the_chain_learn_synthetic_calls(tmp_path):
    rng, lines = np.random.default_rng(0), ["file,start,end,label"]
    for number, name in enumerate(["peeper", "boomer"] * 4 + ["peeper"]):
        with wave.open(str(tmp_path / f"{number}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(
                (demo_pond.pond_call(name, rng, 8000, 4) * (number < 8)).tobytes()
            )  # one is silent
        lines += [f"{number}.wav,{start},{start + 2},{name}" for start in (0, 2)]
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    rows = study(tmp_path / "labels.csv", tmp_path / "out", ["recurrent", "sequence"], recipe="thesis")
    assert len(rows) == 10
    assert all(0.7 < row.score.value <= 16 / 18 for row in rows), [row.score.value for row in rows]
    reached = {
        row["method"]: float(row["y"]) for row in read(tmp_path / "out/curves.csv") if row["x"] == "30"
    }
    assert reached["plain recurrent"] < reached["LSTM"] < 1
