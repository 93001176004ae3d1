"""Reads the node's whole log with its dates, and turns it into CSV."""

import csv
import logging
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TextIO

from pondear.node_runtime.clock import Clock
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.health import heartbeat_figures
from pondear.node_runtime.spreadsheet import to_cell
from pondear.node_runtime.storage import segments
from pondear.node_runtime.storage.history import RunClocks
from pondear.node_runtime.storage.segments import UNKNOWN_DEVICE, QueueEntry, Segment, SentFrame
from pondear.node_runtime.wire.packets import Flag
from pondear.node_runtime.wire.sender import DetectedEvent, Health

_DETECTION = ("label", "confidence", "start", "end")
_HEARTBEAT = ("flags", "noise_floor", "clipped", "lag_ms", "dropped_s", "queued", "lost")
_IDENTITY = ("node", "boot", "sequence", "model")
_EFFORT = ("start", "interval_s", "listened_s", "battery_mv")
_MOST_FRAMES = 20  # in a cell
log = logging.getLogger("pondear")


class DatedEntry(NamedTuple):
    entry: QueueEntry
    time: float
    certain: bool


def read_log(
    stored: Sequence[Segment], clock: Clock
) -> Iterator[tuple[segments.QueueRun, DatedEntry | SentFrame]]:
    """Yields all that the segments hold, in order. Records from before a run's modem answered get its DevEUI."""
    if report := segments.damage_report(stored):
        log.warning(report)
    history = RunClocks(stored, clock)
    runs = [segments.read_run(segment) for segment in stored]
    answers = {run.boot: run.device for run in reversed(runs) if run.device != UNKNOWN_DEVICE}
    for segment, run in zip(stored, runs, strict=True):
        if run.device == UNKNOWN_DEVICE:
            run = run._replace(device=answers.get(run.boot) or UNKNOWN_DEVICE)
        for batch in segments.read_batches(segment, run):
            yield from ((run, frame) for frame in batch.frames)
            for _, entries in groupby(batch.entries, lambda entry: entry.stamp):
                stamp = None
                for entry in entries:
                    stamp = stamp or history.stamp(entry)
                    time = stamp.origin + stamp.offset + entry.record[0] / run.rate
                    yield run, DatedEntry(entry, time, stamp.synchronised)


def _label(run: segments.QueueRun, number: int) -> str:
    return to_cell(run.labels[number]) if run.labels else f"unknown: {run.model[:8]} class {number}"


def _device(run: segments.QueueRun) -> str:
    """Writes a DevEUI with colons, or a spreadsheet would take many a one for a number."""
    return run.device if run.device == UNKNOWN_DEVICE else bytes.fromhex(run.device).hex(":").upper()


def _row(dated: DatedEntry) -> dict[str, object]:
    run, sequence, record, _ = dated.entry
    row: dict[str, object] = {
        "time": datetime.fromtimestamp(dated.time, UTC).isoformat("T", "milliseconds"),
        "time_certain": "yes" if dated.certain else "no",
        "start": round(record[0] / run.rate, 4),
        **dict(zip(_IDENTITY, (run.node, run.boot, sequence, run.model), strict=True)),
        "dev_eui": _device(run),
    }
    if isinstance(record, Health):
        flags = " ".join(Flag(record.flags).names())
        return record._asdict() | heartbeat_figures(record) | row | {"flags": flags}
    end = round(record.end / run.rate, 4)
    return row | {"label": _label(run, record.label), "confidence": round(record.confidence, 4), "end": end}


def _rows(stored: Sequence[Segment], clock: Clock, kinds: tuple[type, ...]) -> Iterator[dict[str, object]]:
    """Yields the rows. Each lists the LoRaWAN frames sent after it, and a run's first those before it too."""
    for _, items in groupby(read_log(stored, clock), lambda pair: pair[0].number):
        row: dict[str, object] | None = None
        frames: list[str] = []
        for _, item in items:
            if isinstance(item, SentFrame):
                frames.append(f"{item.checksum:08x}@{item.second}")
            elif isinstance(item.entry.record, kinds):
                if row:
                    yield row | {"frames": " ".join(frames[-_MOST_FRAMES:])}
                    frames = []
                row = _row(item)
        if row:
            yield row | {"frames": " ".join(frames[-_MOST_FRAMES:])}


def write_csv(
    folder: Path, output: TextIO, clock: Clock, heartbeats: bool = False, both: bool = False
) -> None:
    """Writes the detections, the heartbeats or both, in the order they were made. The node may be running."""
    if not folder.is_dir():
        raise PondearError(
            f"There is no state folder {folder}. Name the node's with --state or --config. "
            "A node that prints to standard output keeps no log."
        )
    stored = segments.list_segments(folder)
    kinds: tuple[type, ...]
    if both:
        kinds, columns = (DetectedEvent, Health), [*_DETECTION, *_IDENTITY, *_HEARTBEAT, *_EFFORT[1:]]
    elif heartbeats:
        kinds, columns = (Health,), [*_HEARTBEAT, *_IDENTITY, *_EFFORT]
    else:
        kinds, columns = (DetectedEvent,), [*_DETECTION, *_IDENTITY]
    if any(map(segments.has_frames, stored)):
        columns.append("frames")
    if any(segments.read_run(segment).device for segment in stored):
        columns.append("dev_eui")
    header = "time", "time_certain", *columns
    writer = csv.DictWriter(output, header, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(_rows(stored, clock, kinds))
