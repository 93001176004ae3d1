"""The labels that a node would have transmitted from one file."""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError, Reporter
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.structs import CERTAIN
from pondear.recordings.audio.recorders import origin
from pondear.recordings.results.analysis import Analysis
from pondear.recordings.results.events import judge

_PACKED = struct.Struct("<ddBd")  # start, end, label, confidence: small enough for a week-long file
_REPEATS = 3  # of one note, before the rest are only counted


class FileDetection(NamedTuple):
    file: str
    start: float  # seconds into the file
    end: float
    label: str
    confidence: float
    time: datetime | None  # of `start`, by the recorder's clock; it has a zone only if the recorder gave one


@dataclass(frozen=True)
class FileResult:
    file: str
    seconds: float = 0.0
    began: datetime | None = None
    packed: bytes = b""
    notes: tuple[str, ...] = ()
    error: str | None = None  # why the file could not be read
    silences: tuple[tuple[float, float], ...] = ()  # seconds from and to which there was no signal
    moved_at: float | None = None  # from here on, a hole in the file has made times early
    expansion: int = 1  # other programs play the file so many times slower

    def detections(self, labels: tuple[str, ...]) -> Iterator[FileDetection]:
        """Yields the detections in order of their start. The labels of one event share their times."""
        for start, end, label, confidence in _PACKED.iter_unpack(self.packed):
            # An event that starts just before a hole may hold only what came after it.
            is_dated = self.moved_at is None or end <= self.moved_at
            time = self.began + timedelta(seconds=start) if self.began and is_dated else None
            span = round(start, 4), round(end, 4)
            yield FileDetection(self.file, *span, labels[label], round(confidence, 4), time)


def pack(start: float, end: float, label: int, confidence: float) -> bytes:
    return _PACKED.pack(start, end, label, confidence)


def judged(model: Model, analysis: Analysis) -> FileResult:
    """Labels a recording's events as a node would have."""
    if analysis.error:
        return FileResult(analysis.file, error=analysis.error)
    source, labels = origin(analysis.header, analysis.file), judge(model, analysis.events)
    spans = analysis.events.spans[labels.event] / model.require_front_end().rate
    confidences = labels.confidence / CERTAIN
    packed = b"".join(map(pack, *spans.T.tolist(), labels.label.tolist(), confidences.tolist()))
    return FileResult(
        analysis.file,
        analysis.seconds,
        source.start,
        packed,
        (*source.notes(), *analysis.notes),
        silences=analysis.silences,
        moved_at=analysis.moved_at,
        expansion=analysis.expansion,
    )


def report_problems(results: Iterable[FileResult], report: Reporter) -> None:
    """Names the bad files, and gives the notes on the others. It is an error if all are bad."""
    notes: Counter[str] = Counter()
    examples: dict[str, str] = {}
    failures, read = [], 0
    for result in results:
        if result.error:
            failures.append(f"{result.file}: {result.error}")
        read += not result.error
        for note in result.notes:
            kind = "".join(letter for letter in note if not letter.isdigit())
            notes[kind] += 1
            examples[kind] = f"{result.file}: {note}."
            if notes[kind] <= _REPEATS:
                report(examples[kind])
    for kind, count in notes.items():
        if count > _REPEATS:
            report(f"And {count - _REPEATS:,} more file(s), such as {examples[kind]}")
    if not read:
        total = [f"None of the {len(failures):,} files was read."] if failures[1:] else []
        raise PondearError("\n".join([*failures, *total]))
    for failure in failures:
        report(f"Skipped {failure}")
