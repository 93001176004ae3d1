"""Reads the running totals of detections, by site, class, night and hour."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pondear.database.nights import UNDATED
from pondear.database.sites import id_list
from pondear.database.totals.writing import HOURS

_HOUR_SUMS = ", ".join(f"sum({hour})" for hour in HOURS)


class Scope(NamedTuple):
    sites: Sequence[int] | None  # None for all
    classes: Sequence[int]


class NightTally(NamedTuple):
    class_id: int
    night: int
    first: float
    last: float
    total: int


def _rows(scope: Scope, *, by_site: bool = False) -> str:
    """Makes the FROM and WHERE of a query, which takes the first and the last night as parameters."""
    condition = f"class IN ({id_list(scope.classes)}) AND night BETWEEN ? AND ?"
    if scope.sites is None and not by_site:
        return f"FROM season_tallies WHERE {condition}"
    sites = "SELECT id FROM sites" if scope.sites is None else id_list(scope.sites)
    return f"FROM tallies WHERE site IN ({sites}) AND {condition}"


def by_night(db: sqlite3.Connection, scope: Scope, first: int, last: int) -> list[NightTally]:
    """Lists the tally of each class on each night, summed over the sites."""
    query = f"SELECT class, night, min(first), max(last), sum(total) {_rows(scope)} GROUP BY class, night"
    return list(map(NightTally._make, db.execute(query, (first, last))))


def nightly_totals(db: sqlite3.Connection, scope: Scope, first: int, last: int) -> list[tuple[int, int]]:
    query = f"SELECT night, sum(total) {_rows(scope)} GROUP BY night ORDER BY night"
    return db.execute(query, (first, last)).fetchall()


def undated_detections(db: sqlite3.Connection, scope: Scope) -> Iterator[sqlite3.Row]:
    """Yields the site, time, class, duration, confidence and count of each detection that belongs to no night."""
    query = """SELECT site, coalesce(time, ?3), class, duration, confidence, count FROM site_detections
        WHERE site = ?1 AND class = ?2 AND NOT dated ORDER BY time"""
    for tally in db.execute(f"SELECT site, class, last {_rows(scope, by_site=True)}", (UNDATED, UNDATED)):
        yield from db.execute(query, tuple(tally))


def hours_by(
    db: sqlite3.Connection, key: Literal["class", "night"], scope: Scope, first: int, last: int
) -> dict[int, list[int]]:
    """Counts the detections in the local hours 0 to 23, for each class or each night."""
    rows = db.execute(f"SELECT {key}, {_HOUR_SUMS} {_rows(scope)} GROUP BY {key}", (first, last))
    return {value: hours for value, *hours in rows}


def by_site(
    db: sqlite3.Connection, scope: Scope, first: int, last: int
) -> dict[int, tuple[float, float, int, int]]:
    """Gives each site's first and last detection, its nights with any, and their number."""
    columns = "site, min(first), max(last), count(DISTINCT night), sum(total)"
    rows = db.execute(f"SELECT {columns} {_rows(scope, by_site=True)} GROUP BY site", (first, last))
    return {site: (earliest, latest, nights, total) for site, earliest, latest, nights, total in rows}


def latest(db: sqlite3.Connection, scope: Scope, night: int, most: int) -> list[tuple[int, NightTally]]:
    """Lists the sites and classes that were heard last on a night."""
    query = f"SELECT site, class, night, first, last, total {_rows(scope, by_site=True)} ORDER BY last DESC LIMIT ?"
    return [(site, NightTally(*rest)) for site, *rest in db.execute(query, (night, night, most))]


def in_full(
    db: sqlite3.Connection, scope: Scope, first: int, last: int
) -> Iterator[tuple[int, NightTally, list[int]]]:
    """Yields the site, the tally and the hours of each night, site and species. Equal labels are one species."""
    query = f"""SELECT site, class, night, min(first), max(last), sum(total), {_HOUR_SUMS}
        {_rows(scope, by_site=True)} GROUP BY night, site, (SELECT coalesce(label, id) FROM classes WHERE id = class)"""
    for row in db.execute(query, (first, last)):
        yield row[0], NightTally(*row[1:6]), list(row[6:])


def models_of_classes(db: sqlite3.Connection) -> dict[int, str]:
    return dict(db.execute("SELECT id, model FROM classes"))


def models_that_listened(db: sqlite3.Connection) -> list[str]:
    return [model for (model,) in db.execute("SELECT DISTINCT model FROM season_effort")]


def nights_listened(db: sqlite3.Connection, sites: Sequence[int] | None, first: int, last: int) -> int:
    """Counts the nights on which any of the sites listened."""
    rows = "season_effort WHERE" if sites is None else f"effort WHERE site IN ({id_list(sites)}) AND"
    query = f"SELECT count(DISTINCT night) FROM {rows} night BETWEEN ? AND ? AND {' + '.join(HOURS)} > 0"
    return int(db.execute(query, (first, last)).fetchone()[0])
