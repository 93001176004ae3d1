"""Rebuilds the wildlife that every model learns, from the freely licensed clips of `wild`'s training part."""

import csv
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pondear.models.cards import render
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.audio import reader
from pondear.recordings.parallel import run_all
from pondear.train.features import wildlife
from pondear.train.features.augmentation import augment
from pondear.train.features.extraction import EXCERPT_S, Events, listen
from pondear.train.features.presets import PRESETS
from pondear.train.options import PresetName

FREE_LICENCES = ("CC0/PD", "CC BY")


class Clip(NamedTuple):
    path: Path
    subject: str
    licence: str
    credit: str


class Variant(NamedTuple):
    preset: PresetName
    rate: int
    copies: int  # of each subject; a bird gets twice as many, since birds are what fools a model most
    longest_s: float | None = None
    low_hz: int | None = None

    @property
    def name(self) -> str:
        return f"{self.preset}-{self.rate}" + (f"-from-{self.low_hz}" if self.low_hz else "")

    def front_end(self) -> FrontEnd:
        usual = PRESETS[self.preset].front_end(self.rate)
        return replace(usual, longest_s=self.longest_s or usual.longest_s, low_hz=self.low_hz or usual.low_hz)


VARIANTS = (
    Variant(PresetName.CHORUS, 8000, 6),
    Variant(PresetName.CHORUS, 16000, 30),
    Variant(PresetName.CHORUS, 16000, 12, low_hz=70),  # where one class is deep
    Variant(PresetName.CHORUS, 24000, 6),
    Variant(PresetName.DEEP_CHORUS, 8000, 6),
    Variant(PresetName.DEEP_CHORUS, 16000, 12),
    Variant(PresetName.DEEP_CHORUS, 24000, 4),
    Variant(PresetName.CALLS, 16000, 1),
    Variant(PresetName.CALLS, 24000, 1),
    Variant(PresetName.FAINT_CALLS, 24000, 0, longest_s=0.5),
    Variant(PresetName.WORDS, 8000, 1),
    Variant(PresetName.WORDS, 16000, 1),
)


def clips(data: Path, part: str) -> list[Clip]:
    with (data / "credits" / "wild.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["part"] == part]
    return [Clip(data / "wild" / row["file"], row["subject"], row["licence"], row["credit"]) for row in rows]


class _Take(NamedTuple):
    events: Events
    subject: int
    seconds: float
    as_recorded: bool


def _takes(variant: Variant, task: tuple[int, list[Clip]]) -> list[_Take]:
    subject, of_subject = task
    front_end, rate, rng = variant.front_end(), variant.rate, np.random.default_rng(subject)
    sounds = [reader.read(clip.path, rate) for clip in of_subject]
    takes = [_Take(listen(front_end, [sound]), subject, len(sound) / rate, True) for sound in sounds]
    is_bird = of_subject[0].path.parent.name == "birds" or of_subject[0].subject.startswith("Bird")
    for _ in range(variant.copies * (1 + is_bird)):
        sound, length = sounds[rng.integers(len(sounds))], round(EXCERPT_S * rate)
        excerpt = sound[rng.integers(max(len(sound) - length, 0) + 1) :][:length]
        copy = augment(excerpt, rate, rng, windowed=PRESETS[variant.preset].windowed, background=True).samples
        takes.append(_Take(listen(front_end, [copy[:length]]), subject, min(len(copy), length) / rate, False))
    return takes


def rebuild(data: Path, folder: Path, say: Callable[[str], None]) -> None:
    free = [clip for clip in clips(data, "train") if clip.licence in FREE_LICENCES]
    subjects = sorted({clip.subject for clip in free})
    tasks = [
        (number, [clip for clip in free if clip.subject == name]) for number, name in enumerate(subjects)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for variant in VARIANTS:
        takes = [take for each in run_all(partial(_takes, variant), tasks) for take in each]
        events, subject, seconds, as_recorded = zip(*takes, strict=True)
        features, bounds = map(np.concatenate, zip(*events, strict=True))
        take = np.repeat(np.arange(len(takes)), [len(each.bounds) for each in events])
        rows = wildlife.Wildlife(
            features,
            take,
            bounds,
            np.array(subject),
            np.array(seconds),
            np.array(as_recorded),
            tuple(subjects),
        )
        path = folder / f"{variant.name}{wildlife.SUFFIX}"
        path.write_bytes(wildlife.pack(rows, variant.front_end()))
        say(f"{path.name}: {len(features):,} rows in {path.stat().st_size:,} bytes.")
    credits = sorted({(clip.subject, clip.credit, clip.licence) for clip in free})
    (folder / "CREDITS.md").write_text(render("wildlife.md", credits=credits), encoding="utf-8")
