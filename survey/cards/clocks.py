"""Turns what recorders' clocks said into instants, in the survey's time zone."""

import sqlite3
from datetime import datetime, timedelta, timezone
from itertools import chain
from zoneinfo import ZoneInfo, available_timezones

from pondear.survey.nights import night_of, zone_of

_HALF_A_DAY = timedelta(hours=12)


def instant(clock: datetime, zone: ZoneInfo) -> float:
    """A time with no zone is local. A recorder runs on through the night on which the clocks change."""
    if clock.tzinfo:
        return clock.timestamp()
    noon = (clock - _HALF_A_DAY).replace(hour=12, tzinfo=zone)
    steady = clock.replace(tzinfo=timezone(noon.utcoffset() or timedelta())).timestamp()
    return steady if night_of(steady, zone) == noon.toordinal() else clock.replace(tzinfo=zone).timestamp()


def redate(db: sqlite3.Connection) -> set[int]:
    """Moves the recordings that were dated in another zone, with all that refers to them. Gives their sites."""
    zone, moved = zone_of(db), set()
    query = "SELECT id, node, clock, began FROM recordings WHERE clock NOTNULL"
    for recording, node, clock, began in db.execute(query).fetchall():
        if shift := instant(datetime.fromisoformat(clock), zone) - began:
            db.execute("UPDATE recordings SET began = began + ? WHERE id = ?", (shift, recording))
            db.execute("UPDATE detections SET time = time + ? WHERE boot = ?", (shift, -recording))
            move_verdicts(db, node, recording, shift)
            moved.add(node)
    return moved


def move_verdicts(db: sqlite3.Connection, node: int, recording: int, seconds: float) -> None:
    query = "UPDATE OR REPLACE verdicts SET time = time + ? WHERE node = ? AND recording = ?"
    db.execute(query, (seconds, node, recording))


def recorders_zone(db: sqlite3.Connection, machine: ZoneInfo) -> ZoneInfo:
    """The machine's zone, unless the recorders were set to a local time that differs from it."""
    clocks = db.execute("SELECT clock FROM recordings WHERE clock NOTNULL ORDER BY began")
    local = next((time for (clock,) in clocks if (time := datetime.fromisoformat(clock)).utcoffset()), None)
    if local is None:
        return machine
    fixed_first = sorted(available_timezones(), key=lambda name: (not name.startswith("Etc/"), name))
    zones = chain([machine], map(ZoneInfo, fixed_first))
    return next((zone for zone in zones if local.astimezone(zone).utcoffset() == local.utcoffset()), machine)
