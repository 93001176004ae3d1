"""Reads the running totals: the time listened, the detections and the evidence, by site, night and hour."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from pondear.database.models import can_hear, class_labels, classes_of
from pondear.database.nights import FIRST_NIGHT, LAST_NIGHT, UNDATED
from pondear.database.sites import id_list
from pondear.database.totals.evidence import Evidence, merged, unpack
from pondear.database.totals.writing import HOURS

K = TypeVar("K")
_SECONDS = ", ".join(f"{hour} / 1000.0" for hour in HOURS)
_LISTENED_MS = " + ".join(HOURS)


def effort(
    db: sqlite3.Connection,
    sites: Iterable[int] | None = None,
    first: int = FIRST_NIGHT,
    last: int = LAST_NIGHT,
    label: str | None = None,
) -> dict[tuple[int, int], list[float]]:
    """Returns the seconds listened in the local hours 0 to 23, by site and night.

    With a `label`, only the time under models that have that species counts.
    """
    chosen = "SELECT id FROM sites" if sites is None else id_list(sites)
    query = f"SELECT model, site, night, {_SECONDS} FROM effort WHERE site IN ({chosen}) AND night BETWEEN ? AND ?"
    return _summed((row[1:3], row[3:]) for row in _hearing(db, db.execute(query, (first, last)), label))


def season_effort(
    db: sqlite3.Connection, first: int = FIRST_NIGHT, last: int = LAST_NIGHT, label: str | None = None
) -> dict[int, list[float]]:
    """Returns the same as `effort` by night alone, summed over all the sites."""
    query = f"SELECT model, night, {_SECONDS} FROM season_effort WHERE night BETWEEN ? AND ?"
    return _summed((row[1], row[2:]) for row in _hearing(db, db.execute(query, (first, last)), label))


def hourly_detections(db: sqlite3.Connection, label: str) -> dict[tuple[int, int], list[float]]:
    """Counts a species' detections in the local hours 0 to 23, by site and night."""
    query = f"""SELECT site, night, {", ".join(HOURS)} FROM tallies
        WHERE site IN (SELECT id FROM sites) AND class IN ({id_list(classes_of(db, label))})"""
    return _summed((row[:2], row[2:]) for row in db.execute(query))


def effort_by_model(db: sqlite3.Connection, site: int, first: int, last: int) -> dict[int, dict[str, float]]:
    """Returns a site's seconds listened, by night and model."""
    found: dict[int, dict[str, float]] = defaultdict(dict)
    query = f"SELECT night, model, {_LISTENED_MS} FROM effort WHERE site = ? AND night BETWEEN ? AND ?"
    for night, model, milliseconds in db.execute(query, (site, first, last)):
        if milliseconds > 0:
            found[night][model] = milliseconds / 1000
    return found


def evidence_at(
    db: sqlite3.Connection, site: int, labels: Mapping[int, str], first: int, last: int
) -> dict[tuple[int, str], Evidence]:
    """Returns a site's evidence by night and species, for the classes that `labels` has."""
    query = f"""SELECT night, class, summary FROM evidence
        WHERE site = ? AND class IN ({id_list(labels)}) AND night BETWEEN ? AND ?"""
    found: dict[tuple[int, str], Evidence] = {}
    for night, kind, summary in db.execute(query, (site, first, last)):
        key, evidence = (night, labels[kind]), unpack(summary)
        found[key] = merged(found[key], evidence) if key in found else evidence
    return found


def nights_with_data(db: sqlite3.Connection) -> list[int]:
    query = f"""SELECT night FROM season_effort WHERE {_LISTENED_MS} > 0
        UNION SELECT night FROM season_tallies WHERE night != {UNDATED} ORDER BY night"""
    return [night for (night,) in db.execute(query)]


def detected_labels(db: sqlite3.Connection) -> set[str]:
    labels = class_labels(db)
    return {labels[kind] for (kind,) in db.execute("SELECT DISTINCT class FROM season_tallies")}


def _hearing(db: sqlite3.Connection, rows: Iterable[Any], label: str | None) -> Iterator[Any]:
    """Keeps the rows whose model, in the first column, has the species."""
    counts = cache(lambda model: label is None or can_hear(db, model, label))
    return (row for row in rows if counts(row[0]))


def _summed(rows: Iterable[tuple[K, Sequence[float]]]) -> dict[K, list[float]]:
    found: dict[K, list[float]] = {}
    for key, hours in rows:
        if earlier := found.get(key):
            found[key] = [a + b for a, b in zip(earlier, hours, strict=True)]
        elif any(hours):
            found[key] = list(hours)
    return found
