"""Listening hours, such as "19:00 to 02:00" or "sunset-30m to sunrise+1h"."""

import math
import re
from datetime import datetime, timedelta
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError

DAY = 86400
_J2000 = 946_728_000  # noon on 1 January 2000, in Unix time
_POINT = r"(?:(sunrise|sunset)(?:([+-]\d+(?:\.\d+)?)(h|min|m))?|(\d\d?)(?:[:.]?([0-5]\d))?(am|pm)?)"
_WINDOW = re.compile(f"{_POINT}(?:to|-|–){_POINT}")
_LONGEST_MIXED = 18 * 3600  # "sunset to 22:00" is empty, not a whole day, when the sun sets after 22:00


class Place(NamedTuple):
    latitude: float
    longitude: float  # east is positive


def sun_times(day: int, place: Place) -> tuple[float, float]:
    """Sunrise and sunset in Unix time, `day` days after 1 January 2000.

    They meet at noon in the polar night, and lie at the two midnights under the midnight sun.
    """
    days = day - place.longitude / 360
    anomaly = math.radians(357.5291 + 0.98560028 * days)
    centre = 1.9148 * math.sin(anomaly) + 0.02 * math.sin(2 * anomaly)
    ecliptic = math.radians(280.4665 + 0.98564736 * days + centre)
    noon = _J2000 + DAY * (days + 0.0053 * math.sin(anomaly) - 0.0069 * math.sin(2 * ecliptic))
    declination = math.asin(math.sin(ecliptic) * math.sin(math.radians(23.44)))
    latitude, horizon = math.radians(place.latitude), math.radians(-0.833)
    above = math.sin(horizon) - math.sin(latitude) * math.sin(declination)
    half_day = (
        DAY * math.acos(max(-1, min(above / (math.cos(latitude) * math.cos(declination)), 1))) / math.tau
    )
    return noon - half_day, noon + half_day


class _Point(NamedTuple):
    sun: str | None
    seconds: float  # after that event, or after local midnight

    @property
    def usual(self) -> float:
        """Its time of day at an equinox."""
        return self.seconds + {"sunrise": DAY / 4, "sunset": DAY * 3 / 4, None: 0}[self.sun]


def _point(sun: str | None, shift: str, unit: str, hour: str, minute: str, half: str) -> _Point:
    if sun:
        seconds = float(shift or 0) * (3600 if unit == "h" else 60)
        if abs(seconds) > DAY / 2:
            raise ValueError
        return _Point(sun, seconds)
    seconds = 3600 * (int(hour) % 12 + 12 * (half == "pm") if half else int(hour)) + 60 * int(minute or 0)
    if seconds > DAY or (half and int(hour) > 12):
        raise ValueError
    return _Point(None, seconds)


class Hours:
    """Windows separated by commas. Times by the clock are in the machine's time zone."""

    def __init__(self, text: str, place: Place | None) -> None:
        self._windows: list[tuple[_Point, _Point]] = []
        compact = "".join(text.lower().split())
        try:
            for part in [] if compact == "always" else compact.split(","):
                if not (match := _WINDOW.fullmatch(part)):
                    raise ValueError
                self._windows.append((_point(*match.groups()[:6]), _point(*match.groups()[6:])))
        except ValueError:
            raise PondearError(
                f"The hours {text!r} cannot be read. "
                'Write "always", "19:00 to 02:00" or "sunset-30m to sunrise+1h", with commas between windows.'
            ) from None
        if "sun" in compact and not place:
            raise PondearError(
                "Sunset and sunrise depend on the place. Give latitude and longitude in degrees."
            )
        self._place = place or Place(0, 0)

    @property
    def always(self) -> bool:
        return not self._windows

    def include(self, when: float) -> bool:
        return self.always or any(self._within(when, *window) for window in self._windows)

    def _within(self, when: float, start: _Point, end: _Point) -> bool:
        starts, ends = self._around(when, start), self._around(when, end)
        if start.sun and end.sun:
            pairs = zip(starts, ends[end.usual <= start.usual :], strict=False)
            return any(first <= when < last for first, last in pairs)
        first = max(time for time in starts if time <= when)
        last = min(time for time in ends if time > first)
        return when < last and (start.sun == end.sun or last - first <= _LONGEST_MIXED)

    def _around(self, when: float, point: _Point) -> list[float]:
        """The point's times on the days around `when`."""
        if point.sun:
            today = round((when - _J2000) / DAY)
            events = (sun_times(today + day, self._place)[point.sun == "sunset"] for day in range(-3, 4))
            return [event + point.seconds for event in events]
        midnight = datetime.fromtimestamp(when).replace(hour=0, minute=0, second=0, microsecond=0)
        return [(midnight + timedelta(day, point.seconds)).timestamp() for day in range(-3, 4)]
