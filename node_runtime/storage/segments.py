"""The log's files. Damage costs only the lines that it touches.

A file is named after its run and its first sequence number. Its first line describes the run, and is repeated
further on. Each other line is a batch of records. A run never appends to the file of an earlier one.

A line is the CRC-32 of a JSON text in 8 hex digits, a space, and that text. There are three kinds:

    The run            {"version", "number", "boot", "node", "model", "labels", "rate", "kernel"}, and "device" on
                       LoRaWAN. It comes again after each write that takes the file's size past a power of two.
    Up to 100 records  [first sequence, origin, offset, synchronised, rows]
    LoRaWAN frames     ["frames", [CRC-32 of the payload, second of the run], ...]

`kernel` names one start of the machine. `origin` is the run's start on that start's steady clock, and `offset` is Unix
time less steady time. A row is [start, end, label, confidence in 255ths] with times in samples, or else the
fields of a heartbeat.
"""

import errno
import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from pondear.node_runtime.clock import Stamp
from pondear.node_runtime.errors import some_of
from pondear.node_runtime.model.structs import CERTAIN
from pondear.node_runtime.storage.lines import TEXT_AT, VERSION, decode_line, encode_line, intact_values
from pondear.node_runtime.wire.sender import DetectedEvent, Health

BLOCK_BYTES = 4096
UNKNOWN_MODEL = "0" * 16
UNKNOWN_DEVICE = "unknown"
_NAME = re.compile(r"(\d{8,})-(\d{10})\.log")
_BATCH = 100
_MOST_NAMED = 3
_USUAL_RATE = 16000

RecordKey = tuple[int, int]  # a run's number and a sequence number: the order of all records


class QueueRun(NamedTuple):
    """One start of the node. A new model changes `model`, `labels` and `rate`. Any change begins a new file."""

    number: int
    boot: int
    node: str
    model: str
    labels: Sequence[str]
    rate: int
    kernel: str
    queued: bool = True  # format 1 sent nothing from a run that had no uplink
    device: str = ""  # on LoRaWAN the modem's DevEUI, or UNKNOWN_DEVICE until it has answered


class QueueEntry(NamedTuple):
    run: QueueRun
    sequence: int
    record: DetectedEvent | Health
    stamp: Stamp

    @property
    def key(self) -> RecordKey:
        return self.run.number, self.sequence

    @property
    def steady(self) -> float:
        """When the record began, on its own machine start's steady clock."""
        return self.stamp.origin + self.record[0] / self.run.rate


class SentFrame(NamedTuple):
    """A LoRaWAN frame. A gateway that received it can tell the date at that moment of the run."""

    checksum: int
    second: float  # since the run began


class Batch(NamedTuple):
    """What one line holds, or what is left of it."""

    following: int  # the next line's offset
    entries: list[QueueEntry]
    frames: list[SentFrame]
    damaged: bool


class Segment(NamedTuple):
    key: RecordKey
    path: Path
    size: int


class _ForgivingFile(io.FileIO):
    """Reads a bad sector as zeros, which makes it damage like any other."""

    def readinto(self, buffer: Any) -> int | None:
        try:
            return super().readinto(buffer)
        except OSError as error:
            if error.errno != errno.EIO:
                raise
        size = min(len(buffer), BLOCK_BYTES - self.tell() % BLOCK_BYTES)
        buffer[:size] = bytes(size)
        self.seek(size, os.SEEK_CUR)
        return size


def encode_run(run: QueueRun) -> bytes:
    described = {name: value for name, value in run._asdict().items() if name != "queued"}
    if not run.device:
        del described["device"]
    return encode_line({"version": VERSION, **described})


def encode_entries(entries: Sequence[QueueEntry], stamp: Stamp) -> bytes:
    lines = []
    for _, group in groupby(enumerate(entries), lambda pair: (pair[1].sequence - pair[0], pair[0] // _BATCH)):
        batch = [entry for _, entry in group]
        rows = [
            (*record[:3], round(record.confidence * CERTAIN)) if isinstance(record, DetectedEvent) else record
            for record in (entry.record for entry in batch)
        ]
        lines.append(encode_line([batch[0].sequence, *stamp[1:], rows]))
    return b"".join(lines)


def encode_frames(frames: Sequence[SentFrame]) -> bytes:
    return encode_line(["frames", *frames]) if frames else b""


def _decode_batch(line: bytes, run: QueueRun, path: Path, following: int) -> Batch:
    """Reads a line. One without its end was cut off by a power cut, or is being written, and is no damage."""
    whole = decode_line(line, path)
    values = [whole] if whole is not None else [value for _, value in intact_values(line, path)]
    batch = Batch(following, [], [], whole is None and line.endswith(b"\n"))
    for value in values:
        if isinstance(value, dict):
            continue
        if value[0] == "frames":
            batch.frames.extend(map(SentFrame._make, value[1:]))
            continue
        first, origin, offset, synchronised, rows = value
        stamp = Stamp(run.kernel, origin, offset, synchronised)
        for sequence, row in enumerate(rows, first):
            record = (
                DetectedEvent(row[0], row[1], row[2], row[3] / CERTAIN) if len(row) == 4 else Health(*row)
            )
            batch.entries.append(QueueEntry(run, sequence, record, stamp))
    return batch


def segment_path(folder: Path, key: RecordKey) -> Path:
    return folder / f"{key[0]:08}-{key[1]:010}.log"


def segment_at(path: Path) -> Segment | None:
    """Returns a file as a segment, or None if it is not named as one or a running node has just deleted it."""
    if name := _NAME.fullmatch(path.name):
        with suppress(FileNotFoundError):
            return Segment((int(name[1]), int(name[2])), path, path.stat().st_size)
    return None


def list_segments(folder: Path) -> list[Segment]:
    return sorted(filter(None, map(segment_at, folder.iterdir())))


def _lines(segment: Segment, offset: int = 0) -> Iterator[tuple[int, bytes]]:
    """Yields each line from `offset` on, paired with the offset of the next."""
    with suppress(FileNotFoundError), io.BufferedReader(_ForgivingFile(segment.path), BLOCK_BYTES) as file:
        file.seek(offset)
        while offset < segment.size and (line := file.readline(segment.size - offset)):
            offset += len(line)
            yield offset, line


def _first_line(segment: Segment) -> dict[str, Any] | None:
    _, line = next(_lines(segment), (0, b""))
    described = decode_line(line, segment.path)
    return described if isinstance(described, dict) else None


def read_run(segment: Segment) -> QueueRun:
    """Reads the description of a file's run: its first line or, if that is damaged, a later copy."""
    if described := _first_line(segment):
        return QueueRun(**described)
    content = b"".join(line for _, line in _lines(segment))
    for _, value in intact_values(content, segment.path):
        if isinstance(value, dict):
            return QueueRun(**value)
    return _run_from_other_files(segment)


def _run_from_other_files(segment: Segment) -> QueueRun:
    """Describes a run from the nearest intact file. The model is unknown, as it can change within a run.

    In format 1 it could not, so there another file of the run gives the model too.
    """
    number = segment.key[0]
    others = sorted(list_segments(segment.path.parent), key=lambda other: abs(other.key[0] - number))
    nearest = next(filter(None, map(_first_line, others)), {})
    if nearest.get("number") == number:
        sibling = QueueRun(**nearest)
        return sibling if "queued" in nearest else sibling._replace(model=UNKNOWN_MODEL, labels=())
    node, rate = nearest.get("node", ""), nearest.get("rate", _USUAL_RATE)
    return QueueRun(number, number, node, UNKNOWN_MODEL, (), rate, kernel="")


def read_batches(segment: Segment, run: QueueRun, offset: int = 0) -> Iterator[Batch]:
    for following, line in _lines(segment, offset):
        yield _decode_batch(line, run, segment.path, following)


def damaged_lines(segment: Segment) -> int:
    whole_lines = (line for _, line in _lines(segment) if line.endswith(b"\n"))
    return sum(decode_line(line, segment.path) is None for line in whole_lines)


def damage_report(stored: Sequence[Segment]) -> str | None:
    """Says which files have damaged lines, if any has."""
    counts = {segment.path: count for segment in stored if (count := damaged_lines(segment))}
    if not counts:
        return None
    return (
        f"{sum(counts.values())} line(s) are damaged in {some_of(list(counts), _MOST_NAMED)}. "
        "The other lines are read as usual. The card may be failing: collect the log, and replace the card."
    )


def has_frames(segment: Segment) -> bool:
    return any(line.startswith(b'["frames"', TEXT_AT) for _, line in _lines(segment))


def last_entry(segments: Sequence[Segment]) -> QueueEntry | None:
    """Finds the newest intact entry among one run's segments."""
    for segment in reversed(segments):
        run = read_run(segment)
        for following, line in reversed(list(_lines(segment))):
            if entries := _decode_batch(line, run, segment.path, following).entries:
                return entries[-1]
    return None


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def with_description(segment: Segment, run: QueueRun, lines: bytes) -> bytes:
    """Adds the run's description: at a file's start, and after each write that takes its size past a power of two."""
    doubles = (segment.size + len(lines)).bit_length() > segment.size.bit_length()
    return (b"" if segment.size else encode_run(run)) + lines + (encode_run(run) if doubles else b"")


def append(segment: Segment, data: bytes) -> Segment:
    """Appends with one write and one sync. A failure leaves the segment as it was."""
    try:
        with segment.path.open("r+b" if segment.size else "wb") as file:
            file.seek(segment.size)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if not segment.size:
            sync_folder(segment.path.parent)
    except OSError:
        with suppress(OSError):
            os.truncate(segment.path, segment.size) if segment.size else segment.path.unlink()
        raise
    return segment._replace(size=segment.size + len(data))
