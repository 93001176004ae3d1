"""Tells a falling battery by its own history, since a node does not say what kind it has."""

import sqlite3
from statistics import median
from typing import NamedTuple

from pondear.gateway.database.clocks import DAY_S

# Days, and the share of the voltage lost in them. The first finds the knee of a lithium or lead battery,
# and the second the long slope of alkaline cells.
_FALLS = ((7, 0.05), (180, 0.25))
_FEWEST_READINGS = 2  # at each end, so that one dip under load is no fall
_READINGS = "FROM heartbeats WHERE node = ? AND dated = 1 AND battery_mv IS NOT NULL AND time BETWEEN ? AND ?"


class Fall(NamedTuple):
    from_mv: float
    to_mv: float
    seconds: float


def fall(db: sqlite3.Connection, node: int, latest: float) -> Fall | None:
    """Compares the medians of whole days where it can, which evens out cold nights and a solar panel."""
    for days, share in _FALLS:
        query = f"SELECT time {_READINGS} ORDER BY time LIMIT 1"
        (since,) = db.execute(query, (node, latest - days * DAY_S, latest)).fetchone()
        window_s = min(DAY_S, (latest - since) / 2)
        before, now = (
            [mv for (mv,) in db.execute(f"SELECT battery_mv {_READINGS}", (node, *bounds))]
            for bounds in ((since, since + window_s), (latest - window_s, latest))
        )
        if min(len(before), len(now)) >= _FEWEST_READINGS and median(now) <= (1 - share) * median(before):
            return Fall(median(before), median(now), latest - since)
    return None


def history(db: sqlite3.Connection, node: int, latest: float) -> list[tuple[float, float]]:
    """The mean time and volts of each six hours, as far back as a fall is looked for."""
    query = (
        f"SELECT avg(time), avg(battery_mv) / 1000 {_READINGS} GROUP BY CAST(time / {DAY_S / 4} AS INTEGER)"
    )
    return db.execute(query, (node, latest - _FALLS[-1][0] * DAY_S, latest)).fetchall()
