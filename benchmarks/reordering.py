"""Checks that a survey's table depends on the facts, and not on the order of its runs.

    python benchmarks/reordering.py [--steps 10000] [--seed 0]

Each seeded history moves, swaps, renames, copies, converts and completes files, corrects sites.csv, judges clips,
changes the model, and surveys all or some of the cards, with kills. Its table must then equal that of a fresh survey
of the final folders in which the same sounds got the same verdicts. The audio and the models are synthetic.
"""

import argparse
import random
import shutil
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import soundfile

from pondear.database import recordings
from pondear.database.file import DATABASE, opened
from pondear.node_runtime.model.binding import feature_count
from pondear.node_runtime.model.file import HIDDEN, Decision, Model, Network, Scaling
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.survey import clips, run, verdicts
from pondear.survey.presence import Presence, presences
from pondear.survey.sites.file import SITES
from pondear.survey.sites.rows import COLUMNS

STEPS_PER_HISTORY = 50
RATE, SECONDS = 16_000, 4
ZONE = "America/New_York"
FOLDERS = ("mill", "oak", "T1a", "T1b", "Pond 1 2", "Pond 12", "fen")
WITHIN = ("", "Data", "20260412")  # the folders that recorders make
LABELS = ("peeper", "toad", "bullfrog")


class Killed(BaseException):
    """Nothing in the product catches it."""


class Said(NamedTuple):
    sound: int
    start: float
    end: float
    suggested: str | None
    heard: list[str]


def random_model(seed: int, front_end: FrontEnd) -> Model:
    rng, inputs, classes = np.random.default_rng(seed), feature_count(front_end), len(LABELS)
    w1, w2 = (
        rng.integers(-127, 128, size, np.int8).tobytes() for size in (HIDDEN * inputs, classes * HIDDEN)
    )
    network = Network(w1, (0,) * HIDDEN, 9, w2, (0,) * classes, 10)
    scaling = Scaling((0.0,) * inputs, (1 / 16,) * inputs)
    return Model(LABELS, front_end, network, scaling, Decision(400, (0.0,) * classes))


MODELS = (random_model(0, FrontEnd()), random_model(1, FrontEnd()), random_model(2, FrontEnd(high_hz=6000)))


@contextmanager
def killed_after(statements: int) -> Iterator[None]:
    """Stops the run at its database's nth statement, and so anywhere within or between its transactions."""
    left = iter(range(statements))

    class Mortal(sqlite3.Connection):
        def execute(self, *arguments: Any) -> sqlite3.Cursor:
            if next(left, None) is None:
                raise Killed
            return super().execute(*arguments)

    connect = sqlite3.connect
    with (
        patch("sqlite3.connect", lambda *given, **named: connect(*given, factory=Mortal, **named)),
        suppress(Killed),
    ):
        yield


class History:
    def __init__(self, root: Path, seed: int) -> None:
        self.root, self.cards, self.out = root, root / "cards", root / "out"
        self.rng, self.model, self.log = random.Random(seed), MODELS[0], list[str]()
        self.sounds: dict[Path, int] = {}  # of each file
        self.said: list[Said] = []
        self.corrections: dict[str, str] = {}  # by folder, its row in sites.csv
        self.add()
        self.survey()

    def steps(self) -> dict[Callable[[], None], int]:
        """Each with its weight."""
        files = {
            self.add: 4,
            self.move: 3,
            self.redate: 2,
            self.copy: 1,
            self.delete_copy: 1,
            self.convert: 2,
        }
        folders = {self.swap: 1, self.rename: 1, self.complete: 1, self.stray: 1, self.correct: 1}
        runs = {
            self.survey: 2,
            self.survey_one: 2,
            self.kill: 2,
            self.change_model: 1,
            self.judge: 2,
            self.undo: 1,
        }
        return files | folders | runs

    def _run(self, *cards: Path, out: Path | None = None) -> run.Survey:
        return run.survey(
            self.model,
            cards,
            out or self.out,
            timezone=ZONE,
            jobs=1,
            results=TableOnly(),
            report=self.log.append,
        )

    def _free_path(self, name: str | None = None) -> Path:
        start = datetime(2026, 4, 12, 9) + timedelta(minutes=self.rng.randrange(4 * 24 * 60))
        folder = self.cards / self.rng.choice(FOLDERS) / self.rng.choice(WITHIN)
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / (name or f"{start:%Y%m%d_%H%M%S}.wav")
        return self._free_path() if any(folder.glob(f"{path.stem}.*")) else path

    def _any_file(self) -> Path:
        return self.rng.choice(sorted(self.sounds))

    def _site_folders(self) -> list[Path]:
        return sorted(self.cards.iterdir())

    def _moved(self, old: Path, new: Path) -> None:
        old.rename(new)
        self.sounds = {
            new / path.relative_to(old) if path.is_relative_to(old) else path: sound
            for path, sound in self.sounds.items()
        }

    def add(self) -> None:
        path, sound = self._free_path(), self.rng.getrandbits(32)
        rng, time = np.random.default_rng(sound), np.arange(SECONDS * RATE) / RATE
        call = np.sin(2 * np.pi * rng.uniform(500, 5000, SECONDS)[time.astype(int)] * time) * (time % 1 > 0.6)
        soundfile.write(path, (8000 * call + rng.normal(0, 50, len(time))).astype(np.int16), RATE)
        self.sounds[path] = sound

    def move(self) -> None:
        old = self._any_file()
        self._moved(old, self._free_path(old.name).with_suffix(old.suffix))

    def redate(self) -> None:
        old = self._any_file()
        self._moved(old, old.with_stem(self._free_path().stem))

    def copy(self) -> None:
        old = self._any_file()
        self.sounds[Path(shutil.copy(old, self._free_path(old.name).with_suffix(old.suffix)))] = self.sounds[
            old
        ]

    def delete_copy(self) -> None:
        counts = Counter(self.sounds.values())
        if copies := sorted(path for path, sound in self.sounds.items() if counts[sound] > 1):
            del self.sounds[path := self.rng.choice(copies)]
            path.unlink()

    def convert(self) -> None:
        """Replaces every copy of a WAV file."""
        first, suffix = self._any_file(), self.rng.choice([".flac", ".ogg"])
        if first.suffix == ".wav":
            soundfile.write(
                converted := self.root / f"converted{suffix}", *soundfile.read(first, dtype="int16")
            )
            for path in [path for path, sound in self.sounds.items() if sound == self.sounds[first]]:
                self._moved(path, path.with_suffix(suffix))
                shutil.copy(converted, path.with_suffix(suffix))

    def complete(self) -> None:
        """Surveys a file while it is being copied, and again when it is whole and may have moved."""
        self.add()
        path = next(reversed(self.sounds))
        whole = path.read_bytes()
        path.write_bytes(whole[: self.rng.randrange(len(whole) // 4, len(whole) * 3 // 4)])
        self.survey()
        path.write_bytes(whole)
        if self.rng.random() < 0.5:
            self._moved(path, self._free_path())
        self.survey()

    def swap(self) -> None:
        one, other = self.rng.choices(self._site_folders(), k=2)
        if one != other:
            for old, new in ((one, self.root / "aside"), (other, one), (self.root / "aside", other)):
                self._moved(old, new)

    def rename(self) -> None:
        if not (new := self.cards / self.rng.choice(FOLDERS)).exists():
            self._moved(self.rng.choice(self._site_folders()), new)

    def stray(self) -> None:
        """Surveys a copy of a site's folder, deletes it and withdraws it."""
        folder = self.rng.choice(self._site_folders())
        stray = shutil.copytree(folder, folder.with_name(f"{folder.name} copy"))
        self.survey()
        shutil.rmtree(stray)
        run.forget([stray], self.out, results=TableOnly(), report=self.log.append)

    def correct(self) -> None:
        folder, choose = self.rng.choice(FOLDERS), self.rng.choice
        site = choose([folder, folder, f"the {folder}", ""])
        zones = choose(["", "America/Denver"]), choose(["", "UTC"])
        dates = choose(["", "+1:00:00", "-2 days"]), choose(["", "2026-04-13"]), choose(["", "2026-04-15"])
        self.corrections[folder] = ",".join((folder, site, "", "", *zones, *dates))
        self._write_corrections(self.out)

    def _write_corrections(self, out: Path) -> None:
        out.mkdir(exist_ok=True)
        (out / SITES).write_text("\n".join([",".join(COLUMNS), *self.corrections.values()]), encoding="utf-8")

    def survey(self) -> None:
        self._run(*self.rng.choice([[self.cards], self._site_folders()]))

    def survey_one(self) -> None:
        self._run(self.rng.choice(self._site_folders()))

    def kill(self) -> None:
        with killed_after(self.rng.randrange(20, 150)):
            self.survey()

    def change_model(self) -> None:
        self.model = self.rng.choice(MODELS)
        self._run()

    def judge(self) -> None:
        found = [row for row in self._run(self.cards).presences if row.detections]
        with opened(self.out / DATABASE, writing=True) as db:
            for row in self.rng.sample(found, min(len(found), 2)):
                clip, heard = (
                    self.rng.choice(clips.strongest(db, row)),
                    self.rng.sample(LABELS, self.rng.randrange(3)),
                )
                verdicts.judge(db, self.out, clip, heard, complete=True)
                self.said.append(
                    Said(self.sounds[clip.file or Path()], clip.start, clip.end, clip.suggested, heard)
                )

    def undo(self) -> None:
        with opened(self.out / DATABASE, writing=True) as db:
            if verdicts.undo(db, self.out):
                self.said.pop()

    def fresh_table(self) -> list[tuple[object, ...]]:
        """That of a new survey of the folders as they lie, with the same corrections and verdicts."""
        self._write_corrections(fresh := self.root / "fresh")
        self._run(self.cards, out=fresh)
        with opened(fresh / DATABASE, writing=True) as db:
            by_sound = {self.sounds[Path(file.path)]: file.recording for file in recordings.files(db)}
            for sound, start, end, suggested, heard in self.said:
                clip = clips.clip_of(db, by_sound[sound], start, end, suggested)
                verdicts.judge(db, fresh, clip, heard, complete=True)
            return [row[1:] for row in presences(db)]


def play(root: Path, seed: int, steps: int = STEPS_PER_HISTORY) -> Counter[str]:
    """Plays one history, and counts its steps. It raises AssertionError if the tables differ."""
    with patch.object(run, "cut_evidence", lambda *_: None):
        return _play(History(root, seed), seed, steps)


class TableOnly:
    """Stands in for writing the report, which would take most of the time."""

    def check_results(self, *_: object) -> None:
        pass

    def write_results(self, db: sqlite3.Connection, *_: object) -> list[Presence]:
        return list(presences(db))


def _play(history: History, seed: int, steps: int) -> Counter[str]:
    taken = []
    for step in history.rng.choices(list(history.steps()), list(history.steps().values()), k=steps):
        taken.append(step.__name__)
        step()
    table, fresh = [row[1:] for row in history._run(history.cards).presences], history.fresh_table()
    assert table == fresh, (
        f"seed {seed}, after {' '.join(taken)}: {sorted(set(table) ^ set(fresh), key=str)[:8]}"
    )
    return Counter(taken) + Counter(rows=len(table), checked=sum(row[4] is True for row in table))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    given, total = parser.parse_args(), Counter[str]()
    for seed in range(given.seed, given.seed + given.steps // STEPS_PER_HISTORY):
        with tempfile.TemporaryDirectory() as folder:
            total += play(Path(folder), seed)
    print(
        "Every table equals the fresh one:", ", ".join(f"{count:,} {name}" for name, count in total.items())
    )


if __name__ == "__main__":
    main()
