"""Totals by node, class, night and hour. A night runs from noon to noon, and has its evening's date."""

import logging
import sqlite3
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

from tzlocal import get_localzone_name

from pondear.gateway.database.file import HOURS, setting
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.wire.packets import DEAF, Flag

log = logging.getLogger(__name__)

ALL_NODES = 0  # in place of a node: the sum over all of them
LISTENING = 0  # in place of a class: heartbeats of a node that could hear
UNDATED = 0  # in place of a night: detections whose time is only an upper bound
NOT_LISTENING = DEAF | Flag.RESTING

_QUARTER_S = 900  # every zone is a whole number of quarter hours from UTC
_MOST_HELD = 100_000
_ADD = [
    f"""INSERT INTO nights (node, class, night, first, last, total, {hour})
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6)
    ON CONFLICT DO UPDATE SET first = min(first, ?4), last = max(last, ?5),
    total = total + ?6, {hour} = {hour} + ?6"""
    for hour in HOURS
]


def zone_of(db: sqlite3.Connection) -> ZoneInfo:
    return ZoneInfo(setting(db, "timezone") or "UTC")


@lru_cache(maxsize=4096)
def _place(quarter: int, zone: ZoneInfo) -> tuple[int, int]:
    local = datetime.fromtimestamp(quarter * _QUARTER_S, zone)
    return local.toordinal() - (local.hour < 12), local.hour


def night_of(moment: float, zone: ZoneInfo) -> int:
    """As the ordinal of its date."""
    return _place(int(moment // _QUARTER_S), zone)[0]


def span(first: int, last: int, zone: ZoneInfo) -> tuple[float, float]:
    """When one night begins and another ends."""
    start, end = date.fromordinal(first), date.fromordinal(last) + timedelta(days=1)
    return datetime.combine(start, time(12), zone).timestamp(), datetime.combine(
        end, time(12), zone
    ).timestamp()


class Totals:
    """Gathers additions to the totals within a transaction. Call `save` before it ends."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._zone = db, zone_of(db)
        self._held: dict[tuple[int, int, int, int], tuple[float, float, int]] = {}

    def add(
        self, node: int, kind: int, start: float, dated: bool, duration: float | None, count: int
    ) -> None:
        """A count of several detections is spread evenly over its interval."""
        for number in range(count):
            moment = start + (duration or 0) * number / max(count - 1, 1)
            night, hour = _place(int(moment // _QUARTER_S), self._zone) if dated else (UNDATED, 0)
            for key in (node, kind, night, hour), (ALL_NODES, kind, night, hour):
                first, last, total = self._held.get(key, (moment, moment, 0))
                self._held[key] = min(first, moment), max(last, moment), total + 1
        if len(self._held) > _MOST_HELD:
            self.save()

    def add_heartbeat(self, node: int, moment: float, dated: bool, flags: int) -> None:
        if dated and not flags & NOT_LISTENING:
            self.add(node, LISTENING, moment, True, None, 1)

    def save(self) -> None:
        for (node, kind, night, hour), values in self._held.items():
            self._db.execute(_ADD[hour], (node, kind, night, *values))
        self._held.clear()


def choose_zone(db: sqlite3.Connection, name: str | None) -> None:
    """Sets the zone of nights and hours, and counts again if it changes. The default is the machine's."""
    stored = setting(db, "timezone")
    if name is not None:
        spellings = {zone.casefold(): zone for zone in available_timezones()}
        if name.casefold() not in spellings:
            raise PondearError(f"There is no time zone {name!r}. Give one such as America/Manaus, or UTC.")
        name = spellings[name.casefold()]
    try:
        chosen = ZoneInfo(name or stored or get_localzone_name() or "UTC").key
    except (LookupError, ValueError):
        raise PondearError("This machine's time zone has no name. Give one, as in --timezone UTC.") from None
    if chosen != stored:
        log.info("Counting nights and hours in the time zone %s.", chosen)
        db.execute("INSERT OR REPLACE INTO settings VALUES ('timezone', ?)", (chosen,))
        recount(db)


def recount(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM nights")
    totals = Totals(db)
    for row in db.execute("SELECT node, class, time, dated, duration, count FROM detections"):
        totals.add(*row)
    for row in db.execute("SELECT node, time, dated, flags FROM heartbeats"):
        totals.add_heartbeat(*row)
    totals.save()
