"""When a recording began, as its recorder wrote it. Nothing is guessed: no zone, and no file dates."""

import re
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

from pondear.recordings.audio import riff

_ZONE = r"(?P<sign>[+-])(?P<zone_hours>\d\d?)(?::?(?P<zone_minutes>\d\d))?"
_TIME = r"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)(?:\.(?P<fraction>\d+))?"
_ISO = rf"(?P<year>\d{{4}})-(?P<month>\d\d)-(?P<day>\d\d)[T ]{_TIME}(?:(?P<utc>Z)|{_ZONE})?"
_GUANO = re.compile(rf"^Timestamp: *{_ISO}", re.MULTILINE)
# OpenSoundscape keeps the recorder's comment in an excerpt, and puts the excerpt's own start beside it.
_OPENSOUNDSCAPE = re.compile(rf'"recording_start_time": "{_ISO}')
_AUDIOMOTH = re.compile(
    rf"Recorded at {_TIME} (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{{4}})"
    rf"(?: \((?P<utc>UTC)(?:{_ZONE})?\))?"
)
# The time must end the name, but for milliseconds: `..._043000_part2` does not start at 04:30.
_NAME = re.compile(
    r"(?<![0-9A-Za-z])(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)[_$T](?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)"
    r"(?:_(?P<fraction>000)|(?P<utc>Z))?$"
)
_TRIGGERED = re.compile(r"\d{8}_\d{6}T$")
_HEX_NAME = re.compile(r"(?=.*[A-F].*\.)(5[89A-F]|6[01])[0-9A-F]{6}\.WAV")  # early AudioMoths: 2016 to 2022
_FIRST_YEAR = 1990  # a clock that was never set says 1970 or 1980


def start_time(path: Path, comment: str, notes: list[str]) -> datetime | None:
    """The time of the first sample, with a zone only if the recorder gave one."""
    if _TRIGGERED.search(path.stem):
        notes.append(
            "it is a triggered recording without its silences, so it has no clock times; expand it first"
        )
        return None
    sources = (
        _GUANO.search(riff.chunk_text(path, b"guan")),
        _OPENSOUNDSCAPE.search(comment),
        _AUDIOMOTH.search(comment),
        _NAME.search(path.stem),
    )
    times = [time for match in sources if match and (time := _parse(match.groupdict()))]
    if times:
        same_clock = (time for time in times if time.replace(tzinfo=None) == times[0].replace(tzinfo=None))
        return next((time for time in same_clock if time.tzinfo), times[0])
    return datetime.fromtimestamp(int(path.stem, 16), UTC) if _HEX_NAME.fullmatch(path.name) else None


def _parse(parts: dict[str, str | None]) -> datetime | None:
    def number(name: str) -> int:
        return int(parts.get(name) or 0)

    try:
        offset = timedelta(hours=number("zone_hours"), minutes=number("zone_minutes"))
        zone = timezone(-offset if parts.get("sign") == "-" else offset)
        time = datetime(
            *(
                number("year"),
                number("month"),
                number("day"),
                number("hour"),
                number("minute"),
                number("second"),
            ),
            microsecond=int((parts["fraction"] or "").ljust(6, "0")[:6]),
            tzinfo=zone if parts.get("sign") or parts["utc"] else None,
        )
    except ValueError:  # digits that are no date
        return None
    return time if _FIRST_YEAR <= time.year < 2200 else None
