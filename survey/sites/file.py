"""sites.csv, which shows what was understood of each folder and node, and is how a user corrects it.

It is the user's file. Rows are added to it, and no value is changed but a zone or a position that pondear itself wrote.
A name that a spreadsheet would change gets an apostrophe in front.
"""

import json
import math
import re
import sqlite3
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, tzinfo
from itertools import chain, combinations
from pathlib import Path

from pondear.database.settings import save_setting, setting
from pondear.recordings.labels.editing import edit_table
from pondear.recordings.labels.tables import fault
from pondear.survey.sites.cells import protected
from pondear.survey.sites.folders import stored_path
from pondear.survey.sites.rows import (
    COLUMNS,
    Position,
    SiteRow,
    column_places,
    new_table,
    open_table,
    read_rows,
)

SITES = "sites.csv"
_Cells = dict[str, str | float]  # by column
_MOST_ROWS_PER_FOLDER = 1000
_ROUNDING_DEGREES = 2e-6
_WRITTEN = "written_zones"  # the setting that has, by folder, the zone that pondear last wrote
_WRITTEN_POSITIONS = "written_positions"  # and the position


def _loosely(folder: str) -> str:
    """Makes a key that ignores letter case, and the leading zeros that a spreadsheet drops from a number."""
    return re.sub(r"^0+(?=\d+$)", "", folder.casefold())


class SitesFile:
    """Reads sites.csv if there is one, takes the zones and positions that a run finds, and saves them."""

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self._db, self.path = db, path
        self._written: dict[str, str] = json.loads(setting(db, _WRITTEN) or "{}")
        self._written_positions: dict[str, list[float]] = json.loads(setting(db, _WRITTEN_POSITIONS) or "{}")
        self._table = open_table(path)
        self._rows: dict[str, list[SiteRow]] = defaultdict(list)
        self._of_site: dict[str, list[SiteRow]] = defaultdict(list)
        for row in read_rows(self._table) if self._table else ():
            self._keep(row)
        self._paths = sorted((key for key in self._rows if "/" in key), key=len, reverse=True)
        self._zones: dict[str, str] = {}  # by site, as understood
        self._moved: dict[str, Position] = {}  # the sites whose recordings now put them elsewhere
        for rows in self._rows.values():
            self._check_periods(rows)
        for site in filter(None, self._of_site):
            self.zone(site)

    def _keep(self, row: SiteRow) -> None:
        self._rows[row.folder].append(row)
        self._of_site[row.site].append(row)

    def _check_periods(self, rows: Sequence[SiteRow]) -> None:
        """Raises if the deployments on one folder's rows overlap."""
        if len(rows) > _MOST_ROWS_PER_FOLDER:
            raise fault(
                self.path, rows[-1].line, f"a folder has over {_MOST_ROWS_PER_FOLDER:,} rows. Use fewer."
            )
        for one, other in combinations(rows, 2):
            (start, end), (other_start, other_end) = one.period(UTC), other.period(UTC)
            if start < other_end and other_start < end and not one.repeats(other):
                fix = "Delete one, or give them dates under first and last that do not overlap."
                raise fault(self.path, other.line, f'"{one.folder}" is also on line {one.line}. {fix}')

    def match_retyped(self, folders: Sequence[str]) -> None:
        """Gives a folder with no row the one that differs only in letter case or leading zeros, if just one does."""
        spare, lacking = defaultdict(list), defaultdict(list)
        for key in self._rows.keys() - set(folders):
            if self._written.get(key) is None:
                spare[_loosely(key)].append(key)
        for folder in set(folders) - self._rows.keys():
            lacking[_loosely(folder)].append(folder)
        for loose, (folder, *others) in lacking.items():
            if not others and len(spare[loose]) == 1:
                for row in self._rows.pop(spare[loose][0]):
                    self._of_site[row.site].remove(row)
                    lost_zeros = row.site == row.folder and row.site.isdecimal()
                    self._keep(row._replace(folder=folder, site=folder if lost_zeros else row.site))

    def rows_by_path(self, directory: str) -> list[SiteRow]:
        """Finds the rows whose `folder` is a path, such as north/pond, to this directory. The deepest wins."""
        if not self._paths:
            return []
        whole = unicodedata.normalize("NFC", f"/{stored_path(directory).as_posix()}/")
        ends = {key: at + len(key) for key in self._paths if (at := whole.rfind(f"/{key}/")) >= 0}
        return self._rows[max(ends, key=ends.__getitem__)] if ends else []

    def rows_of(self, folder: str, position: Position | None = None) -> list[SiteRow]:
        """Returns a folder's rows. One that has none gets a new row, at a site of its own name."""
        if folder not in self._rows:
            self._keep(SiteRow(folder, folder, position))
        return self._rows[folder]

    def leaves_out(self, directory: str, folder: str) -> bool:
        rows = self.rows_by_path(directory) or self._rows.get(folder)
        return rows is not None and not any(row.site for row in rows)

    def typed_rows(self) -> Iterator[SiteRow]:
        """Yields the rows with a site that a user added, or in which they corrected anything."""
        for row in (row for rows in self._rows.values() for row in rows if row.line and row.site):
            corrections = row.site != row.folder, row.recorder_zone, row.clock_error_s, row.first, row.last
            typed_zone = row.timezone and not self._has_our_zone(row)
            typed_position = row.position and not self._has_our_position(row)
            if any(corrections) or typed_zone or typed_position or row.folder not in self._written:
                yield row

    def zone(self, site: str) -> tzinfo | None:
        """Returns the zone that the user has given a site, if any."""
        rows = [row for row in self._of_site[site] if row.timezone and not self._has_our_zone(row)]
        for row in rows:
            if str(row.timezone) != str(rows[0].timezone):
                problem = f'"{site}" is in {row.timezone}, but in {rows[0].timezone} on line {rows[0].line}'
                raise fault(self.path, row.line, f"{problem}. Give a site one zone.")
        return rows[0].timezone if rows else None

    def position(self, site: str) -> Position | None:
        """Returns the position that the user has given a site, or else the one that pondear did."""
        rows = sorted((row for row in self._of_site[site] if row.position), key=self._has_our_position)
        if rows and self._has_our_position(rows[0]):
            return self._moved.get(site, rows[0].position)
        return rows[0].position if rows else None

    def move(self, site: str, position: Position) -> None:
        """Corrects a site's position, unless the user gave it."""
        self._moved[site] = position

    def _has_our_position(self, row: SiteRow) -> bool:
        written = self._written_positions.get(row.folder)
        is_as_written = row.position and written and math.dist(row.position, written) < _ROUNDING_DEGREES
        return not row.line or bool(is_as_written)

    def _has_our_zone(self, row: SiteRow) -> bool:
        return self._written.get(row.folder) == str(row.timezone or "")

    def note_zone(self, site: str, zone: tzinfo | None) -> None:
        """Notes the zone to show for a site."""
        self._zones[site] = str(zone or "")

    def save(self) -> None:
        """Adds the new rows, and brings pondear's own cells up to date. Call it last in a transaction."""
        rows = sorted(chain(*self._rows.values()), key=lambda row: (row.folder.casefold(), row.folder))
        changes = [(row, cells) for row in rows if (cells := self._cells_to_write(row))]
        if not changes:
            return
        for row, cells in changes:
            if "timezone" in cells:
                self._written[row.folder] = str(cells["timezone"])
            if "latitude" in cells:
                self._written_positions[row.folder] = [float(cells["latitude"]), float(cells["longitude"])]
        save_setting(self._db, _WRITTEN, json.dumps(self._written))
        save_setting(self._db, _WRITTEN_POSITIONS, json.dumps(self._written_positions))
        table = self._table or new_table(self.path)
        at = column_places(table)
        edits = [(row.line, {at[name]: cells[name] for name in cells.keys() & at}) for row, cells in changes]
        edit_table(table, edits)

    def _cells_to_write(self, row: SiteRow) -> _Cells:
        """Returns all of a new row's cells, or those of an old one that are out of date or unprotected."""
        cells: _Cells = {}
        if not row.line or row.is_unprotected:
            cells = {"folder": protected(row.folder), "site": protected(row.site)}
        if not row.line:
            cells["timezone"] = self._zones.get(row.site, "")
        elif self._has_our_zone(row) and self._table and self._table.find(COLUMNS["timezone"]) is not None:
            zone = self._zones.get(row.site)
            if zone is not None and zone != self._written[row.folder]:
                cells["timezone"] = zone
        position = self._moved.get(row.site) if row.line else row.position
        if position and self._has_our_position(row):
            cells["latitude"], cells["longitude"] = position
        return cells
