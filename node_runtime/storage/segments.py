"""The log's files. Each line has a checksum, so a write that is cut off spoils only itself.

A file is named after its run and its first sequence number. Its first line describes the run, and each other
line is a batch of records. A run never appends to the file of an earlier one.
"""

import json
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from pondear.node_runtime.clock import Stamp
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.structs import CERTAIN
from pondear.node_runtime.wire.sender import DetectedEvent, Health

VERSION = 1
_NAME = re.compile(r"(\d{8,})-(\d{10})\.log")
_BATCH = 100

Key = tuple[int, int]  # a run's number and a sequence number: the order of all records


class Run(NamedTuple):
    """One start of the node."""

    number: int
    boot: int
    node: str
    model: str
    labels: Sequence[str]
    rate: int
    kernel: str
    queued: bool  # False if its records were only printed and logged


class Entry(NamedTuple):
    run: Run
    sequence: int
    record: DetectedEvent | Health
    stamp: Stamp

    @property
    def key(self) -> Key:
        return self.run.number, self.sequence

    @property
    def steady(self) -> float:
        """When the record began, on its own machine start's steady clock."""
        return self.stamp.origin + self.record[0] / self.run.rate


class Segment(NamedTuple):
    key: Key
    path: Path
    size: int


def encode_line(value: Any) -> bytes:
    text = json.dumps(value, separators=(",", ":")).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)


def decode_line(line: bytes, path: Path) -> Any:
    """None if the line is damaged."""
    text = line[9:].removesuffix(b"\n")
    if not text or line[:9] != b"%08x " % zlib.crc32(text):
        return None
    value = json.loads(text)
    if isinstance(value, dict) and value.pop("version") > VERSION:
        raise PondearError(f"{path} was written by a newer pondear. Upgrade, or choose another state folder.")
    return value


def encode_run(run: Run) -> bytes:
    return encode_line({"version": VERSION, **run._asdict()})


def encode_entries(entries: Sequence[Entry], stamp: Stamp) -> bytes:
    lines = []
    for _, group in groupby(enumerate(entries), lambda pair: (pair[1].sequence - pair[0], pair[0] // _BATCH)):
        batch = [entry for _, entry in group]
        rows = [
            (*record[:3], round(record.confidence * CERTAIN)) if isinstance(record, DetectedEvent) else record
            for record in (entry.record for entry in batch)
        ]
        lines.append(encode_line([batch[0].sequence, *stamp[1:], rows]))
    return b"".join(lines)


def _decode_entries(line: bytes, run: Run, path: Path) -> list[Entry]:
    if not (batch := decode_line(line, path)):
        return []
    first, origin, offset, synchronised, rows = batch
    stamp = Stamp(run.kernel, origin, offset, synchronised)
    records = (
        DetectedEvent(row[0], row[1], row[2], row[3] / CERTAIN) if len(row) == 4 else Health(*row)
        for row in rows
    )
    return [Entry(run, sequence, record, stamp) for sequence, record in enumerate(records, first)]


def segment_path(folder: Path, key: Key) -> Path:
    return folder / f"{key[0]:08}-{key[1]:010}.log"


def list_segments(folder: Path) -> list[Segment]:
    found = []
    for path in folder.iterdir():
        if name := _NAME.fullmatch(path.name):
            with suppress(FileNotFoundError):  # a running node has just made room
                found.append(Segment((int(name[1]), int(name[2])), path, path.stat().st_size))
    return sorted(found)


def read_run(segment: Segment) -> Run | None:
    """None if the file is gone, or its first line is damaged."""
    with suppress(FileNotFoundError), segment.path.open("rb") as file:
        described = decode_line(file.readline(), segment.path)
        return Run(**described) if isinstance(described, dict) else None
    return None


def read_batches(segment: Segment, run: Run, offset: int = 0) -> Iterator[tuple[int, list[Entry]]]:
    """Each line's entries from `offset` to the segment's size, with the offset that follows them."""
    with suppress(FileNotFoundError), segment.path.open("rb") as file:
        offset = file.seek(offset) or len(file.readline())
        while offset < segment.size and (line := file.readline(segment.size - offset)):
            offset += len(line)
            yield offset, _decode_entries(line, run, segment.path)


def last_entry(segments: Sequence[Segment]) -> Entry | None:
    """The newest intact entry among one run's segments."""
    for segment in reversed(segments):
        if run := read_run(segment):
            with suppress(FileNotFoundError):
                for line in reversed(segment.path.read_bytes().splitlines()[1:]):
                    if entries := _decode_entries(line, run, segment.path):
                        return entries[-1]
    return None


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def append(segment: Segment, data: bytes) -> Segment:
    """One write and one sync. A failure leaves the segment as it was."""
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
