import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest

from pondear import api
from pondear.database.journal import open_journal
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.outputs import LEDGER
from pondear.recordings import parallel
from pondear.recordings.results import analysis


@pytest.fixture
def card(tmp_path, save, calls):
    for number in range(6):
        save(tmp_path / f"card/{number}.wav", calls(seed=number))
    return tmp_path / "card"


@pytest.fixture
def watch(monkeypatch):
    """Records the files that are classified, and presses Ctrl-C at the one named."""
    real = analysis._analyse

    def start(stop_at=None):
        seen = []

        def analyse(*arguments):
            file = arguments[-1]
            if file.endswith(f"/{stop_at}"):
                raise KeyboardInterrupt
            seen.append(file[-5:])
            return real(*arguments)

        monkeypatch.setattr(analysis, "_analyse", analyse)
        return seen

    return start


def test_an_interrupted_run_resumes_and_redoes_only_what_changed(
    card, tmp_path, make_model, watch, save, calls
):
    model, out, messages = make_model(), tmp_path / "out.csv", []
    api.classify_archive(model, card / "1.wav", out)
    earlier = out.read_text()
    (card / "0.wav").write_bytes(b"")
    watch(stop_at="4.wav")
    with pytest.raises(KeyboardInterrupt):
        api.classify_archive(model, card, out, report=messages.append)
    assert out.read_text() == earlier
    save(card / "0.wav", calls(2))
    save(card / "2.wav", calls(5))
    seen = watch()
    api.classify_archive(model, card, out, report=messages.append)
    assert seen == ["0.wav", "2.wav", "4.wav", "5.wav"]
    assert messages[-1] == "Resuming: 2 of 6 files are done already."
    api.classify_archive(model, card, tmp_path / "whole.csv")
    assert out.read_text() == (tmp_path / "whole.csv").read_text()
    assert not list(tmp_path.glob(".*progress*"))


def test_a_long_run_to_standard_output_resumes(card, tmp_path, make_model, watch, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(parallel, "_SHARING_SECONDS", 0)
    watch(stop_at="4.wav")
    with pytest.raises(KeyboardInterrupt):
        api.classify_archive(make_model(), card, jobs=1)
    seen = watch()
    summary = api.classify_archive(make_model(), card, jobs=1, report=lambda _: None)
    assert seen == ["4.wav", "5.wav"]
    assert capsys.readouterr().out.count(".wav") == summary.total.counts.total() > 0
    assert not list((tmp_path / "cache/pondear").iterdir())


def test_another_models_progress_is_not_used(card, tmp_path, make_model, watch):
    watch(stop_at="4.wav")
    with pytest.raises(KeyboardInterrupt):
        api.classify_archive(make_model(), card, tmp_path / "out.csv")
    seen = watch()
    api.classify_archive(make_model(), card, tmp_path / "out.csv", thresholds={"toad": 0.5})
    assert len(seen) == 6


def test_a_killed_run_resumes(card, tmp_path, make_model, watch):
    make_model().save(tmp_path / "m.pondear")
    script = """import os, signal
from pondear.api import classify_archive
from pondear.recordings.results import analysis
real = analysis._analyse
analysis._analyse = lambda *a: os.kill(os.getpid(), signal.SIGKILL) if "4" in a[-1] else real(*a)
classify_archive("m.pondear", "card", "out.csv")"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    seen = watch()
    summary = api.classify_archive(tmp_path / "m.pondear", card, tmp_path / "out.csv", report=print)
    assert (seen, summary.files) == (["4.wav", "5.wav"], 6)
    assert sorted(path.name for path in tmp_path.iterdir()) == [LEDGER, "card", "m.pondear", "out.csv"]


def test_a_journal_in_use_or_from_a_newer_version_is_refused(tmp_path):
    path = tmp_path / "progress"
    with open_journal(path, ""), pytest.raises(PondearError, match="Another run"), open_journal(path, ""):
        pass
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(PondearError, match="newer pondear"), open_journal(path, ""):
        pass


def test_two_cores_give_the_same_results(card, make_model):
    assert api.classify(make_model(), card, jobs=2) == api.classify(make_model(), card, jobs=1) != []


def test_a_long_file_decoded_on_a_second_thread_gives_the_same_results(tmp_path, save, calls, make_model):
    path = save(tmp_path / "long.wav", calls(130, 8000), 8000)
    model = make_model(high_hz=4000)
    assert api.classify(model, path) == api.classify(model, path, jobs=1) != []


def test_evaluate_gives_the_same_scores_on_a_cluster(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "LOKY_MAX_CPU_COUNT", "1"
    )  # this machine's workers would take longer to start than to train
    rng = np.random.default_rng(0)
    rows = [f"{rng.normal(row % 2):.3f},{rng.normal():.3f},{'ab'[row % 2]}" for row in range(40)]
    (tmp_path / "t.csv").write_text("\n".join(["x,y,label", *rows]))
    assert api.evaluate(tmp_path, folds=2, scheduler=cluster) == api.evaluate(tmp_path, folds=2)


def test_a_cluster_gives_the_same_results_and_survives_a_killed_worker(cluster, card, tmp_path, make_model):
    def die_once(task):
        number, _ballast = task
        if number == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.02)
        return number

    assert api.classify(make_model(), card, scheduler=cluster) == api.classify(make_model(), card)
    tasks = [(number, bytes(100_000)) for number in range(20)]
    assert list(parallel.run_all(die_once, tasks, scheduler=cluster)) == list(range(20))
    assert (tmp_path / "killed").exists()


def test_a_task_that_kills_every_worker_ends_the_run(cluster):
    def die(client):
        assert os.getpid() != client
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(PondearError, match="lost a task"):
        list(parallel.run_all(die, [os.getpid()], scheduler=cluster))
    with pytest.raises(PondearError, match="worker was killed"):
        list(parallel.run_all(die, [os.getpid()], jobs=2))


def test_a_missing_extra_is_explained(card, make_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "pondear.recordings.cluster", raising=False)
    with pytest.raises(PondearError, match=r"dask\[distributed\]"):
        api.classify(make_model(), card, scheduler="tcp://127.0.0.1:8786")
