"""Dates a run from the moments at which its clock was set."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import NamedTuple

BY_EXPORT = "export"  # an estimate: the node started when its UF2 was copied, at any time after this
SETTING_ERROR_S = 2.0
DRIFT = 80e-6  # a watch crystal: 20 parts in a million as made, and 60 more at -15 C


class ClockSetting(NamedTuple):
    second: float  # since the run began
    unix: float
    source: str

    def agrees_with(self, other: "ClockSetting") -> bool:
        passed_s = other.second - self.second
        return abs(other.unix - self.unix - passed_s) <= 2 * SETTING_ERROR_S + DRIFT * abs(passed_s)


@dataclass
class RunClock:
    """Turns a run's seconds into Unix time. With no `settings`, the run is undated."""

    settings: list[ClockSetting] = field(default_factory=list)  # in order

    @property
    def source(self) -> str | None:
        return self.settings[-1].source if self.settings else None

    def _around(self, second: float) -> tuple[ClockSetting, ClockSetting]:
        after = bisect_left(self.settings, second, key=lambda setting: setting.second)
        return self.settings[max(after - 1, 0)], self.settings[min(after, len(self.settings) - 1)]

    def unix(self, second: float) -> float | None:
        """Gives the time at this second of the run. The drift between two settings is spread evenly over them."""
        if not self.settings:
            return None
        before, after = self._around(second)
        passed_s = after.second - before.second
        pace = (after.unix - before.unix) / passed_s if passed_s else 1
        return before.unix + (second - before.second) * pace

    def error_s(self, second: float) -> float | None:
        """Bounds the error of `unix`, if whatever set the clock was right. An estimate has no bound."""
        if not self.settings:
            return None
        if self.source == BY_EXPORT:
            return math.inf
        return SETTING_ERROR_S + DRIFT * min(abs(second - near.second) for near in self._around(second))
