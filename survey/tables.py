"""The rows of the survey's CSV files. Each table begins with its header."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import cache

from pondear.node_runtime.spreadsheet import to_cell
from pondear.survey.presence import Presence, presences

Rows = Iterator[Sequence[object]]
COLUMNS = ("site", "night", "label", "status", "checked", "detections", "minutes_listened", "calling_share")


def presence_rows(
    db: sqlite3.Connection,
    nodes: Iterable[int] | None = None,
    labels: Iterable[str] | None = None,
    first: int | None = None,
    last: int | None = None,
) -> Rows:
    return presence_table(presences(db, nodes, labels, first, last))


def presence_table(rows: Iterable[Presence]) -> Rows:
    yield COLUMNS
    cell, evening = cache(to_cell), cache(_evening)
    for row in rows:
        yield (
            cell(row.site),
            evening(row.night),
            cell(row.label),
            row.status.value,
            "TRUE" if row.checked else "FALSE",
            row.detections,
            _decimal(row.minutes_listened, 3),
            "" if row.calling_share is None else _decimal(row.calling_share, 6),
        )


def _evening(night: int) -> str:
    return date.fromordinal(night).isoformat()


def _decimal(value: float, places: int) -> str:
    return f"{value:.{places}f}".rstrip("0").rstrip(".")
