"""Turns the node's log into CSV."""

import csv
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

from pondear.node_runtime.clock import Clock
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.health import describe
from pondear.node_runtime.spreadsheet import to_cell
from pondear.node_runtime.storage import segments
from pondear.node_runtime.storage.history import History
from pondear.node_runtime.storage.segments import Entry
from pondear.node_runtime.wire.packets import Flag
from pondear.node_runtime.wire.sender import DetectedEvent, Health

_IDENTITY = ("node", "boot", "sequence", "model")


def _figures(entry: Entry) -> dict[str, object]:
    record, rate = entry.record, entry.run.rate
    if isinstance(record, Health):
        figures = describe(record)
        return figures | {"flags": " ".join(Flag(record.flags).names())}
    return {
        "label": to_cell(entry.run.labels[record.label]),
        "confidence": round(record.confidence, 4),
        "start": round(record.start / rate, 4),
        "end": round(record.end / rate, 4),
    }


def write_csv(folder: Path, output: TextIO, clock: Clock, heartbeats: bool = False) -> None:
    """The detections, or the heartbeats, in the order they were made. The node may be running."""
    if not folder.is_dir():
        raise PondearError(
            f"There is no state folder {folder}. Name the node's with --state or --config. "
            "A node that prints to standard output keeps no log."
        )
    stored = segments.list_segments(folder)
    history = History(stored, clock)
    columns = describe(Health(0)) if heartbeats else ("label", "confidence", "start", "end")
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(["time", "time_certain", *columns, *_IDENTITY])
    for segment in stored:
        if not (run := segments.read_run(segment)):
            continue
        for _, entries in segments.read_batches(segment, run):
            stamp = history.stamp(entries[0]) if entries else None
            for entry in entries:
                if stamp and isinstance(entry.record, Health if heartbeats else DetectedEvent):
                    time = datetime.fromtimestamp(
                        entry._replace(stamp=stamp).steady + stamp.offset, UTC
                    ).isoformat("T", "milliseconds")
                    identity = run.node, run.boot, entry.sequence, run.model
                    writer.writerow(
                        [time, "yes" if stamp.synchronised else "no", *_figures(entry).values(), *identity]
                    )
