"""Labelled data, as the readers hand it to the trainer."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pondear.node_runtime.model.about import About
from pondear.node_runtime.model.file import BACKGROUND

if TYPE_CHECKING:  # the command line's options import this module, and must start quickly
    import numpy as np
    from numpy.typing import NDArray

MIN_CONFIDENCE = 0.5


class Span(NamedTuple):
    start: float  # seconds
    end: float
    label: str


def gaps(spans: Iterable[Span], seconds: float, label: str) -> list[Span]:
    """Lists the time from 0 to `seconds` that no span covers, under `label`."""
    found, reached = [], 0.0
    for span in [*sorted(spans), Span(seconds, seconds, "")]:
        if span.start > reached:
            found.append(Span(reached, span.start, label))
        reached = max(reached, span.end)
    return found


def _unmarked_seconds(spans: Iterable[Span], seconds: float) -> float:
    return sum(gap.end - gap.start for gap in gaps(spans, seconds, ""))


@dataclass(frozen=True)
class Recording:
    """A file with a `label` for all of it, or with `spans`; never both. Spans may overlap, or coincide."""

    path: Path
    seconds: float
    rate: int
    group: str
    fold: str | None = None
    label: str | None = None
    spans: tuple[Span, ...] = ()
    complete: bool = False  # unmarked time is background
    model_labelled: bool = False
    further_labels: tuple[str, ...] = ()  # others that are in the file beside `label`; never background
    absent: tuple[str, ...] = ()  # classes known not to be in the file, whose `label` is background
    site: str | None = None
    start: datetime | None = None  # by the recorder's clock

    @property
    def labels(self) -> list[str]:
        """The labels of the file, or that of each span."""
        if self.label is None:
            return [span.label for span in self.spans]
        return [self.label, *self.further_labels]

    @property
    def has_background(self) -> bool:
        """Whether some of it is known to hold no class at all."""
        return not self.absent and (self.complete or BACKGROUND in self.labels)

    def seconds_by_label(self) -> dict[str, float]:
        """Adds up the time that each label covers. Spans that overlap count once."""
        if self.label is not None:
            return dict.fromkeys(self.labels, self.seconds)
        covered = {
            label: self.seconds - _unmarked_seconds((s for s in self.spans if s.label == label), self.seconds)
            for label in set(self.labels)
        }
        if self.complete:
            covered[BACKGROUND] = covered.get(BACKGROUND, 0) + _unmarked_seconds(self.spans, self.seconds)
        return covered

    def overlapping_labels(self) -> set[str]:
        """Lists the species that are marked at the same time as another."""
        if self.label is not None:
            return set(self.labels) if self.further_labels else set()
        shared: set[str] = set()
        sounding: dict[str, float] = {}  # until when
        for span in sorted(span for span in self.spans if span.label != BACKGROUND):
            sounding = {label: end for label, end in sounding.items() if end > span.start}
            sounding[span.label] = max(span.end, sounding.get(span.label, 0))
            if len(sounding) > 1:
                shared.update(sounding)
        return shared


class Skipped(NamedTuple):
    path: Path
    why: str


@dataclass(frozen=True)
class AudioSet:
    recordings: tuple[Recording, ...]
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()  # choices made in reading, which the user should see
    about: About = field(default_factory=About)  # the names, credits and licence that its tables give

    @property
    def classes(self) -> list[str]:
        found = {label for recording in self.recordings for label in recording.labels}
        return sorted(found | {BACKGROUND for recording in self.recordings if recording.complete})


@dataclass(frozen=True)
class FeatureTable:
    columns: tuple[str, ...]
    values: NDArray[np.float64]  # [rows, columns]
    labels: tuple[str, ...]
    groups: tuple[str, ...]
    folds: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.labels))
