"""Finds when and where a recording began, from its header and its name. No zone is assumed, and no file date used."""

import re
from datetime import UTC, datetime
from pathlib import PurePath
from typing import NamedTuple

from pondear.recordings.audio.header import Header, first_with_zone, same_clock, to_position, to_time

NO_TIME, NEVER_SET = "no time", "clock never set"  # why a recording has no start, as undated.csv says it

_NAMED_TIME = re.compile(
    r"""
    (?<!\d) (?P<year>(?:19|20)\d\d) (?P<dash>[-_.]?) (?P<month>\d\d) (?P=dash) (?P<day>\d\d)
    (?: [-_$T\ .]{0,3} | \ at\  | -birdnet-(?:RTSP_\d+-)? )
    (?P<hour>\d\d) (?P<colon>[-_.:h\uf022\uf03a]?) (?P<minute>\d\d) (?:(?P=colon)|m) (?P<second>\d\d) s?
    (?: (?:\.|_(?=000(?!\d))) (?P<fraction>\d{1,6}) )?
    (?P<utc> Z(?![a-z]) | [_\ ]?(?:UTC|GMT) )?
    (?: [_\ (]? (?P<sign>[+-]) (?P<zone_hours>0\d|1[0-4]) (?:[:_]?(?P<zone_minutes>00|30|45)|(?<=\+..))
        (?![-+.]\d) \)? )?
    (?!\d)
    """,
    re.VERBOSE,
)
# Frontier Labs: `Dawn [-1.4763 178.8986]`, or ISO 6709 as in `Rec2_-18.2656+144.5564`.
_NAMED_POSITION = re.compile(r"[\[_](-?\d\d?\.\d{3,} -?\d{1,3}\.\d{3,}|[-+]\d\d?\.\d{3,}[-+]\d{1,3}\.\d{3,})")
# After the time, a recorder or its maker's app gives milliseconds, where other programs number the parts.
_MILLISECONDS = re.compile(r"(?<=\d{8}_\d{6})_(\d{3})$")
# What follows the time in the name of an excerpt, which starts later: `_part2`, `_0012`, `_3.0s_6.0s`.
_EXCERPT = re.compile(
    r"^[-_. ]+\d[-_.\d]*$|\d\.\d+s|\ds[-_]\d+s"
    r"|(?<![a-z])(part|pt|seg|segment|chunk|clip|split|slice|cut|trim|trimmed|excerpt|sel)(?![a-z])",
    re.IGNORECASE,
)
# BirdNET-Go's clips, such as bubo_bubo_80p_20240815T211500Z, have local time before the Z.
_BIRDNET_GO = re.compile(r"_\d{1,3}p_\d{8}T\d{6}Z")
_HEX_NAME = re.compile(r"(?=.*[A-F].*\.)(5[89A-F]|6[01])[0-9A-F]{6}\.WAV")  # early AudioMoths: 2016 to 2022
_RECORDER_FOLDER = re.compile(
    r"""
    data ([-_\ ]* (\d* | \(\d+\) | copy) | _ac | _us)     # Song Meter, and a second card's beside it
    | (19|20)\d\d -? [01]\d -? [0-3]\d                    # a day's folder
    | swift\w*_\d{3} | swift\w*_(19|20)\d\d-\d\d-\d\d     # Swift, with its default prefix
    | (folder|stereo|4ch)_?\d* | zoom\d{4} | music | sound  # handheld recorders
    """,
    re.IGNORECASE | re.VERBOSE,
)
_FIRST_YEAR = 1990  # a clock that was never set starts in 1970 or 1980, or with the year 2000
_UNSET_MONTHS = 2


class Origin(NamedTuple):
    start: datetime | None  # of the first sample, with a zone only if the recorder gave one
    named: datetime | None  # the name's time, if the header's was taken and the two disagree
    problem: str | None  # why there is no start
    unset: datetime | None  # what a clock that was never set said
    latitude: float | None
    longitude: float | None
    recorder: str  # its serial number, or else the name's prefix

    def notes(self) -> list[str]:
        """Lists what the user should know of the start."""
        if self.start and self.named:
            times = f"{self.start:%Y-%m-%d %H:%M:%S} and its name {self.named:%Y-%m-%d %H:%M:%S}"
            return [f"its header says {times}. The header's time is used"]
        return ["its recorder's clock was never set, so it has no clock times"] if self.unset else []


def origin(header: Header, name: str) -> Origin:
    """Combines a header with the file's name. The header's time comes first, unless it is a Broadcast WAV's."""
    path = PurePath(name)
    stem = path.stem
    named, prefix = _from_name(_MILLISECONDS.sub(r".\1", stem) if header.make else stem)
    if _HEX_NAME.fullmatch(path.name):
        named = datetime.fromtimestamp(int(stem, 16), UTC)
    given = [time for time in ((named, header.start) if header.broadcast else (header.start, named)) if time]
    start = first_with_zone([time for time in given if _was_set(time)])
    disagrees = start and named and header.start and _was_set(named) and not _agree(start, named)
    unset = given[0] if given and not start else None
    position = header.latitude, header.longitude
    if header.latitude is None and (found := _NAMED_POSITION.search(stem)):
        position = to_position(found[1])
    problem = None if start else NEVER_SET if unset else NO_TIME
    return Origin(start, named if disagrees else None, problem, unset, *position, header.serial or prefix)


def is_recorder_folder(name: str, file: str = "") -> bool:
    """Whether a recorder made this folder, so that it names no site. `file` names a recording below it.

    A Swift puts its files' prefix before a number or the day, and a Frontier Labs recorder puts the day before
    the schedule that ends its files' names.
    """
    stem = PurePath(file).stem
    swift = re.fullmatch(r"(.+)_(\d{3}|\d{4}-\d\d-\d\d)", name)
    frontier = re.fullmatch(r"(?:19|20)\d{6}_([^ ]+).*", name)
    return bool(
        _RECORDER_FOLDER.fullmatch(name)
        or (swift and re.match(rf"{re.escape(swift[1])}_\d{{8}}_\d{{6}}", stem))
        or (frontier and re.search(rf"\d{{8}}[T_]\d{{6}}[-+\d]*_{re.escape(frontier[1])}", stem))
    )


def _from_name(stem: str) -> tuple[datetime | None, str]:
    """Finds the first time in a name, and the text before it."""
    for match in _NAMED_TIME.finditer(stem):
        if time := to_time(match):
            rest = _NAMED_TIME.sub("", stem[match.end() :])  # a second time is the end's
            prefix = re.sub(r"(^S|_+(0\+1|[01])_*|[-_ ]+)$", "", stem[: match.start()])  # and SM3's channels
            if rest and _EXCERPT.search(_NAMED_POSITION.sub("", rest)):
                return None, prefix
            return time.replace(tzinfo=None) if _BIRDNET_GO.search(stem) else time, prefix
    return None, ""


def _agree(one: datetime, other: datetime) -> bool:
    if one.tzinfo and other.tzinfo:
        other = other.astimezone(one.tzinfo)
    return same_clock(one, other)


def _was_set(time: datetime) -> bool:
    return _FIRST_YEAR <= time.year < 2200 and not (time.year == 2000 and time.month <= _UNSET_MONTHS)
