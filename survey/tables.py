"""Makes the rows of presence.csv, and turns any table into CSV."""

import csv
import io
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import cache
from itertools import islice

from pondear.database.models import species_names
from pondear.node_runtime.spreadsheet import to_cell
from pondear.survey.presence import Presence

Rows = Iterator[Sequence[object]]
COLUMNS = (
    *("site", "night", "label", "status", "checked", "detections", "minutes_listened", "calling_share"),
    *("scientific_name", "common_name"),
)


def presence_table(db: sqlite3.Connection, rows: Iterable[Presence]) -> Rows:
    yield COLUMNS
    cell = cache(to_cell)
    names = {
        label: (to_cell(species.scientific), to_cell("".join(species.common[:1])))
        for label, species in species_names(db).items()
    }
    for row in rows:
        yield (
            cell(row.site),
            evening(row.night),
            cell(row.label),
            row.status.value,
            "TRUE" if row.checked else "FALSE",
            row.detections,
            decimal(row.minutes_listened, 3),
            "" if row.calling_share is None else decimal(row.calling_share, 6),
            *names.get(row.label, ("", "")),
        )


def as_csv(rows: Rows) -> Iterator[str]:
    """Yields the text of a table in pieces, none of them empty."""
    while some := list(islice(rows, 1000)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(some)
        yield text.getvalue()


@cache
def evening(night: int) -> str:
    return date.fromordinal(night).isoformat()


def decimal(value: float, places: int) -> str:
    return f"{value:.{places}f}".rstrip("0").rstrip(".")
