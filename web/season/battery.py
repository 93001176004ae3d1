"""Tells a falling battery by its own history, since a node does not say what kind it has."""

import sqlite3
from statistics import median
from typing import NamedTuple

from pondear.database.pages import nodes
from pondear.database.pages.nodes import DAY_S

# Days, and the share of the voltage lost in them. The first finds the knee of a lithium or lead battery,
# and the second the long slope of alkaline cells.
_FALLS = ((7, 0.05), (180, 0.25))
_FEWEST_READINGS = 2  # at each end, so that one dip under load is no fall


class VoltageFall(NamedTuple):
    from_mv: float
    to_mv: float
    seconds: float


def fall(db: sqlite3.Connection, node: int, latest: float) -> VoltageFall | None:
    """Compares the medians of whole days where it can, which evens out cold nights and a solar panel."""
    for days, share in _FALLS:
        since = nodes.first_battery_reading(db, node, latest - days * DAY_S, latest)
        window_s = min(DAY_S, (latest - since) / 2)
        before = nodes.battery_readings(db, node, since, since + window_s)
        now = nodes.battery_readings(db, node, latest - window_s, latest)
        if min(len(before), len(now)) >= _FEWEST_READINGS and median(now) <= (1 - share) * median(before):
            return VoltageFall(median(before), median(now), latest - since)
    return None


def history(db: sqlite3.Connection, node: int, latest: float) -> list[tuple[float, float]]:
    """Gives times and volts, as far back as a fall is looked for."""
    return nodes.battery_history(db, node, latest - _FALLS[-1][0] * DAY_S, latest)
