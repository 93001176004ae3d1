"""When a recording began, as its recorder wrote it. Nothing is guessed: no zone, and no file dates."""

import re
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

from pondear.recordings.audio.source import AudioInfo

UNSET_CLOCK = "its recorder's clock was never set, so it has no clock times"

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
_NAME = re.compile(
    r"""
    (?<!\d) (?P<year>(?:19|20)\d\d) (?P<dash>[-_.]?) (?P<month>\d\d) (?P=dash) (?P<day>\d\d)
    (?: [-_$T\ .]{0,3} | \ at\  | -birdnet-(?:RTSP_\d+-)? )
    (?P<hour>\d\d) (?P<colon>[-_.:h\uf022\uf03a]?) (?P<minute>\d\d) (?:(?P=colon)|m) (?P<second>\d\d) s?
    (?: (?:\.|_(?=000(?!\d))) (?P<fraction>\d{1,6}) )?
    (?P<utc> Z(?![a-z]) | [_\ ]?(?:UTC|GMT) )?
    (?: [_\ (]? (?P<sign>[+-]) (?P<zone_hours>0\d|1[0-4]) (?:[:_]?(?P<zone_minutes>00|30|45)|(?<=\+..)) \)? )?
    (?!\d)
    """,
    re.VERBOSE,
)
# What follows the time in the name of an excerpt, which starts later: `_part2`, `_0012`, `_3.0s_6.0s`.
_EXCERPT = re.compile(
    r"^[-_. ]+\d[-_.\d]*$|\d\.\d+s|\ds[-_]\d+s"
    r"|(?<![a-z])(part|pt|seg|segment|chunk|clip|split|slice|cut|trim|trimmed|excerpt|sel)(?![a-z])",
    re.IGNORECASE,
)
# BirdNET-Go's clips, such as bubo_bubo_80p_20240815T211500Z, have local time before the Z.
_BIRDNET_GO = re.compile(r"_\d{1,3}p_\d{8}T\d{6}Z")
_TRIGGERED = re.compile(r"\d{8}_\d{6}T$")
_HEX_NAME = re.compile(r"(?=.*[A-F].*\.)(5[89A-F]|6[01])[0-9A-F]{6}\.WAV")  # early AudioMoths: 2016 to 2022
_FIRST_YEAR = 1990  # a clock that was never set starts in 1970 or 1980, or with the year 2000
_UNSET_DAYS = timedelta(days=60)


def start_time(path: Path, info: AudioInfo, notes: list[str]) -> datetime | None:
    """The time of the first sample, with a zone only if the recorder gave one."""
    if _TRIGGERED.search(path.stem):
        notes.append(
            "it is a triggered recording without its silences, so it has no clock times; expand it first"
        )
        return None
    written = (
        _GUANO.search(info.guano),
        _OPENSOUNDSCAPE.search(info.comment),
        _AUDIOMOTH.search(info.comment),
    )
    found = [*(_parse(match) for match in written if match), _in_name(path.stem)]
    times = [time for time in found if time and _was_set(time)]
    if times:
        same_clock = (time for time in times if time.replace(tzinfo=None) == times[0].replace(tzinfo=None))
        return next((time for time in same_clock if time.tzinfo), times[0])
    if any(found):
        notes.append(UNSET_CLOCK)
    return datetime.fromtimestamp(int(path.stem, 16), UTC) if _HEX_NAME.fullmatch(path.name) else None


def _in_name(stem: str) -> datetime | None:
    for match in _NAME.finditer(stem):
        if time := _parse(match):
            rest = _NAME.sub("", stem[match.end() :])  # a second time is the end's
            if _EXCERPT.search(rest):
                return None
            return time.replace(tzinfo=None) if _BIRDNET_GO.search(stem) else time
    return None


def _was_set(time: datetime) -> bool:
    since_2000 = time.replace(tzinfo=None) - datetime(2000, 1, 1)
    return _FIRST_YEAR <= time.year < 2200 and not timedelta(0) <= since_2000 < _UNSET_DAYS


def _parse(match: re.Match[str]) -> datetime | None:
    def number(name: str) -> int:
        return int(match[name] or 0)

    year, month, day, hour, minute, second = map(number, ("year", "month", "day", "hour", "minute", "second"))
    microsecond = int((match["fraction"] or "").ljust(6, "0")[:6])
    offset = timedelta(hours=number("zone_hours"), minutes=number("zone_minutes"))
    try:
        zone = (
            timezone(-offset if match["sign"] == "-" else offset) if match["sign"] or match["utc"] else None
        )
        return datetime(year, month, day, hour, minute, second, microsecond, zone)
    except ValueError:  # digits that are no date
        return None
