"""Finds a time zone by the name that a user typed, for nodes, sites and commands alike."""

import re
import sys
from contextlib import suppress
from datetime import timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from pondear.node_runtime.errors import PondearError

_OFFSET = re.compile(r"(?:UTC|GMT)?([-+])(0?\d|1[0-4])(?::?(00|15|30|45))?", re.IGNORECASE)


@cache
def zone_named(name: str) -> tzinfo:
    """Finds a zone by its name in any letter case, or by an offset such as UTC+10:00. `str` gives its name back."""
    if offset := _OFFSET.fullmatch(name.replace(" ", "").replace("\u2212", "-")):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-ahead if offset[1] == "-" else ahead)
    wanted = name.strip().replace(" ", "_")
    # Listing the zones is slow on a Pi. Other systems would open a zone's file in the wrong letter case.
    if sys.platform == "linux":
        with suppress(LookupError, ValueError, OSError):
            return ZoneInfo(wanted)
    spellings = {zone.casefold(): zone for zone in sorted(available_timezones())}
    if wanted.casefold() in spellings:
        return ZoneInfo(spellings[wanted.casefold()])
    of_that_city = (zone for key, zone in spellings.items() if key.endswith(f"/{wanted.casefold()}"))
    example = next(of_that_city, "America/Manaus")
    raise PondearError(f"There is no time zone {name!r}. Give one such as {example}, UTC or UTC+10.")
