"""The nights that a page shows, and the columns into which they fall."""

import math
import sqlite3
import time
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import groupby
from typing import NamedTuple

from pondear.database.nights import night_of
from pondear.database.pages import nodes
from pondear.database.sites import Site
from pondear.database.totals.reading import nights_with_data
from pondear.web import wording

ALL = "all"  # in place of a number of nights
USUAL_NIGHTS = 30  # for nodes, which go on for years. Cards show all their nights.
MOST_COLUMNS = 40  # beyond this many nights, a column stands for a week or several
NIGHT_HOURS = [*range(12, 24), *range(12)]  # noon to noon, so that a night is in one piece
_MOST_SCROLLED = 200  # nights, where a column for each is asked for
_MOST_WEEKS = 54
_LONGEST_DRAWN_PAUSE = 3  # nights on which no site listened; more are drawn as one narrow gap
_NOON_TO_DUSK_S = 6 * 3600  # in the afternoon, the latest night is still the last one


class Nights(NamedTuple):
    first: int
    last: int


def hour_sums(rows: Iterable[Sequence[float]]) -> list[float]:
    """Adds up rows that each have the hours 0 to 23."""
    return [sum(column) for column in zip([0] * 24, *rows, strict=True)]


def nights_shown(
    db: sqlite3.Connection, sites: Sequence[Site], first: int | None, last: int | None, count: str
) -> Nights | None:
    """Closes the open ends of a range. They follow all sites' data, so that choosing a site moves no night."""
    zones = {site.id: site.zone for site in sites}
    known = nights_with_data(db)
    if (contact := nodes.latest_contact(db)) and contact["site"] in zones:  # a deaf node has no other data
        known.append(night_of(contact["seen"] - _NOON_TO_DUSK_S, zones[contact["site"]]))
    if not known or not sites:
        return None
    earliest, newest = min(known), max(known)
    if count == "1":
        newest = min(newest, max(night_of(time.time() - _NOON_TO_DUSK_S, sites[0].zone), earliest))
    last = last or max(newest, first or 0)
    if count == ALL or (not count and any(site.has_cards for site in sites)):
        return Nights(first or min(earliest, last), last)
    return Nights(first or min(max(earliest, last - int(count or USUAL_NIGHTS) + 1), last), last)


class Column(NamedTuple):
    first: int
    last: int
    is_gap: bool = False  # no site listened on these nights

    @property
    def title(self) -> str:
        return wording.night_range(self.first, self.last)


def _nightly(shown: Nights, with_data: Sequence[int]) -> list[Column]:
    columns, night = [], shown.first
    for following in (*with_data, shown.last + 1):
        is_at_an_end = night == shown.first or following > shown.last  # the table has no such nights
        if following - night > (0 if is_at_an_end else _LONGEST_DRAWN_PAUSE):
            columns.append(Column(night, following - 1, is_gap=True))
            night = following
        columns += [Column(each, each) for each in range(night, min(following, shown.last) + 1)]
        night = following + 1
    return columns


class Timeline:
    """A column for each night if they fit, and otherwise for each week. Long pauses take one narrow column."""

    def __init__(self, db: sqlite3.Connection, shown: Nights, is_nightly: bool = False) -> None:
        self.first, self.last = shown
        with_data = [night for night in nights_with_data(db) if self.first <= night <= self.last]
        self.columns, self.unit = _nightly(shown, with_data), "night"
        nights = sum(not column.is_gap for column in self.columns)
        self.can_switch = MOST_COLUMNS < nights <= _MOST_SCROLLED
        if nights > (_MOST_SCROLLED if is_nightly else MOST_COLUMNS):
            weeks = math.ceil((with_data[-1] - with_data[0] + 1) / 7 / _MOST_WEEKS)
            starts = range(with_data[0], with_data[-1] + 1, 7 * weeks)
            self.columns = [Column(start, min(start + 7 * weeks - 1, with_data[-1])) for start in starts]
            self.unit = "week" if weeks == 1 else f"{weeks} weeks"
        self.index = {
            night: number
            for number, column in enumerate(self.columns)
            if not column.is_gap
            for night in range(column.first, column.last + 1)
        }

    def months(self) -> list[tuple[str, int]]:
        """Heads the columns: each month's name, and how many columns begin in it. A gap has no name."""

        def month(column: Column) -> str:
            return "" if column.is_gap else f"{date.fromordinal(column.first):%b %Y}"

        spans = [(name, len(list(columns))) for name, columns in groupby(self.columns, month)]
        return [(name if width > 2 else name[:3], width) for name, width in spans]
