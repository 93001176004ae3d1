"""Reads listening hours, such as "sunset-30m to 02:00", and duty cycles, such as "1/10". The core keeps them."""

import re
from bisect import bisect_left
from ctypes import byref, c_uint32
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.link.structs import (
    MOST_WINDOWS,
    MOST_ZONE_CHANGES,
    HoursConfig,
    TimeOfDay,
    Turn,
    WindowOfDay,
    ZoneChange,
)
from pondear.node_runtime.model.binding import library

_DAY_MIN = 1440
_HALF_DAY_MIN = 720
_DAY_S = 86400
_WEEK_S = 7 * _DAY_S  # no zone changes its clocks twice within one
_ZONE_YEARS = 4
_EVENTS = ("", "sunrise", "sunset")
_POINT = r"(?:(sunrise|sunset)(?:([+-]\d+(?:\.\d+)?)(h|min|m))?|(\d\d?)(?:[:.h]?([0-5]\d))?(am|pm)?)"
_WINDOW = re.compile(f"{_POINT}(?:to|until|-|–|—){_POINT}")
_SPELLINGS = {"a.m.": "am", "p.m.": "pm", "a.m": "am", "p.m": "pm", "noon": "12pm", "midnight": "12am"}
_LENGTH = r"(\d+(?:\.\d+)?|\.\d+)(?:([smh])(?:ec|econd|in|inute|our|r)?s?)?"
_DUTY = re.compile(f"{_LENGTH}(?:/|in|of|every){_LENGTH}")
_UNIT_S = {"s": 1, "m": 60, "h": 3600}


class _Point(NamedTuple):
    sun: str  # empty for a time by the clock
    minutes: int  # after that event, or after local midnight
    half: bool = False  # it was given with am or pm
    loose: bool = False  # it could be in either half of the day, as "7" and "10:30" could, and "07:00" not

    @property
    def usual(self) -> int:
        """Its time of day at an equinox."""
        return self.minutes + {"sunrise": 360, "sunset": 1080, "": 0}[self.sun]


def _point(sun: str | None, shift: str, unit: str, hour: str, minute: str, half: str) -> _Point:
    if sun:
        minutes = float(shift or 0) * (60 if unit == "h" else 1)
        if abs(minutes) > _HALF_DAY_MIN:
            raise ValueError
        return _Point(sun, round(minutes))
    minutes = 60 * (int(hour) % 12 + 12 * (half == "pm") if half else int(hour)) + int(minute or 0)
    if minutes > _DAY_MIN or (half and int(hour) > 12):
        raise ValueError
    return _Point("", minutes, bool(half), not half and hour[0] != "0" and int(hour) <= 12)


def _length(start: _Point, end: _Point) -> int:
    return (end.usual - start.usual) % _DAY_MIN or _DAY_MIN


def _window(text: str) -> WindowOfDay:
    """Reads one window. One of over half a day is refused if a time in it could be in either half."""
    if not (match := _WINDOW.fullmatch(text)):
        raise ValueError
    start, end = _point(*match.groups()[:6]), _point(*match.groups()[6:])
    mixed = (start.loose and end.half) or (end.loose and start.half)
    bare = all(point.loose or point.sun for point in (start, end)) and _has_short_time(match)
    if (mixed or bare) and _length(start, end) > _HALF_DAY_MIN:
        raise PondearError(
            "The hours could mean morning or evening. Add am or pm to each time, or write them as in 07:00 and 19:00."
        )
    return WindowOfDay(*(TimeOfDay(point.minutes, _EVENTS.index(point.sun)) for point in (start, end)))


def _has_short_time(window: re.Match[str]) -> bool:
    """Whether a time has fewer digits than the 24-hour clock's four."""
    return any(0 < len((window[at] or "") + (window[at + 1] or "")) < 4 for at in (4, 10))


def _windows(text: str) -> list[WindowOfDay]:
    compact = "".join(text.lower().split())
    for spelling, plain in _SPELLINGS.items():
        compact = compact.replace(spelling, plain)
    try:
        windows = [] if compact == "always" else [_window(part) for part in re.split("[,;]|and", compact)]
    except ValueError:
        raise PondearError(
            f"The hours {text!r} cannot be read. "
            'Write "always", "19:00 to 02:00" or "sunset-30m to sunrise+1h", with commas between windows.'
        ) from None
    if len(windows) > MOST_WINDOWS:
        raise PondearError(
            f"The hours have more than {MOST_WINDOWS} windows. Use a duty cycle, such as 1/10."
        )
    return windows


def _duty(text: str) -> tuple[int, int]:
    """Reads the seconds of listening and of the cycle. A number with no unit takes the other's, or minutes."""
    compact = "".join(text.lower().split()).replace(",", ".")
    if compact == "always":
        return 0, 0
    if match := _DUTY.fullmatch(compact):
        listen, listen_unit, period, period_unit = match.groups()
        listen_s = float(listen) * _UNIT_S[listen_unit or period_unit or "m"]
        period_s = float(period) * _UNIT_S[period_unit or listen_unit or "m"]
        if 1 <= listen_s <= period_s <= _DAY_S:
            return round(listen_s), round(period_s)
    raise PondearError(
        f'The duty cycle {text!r} cannot be read. Write "always", "1/10" for one minute in ten, or "30s/5m". '
        "It listens for a second or more, in a cycle of up to a day."
    )


class Hours:
    """Decides when a node listens, from its hours, its latitude and longitude, and its duty cycle."""

    def __init__(
        self, text: str, place: tuple[float, float] | None, duty: str = "always", zone: str | None = None
    ) -> None:
        windows, (listen_s, period_s) = _windows(text), _duty(duty)
        if not place and any(window.start.after or window.end.after for window in windows):
            raise PondearError(
                "Sunset and sunrise depend on the place. Give latitude and longitude in degrees."
            )
        latitude, longitude = (round(degrees * 65536 / 360) for degrees in place or (0, 0))
        self._config = HoursConfig(listen_s, period_s, latitude, longitude, window_count=len(windows))
        self._config.windows[: len(windows)] = windows
        self._zone: tzinfo | None = None  # the machine's
        if zone:
            from pondear.node_runtime.zones import zone_named  # most nodes need not spend memory on it

            self._zone = zone_named(zone)
        self.around_the_clock = not windows
        self.always = not windows and listen_s == period_s

    def turn(self, unix_s: float | None, uptime_s: float = 0) -> tuple[Turn, float]:
        """Returns what the node does at a time, and for how many seconds at least. An unknown time is None."""
        self._config.utc_offset_s = self._utc_offset_s(unix_s or 0)
        times, holds_s = (c_uint32(int(unix_s or 0)), c_uint32(int(uptime_s))), c_uint32()
        turn = library().pondear_hours_at(byref(self._config), *times, byref(holds_s))
        return Turn(turn), holds_s.value - (unix_s or uptime_s) % 1

    def include(self, unix_s: float) -> bool:
        return self.turn(unix_s)[0] != Turn.REST

    def config(self, unix_s: float) -> HoursConfig:
        """Returns the hours for a chip, which has no table of zones, with the coming changes of summer time."""
        config, today = HoursConfig.from_buffer_copy(self._config), int(unix_s) // _DAY_S * _DAY_S
        config.utc_offset_s = self._utc_offset_s(today)
        weeks = range(today, today + 366 * _ZONE_YEARS * _DAY_S, _WEEK_S)
        changes = [change for week in weeks if (change := self._change_in(week))][:MOST_ZONE_CHANGES]
        config.changes[: len(changes)] = changes
        return config

    def _change_in(self, week: int) -> ZoneChange | None:
        before, after = self._utc_offset_s(week), self._utc_offset_s(week + _WEEK_S)
        if before == after:
            return None
        second = bisect_left(range(_WEEK_S), True, key=lambda at: self._utc_offset_s(week + at) == after)
        return ZoneChange(week + second, after)

    def _utc_offset_s(self, unix_s: float) -> int:
        offset = datetime.fromtimestamp(unix_s, UTC).astimezone(self._zone).utcoffset()
        return round(offset.total_seconds()) if offset else 0
