"""Keeps the running totals, so that no page has to read the detections: `nights`, `effort` and `evidence`."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable

from pondear.survey.evidence import Evidence, unpack
from pondear.survey.listening import Beat, Stretch, node_stretches, sounding, without_overlaps
from pondear.survey.nights import hours_between, night_and_hour, span, zone_of
from pondear.survey.schema import HOURS

ALL_NODES = 0  # in `nights` and `effort`, in place of a node: the sum over all of them
UNDATED = 0  # in place of a night: detections whose time is only an upper bound

_MOST_HELD = 100_000
_ADD_DETECTIONS = [
    f"""INSERT INTO nights (node, class, night, first, last, total, {hour})
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6)
    ON CONFLICT DO UPDATE SET first = min(first, ?4), last = max(last, ?5),
    total = total + ?6, {hour} = {hour} + ?6"""
    for hour in HOURS
]
_ADD_EFFORT = [
    f"""INSERT INTO effort (node, night, model, {hour}) VALUES (?1, ?2, ?3, ?4)
    ON CONFLICT DO UPDATE SET {hour} = {hour} + ?4"""
    for hour in HOURS
]
_BEATS = f"SELECT {', '.join(Beat._fields)} FROM heartbeats WHERE node = ? AND dated = 1"

Key = tuple[int, int, int]  # node, class and night
Single = tuple[float, float | None, float]  # time, duration and confidence


def count_times(start: float, duration: float | None, count: int) -> list[float]:
    """A LoRaWAN count is spread evenly over its interval."""
    step_s = (duration or 0) / max(count - 1, 1)
    return [start + step_s * number for number in range(count)]


class Totals:
    """Gathers additions within a transaction. Add each row just after inserting it, and `save` at the end."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._zone = db, zone_of(db)
        self._hours: dict[tuple[int, int, int, int], tuple[float, float, int]] = {}
        self._singles: dict[Key, list[Single]] = defaultdict(list)
        self._counts: dict[Key, list[tuple[int, float]]] = defaultdict(list)
        self._effort_ms: Counter[tuple[int, int, str, int]] = Counter()
        self._held = 0
        self._stale: set[int] = set()

    def count_again(self, node: int) -> None:
        """For a node from which detections have been taken away."""
        self._stale.add(node)

    def add(
        self,
        node: int,
        kind: int,
        start: float,
        dated: bool,
        duration: float | None,
        count: int,
        confidence: float | None = None,
    ) -> None:
        """With no `confidence`, it is a LoRaWAN count."""
        if confidence is not None:
            night = self._tally(node, kind, start, dated)
            self._singles[node, kind, night].append((start, duration, confidence))
        else:
            by_night = defaultdict(list)
            for moment in count_times(start, duration, count):
                by_night[self._tally(node, kind, moment, dated)].append(moment)
            for night, times in by_night.items():
                self._counts[node, kind, night].append((len(times), times[-1] - times[0]))
        self._held += 1
        if self._held > _MOST_HELD:
            self.save()

    def _tally(self, node: int, kind: int, moment: float, dated: bool) -> int:
        night, hour = night_and_hour(moment, self._zone) if dated else (UNDATED, 0)
        first, last, total = self._hours.get((node, kind, night, hour), (moment, moment, 0))
        self._hours[node, kind, night, hour] = min(first, moment), max(last, moment), total + 1
        return night

    def add_heartbeat(self, node: int, boot: int, sequence: int) -> None:
        """It changes what its neighbours speak for, so the order in which heartbeats come does not matter."""
        new = self._beats(node, "AND boot = ? AND sequence = ?", boot, sequence)
        if not new:
            return
        place = new[0].time, boot, sequence
        nearest = "AND (time, boot, sequence) {0} (?, ?, ?) ORDER BY time {1}, boot {1}, sequence {1} LIMIT 3"
        before = self._beats(node, nearest.format("<", "DESC"), *place)[::-1]
        after = self._beats(node, nearest.format(">", "ASC"), *place)
        self.add_effort(node, node_stretches(before + after), sign=-1)
        self.add_effort(node, node_stretches(before + new + after))

    def _beats(self, node: int, condition: str, *values: float) -> list[Beat]:
        return list(map(Beat._make, self._db.execute(f"{_BEATS} {condition}", (node, *values))))

    def add_effort(self, node: int, stretches: Iterable[Stretch], sign: int = 1) -> None:
        """In whole milliseconds, so that taking a stretch away leaves nothing of it."""
        for start, end, share, model in stretches:
            for night, hour, seconds in hours_between(start, end, self._zone):
                self._effort_ms[node, night, model, hour] += sign * round(1000 * seconds * share)

    def save(self) -> None:
        for (node, kind, night, hour), values in self._hours.items():
            rows = [(each, kind, night, *values) for each in (node, ALL_NODES)]
            self._db.executemany(_ADD_DETECTIONS[hour], rows)
        for (node, night, model, hour), milliseconds in self._effort_ms.items():
            if milliseconds:
                spent = [(each, night, model, milliseconds) for each in (node, ALL_NODES)]
                self._db.executemany(_ADD_EFFORT[hour], spent)
        for key in self._singles.keys() | self._counts.keys():
            if key[2] != UNDATED:
                self._save_evidence(key)
        for held in (self._hours, self._effort_ms, self._singles, self._counts):
            held.clear()
        self._held = 0
        if self._stale:
            recount(self._db, *self._stale)
            self._stale.clear()

    def _save_evidence(self, key: Key) -> None:
        query = "SELECT summary FROM evidence WHERE node = ? AND class = ? AND night = ?"
        stored = self._db.execute(query, key).fetchone()
        evidence = unpack(stored[0]) if stored else Evidence()
        singles = sorted(self._singles.get(key, ()), key=lambda single: single[0])
        if singles and singles[0][0] < evidence.latest:  # one came late, so the night is read again
            evidence, singles = evidence.only_counts(), self._stored_singles(*key)
        for single in singles:
            evidence.add(*single)
        for count in self._counts.get(key, ()):
            evidence.add_count(*count)
        self._db.execute("INSERT OR REPLACE INTO evidence VALUES (?, ?, ?, ?)", (*key, evidence.pack()))

    def _stored_singles(self, node: int, kind: int, night: int) -> list[Single]:
        query = """SELECT time, duration, confidence FROM detections WHERE node = ? AND class = ?
            AND time >= ? AND time < ? AND dated AND confidence IS NOT NULL ORDER BY time"""
        return self._db.execute(query, (node, kind, *span(night, night, self._zone))).fetchall()


def recount(db: sqlite3.Connection, *nodes: int) -> None:
    """Makes the totals of these nodes, or of all, anew from their detections, heartbeats and recordings."""
    totals = Totals(db)
    for node in nodes or [key for (key,) in db.execute("SELECT id FROM nodes")]:
        for table in ("nights", "effort", "evidence"):
            db.execute(f"DELETE FROM {table} WHERE node = ?", (node,))
        detections = """SELECT node, class, time, dated, duration, count, confidence FROM detections
            WHERE node = ? ORDER BY class, time"""
        for row in db.execute(detections, (node,)):
            totals.add(*row)
        beats = db.execute(f"{_BEATS} ORDER BY time, boot, sequence", (node,))
        totals.add_effort(node, node_stretches(list(map(Beat._make, beats))))
        totals.add_effort(node, without_overlaps(_recorded(db, node)))
        totals.save()
    _sum_over_nodes(db)


def _sum_over_nodes(db: sqlite3.Connection) -> None:
    sums = ", ".join(f"sum({hour})" for hour in HOURS)
    for table, key, rest in (
        ("nights", "class, night", f"min(first), max(last), sum(total), {sums}"),
        ("effort", "night, model", sums),
    ):
        db.execute(f"DELETE FROM {table} WHERE node = {ALL_NODES}")
        db.execute(f"INSERT INTO {table} SELECT {ALL_NODES}, {key}, {rest} FROM {table} GROUP BY {key}")


def _recorded(db: sqlite3.Connection, node: int) -> Iterable[Stretch]:
    query = "SELECT began, seconds, silences, model FROM recordings WHERE node = ? AND clock NOTNULL"
    for began, seconds, silences, model in db.execute(query, (node,)):
        yield from sounding(began, seconds, json.loads(silences), model)
