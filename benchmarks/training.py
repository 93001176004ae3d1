"""Times `train`, which holds a 5-fold `evaluate`: python benchmarks/training.py [frogs|birds|esc10|digits|tenfold]...

`tenfold` trains on ten copies of the frogs, each at another speed so that none is taken for a duplicate.
PONDEAR_DATA names the folder of data sets.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from scipy.io import wavfile

from pondear.recordings.audio import reader

DATA = Path(os.environ["PONDEAR_DATA"])


def measure(title: str, *arguments: str | Path) -> None:
    """Prints a command's wall-clock time, and the peak memory of it and its workers together."""
    began, peak = time.monotonic(), 0
    command = [sys.executable, "-m", "pondear", *arguments]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(part.memory_info().rss for part in [process, *process.children(True)]))
        time.sleep(0.2)
    if process.returncode:
        sys.exit(f"{title} failed")
    print(f"{title}: {time.monotonic() - began:.0f} s, {peak / 1e6:.0f} MB", flush=True)


def copies_of_frogs(folder: Path, count: int) -> Path:
    for path in sorted((DATA / "frogs").glob("*/*")):
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        samples = reader.read(path, 16000)
        for number, speed in enumerate(np.linspace(1, 1.2, count)):
            wavfile.write(
                folder / path.parent.name / f"{path.stem}-{number}.wav", round(16000 * speed), samples
            )
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for which in sys.argv[1:] or ["frogs", "birds", "esc10", "digits", "tenfold"]:
            data = copies_of_frogs(scratch / which, 10) if which == "tenfold" else DATA / which
            measure(f"train {which}", "train", data, "-o", scratch / "model.pondear")
