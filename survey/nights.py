"""A night runs from noon to noon in the survey's time zone, and has its evening's date, as an ordinal."""

import sqlite3
from collections.abc import Iterator
from datetime import date, datetime, time
from functools import lru_cache
from zoneinfo import ZoneInfo

from pondear.survey.schema import setting

FIRST_NIGHT, LAST_NIGHT = 1, date.max.toordinal()  # the ends of a range that is left open
_QUARTER_S = 900  # every zone is a whole number of quarter hours from UTC


def zone_of(db: sqlite3.Connection) -> ZoneInfo:
    return ZoneInfo(setting(db, "timezone") or "UTC")


@lru_cache(maxsize=4096)
def _place(quarter: int, zone: ZoneInfo) -> tuple[int, int]:
    local = datetime.fromtimestamp(quarter * _QUARTER_S, zone)
    return local.toordinal() - (local.hour < 12), local.hour


def night_and_hour(moment: float, zone: ZoneInfo) -> tuple[int, int]:
    return _place(int(moment // _QUARTER_S), zone)


def night_of(moment: float, zone: ZoneInfo) -> int:
    return night_and_hour(moment, zone)[0]


def span(first: int, last: int, zone: ZoneInfo) -> tuple[float, float]:
    """When one night begins and another ends."""
    start = datetime.combine(date.fromordinal(first), time(12), zone)
    end = datetime.combine(date.fromordinal(last + 1), time(12), zone)
    return start.timestamp(), end.timestamp()


def hours_between(start: float, end: float, zone: ZoneInfo) -> Iterator[tuple[int, int, float]]:
    """Cuts a stretch of time into pieces that each lie in one hour, as night, hour and seconds."""
    while start < end:
        following = min((start // _QUARTER_S + 1) * _QUARTER_S, end)
        yield *night_and_hour(start, zone), following - start
        start = following
