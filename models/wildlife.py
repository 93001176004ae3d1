"""Rebuilds the wildlife that every model learns, from the freely licensed clips of `wild`'s training part."""

import csv
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pondear.models.cards import render
from pondear.node_runtime.errors import Reporter
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.audio import reader
from pondear.recordings.parallel import progress, run_all
from pondear.recordings.results.events import Events, find_events
from pondear.train.features import wildlife
from pondear.train.features.augmentation import augment
from pondear.train.features.extraction import EXCERPT_S
from pondear.train.features.presets import default_front_ends
from pondear.train.features.settings import of_front_end
from pondear.train.options import PresetName

FREE_LICENCES = ("CC0/PD", "CC BY")


class WildRecording(NamedTuple):
    path: Path
    subject: str
    licence: str
    credit: str

    @property
    def is_bird(self) -> bool:
        return self.path.parent.name == "birds" or self.subject.startswith("Bird")


# The augmented copies of each subject, for the front ends that get more than the rest.
# A bird gets twice as many, since birds are what fools a model most.
_COPIES = {"chorus-16000": 30, "chorus-16000-from-70": 12, "deep-chorus-16000": 12}
_WINDOW_COPIES, _CALL_COPIES = 4, 1


def clips(data: Path, part: str) -> list[WildRecording]:
    with (data / "credits" / "wild.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["part"] == part]
    return [
        WildRecording(data / "wild" / row["file"], row["subject"], row["licence"], row["credit"])
        for row in rows
    ]


class _Heard(NamedTuple):
    """A clip or a copy of one, through one front end."""

    events: Events
    subject: int
    seconds: float
    as_recorded: bool


def _hear(front_ends: dict[str, FrontEnd], task: tuple[int, list[WildRecording]]) -> list[list[_Heard]]:
    """Finds the events of one subject's clips, and of their augmented copies, with each front end."""
    subject, of_subject = task
    read, found = cache(reader.read), []
    for name, front_end in front_ends.items():
        rate, rng, preset = front_end.rate, np.random.default_rng(subject), of_front_end(front_end).preset
        sounds = [read(clip.path, rate) for clip in of_subject]
        heard = [
            _Heard(find_events(front_end, [sound]), subject, len(sound) / rate, True) for sound in sounds
        ]
        copies = _COPIES.get(name, _WINDOW_COPIES if preset.windowed else _CALL_COPIES)
        copies *= preset.name != PresetName.FAINT_CALLS  # its open gate gives rows enough
        for _ in range(copies * (1 + of_subject[0].is_bird)):
            sound, length = sounds[rng.integers(len(sounds))], round(EXCERPT_S * rate)
            excerpt = sound[rng.integers(max(len(sound) - length, 0) + 1) :][:length]
            copy = augment(excerpt, rate, rng, windowed=preset.windowed, background=True).samples[:length]
            heard.append(_Heard(find_events(front_end, [copy]), subject, len(copy) / rate, False))
        found.append(heard)
    return found


def rebuild(data: Path, folder: Path, say: Reporter) -> None:
    free = [clip for clip in clips(data, "train") if clip.licence in FREE_LICENCES]
    subjects, front_ends = sorted({clip.subject for clip in free}), default_front_ends()
    by_subject = [[clip for clip in free if clip.subject == name] for name in subjects]
    birds = np.array([of_subject[0].is_bird for of_subject in by_subject])
    done = progress(run_all(partial(_hear, front_ends), enumerate(by_subject)), "Listening", len(subjects))
    folder.mkdir(parents=True, exist_ok=True)
    for (name, front_end), parts in zip(front_ends.items(), zip(*done, strict=True), strict=True):
        events, subject, seconds, as_recorded = zip(*chain(*parts), strict=True)
        bounds, features, _ = map(np.concatenate, zip(*events, strict=True))
        clip = np.repeat(np.arange(len(events)), [len(each.spans) for each in events])
        of_clips = np.array(subject), np.array(seconds), np.array(as_recorded)
        rows = wildlife.Wildlife(features, clip, bounds, *of_clips, tuple(subjects), birds)
        path = folder / f"{name}{wildlife.SUFFIX}"
        path.write_bytes(wildlife.pack(rows, front_end))
        say(f"{path.name}: {len(features):,} rows in {path.stat().st_size:,} bytes.")
    credits = sorted({(clip.subject, clip.credit, clip.licence) for clip in free})
    (folder / "CREDITS.md").write_text(render("wildlife.md", credits=credits), encoding="utf-8")
