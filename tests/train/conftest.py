"""One synthetic pond, trained on once, for the tests of scores and of the report."""

import fcntl
import os
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

from pondear import api
from pondear.commands import build_app
from pondear.train import demo_pond, trainer
from pondear.train.evaluate import robustness
from pondear.train.evaluate.cross_validation import cross_validate
from pondear.train.features import corpus, extraction, mixtures
from pondear.train.fit import fitting, inner_folds

USUAL_SCHEDULE = fitting.schedule


@contextmanager
def lightened(steps=None):
    """Trains in this process, on fewer altered copies, mixtures and nuisances; and for fewer steps, if given."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")  # starting workers would take longer than the work
        patch.setattr(robustness, "_NUISANCE_WORK", 1)
        patch.setattr(corpus, "_NUISANCES", 150)
        patch.setattr(mixtures, "_FEWEST_CASTS", 6)
        patch.setattr(mixtures, "_WINDOW_CASTS", 1)
        patch.setattr(mixtures, "_CALL_CASTS", 1)
        patch.setattr(extraction, "COPIES", (6, 12))
        patch.setattr(inner_folds, "INNER_FOLDS", 2)
        if steps:
            patch.setattr(fitting, "schedule", lambda *given: _shortened(USUAL_SCHEDULE(*given), steps))
        yield patch


def _shortened(schedule, steps):
    return replace(schedule, steps=steps, batch=128)


@pytest.fixture(scope="module", autouse=True)
def light_training(request):
    """Networks take 150 steps, unless a file sets STEPS: to another count, or to None for the usual one."""
    with lightened(getattr(request.module, "STEPS", 150)):
        yield


@pytest.fixture(scope="session")
def pond(tmp_path_factory, write_pcm16):
    """Three classes, one awkwardly named, with a misfiled, a clipped and a cut-off file; and some background."""
    folder = tmp_path_factory.mktemp("pond")
    calls = demo_pond.write_pond(folder / "calls", recordings=6)
    awkward, misfiled = '$x_{$ <blink>&amp; "雨蛙"', "<img src=x> лягушка.wav"
    (calls / "boomer" / "boomer-1.wav").rename(calls / "peeper" / misfiled)
    (calls / "triller").rename(calls / awkward)
    (calls / "rattler").rename(folder / "site")
    call = demo_pond.pond_call("boomer", np.random.default_rng(9)).astype(float)
    write_pcm16(calls / "boomer" / "boomer-2.wav", (call * 45000 / call.max()).clip(-32768, 32767))
    cut_off = calls / "boomer" / "boomer-3.wav"
    cut_off.write_bytes(cut_off.read_bytes()[:-32000])
    return SimpleNamespace(calls=calls, background=folder / "site", awkward=awkward, misfiled=misfiled)


@pytest.fixture(scope="session")
def trained(pond, tmp_path_factory):
    """The result of `pondear train` on the pond. The first worker that needs it trains it for all."""
    own = tmp_path_factory.getbasetemp()
    path = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "pond.pondear"
    printed = path.with_suffix(".txt")
    with path.with_suffix(".lock").open("w") as lock, lightened(200) as patch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not printed.exists():
            patch.setattr(robustness, "_MOST_ITEMS", 6)
            patch.setattr(inner_folds, "INNER_FOLDS", 4)  # two would not find the misfiled recording
            arguments = ["train", str(pond.calls), "--background", str(pond.background), "-o", str(path)]
            done = CliRunner().invoke(build_app(["train"]), arguments, catch_exceptions=False)
            printed.write_text(done.stdout)
    return SimpleNamespace(
        path=path, model=api.load_model(path), page=path.with_suffix(".html"), said=printed.read_text()
    )


@pytest.fixture(scope="session")
def thesis_corpus(pond):
    return trainer.open_corpus(pond.calls, background=pond.background, recipe="thesis")


@pytest.fixture(scope="session")
def held_out(thesis_corpus):
    with lightened(150):
        return cross_validate(thesis_corpus, count=2)
