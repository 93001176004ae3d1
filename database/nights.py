"""A night runs from noon to noon in its site's time zone, and has its evening's date, as an ordinal."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from pondear.node_runtime.errors import PondearError

FIRST_NIGHT, LAST_NIGHT = 1, date.max.toordinal()  # the ends of a range that is left open
UNDATED = 0  # in place of a night, for detections whose time is not known
QUARTER_S = 900  # every zone is a whole number of quarter hours from UTC
_OFFSET = re.compile(r"(?:UTC|GMT)?([-+])(0?\d|1[0-4])(?::?(00|15|30|45))?", re.IGNORECASE)


@cache
def zone_named(name: str) -> tzinfo:
    """Finds a zone by its name in any letter case, or by an offset such as UTC+10:00. `str` gives its name back."""
    if offset := _OFFSET.fullmatch(name.replace(" ", "").replace("\u2212", "-")):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-ahead if offset[1] == "-" else ahead)
    spelling = _spellings().get(name.strip().replace(" ", "_").casefold())
    if spelling is None:
        city = "/" + name.strip().replace(" ", "_").casefold()
        meant = [zone for known, zone in sorted(_spellings().items()) if known.endswith(city)]
        example = meant[0] if meant else "America/Manaus"
        raise PondearError(f"There is no time zone {name!r}. Give one such as {example}, UTC or UTC+10.")
    return ZoneInfo(spelling)


@cache
def stored_zone(name: str) -> tzinfo:
    """Finds a zone by a name that `zone_named` gave, without listing all the zones, which is slow on a Pi."""
    return zone_named(name) if _OFFSET.fullmatch(name) else ZoneInfo(name)


@cache
def _spellings() -> dict[str, str]:
    return {zone.casefold(): zone for zone in available_timezones()}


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
