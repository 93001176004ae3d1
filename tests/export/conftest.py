import fcntl
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import Decision, Scaling
from pondear.recordings.audio import reader

AWKWARD = ('say "ribbit"\\', "rã-touro 牛蛙 🐸", "*/ #error ??/ %s %n", "int", "1st", "=1+1", "<b>&amp;")


@pytest.fixture(scope="session")
def chorus(data):
    """Some seconds of each of six species, end to end, as int16 at 16 kHz."""
    files = [sorted(folder.iterdir())[0] for folder in sorted((data / "frogs").iterdir())[::3]]
    return np.concatenate([reader.read(file, 16000)[: 8 * 16000] for file in files])


@pytest.fixture(scope="session")
def events():
    def run(model, samples):
        stream = Stream(model)
        return stream.push(samples) + stream.flush()

    return run


@pytest.fixture(scope="session")
def model(make_model, chorus, events):
    """Random weights with awkward labels, scaled to the chorus so that its events get different labels."""
    model = make_model(AWKWARD, longest_s=0.5)
    features = np.array([np.frombuffer(event.features, np.int16) for event in events(model, chorus)])
    gain = np.minimum(40 / (features.std(axis=0) + 1), 16)
    return replace(
        model, scaling=Scaling(tuple(features.mean(axis=0).round().tolist()), tuple(gain.tolist()))
    )


@pytest.fixture(scope="session")
def several(model):
    """The same network with a verdict for each class, so that many events get several labels."""
    classes = len(model.labels)
    offsets = tuple(range(-300, 100 * classes - 300, 100))
    return replace(model, decision=Decision(400, (0.6,) * classes, independent=True, offsets=offsets))


@pytest.fixture(scope="session")
def run():
    def run(*command, **options):
        done = subprocess.run(list(map(str, command)), capture_output=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def cached():
    """A folder of downloads that `make(folder)` fills once. Other workers wait for it, and later runs find it."""

    def get(name, make):
        folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pondear-tests" / name
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / ".complete").exists():
                shutil.rmtree(folder, ignore_errors=True)  # what an interrupted run left
                folder.mkdir()
                make(folder)
                (folder / ".complete").touch()
        return folder

    return get
