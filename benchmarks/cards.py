"""Times `pondear survey` beside `pondear classify`, from one night's card to a season's, on one core.

    python benchmarks/cards.py RECORDINGS [MODEL]

The recordings are joined and cut into files of a minute at 48 kHz. The cards are hard links to those.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from itertools import cycle, product
from pathlib import Path

import numpy as np
from archive import LAUNCHER, RATE, Cost, write_wav

from pondear.recordings.audio import reader
from pondear.recordings.audio.discovery import audio_files

SIZES = [(1, 1), (2, 90), (20, 90)]  # sites and nights
MINUTES_A_NIGHT = 6
DUSK = datetime(2026, 3, 1, 20)


def write_minutes(recordings: Path, folder: Path) -> list[Path]:
    sound = np.concatenate([reader.read(file, RATE) for file in audio_files(recordings)])
    starts = range(0, max(len(sound) - 60 * RATE, 1), 60 * RATE)
    return [write_wav(folder / f"{start}.wav", sound[start:], RATE, 60) for start in starts]


def link_cards(folder: Path, minutes: list[Path], sites: int, nights: int) -> Path:
    slots = product(range(sites), range(nights), range(MINUTES_A_NIGHT))
    for (site, night, hour), minute in zip(slots, cycle(minutes), strict=False):
        path = folder / f"site-{site}" / f"{DUSK + timedelta(days=night, hours=hour):%Y%m%d_%H%M%S}.WAV"
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(minute, path)
    return folder


def cost(*words: object) -> str:
    command = [sys.executable, "-m", "pondear", *map(str, words), "--jobs=1"]
    used = Cost(*json.loads(subprocess.check_output([sys.executable, "-c", LAUNCHER, *command])))
    return f"{used.cpu_seconds:.1f} s, {used.megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("model", nargs="?", default="us-frogs")
    options = parser.parse_args()
    print("| Sites × nights | Files | `classify` | `survey` | `survey` again |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        minutes = write_minutes(options.recordings, Path(folder))
        for sites, nights in SIZES:
            cards = link_cards(Path(folder, f"cards-{sites}"), minutes, sites, nights)
            survey = "survey", options.model, cards, "-o", f"{cards}-survey", "--timezone=UTC"
            costs = cost("classify", options.model, cards, "-o", f"{cards}.csv"), cost(*survey), cost(*survey)
            files = sites * nights * MINUTES_A_NIGHT
            print(f"| {sites} × {nights} | {files:,} | {' | '.join(costs)} |", flush=True)


if __name__ == "__main__":
    main()
