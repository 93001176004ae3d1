"""A night runs from noon to noon in its site's time zone, and has its evening's date, as an ordinal."""

from collections.abc import Iterator
from datetime import date, datetime, time, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from pondear.node_runtime.errors import PondearError

FIRST_NIGHT, LAST_NIGHT = 1, date.max.toordinal()  # the ends of a range that is left open
UNDATED = 0  # in place of a night, for detections whose time is not known
QUARTER_S = 900  # every zone is a whole number of quarter hours from UTC


def machine_zone() -> tzinfo:
    from tzlocal import get_localzone_name

    try:
        return ZoneInfo(get_localzone_name() or "UTC")
    except (LookupError, ValueError):
        raise PondearError("This machine's time zone has no name. Give one, as in --timezone UTC.") from None


@lru_cache(maxsize=4096)
def _place(quarter: int, zone: tzinfo) -> tuple[int, int]:
    local = datetime.fromtimestamp(quarter * QUARTER_S, zone)
    return local.toordinal() - (local.hour < 12), local.hour


def night_and_hour(moment: float, zone: tzinfo) -> tuple[int, int]:
    return _place(int(moment // QUARTER_S), zone)


def night_of(moment: float, zone: tzinfo) -> int:
    return night_and_hour(moment, zone)[0]


def span(first: int, last: int, zone: tzinfo) -> tuple[float, float]:
    """Returns the time at which the first night begins, and that at which the last ends."""
    start = datetime.combine(date.fromordinal(first), time(12), zone)
    end = datetime.combine(date.fromordinal(last + 1), time(12), zone)
    return start.timestamp(), end.timestamp()


def hours_between(start: float, end: float, zone: tzinfo) -> Iterator[tuple[int, int, float]]:
    """Cuts a stretch of time into pieces that each lie in one hour, as night, hour and seconds."""
    while start < end:
        following = min((start // QUARTER_S + 1) * QUARTER_S, end)
        yield *night_and_hour(start, zone), following - start
        start = following
