"""Labelled data, as the readers hand it to the trainer."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # the command line's options import this module, and must start quickly
    import numpy as np
    from numpy.typing import NDArray

MIN_CONFIDENCE = 0.5


@dataclass(frozen=True, order=True)
class Span:
    start: float  # seconds
    end: float
    label: str


@dataclass(frozen=True)
class Recording:
    """A file with one `label` for all of it, or with `spans`; never both."""

    path: Path
    seconds: float
    rate: int
    group: str
    fold: str | None = None
    label: str | None = None
    spans: tuple[Span, ...] = ()
    complete: bool = False  # unmarked time is background
    model_labelled: bool = False

    @property
    def labels(self) -> list[str]:
        """The label of the file, or of each span."""
        return [span.label for span in self.spans] if self.label is None else [self.label]


class Skipped(NamedTuple):
    path: Path
    why: str


@dataclass(frozen=True)
class AudioSet:
    recordings: tuple[Recording, ...]
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()  # choices made in reading, which the user should see

    @property
    def classes(self) -> list[str]:
        from pondear.node_runtime.model import BACKGROUND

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
