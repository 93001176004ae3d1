"""Runs one file through the core, and holds what a node would have transmitted."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from pondear.node_runtime.model.binding import Event, Stream
from pondear.node_runtime.model.file import Model
from pondear.recordings.audio import clock, reader
from pondear.recordings.parallel import ahead

_LONG_SECONDS = 120  # from here on, it pays to decode on a second thread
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

    def detections(self, labels: tuple[str, ...]) -> Iterator[Detection]:
        for start, end, label, confidence in _PACKED.iter_unpack(self.packed):
            time = self.began and self.began + timedelta(seconds=start)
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
    packed, samples = bytearray(), 0

    def keep(events: list[Event]) -> None:
        for event in events:
            if event.accepted:
                end = min(event.end, samples)
                packed.extend(pack(event.start / rate, end / rate, event.label, event.confidence))

    try:
        info = reader.probe(path)
        began = clock.start_time(path, info.comment, notes)
        blocks = reader.stream(path, rate, channel=channel, notes=notes)
        for block in ahead(blocks) if two_threads and info.seconds > _LONG_SECONDS else blocks:
            samples += len(block)
            keep(core.push(block))
    except reader.UnreadableAudio as error:
        return FileResult(file, error=error.why)
    except OSError as error:
        return FileResult(file, error=f"{error.strerror}. Check the card or disk.")
    keep(core.flush())
    if note := reader.missing_band(info.rate, front_end.high_hz):
        notes.append(note)
    return FileResult(file, samples / rate, began, bytes(packed), tuple(notes))
