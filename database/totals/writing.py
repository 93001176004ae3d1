"""Adds detections and time listened to the running totals: `tallies`, `effort` and `evidence`."""

import sqlite3
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter

from pondear.database import sites
from pondear.database.detections import detection_rows
from pondear.database.nights import QUARTER_S, UNDATED, hours_between, night_and_hour, span
from pondear.database.totals.evidence import Evidence, unpack
from pondear.database.totals.listening import Stretch

HOURS = [f"h{hour}" for hour in range(24)]

_MOST_HELD = 100_000
_TALLY = """INSERT INTO {table} ({site}class, night, first, last, total, {hour}) VALUES ({key}?2, ?3, ?4, ?5, ?6, ?6)
    ON CONFLICT DO UPDATE SET first = min(first, ?4), last = max(last, ?5), total = total + ?6, {hour} = {hour} + ?6"""
_EFFORT = """INSERT INTO {table} ({site}night, model, {hour}) VALUES ({key}?2, ?3, ?4)
    ON CONFLICT DO UPDATE SET {hour} = {hour} + ?4"""

_NightKey = tuple[int, int, int]  # site, class and night
Single = tuple[float, float | None, float]  # time, duration and confidence


def _for_each_hour(statement: str, table: str) -> list[tuple[str, str]]:
    """Makes, for each hour, the statements that add to a site's row and to the season's."""
    return [
        (
            statement.format(table=table, site="site, ", key="?1, ", hour=hour),
            statement.format(table=f"season_{table}", site="", key="", hour=hour),
        )
        for hour in HOURS
    ]


_ADD_TALLY, _ADD_EFFORT = _for_each_hour(_TALLY, "tallies"), _for_each_hour(_EFFORT, "effort")


def count_times(start: float, duration: float | None, count: int) -> list[float]:
    """Spreads a LoRaWAN count evenly over its interval."""
    step_s = (duration or 0) / max(count - 1, 1)
    return [start + step_s * number for number in range(count)]


class Totals:
    """Gathers additions within a transaction. Add each detection after it is stored, and `save` at the end."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._zone = sites.zone_finder(db)
        self._hours: dict[tuple[int, int, int, int], tuple[float, float, int]] = {}
        self._singles: dict[_NightKey, list[Single]] = defaultdict(list)
        self._counts: dict[_NightKey, list[tuple[int, float]]] = defaultdict(list)
        self._effort_ms: Counter[tuple[int, int, str, int]] = Counter()
        self._held = 0

    def add(
        self,
        site: int,
        kind: int,
        start: float,
        dated: bool,
        duration: float | None,
        count: int,
        confidence: float | None,
    ) -> None:
        """Adds a detection of a class, or with no `confidence` a LoRaWAN count."""
        if confidence is not None:
            night = self._tally(site, kind, start, dated)
            self._singles[site, kind, night].append((start, duration, confidence))
        else:
            by_night = defaultdict(list)
            for moment in count_times(start, duration, count):
                by_night[self._tally(site, kind, moment, dated)].append(moment)
            for night, times in by_night.items():
                self._counts[site, kind, night].append((len(times), times[-1] - times[0]))
        self._hold(1)

    def add_in_order(self, site: int, kind: int, singles: Sequence[Single]) -> None:
        """Adds dated detections of one class in order of time, which is quicker than one by one."""
        times, zone, at = [single[0] for single in singles], self._zone(site), 0
        while at < len(times):
            night, hour = night_and_hour(times[at], zone)
            end = bisect_left(times, (times[at] // QUARTER_S + 1) * QUARTER_S, at)
            self._count((site, kind, night, hour), times[at], times[end - 1], end - at)
            self._singles[site, kind, night] += singles[at:end]
            at = end
        self._hold(len(singles))

    def _hold(self, detections: int) -> None:
        self._held += detections
        if self._held > _MOST_HELD:
            self.save()

    def _count(self, key: tuple[int, int, int, int], first: float, last: float, detections: int) -> None:
        earliest, latest, total = self._hours.get(key, (first, last, 0))
        self._hours[key] = min(earliest, first), max(latest, last), total + detections

    def _tally(self, site: int, kind: int, moment: float, dated: bool) -> int:
        night, hour = night_and_hour(moment, self._zone(site)) if dated else (UNDATED, 0)
        self._count((site, kind, night, hour), moment, moment, 1)
        return night

    def add_effort(self, site: int, stretches: Iterable[Stretch], sign: int = 1) -> None:
        """Adds time listened in whole milliseconds, so that taking a stretch away leaves nothing of it."""
        for start, end, share, model in stretches:
            for night, hour, seconds in hours_between(start, end, self._zone(site)):
                self._effort_ms[site, night, model, hour] += sign * round(1000 * seconds * share)

    def save(self) -> None:
        by_hour = defaultdict(list)
        for (site, kind, night, hour), values in self._hours.items():
            by_hour[hour].append((site, kind, night, *values))
        for hour, rows in by_hour.items():
            for statement in _ADD_TALLY[hour]:
                self._db.executemany(statement, rows)
        for (site, night, model, hour), milliseconds in self._effort_ms.items():
            for statement in _ADD_EFFORT[hour] if milliseconds else ():
                self._db.execute(statement, (site, night, model, milliseconds))
        for key in self._singles.keys() | self._counts.keys():
            if key[2] != UNDATED:
                self._save_evidence(key)
        sites.revise(self._db, {key[0] for key in (*self._hours, *self._effort_ms)})
        for held in (self._hours, self._effort_ms, self._singles, self._counts):
            held.clear()
        self._held = 0

    def _save_evidence(self, key: _NightKey) -> None:
        query = "SELECT summary FROM evidence WHERE site = ? AND class = ? AND night = ?"
        stored = self._db.execute(query, key).fetchone()
        evidence = unpack(stored[0]) if stored else Evidence()
        singles = sorted(self._singles.get(key, ()), key=itemgetter(0))
        if singles and singles[0][0] < evidence.latest:  # one came late, so the night is read again
            evidence, singles = evidence.only_counts(), sorted(self._stored_singles(*key), key=itemgetter(0))
        for single in singles:
            evidence.add(*single)
        for count in self._counts.get(key, ()):
            evidence.add_count(*count)
        self._db.execute("INSERT OR REPLACE INTO evidence VALUES (?, ?, ?, ?)", (*key, evidence.pack()))

    def _stored_singles(self, site: int, kind: int, night: int) -> list[Single]:
        found = detection_rows(self._db, site, *span(night, night, self._zone(site)), [kind])
        return [(time, duration, level) for time, _, duration, level, *_ in found if level is not None]


def clear(db: sqlite3.Connection, changed: Iterable[int]) -> None:
    """Takes these sites out of the totals."""
    for table in ("tallies", "effort", "evidence"):
        db.execute(f"DELETE FROM {table} WHERE site IN ({sites.id_list(changed)})")
    sums = ", ".join(f"sum({hour})" for hour in HOURS)
    for table, key, rest in (
        ("tallies", "class, night", f"min(first), max(last), sum(total), {sums}"),
        ("effort", "night, model", sums),
    ):
        db.execute(f"DELETE FROM season_{table}")
        db.execute(f"INSERT INTO season_{table} SELECT {key}, {rest} FROM {table} GROUP BY {key}")
