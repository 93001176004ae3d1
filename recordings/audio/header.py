"""Reads what recorders write into their files: the start, the device, the temperature and the position."""

import json
import re
import struct
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from datetime import datetime, timedelta, timezone
from typing import Any

AUDIOMOTH = "Open Acoustic Devices"
SONG_METER = "Wildlife Acoustics"

_NUMBER = r"[-+]?\d{1,3}(?:\.\d+)?"
_ZONE = r"(?P<sign>[+-])(?P<zone_hours>\d\d?)(?::?(?P<zone_minutes>\d\d))?"
_TIME = r"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)(?:\.(?P<fraction>\d+))?"
_ISO = rf"(?P<year>\d{{4}})-(?P<month>\d\d)-(?P<day>\d\d)[T ]{_TIME} ?(?:(?P<utc>Z)|{_ZONE})?"
_AUDIOMOTH_START = (
    rf"Recorded at {_TIME} (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{{4}})(?: \((?P<utc>UTC)(?:{_ZONE})?\))?"
)
# OpenSoundscape keeps the recorder's comment in an excerpt, and puts the excerpt's own start beside it.
_EXCERPT_START = rf'"recording_start_time": "{_ISO}'
_POSITION = re.compile(rf"({_NUMBER})(?:, ?([NS]))?(?:[, ]+|(?=[-+]))({_NUMBER})(?:, ?([EW]))?")
# These programs write the time of the export where a field recorder writes the start.
_EDITORS = re.compile(
    "audacity|audition|adobe|cubase|nuendo|wavelab|pro ?tools|reaper|logic|izotope|sound ?forge|samplitude"
    "|ardour|resolve|libsndfile|lavf",
    re.IGNORECASE,
)
# The tags of a wamd chunk, under GUANO's names. The position is a GPS fix (6), or was typed in (20).
_WAMD_TAGS = {1: "model", 2: "serial", 5: "timestamp", 6: "loc position", 20: "loc position"}
_WAMD_TAGS |= {21: "temperature int", 22: "temperature ext"}


@dataclass(frozen=True)
class Header:
    """What a file's bytes say of where it comes from. Text that they lack is empty, and the rest is None."""

    start: datetime | None = None  # has a zone only if the file states one
    make: str = ""
    model: str = ""
    serial: str = ""
    temperature: float | None = None  # degrees Celsius
    latitude: float | None = None
    longitude: float | None = None
    broadcast: bool = False  # the start is a Broadcast WAV's, which any program that saves the file may set

    def to_json(self) -> str:
        return json.dumps(asdict(self) | {"start": self.start and self.start.isoformat()})

    @classmethod
    def from_json(cls, text: str) -> "Header":
        stored = json.loads(text)
        start = stored.pop("start", None)
        return cls(start and datetime.fromisoformat(start), **stored)


def parse_header(chunks: Mapping[bytes, bytes], tags: Mapping[str, str]) -> Header:
    """Combines a WAV's chunks with a file's text tags, whose names are in lower case.

    Each value comes from the first source that has it. A source that adds the zone to the same time counts.
    """
    if not any(tags.values()) and chunks.keys().isdisjoint((b"guan", b"wamd", b"bext")):
        return Header()
    sources = [
        _from_guano(_guano_fields(chunks.get(b"guan", b""))),
        _from_guano(_wamd_fields(chunks.get(b"wamd", b""))),
        _from_audiomoth(f"{tags.get('comment', '')} {tags.get('artist', '')}"),
        _from_frontier_labs(tags),
        _from_bext(chunks.get(b"bext", b"")),
    ]
    values: dict[str, Any] = {}
    for field in fields(Header):
        given = (getattr(source, field.name) for source in sources)
        values[field.name] = next((value for value in given if value not in (None, "")), field.default)
    dated = [source for source in sources if source.start]
    values["start"] = first_with_zone([source.start for source in dated if source.start])
    values["broadcast"] = bool(dated) and dated[0].broadcast
    return Header(**values)


def first_with_zone(times: list[datetime]) -> datetime | None:
    """Returns the first time. If it has no zone, it takes that of a later one whose clock reads the same."""
    if len(times) < 2:
        return times[0] if times else None
    zones = (time.tzinfo for time in times if time.tzinfo and same_clock(time, times[0]))
    return times[0].replace(tzinfo=next(zones, None))


def same_clock(one: datetime, other: datetime) -> bool:
    """Whether two clocks read the same, zones aside. A recorder may name a file seconds before it starts."""
    return abs(one.replace(tzinfo=None) - other.replace(tzinfo=None)) <= timedelta(minutes=1)


def to_time(match: re.Match[str] | None) -> datetime | None:
    """Reads the time in a match's named groups, or gives None if its digits are no date."""
    if match is None:
        return None
    parts = match.groupdict("0")
    clock = (int(parts[name]) for name in ("year", "month", "day", "hour", "minute", "second"))
    year, month, day, hour, minute, second = clock
    microsecond = int(parts["fraction"].ljust(6, "0")[:6])
    offset = timedelta(hours=int(parts["zone_hours"]), minutes=int(parts["zone_minutes"]))
    try:
        zone = timezone(-offset if match["sign"] == "-" else offset)
        stated = zone if match["sign"] or match["utc"] else None
        return datetime(year, month, day, hour, minute, second, microsecond, stated)
    except ValueError:
        return None


def to_position(text: str) -> tuple[float, float] | tuple[None, None]:
    """Reads a position such as `-18.2+144.5`, `-18.2 144.5` or `18.2,S,144.5,E`. An unset one is 0, 0."""
    if found := _POSITION.search(text):
        latitude = -abs(float(found[1])) if found[2] == "S" else float(found[1])
        longitude = -abs(float(found[3])) if found[4] == "W" else float(found[3])
        if (latitude or longitude) and abs(latitude) <= 90 and abs(longitude) <= 180:
            return latitude, longitude
    return None, None


def _number(text: str) -> float | None:
    found = re.match(_NUMBER, text)
    return float(found[0]) if found else None


def _text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace").strip()


def _guano_fields(chunk: bytes) -> dict[str, str]:
    lines = (line.partition(":") for line in chunk.decode(errors="replace").split("\n"))
    return {name.strip().lower(): value.strip("\0\r\t ") for name, _, value in lines}


def _wamd_fields(chunk: bytes) -> dict[str, str]:
    """Reads Wildlife Acoustics' chunk: a run of 16-bit tags, each with a 32-bit length and no padding."""
    found, at = {"make": SONG_METER} if chunk else {}, 0
    while at + 6 <= len(chunk):
        tag, size = struct.unpack_from("<HI", chunk, at)
        if tag in _WAMD_TAGS:
            found.setdefault(_WAMD_TAGS[tag], _text(chunk[at + 6 : at + 6 + size]).removeprefix("WGS84"))
        at += 6 + size
    return found


def _from_guano(found: Mapping[str, str]) -> Header:
    return Header(
        to_time(re.match(_ISO, found.get("timestamp", ""))),
        found.get("make", "").removesuffix(", Inc."),
        found.get("model", ""),
        found.get("serial", ""),
        _number(found.get("temperature ext") or found.get("temperature int", "")),
        *to_position(found.get("loc position", "")),
    )


def _from_audiomoth(text: str) -> Header:
    """Reads an AudioMoth's comment. The maker's app replaces it in a split file, whose name then has its start."""
    start = to_time(re.search(_EXCERPT_START, text) or re.search(_AUDIOMOTH_START, text))
    serial = re.search(r"AudioMoth ([0-9A-F]{16})", text)
    temperature = _number(text.partition("temperature was ")[2])
    if not (serial or re.search(r"(Split|Expanded) from \S+\.WAV as file", text)):
        return Header(start, temperature=temperature)
    return Header(start, AUDIOMOTH, "AudioMoth", serial[1] if serial else "", temperature)


def _from_frontier_labs(tags: Mapping[str, str]) -> Header:
    """Reads the Vorbis comments of a Frontier Labs FLAC. Its WAV files have GUANO, or only their names."""
    if not {"recordingstart", "sensoruid"} & tags.keys():
        return Header()
    start = to_time(re.match(_ISO, tags.get("recordingstart", "").strip()))
    serial, position = tags.get("sensoruid", "").strip(), to_position(tags.get("sensorlocation", ""))
    return Header(start, "Frontier Labs", "", serial, None, *position)


def _from_bext(chunk: bytes) -> Header:
    """Reads a Broadcast WAV's originator and start. EBU Tech 3285 allows any separators in the time."""
    originator = _text(chunk[256:288])
    found = re.fullmatch(rb"(\d{4}).(\d\d).(\d\d)(\d\d).(\d\d).(\d\d)", chunk[320:338])
    if not found or _EDITORS.search(originator):
        return Header()
    stamp = (b"%s-%s-%sT%s:%s:%s" % found.groups()).decode()
    return Header(to_time(re.match(_ISO, stamp)), model=originator, broadcast=True)
