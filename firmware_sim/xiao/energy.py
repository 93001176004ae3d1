"""A XIAO's battery life, from the time for which each part is on. We have measured none of these currents."""

from collections.abc import Mapping
from typing import NamedTuple


class EnergyEstimate(NamedTuple):
    """A figure in the best case and in the worst."""

    best: float
    worst: float


# Milliamps while each part is on.
CURRENTS_MA = {
    # Seeed's figure for the board. The worse one is assumed, for leaks through its unused regulator and in the heat.
    "asleep": EnergyEstimate(0.005, 0.02),
    # The MSM261D3526H1CPM's data sheet, second-hand, at a clock twice as fast as ours.
    "microphone": EnergyEstimate(0.67, 0.67),
    # With the DMA and its bus: Nordic DevZone, questions 94151 and 105386.
    "pdm": EnergyEstimate(1.0, 1.85),
    # From memory of Nordic's specification, and 0.04 more for the cure of erratum 246.
    "crystal": EnergyEstimate(0.1, 0.29),
    # Nordic's 3.3 at 3 V, and nearly twice that for flat cells and the flash's wait states.
    "processor": EnergyEstimate(3.3, 6.3),
    # The rest are assumed, and are on too briefly to matter.
    "flash": EnergyEstimate(3.3, 8),
    "uart": EnergyEstimate(1.0, 1.85),
    "adc": EnergyEstimate(1.0, 1.85),
    **dict.fromkeys(("rng", "sensor", "flash chip", "red", "green", "blue"), EnergyEstimate(0.5, 2)),
}
# The share of their capacity that alkaline cells give. It is assumed, for a year with frost.
COLD_SHARE = EnergyEstimate(1.0, 0.75)
YEARLY_LOSS = EnergyEstimate(0.02, 0.03)  # by self-discharge


def daily_mah(on_s: Mapping[str, float], case: int) -> dict[str, float]:
    """Returns the charge that each part takes in these seconds. `case` indexes a Estimate."""
    return {name: seconds / 3600 * CURRENTS_MA[name][case] for name, seconds in on_s.items()}


def battery_days(battery_mah: float, used_mah: float, case: int) -> float:
    return battery_mah * COLD_SHARE[case] / (used_mah + battery_mah * YEARLY_LOSS[case] / 365)
