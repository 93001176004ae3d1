"""Turns what recorders' clocks said into instants."""

from datetime import datetime, timedelta, timezone, tzinfo

from pondear.database.nights import night_of
from pondear.recordings.audio.recorders import Origin
from pondear.survey.sites.rows import SiteRow

_HALF_A_DAY = timedelta(hours=12)


def corrected(origin: Origin, row: SiteRow) -> datetime | None:
    """Returns a recording's start, less the clock's error. A clock that was never set counts once it is corrected."""
    said = origin.start or (origin.unset if row.clock_error_s else None)
    return said and said - timedelta(seconds=row.clock_error_s)


def instant(clock: datetime, zone: tzinfo) -> float:
    """Turns a recorder's time into Unix time, reading it in `zone` if it states none.

    On the night on which clocks change, a recorder keeps the evening's offset.
    """
    if clock.tzinfo:
        return clock.timestamp()
    noon = (clock - _HALF_A_DAY).replace(hour=12, tzinfo=zone)
    steady = clock.replace(tzinfo=timezone(noon.utcoffset() or timedelta())).timestamp()
    return steady if night_of(steady, zone) == noon.toordinal() else clock.replace(tzinfo=zone).timestamp()


def is_repeated(clock: datetime, zone: tzinfo) -> bool:
    """Tells whether a time that states no zone lies in the hour that autumn repeats."""
    if clock.tzinfo:
        return False
    return (zone.utcoffset(clock) or timedelta()) > (zone.utcoffset(clock.replace(fold=1)) or timedelta())
