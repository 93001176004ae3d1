"""Reads the rows of sites.csv, as people and spreadsheets save it."""

import codecs
import math
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, date, datetime, tzinfo
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from pondear.database.nights import span
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.files import replacing
from pondear.node_runtime.zones import zone_named
from pondear.recordings.labels.names import tidy
from pondear.recordings.labels.tables import Table, fault, is_missing
from pondear.survey.sites import cells

T = TypeVar("T")
Position = tuple[float, float]  # latitude and longitude

COLUMNS = {  # with the keys of the headings that each may have
    "folder": ("folder",),
    "site": ("site",),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "long"),
    "timezone": ("timezone",),
    "recorder_zone": ("recorderzone",),
    "clock_error": ("clockerror",),
    "first": ("first",),
    "last": ("last",),
}


class SiteRow(NamedTuple):
    folder: str
    site: str  # empty if the folder is left out
    position: Position | None = None
    timezone: tzinfo | None = None
    recorder_zone: tzinfo | None = None
    clock_error_s: float = 0.0
    first: date | None = None  # a night, or a local time
    last: date | None = None
    line: int = 0  # 0 until it has been written
    is_unprotected: bool = False  # whether a spreadsheet would change one of its names

    def repeats(self, other: "SiteRow") -> bool:
        """Whether two rows give the same values, wherever they stand and however their names are typed."""
        return self._replace(line=other.line, is_unprotected=other.is_unprotected) == other

    def period(self, zone: tzinfo) -> tuple[float, float]:
        """Returns when the deployment began and ended."""
        return _edge(self.first, zone, 0) or -math.inf, _edge(self.last, zone, 1) or math.inf


def _edge(when: date | None, zone: tzinfo, which: int) -> float | None:
    if isinstance(when, datetime):
        return when.replace(tzinfo=zone).timestamp()
    return span(when.toordinal(), when.toordinal(), zone)[which] if when else None


def open_table(path: Path) -> Table | None:
    """Opens the file as a table, or returns None if it is absent or empty."""
    if not path.is_file() or not path.read_bytes().removeprefix(codecs.BOM_UTF8).strip():
        return None
    table = Table(path, [key for keys in COLUMNS.values() for key in keys])
    for name in ("folder", "site"):
        table.require(COLUMNS[name], f'column "{name}"', "Put it back, or delete the file to get a new one.")
    return table


def new_table(path: Path) -> Table:
    """Writes a file that has only the header, and opens it."""
    with replacing(path) as partial:
        partial.write_text(",".join(COLUMNS) + "\n", "utf-8", newline="")
    return Table(path, COLUMNS)


def column_places(table: Table) -> dict[str, int]:
    return {name: at for name, keys in COLUMNS.items() if (at := table.find(keys)) is not None}


def read_rows(table: Table) -> Iterator[SiteRow]:
    columns = column_places(table)
    rows = [(line, {name: row[at] for name, at in columns.items()}) for line, row in table.rows()]
    day_first = cells.is_day_first(row.get(name, "") for _, row in rows for name in ("first", "last"))
    for line, row in rows:
        yield _read_row(table.path, line, row, day_first)


def _read_row(path: Path, line: int, row: Mapping[str, str], day_first: bool | None) -> SiteRow:
    def read(column: str, parse: Callable[[str], T]) -> T | None:
        try:
            return None if is_missing(cell := row.get(column, "")) else parse(cell)
        except (ValueError, PondearError) as error:
            raise fault(path, line, f'{column} is "{row[column][:80]}". {error}') from None

    names = tidy(row["folder"]), tidy(row["site"])
    folder = cells.name(names[0]).replace("\\", "/").removeprefix("./").strip("/")
    if not folder:
        raise fault(path, line, "folder is empty. Write the name of a folder or a node, or delete the row.")
    north = read("latitude", partial(cells.degrees, most=90))
    east = read("longitude", partial(cells.degrees, most=180))
    if (north is None) != (east is None):
        raise fault(path, line, "it has only one of latitude and longitude. Give both, or neither.")
    first, last = (read(name, partial(cells.date_or_time, day_first=day_first)) for name in ("first", "last"))
    found = SiteRow(
        folder,
        cells.name(names[1]),
        None if north is None or east is None else (north, east),
        read("timezone", zone_named),
        read("recorder_zone", zone_named),
        read("clock_error", cells.clock_error_s) or 0.0,
        first,
        last,
        line,
        any(cells.protected(name) != name and not name.startswith("'") for name in names),
    )
    start, end = found.period(UTC)
    if end <= start:
        raise fault(path, line, f"last, {last}, is before first, {first}. Correct one of them.")
    return found
