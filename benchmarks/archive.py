"""Times `pondear classify` and `inspect` on archives, and measures their memory, as whole commands with their start-up.

    python benchmarks/archive.py RECORDINGS [MODEL]

The recordings are joined and repeated to make the archives, in about 4 GB of temporary files.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import wave
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.file import load_model
from pondear.recordings.audio import reader
from pondear.recordings.audio.discovery import audio_files

RATE = 48_000
REPEATS = 3
SEASON_SECONDS = 5
# A small process starts the command, since a child's peak memory begins at its parent's.
LAUNCHER = """
import json, resource, subprocess, sys, time
began = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
if done.returncode:
    sys.exit(done.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps([time.perf_counter() - began, used.ru_utime + used.ru_stime, megabytes]))
"""


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    megabytes: float


def write_wav(path: Path, samples: NDArray[np.int16], rate: int, seconds: int) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        for written in range(0, seconds * rate, len(samples)):
            file.writeframes(samples[: seconds * rate - written].tobytes())
    return path


def linked(folder: Path, files: list[Path], count: int) -> Path:
    """A folder of `count` hard links, which take no room."""
    folder.mkdir()
    for number in range(count):
        os.link(files[number % len(files)], folder / f"{number:05}.wav")
    return folder


def measured(arguments: list[object], repeats: int) -> Cost:
    """The quickest of the runs."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "pondear", *map(str, arguments)]
    return min(Cost(*json.loads(subprocess.check_output(command))) for _ in range(repeats))


def annotated(folder: Path, sound: NDArray[np.int16], rate: int, count: int) -> Path:
    """A season of `count` excerpts at ten sites, all of one length, each with an Audacity track."""
    starts = np.random.default_rng(0).choice(len(sound) - SEASON_SECONDS * rate, count, replace=False)
    for number, start in enumerate(starts):
        path = folder / f"site {number % 10}" / f"{number:05}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_wav(path, sound[start : start + SEASON_SECONDS * rate], rate, SEASON_SECONDS)
        path.with_suffix(".txt").write_text(f"0.5\t2\tspecies {number % 7}\n1.5\t4\tspecies {number % 5}\n")
    return folder


def time_inspect(work: Path, sound: NDArray[np.int16], rate: int) -> None:
    """On one core, since workers' time and memory would not be counted."""
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
    print("\n| `inspect` | Wall, s | CPU, s | Peak MB |\n|---|---|---|---|")
    for count in (10, 1000, 10_000):
        cost = measured(["inspect", annotated(work / f"season {count}", sound, rate, count)], 1)
        figures = f"{cost.wall_seconds:.1f} | {cost.cpu_seconds:.1f} | {cost.megabytes:.0f}"
        print(f"| {count:,} annotated WAVs of {SEASON_SECONDS} s | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("recordings", type=Path)
    parser.add_argument("model", nargs="?", default="us-frogs")
    parser.add_argument("--cores-only", action="store_true", help="stop after comparing two cores with one")
    options = parser.parse_args()
    model_rate = load_model(options.model).require_front_end().rate
    files = audio_files(options.recordings)
    sound = {rate: np.concatenate([reader.read(file, rate) for file in files]) for rate in {RATE, model_rate}}
    print("| Input | Cores | Wall, s | Times real time | By CPU time | Peak MB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)

        def row(title: str, source: Path, seconds: float, jobs: int = 1, repeats: int = REPEATS) -> Cost:
            cost = measured(
                ["classify", options.model, source, "-o", work / "out.csv", "--jobs", jobs], repeats
            )
            one_process = f"{seconds / cost.cpu_seconds:,.0f} | {cost.megabytes:.0f}" if jobs == 1 else " | "
            speed = f"{cost.wall_seconds:.2f} | {seconds / cost.wall_seconds:,.0f}"
            print(f"| {title} | {jobs} | {speed} | {one_process} |", flush=True)
            return cost

        pieces = np.array_split(sound[RATE], 20)
        long = [write_wav(work / f"long{i}.wav", piece, RATE, 300) for i, piece in enumerate(pieces)]
        card = linked(work / "card", long, 288)
        one, two = (row("24 hours as 288 WAVs", card, 86_400, jobs, repeats=1) for jobs in (1, 2))
        print(f"| Two cores against one | | | {one.wall_seconds / two.wall_seconds:.2f} | | |")
        if options.cores_only:
            return
        short = [write_wav(work / f"short{i}.wav", piece, RATE, 3) for i, piece in enumerate(pieces)]
        row("One WAV of 3 s", short[0], 3)
        row("The recordings as they are", options.recordings, len(sound[RATE]) / RATE)
        native = write_wav(work / "long.wav", sound[model_rate], model_rate, 3600)
        row(f"1 hour of WAV at the model's {model_rate / 1000:g} kHz", native, 3600)
        row("1 hour of 48 kHz WAV", write_wav(native, sound[RATE], RATE, 3600), 3600)
        row("10 hours of 48 kHz WAV", write_wav(native, sound[RATE], RATE, 36_000), 36_000, repeats=1)
        native.unlink()
        for count in (1000, 10_000):
            row(f"{count:,} WAVs of 3 s", linked(work / str(count), short, count), 3 * count, repeats=1)
        time_inspect(work, sound[model_rate], model_rate)


if __name__ == "__main__":
    main()
