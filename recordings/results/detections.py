"""Runs one file through the core, and holds what a node would have transmitted."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.binding import Event, Stream
from pondear.node_runtime.model.file import Model
from pondear.recordings.audio import clock, reader
from pondear.recordings.audio.decoder import Decoder
from pondear.recordings.audio.levels import in_windows
from pondear.recordings.parallel import ahead

_LONG_SECONDS = 120  # from here on, it pays to decode on a second thread
_WINDOW_SECONDS = 10  # the core is given this much at a time
_DEAD_RANGE = 4  # samples that stay within so few steps for a second carry no signal
_DEAD_SECONDS = 5
_PACKED = struct.Struct("<ddBd")  # start, end, label, confidence: small enough for a week-long file


class Detection(NamedTuple):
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

    @property
    def dated_seconds(self) -> float:
        """How much of the file, from its start, has clock times."""
        if self.began is None:
            return 0.0
        return self.seconds if self.moved_at is None else self.moved_at

    def detections(self, labels: tuple[str, ...]) -> Iterator[Detection]:
        """In order of their start. The labels of one event share their start and end."""
        for start, end, label, confidence in _PACKED.iter_unpack(self.packed):
            # An event that starts just before a hole may hold only what came after it.
            is_dated = self.moved_at is None or end <= self.moved_at
            time = self.began + timedelta(seconds=start) if self.began and is_dated else None
            yield Detection(
                self.file, round(start, 4), round(end, 4), labels[label], round(confidence, 4), time
            )


def pack(start: float, end: float, label: int, confidence: float) -> bytes:
    return _PACKED.pack(start, end, label, confidence)


def classify_file(
    model: Model, file: str, folder: Path, channel: int | None, two_threads: bool
) -> FileResult:
    """`file` is relative to `folder`, since a worker may have been started elsewhere."""
    front_end, path = model.require_front_end(), folder / file
    rate, core = front_end.rate, Stream(model)
    notes: list[str] = []
    packed, samples, silences = bytearray(), 0, _Silences(rate)

    def keep(events: list[Event]) -> None:
        for event in events:
            if event.accepted:
                end = min(event.end, samples)
                packed.extend(pack(event.start / rate, end / rate, event.label, event.confidence))

    try:
        decoder = Decoder(path)
        info = decoder.info
        began = clock.start_time(path, info, notes)
        blocks = in_windows(reader.convert(decoder.blocks(channel), rate), _WINDOW_SECONDS * rate)
        for block in ahead(blocks) if two_threads and info.seconds > _LONG_SECONDS else blocks:
            silences.add(block, samples)
            samples += len(block)
            keep(core.push(block))
    except reader.UnreadableAudio as error:
        return FileResult(file, error=error.why)
    except OSError as error:
        return FileResult(file, error=f"{error.strerror}. Check the card or disk.")
    keep(core.flush())
    notes += decoder.notes()
    if note := reader.missing_band(info.rate, front_end.high_hz):
        notes.append(note)
    return FileResult(
        file,
        samples / rate,
        began,
        bytes(packed),
        tuple(notes),
        silences=silences.spans(samples),
        moved_at=decoder.damage.moved_at,
        expansion=info.expansion,
    )


class _Silences:
    """Finds where the microphone gave no signal, to the second."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._runs: list[list[int]] = []  # first sample, and end

    def add(self, block: NDArray[np.int16], position: int) -> None:
        starts = np.arange(0, len(block), self._rate)
        ranges = np.maximum.reduceat(block, starts).astype(np.int32) - np.minimum.reduceat(block, starts)
        for start in (position + starts[ranges <= _DEAD_RANGE]).tolist():
            if not self._runs or self._runs[-1][1] != start:
                self._runs.append([start, start])
            self._runs[-1][1] = min(start + self._rate, position + len(block))

    def spans(self, samples: int) -> tuple[tuple[float, float], ...]:
        least = min(_DEAD_SECONDS * self._rate, samples)
        return tuple(
            (start / self._rate, end / self._rate) for start, end in self._runs if end - start >= least
        )
