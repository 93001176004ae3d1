"""LoRaWAN's regions, time on air, and the allowance that keeps a node within both law and fair use."""

import math
from typing import NamedTuple

DAY_S = 86400
_OVERHEAD_BYTES = 13
_BURST_SHARE = 1 / 6  # of a day's budget can be spent at once; the rest comes in evenly


class Region(NamedTuple):
    rates: dict[
        int, tuple[int, int]
    ]  # for each spreading factor at 125 kHz: its data rate and largest payload
    duty_cycle: float
    sub_bands: bool


# AU915 and AS923 are taken with their 400 ms dwell limit, and 222 bytes is what a repeater allows.
_DWELL_LIMITED = {10: (2, 11), 9: (3, 53), 8: (4, 125), 7: (5, 222)}
REGIONS = {
    "EU868": Region(
        {12: (0, 51), 11: (1, 51), 10: (2, 51), 9: (3, 115), 8: (4, 222), 7: (5, 222)}, 0.01, False
    ),
    "US915": Region({10: (0, 11), 9: (1, 53), 8: (2, 125), 7: (3, 222)}, 1.0, True),
    "AU915": Region(_DWELL_LIMITED, 1.0, True),
    "AS923": Region(_DWELL_LIMITED, 0.01, False),
}


def airtime_s(app_bytes: int, spreading_factor: int, bandwidth_hz: int = 125_000) -> float:
    """Of one uplink, with an 8-symbol preamble, a header, a CRC and coding rate 4/5."""
    symbol_s = (1 << spreading_factor) / bandwidth_hz
    bits_per_block = 4 * (spreading_factor - 2 * (symbol_s > 0.016))
    bits = 8 * (app_bytes + _OVERHEAD_BYTES) - 4 * spreading_factor + 44
    return (12.25 + 8 + 5 * max(0, math.ceil(bits / bits_per_block))) * symbol_s


class Allowance:
    """A bucket of airtime. Its size and a day's refill add up to the budget, so no 24 hours exceed that."""

    def __init__(self, budget_s: float, duty_cycle: float, now: float) -> None:
        self.size_s = budget_s * _BURST_SHARE
        self.refill = (budget_s - self.size_s) / DAY_S  # seconds a second
        self._duty_cycle = duty_cycle
        self.full_at = self.quiet_until = now

    def available_s(self, now: float) -> float:
        return self.size_s - max(0.0, self.full_at - now) * self.refill

    def wait_s(self, airtime: float, now: float) -> float:
        """Until a frame of this length may be sent."""
        return max(0.0, self.quiet_until - now, (airtime - self.available_s(now)) / self.refill)

    def spend(self, airtime: float, now: float) -> None:
        self.full_at = max(self.full_at, now) + airtime / self.refill
        self.quiet_until = max(self.quiet_until, now) + airtime / self._duty_cycle
