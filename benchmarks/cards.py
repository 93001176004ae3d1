"""Times `pondear survey` beside `pondear classify`, from one night's card to a season's, on one core.

    python benchmarks/cards.py RECORDINGS [MODEL] [--beside PYTHON]

The recordings are joined and cut into files of a minute at 48 kHz. Each file on the cards differs in its first
sample, so a season takes 6 GB of temporary files. Then a second model judges 1,000 hours of stored features, which
are those of the same minutes, stored 60,000 times. PYTHON has another release of pondear, whose first
pass is timed in turn with ours.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from itertools import cycle, product
from pathlib import Path

import numpy as np
from archive import LAUNCHER, RATE, Cost, write_wav

from pondear.database import analyses, recordings
from pondear.database.file import DATABASE, opened
from pondear.database.recordings import StoredRecording
from pondear.database.settings import transaction
from pondear.node_runtime.model.file import Model, load_model
from pondear.recordings.audio import reader
from pondear.recordings.audio.discovery import audio_files
from pondear.recordings.results.analysis import analyse_files
from pondear.recordings.results.events import front_end_key

SIZES = [(1, 1), (1, 40), (2, 90)]  # sites and nights
MINUTES_PER_NIGHT = 6
STORED_SITES, STORED_NIGHTS, STORED_MINUTES = 20, 100, 30
DUSK = datetime(2026, 3, 1, 20)


def write_minutes(source: Path, folder: Path) -> list[Path]:
    sound = np.concatenate([reader.read(file, RATE) for file in audio_files(source)])
    starts = range(0, max(len(sound) - 60 * RATE, 1), 60 * RATE)
    return [write_wav(folder / f"{start}.wav", sound[start:], RATE, 60) for start in starts]


def copy_cards(folder: Path, minutes: list[Path], sites: int, nights: int) -> Path:
    slots = product(range(sites), range(nights), range(MINUTES_PER_NIGHT))
    for number, ((site, night, hour), minute) in enumerate(zip(slots, cycle(minutes), strict=False)):
        path = folder / f"site-{site}" / f"{DUSK + timedelta(days=night, hours=hour):%Y%m%d_%H%M%S}.WAV"
        path.parent.mkdir(parents=True, exist_ok=True)
        content = bytearray(minute.read_bytes())
        content[44:46] = number.to_bytes(2, "little")
        path.write_bytes(content)
    return folder


def store_season(folder: Path, model: Model, minutes: list[Path]) -> None:
    """Fills a survey's database as cards would have that are no longer mounted."""
    front_end = model.require_front_end()
    analysed = list(analyse_files(front_end, list(map(str, minutes)), jobs=1))
    packed = [(each, each.events.pack(level=0)) for each in analysed]
    slots = product(range(STORED_SITES), range(STORED_NIGHTS), range(STORED_MINUTES))
    with opened(folder / DATABASE, writing=True) as db, transaction(db):
        for number, ((site, night, turn), (each, events)) in enumerate(
            zip(slots, cycle(packed), strict=False)
        ):
            card, start = folder / f"site-{site}", DUSK + timedelta(days=night, minutes=10 * turn)
            mark = f"{number:016x}"
            new = StoredRecording(0, mark, mark, 0, ".wav", 0, each.seconds, each.header.to_json())
            key = recordings.save_recording(db, new, each.sketch)
            recordings.set_sounds(db, {key: key})
            recordings.save_file(db, str(card / f"{start:%Y%m%d_%H%M%S}.WAV"), key, str(card))
            analyses.save_analysis(db, key, front_end_key(front_end), 0, each.silences, None, events)


def judge_stored(folder: Path, model: Model, minutes: list[Path]) -> None:
    hours = STORED_SITES * STORED_NIGHTS * STORED_MINUTES / 60
    store_season(folder, model, minutes)
    model.save(first := folder / "first.pondear")
    model.with_thresholds({model.labels[0]: 0.51}).save(second := folder / "second.pondear")
    cost("survey", first, "-o", folder, "--timezone=UTC")
    megabytes = (folder / DATABASE).stat().st_size / 1e6
    with opened(folder / DATABASE) as db:
        (detections,) = db.execute("SELECT sum(total) FROM season_tallies").fetchone()
    print(
        f"{hours:,.0f} hours with {detections:,} detections take {megabytes / hours:.2f} MB an hour.",
        flush=True,
    )
    print(f"Another model judges them in {cost('survey', second, '-o', folder)}.")


def cost(*words: object, python: str = sys.executable) -> str:
    command = [python, "-m", "pondear", *map(str, words), "--jobs=1"]
    used = Cost(*json.loads(subprocess.check_output([sys.executable, "-c", LAUNCHER, *command])))
    return f"{used.cpu_seconds:.1f} s, {used.megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("model", nargs="?", default="us-frogs")
    parser.add_argument("--beside", metavar="PYTHON")
    options = parser.parse_args()
    print("| Sites × nights | Files | `classify` | `survey` | `survey` again |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        minutes = write_minutes(options.recordings, Path(folder))
        for sites, nights in SIZES:
            cards = copy_cards(Path(folder, f"cards-{sites}"), minutes, sites, nights)
            survey = "survey", options.model, cards, "-o", f"{cards}-survey", "--timezone=UTC"
            costs = cost("classify", options.model, cards, "-o", f"{cards}.csv"), cost(*survey), cost(*survey)
            files = sites * nights * MINUTES_PER_NIGHT
            print(f"| {sites} × {nights} | {files:,} | {' | '.join(costs)} |", flush=True)
        for turn, python in enumerate([options.beside, sys.executable] * 3 if options.beside else []):
            first_pass = "survey", options.model, cards, "-o", f"{cards}-{turn}", "--timezone=UTC"
            print(f"{python}: {cost(*first_pass, python=python)}", flush=True)
        judge_stored(Path(folder, "stored"), load_model(options.model), minutes)


if __name__ == "__main__":
    main()
