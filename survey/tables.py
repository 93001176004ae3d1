"""Makes the rows of presence.csv."""

import sqlite3
from collections.abc import Iterable
from datetime import date
from functools import cache

from pondear.database.models import species_names
from pondear.node_runtime.spreadsheet import CsvRows, to_cell
from pondear.survey.presence import Presence

COLUMNS = (
    *("site", "night", "label", "status", "checked", "detections", "minutes_listened", "calling_share"),
    *("scientific_name", "common_name"),
)


def presence_table(db: sqlite3.Connection, rows: Iterable[Presence]) -> CsvRows:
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


@cache
def evening(night: int) -> str:
    return date.fromordinal(night).isoformat()


def decimal(value: float, places: int) -> str:
    return f"{value:.{places}f}".rstrip("0").rstrip(".")
