"""Mixes a synthetic season from real recordings, on cards in each recorder's own layout.

    python benchmarks/recorder_cards.py FROGS CARDS [--sites 5] [--nights 6] [--minutes 4]

FROGS has a folder of recordings for each species. CARDS/truth.csv lists what was mixed into each file.
"""

import argparse
import csv
import struct
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import cycle, product
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from pondear.recordings.audio import reader
from pondear.recordings.audio.discovery import audio_files

ZONE = ZoneInfo("America/New_York")
DUSK = datetime(2026, 4, 12, 20, tzinfo=ZONE)
RATE = 24_000
SITES = ("mill", "oak", "quarry", "fen", "ford", "sluice", "heath", "spring")
_SPECIES_PER_SITE = 3
_CALLING = 0.5  # the chance that a site's species calls on a night, and then in each of its files
Samples = NDArray[np.int16]


class Take(NamedTuple):
    """What a recorder knows as it writes a file."""

    start: datetime
    serial: int
    latitude: float
    longitude: float
    temperature: float


def chunk(name: bytes, content: bytes) -> bytes:
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def wav_bytes(samples: Samples, rate: int, before: bytes = b"", after: bytes = b"") -> bytes:
    """A mono WAV file, with these chunks before and after its audio."""
    described = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, rate, 2 * rate, 2, 16))
    return chunk(
        b"RIFF", b"WAVE" + described + before + chunk(b"data", samples.astype("<i2").tobytes()) + after
    )


def audiomoth(take: Take, samples: Samples, rate: int) -> tuple[str, bytes]:
    """It keeps UTC, and makes a folder for each day."""
    start = take.start.astimezone(UTC)
    comment = (
        f"Recorded at {start:%H:%M:%S %d/%m/%Y} (UTC) by AudioMoth {0x24A1B2C3D4E5F600 + take.serial:016X} at "
        f"medium gain while battery was 4.5V and temperature was {take.temperature:.1f}C."
    )
    info = chunk(b"LIST", b"INFO" + chunk(b"ICMT", comment.encode().ljust(384, b"\0")))
    return f"{start:%Y%m%d}/{start:%Y%m%d_%H%M%S}.WAV", wav_bytes(samples, rate, info)


def song_meter(take: Take, samples: Samples, rate: int) -> tuple[str, bytes]:
    fields = {
        "GUANO|Version": "1.0",
        "Make": "Wildlife Acoustics, Inc.",
        "Model": "Song Meter Micro",
        "Serial": f"SMM{take.serial:05}",
        "Timestamp": take.start.isoformat(" "),
        "Loc Position": f"{take.latitude:.5f} {take.longitude:.5f}",
        "Temperature Int": f"{take.temperature:.2f}",
    }
    guano = chunk(b"guan", "\n".join(f"{name}: {value}" for name, value in fields.items()).encode())
    return f"Data/SMM{take.serial:05}_{take.start:%Y%m%d_%H%M%S}.wav", wav_bytes(samples, rate, after=guano)


def swift(take: Take, samples: Samples, rate: int) -> tuple[str, bytes]:
    """Only its names have the time, which is local."""
    unit = f"SW{take.serial:02}"
    name = f"{unit}_000/{unit}_{take.start:%Y-%m-%d}/{unit}_{take.start:%Y%m%d_%H%M%S}.wav"
    return name, wav_bytes(samples, rate)


def frontier_labs(take: Take, samples: Samples, rate: int) -> tuple[str, bytes]:
    place = f"[{take.latitude:.4f} {take.longitude:.4f}]"
    name = f"{take.start:%Y%m%d}_Dusk {place}/{take.start:%Y%m%dT%H%M%S%z}_Dusk {place}.wav"
    return name, wav_bytes(samples, rate)


def broadcast_wav(take: Take, samples: Samples, rate: int) -> tuple[str, bytes]:
    """A handheld recorder's, whose names lack the century."""
    bext = bytes(256) + b"ZOOM F3".ljust(64, b"\0") + f"{take.start:%Y-%m-%d%H:%M:%S}".encode()
    return f"FOLDER01/{take.start:%y%m%d_%H%M%S}.WAV", wav_bytes(
        samples, rate, chunk(b"bext", bext.ljust(602, b"\0"))
    )


Recorder = Callable[[Take, Samples, int], tuple[str, bytes]]  # gives a file's path on its card, and its bytes
RECORDERS: tuple[Recorder, ...] = (song_meter, audiomoth, swift, frontier_labs, broadcast_wav)


class Written(NamedTuple):
    site: str
    night: str
    file: Path
    species: list[str]


def write_season(
    frogs: Path,
    cards: Path,
    sites: int = 5,
    nights: int = 6,
    files: int = 4,
    seconds: int = 60,
    seed: int = 0,
) -> Iterator[Written]:
    """Writes so many files a night, an hour apart, from a different kind of recorder at each site."""
    rng = np.random.default_rng(seed)
    classes = sorted(folder for folder in frogs.iterdir() if folder.is_dir())
    for number, recorder in zip(range(sites), cycle(RECORDERS), strict=False):
        site = SITES[number] if number < len(SITES) else f"pond-{number + 1}"
        residents = [classes[at] for at in rng.choice(len(classes), _SPECIES_PER_SITE, replace=False)]
        calls = {
            each.name: reader.read(audio_files(each)[rng.integers(2)], RATE, end=60) for each in residents
        }
        position = 36.55 + rng.uniform(0, 0.03), -82.25 + rng.uniform(0, 0.04)
        tonight = [[name for name in calls if rng.random() < _CALLING] for _ in range(nights)]
        for night, hour in product(range(nights), range(files)):
            heard = [name for name in tonight[night] if not hour or rng.random() < _CALLING]
            start = DUSK + timedelta(days=night, hours=hour)
            take = Take(start, number + 1, *position, 16 + night / 5 - hour + rng.normal())
            name, content = recorder(take, _mixed([calls[each] for each in heard], seconds, rng), RATE)
            (file := cards / site / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            yield Written(site, (DUSK + timedelta(days=night)).date().isoformat(), file, heard)


def _mixed(calls: list[Samples], seconds: int, rng: np.random.Generator) -> Samples:
    mix = rng.normal(0, 30, seconds * RATE)
    for call in calls:
        repeated = np.resize(np.roll(call, -rng.integers(len(call))), len(mix))
        mix += repeated * rng.uniform(300, 1500) / max(float(repeated.std()), 1)
    return mix.clip(-32768, 32767).astype(np.int16)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("frogs", type=Path)
    parser.add_argument("cards", type=Path)
    for name, default in (("sites", 5), ("nights", 6), ("minutes", 4), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    written = list(
        write_season(given.frogs, given.cards, given.sites, given.nights, given.minutes, seed=given.seed)
    )
    with (given.cards / "truth.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [
            (each.site, each.night, each.file.relative_to(given.cards), " ".join(each.species))
            for each in written
        ]
        csv.writer(file).writerows([Written._fields, *rows])
    print(f"{len(written):,} files are in {given.cards}, in the time zone {ZONE}.")


if __name__ == "__main__":
    main()
