"""Times the core on this computer beside librosa's and torchaudio's MFCC, on one core.

    pip install librosa && pip install --no-deps torchaudio
    python benchmarks/host.py RECORDINGS

Times are the least processor time of several runs.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import wave
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from chips import table, whole_node
from numpy.typing import NDArray
from recipes import BANDS, COEFFICIENTS, RATE

from pondear.firmware_sim.chips import CHIPS
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import load_model
from pondear.recordings.audio import reader
from pondear.recordings.audio.discovery import audio_files

FRAME, HOP = 512, 256
SECONDS = (1, 10, 60, 600)
ROUNDS = 5


def least_time(job: Callable[[], Any], runs: int) -> float:
    times = []
    for _ in range(runs):
        began = time.process_time()
        job()
        times.append(time.process_time() - began)
    return min(times)


def python_mfccs() -> dict[str, Callable[[NDArray[np.float32]], Any]]:
    # torchaudio's compiled part must match torch's build, and its MFCC does not use that part.
    sys.modules["torchaudio._extension"] = MagicMock(_IS_TORCHAUDIO_EXT_AVAILABLE=False)
    import librosa
    import torch
    import torchaudio

    sizes = {"n_fft": FRAME, "hop_length": HOP, "n_mels": BANDS, "center": False}
    transform = torchaudio.transforms.MFCC(RATE, COEFFICIENTS, log_mels=True, melkwargs=sizes)
    return {
        "torchaudio": torch.inference_mode()(lambda sound: transform(torch.from_numpy(sound))),
        "librosa": lambda sound: librosa.feature.mfcc(y=sound, sr=RATE, n_mfcc=COEFFICIENTS, **sizes),
    }


def mfcc_race(samples: NDArray[np.int16], name: str) -> None:
    always_open = replace(whole_node(FRAME, HOP).require_front_end(), patience_s=0.0, hangover_s=60.0)
    blocks = load_model(name).require_front_end().blocks
    streams = {
        "pondear, mean MFCC": Stream(replace(always_open, blocks=("mean",))),
        "pondear, default pooling blocks": Stream(always_open),
        f"pondear, the blocks of {name}": Stream(replace(always_open, blocks=blocks)),
    }
    rivals = python_mfccs()

    def hear(stream: Stream, sound: NDArray[np.int16]) -> None:
        stream.push(sound)
        assert stream.node.frames >= 0.95 * (len(sound) - FRAME) / HOP, "the gate skipped frames"
        stream.flush()

    speeds: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for seconds in SECONDS * ROUNDS:  # in turns, so that a busy spell does not fall on one contender
        sound = np.resize(samples, seconds * RATE)
        jobs = {name: partial(hear, stream, sound) for name, stream in streams.items()}
        jobs |= {name: partial(mfcc, (sound / 32768).astype(np.float32)) for name, mfcc in rivals.items()}
        for contender, job in jobs.items():
            speeds[contender][seconds] = max(
                speeds[contender][seconds], seconds / least_time(job, 1 + 120 // seconds)
            )
    rows = {name: [f"{speed:,.0f}" for speed in row.values()] for name, row in speeds.items()}
    table("Times real time", [f"{seconds} s" for seconds in SECONDS], rows)


def simulator(name: str, files: list[Path]) -> None:
    """Wall-clock time of the whole command, after a first run has filled the compiler's cache."""
    rate = load_model(name).require_front_end().rate
    sound = np.concatenate([reader.read(path, rate, end=5) for path in files])
    rows: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for seconds in (1, 60):
            path = f"{folder}/{seconds}.wav"
            with wave.open(path, "wb") as file:
                file.setparams((1, 2, rate, 0, "NONE", ""))
                file.writeframes(np.resize(sound, seconds * rate).tobytes())
            for chip in CHIPS:
                command = [sys.executable, "-m", "pondear", "simulate", name, path, "--chip", chip]
                for _ in range(2):
                    began = time.perf_counter()
                    subprocess.run(command, check=True, capture_output=True)
                rows.setdefault(f"{seconds} s of audio", []).append(f"{time.perf_counter() - began:.1f}")
    table(f"`pondear simulate {name}`, seconds", CHIPS, rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("recordings", type=Path, help="a folder of real audio")
    parser.add_argument("--model", default="us-frogs", help="the node to simulate")
    parser.add_argument("--only", choices=("mfcc", "simulate"))
    arguments = parser.parse_args()
    files = audio_files(arguments.recordings)
    files = files[:: max(1, len(files) // 12)]
    if arguments.only != "simulate":
        mfcc_race(
            np.concatenate([reader.read(path, RATE, start=1, end=6) for path in files]), arguments.model
        )
    if arguments.only != "mfcc":
        simulator(arguments.model, files)


if __name__ == "__main__":
    main()
