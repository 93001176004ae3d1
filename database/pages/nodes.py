"""Reads the facts of the nodes' health: heartbeats, gaps, batteries and models that were sent."""

import sqlite3
from collections import Counter
from collections.abc import Iterator

from pondear.node_runtime.wire.packets import DEAF, Flag

LOG = "log"  # in place of a link, for a node whose log was collected by hand
DAY_S = 86_400
_BEATS = "FROM heartbeats WHERE node = ? AND dated = 1"
_BATTERY = f"{_BEATS} AND battery_mv IS NOT NULL AND time BETWEEN ? AND ?"


def all_nodes(db: sqlite3.Connection) -> list[sqlite3.Row]:
    return db.execute("SELECT * FROM nodes ORDER BY name COLLATE NOCASE").fetchall()


def site_of(db: sqlite3.Connection, name: str) -> int | None:
    row = db.execute("SELECT site FROM nodes WHERE name = ?", (name,)).fetchone()
    return row[0] if row else None


def latest_contact(db: sqlite3.Connection) -> sqlite3.Row | None:
    """Finds the node with a link and a site that was heard from last."""
    query = "SELECT site, seen FROM nodes WHERE link != ? AND site AND seen ORDER BY seen DESC LIMIT 1"
    return next(db.execute(query, (LOG,)), None)


def orders(db: sqlite3.Connection) -> dict[int, sqlite3.Row]:
    return {order["node"]: order for order in db.execute("SELECT node, model, state, detail FROM orders")}


def latest_heartbeats(db: sqlite3.Connection, node: int, most: int) -> list[sqlite3.Row]:
    return db.execute(f"SELECT * {_BEATS} ORDER BY time DESC LIMIT ?", (node, most)).fetchall()


def last_try(db: sqlite3.Connection, node: int) -> sqlite3.Row | None:
    """Finds the latest heartbeat that says something of the microphone. Format 1 has no seconds listened."""
    tried = f"flags & {DEAF.value} OR noise_floor IS NOT NULL OR coalesce(listened_s, NOT flags & {Flag.RESTING.value})"
    return next(db.execute(f"SELECT * {_BEATS} AND ({tried}) ORDER BY time DESC LIMIT 1", (node,)), None)


def has_lost_records(db: sqlite3.Connection, node: int, since: float) -> bool:
    return bool(db.execute(f"SELECT 1 {_BEATS} AND time > ? AND lost", (node, since)).fetchone())


def is_logged_by_radio_node(db: sqlite3.Connection, node: int, boot: int) -> bool:
    """Tells whether a boot's records come from the log of a node that otherwise reports over LoRaWAN."""
    query = (
        "SELECT EXISTS (SELECT 1 FROM boots WHERE node = ? AND short) AND NOT short FROM boots WHERE id = ?"
    )
    return bool(db.execute(query, (node, boot)).fetchone()[0])


def missing_in_last_day(db: sqlite3.Connection, node: int) -> tuple[int, float]:
    """Counts the records that have not come in the last day for which a node sent any, and says when it began."""
    (since,) = db.execute(f"SELECT max(latest) - {DAY_S} FROM boots WHERE node = ?", (node,)).fetchone()
    query = "SELECT total(beyond - first) FROM gaps WHERE node = ? AND before > ?"
    return int(db.execute(query, (node, since)).fetchone()[0]), since


def arrived_since(db: sqlite3.Connection, node: int, since: float) -> int:
    query = """SELECT (SELECT count(*) FROM heartbeats WHERE node = ?1 AND dated IN (0, 1) AND time > ?2)
        + (SELECT count(*) FROM detections WHERE node = ?1 AND class IN (SELECT id FROM classes) AND time > ?2)"""
    return int(db.execute(query, (node, since)).fetchone()[0])


def missing_records(db: sqlite3.Connection) -> Counter[int]:
    """Counts, by node, the records that were numbered and have not come."""
    return Counter(dict(db.execute("SELECT node, sum(beyond - first) FROM gaps GROUP BY node")))


def latest_gaps(db: sqlite3.Connection, node: int, most: int) -> list[sqlite3.Row]:
    query = "SELECT after, before, beyond - first AS missing FROM gaps WHERE node = ? ORDER BY before DESC LIMIT ?"
    return db.execute(query, (node, most)).fetchall()


def gaps_between(db: sqlite3.Connection, node: int, start: float, end: float) -> Iterator[sqlite3.Row]:
    query = "SELECT after, before, beyond - first FROM gaps WHERE node = ? AND before >= ? AND after < ? ORDER BY after"
    return db.execute(query, (node, start, end))


def heartbeats_between(db: sqlite3.Connection, node: int, start: float, end: float) -> Iterator[sqlite3.Row]:
    query = "SELECT * FROM heartbeats WHERE node = ? AND time >= ? AND time < ? ORDER BY time"
    return db.execute(query, (node, start, end))


def first_battery_reading(db: sqlite3.Connection, node: int, start: float, end: float) -> float:
    """Returns the time of a node's first battery reading in a span. There must be one."""
    query = f"SELECT time {_BATTERY} ORDER BY time LIMIT 1"
    return float(db.execute(query, (node, start, end)).fetchone()[0])


def battery_readings(db: sqlite3.Connection, node: int, start: float, end: float) -> list[int]:
    return [millivolts for (millivolts,) in db.execute(f"SELECT battery_mv {_BATTERY}", (node, start, end))]


def battery_history(db: sqlite3.Connection, node: int, start: float, end: float) -> list[tuple[float, float]]:
    """Gives the mean time and volts of each six hours."""
    query = (
        f"SELECT avg(time), avg(battery_mv) / 1000 {_BATTERY} GROUP BY CAST(time / {DAY_S / 4} AS INTEGER)"
    )
    return db.execute(query, (node, start, end)).fetchall()
