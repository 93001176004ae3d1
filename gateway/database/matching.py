"""Finds, among the detections of an imported log, those that a LoRaWAN record stands for.

A short record does not name them. It has a class, a number of detections and a time or an interval, so each
takes that many from the log, and no logged detection is taken twice. The log's are the ones that stay.
"""

import math
import sqlite3
from enum import IntEnum
from typing import NamedTuple

SLACK_S = 5.0  # a short record's time is rounded, and lags by the modem's delay and the airtime
SHORT_DIGITS = 5  # of a model's id


class Match(IntEnum):
    """In the table `imported`."""

    NONE = 0
    REPLACES = 1  # a short record, or its share of one
    LEFT_OUT = 2  # it has no date, so the short record stays in its place


class Short(NamedTuple):
    """The columns of `detections` that a LoRaWAN record has."""

    kind: int
    time: float
    dated: bool
    duration: float | None
    confidence: float | None
    detections: int


def logged_class(db: sqlite3.Connection, kind: int) -> str:
    """For SQL: the ids under which a log has the class of a short record."""
    rows = db.execute(
        f"""SELECT long.id FROM classes AS short JOIN classes AS long ON long.number = short.number
        AND substr(long.model, 1, {SHORT_DIGITS}) = short.model AND long.id != short.id WHERE short.id = ?""",
        (kind,),
    )
    return ", ".join(str(key) for (key,) in rows)


def unlogged(db: sqlite3.Connection, node: int, short: Short, slack_s: float = SLACK_S) -> int:
    """How many of a short record's detections no log has. Those that one has are marked as taken."""
    kinds = logged_class(db, short.kind)
    start, end = short.time - slack_s, short.time + (short.duration or 0) + slack_s
    if short.dated:
        order = "time" if short.confidence is None else "abs(2 * time - ?2 - ?3)"
    elif _follows_the_log(db, node, short.kind, kinds, end):
        return short.detections
    else:  # its time is only the latest possible
        start, order = -math.inf, "time DESC"
    taken = db.execute(
        f"""SELECT boot, sequence FROM detections INDEXED BY detections_by_node JOIN imported USING (boot, sequence)
        WHERE node = ?1 AND detections.class IN ({kinds}) AND time BETWEEN ?2 AND ?3 AND dated
        AND matched = {Match.NONE} AND (?4 IS NULL OR abs(confidence - ?4) < 0.001) ORDER BY {order} LIMIT ?5""",
        (node, start, end, short.confidence, short.detections),
    ).fetchall()
    db.executemany(f"UPDATE imported SET matched = {Match.REPLACES} WHERE boot = ? AND sequence = ?", taken)
    return short.detections - len(taken)


def give_way_undated(db: sqlite3.Connection, node: int, short: Short) -> bool:
    """Removes as many of a log's undated detections as a record that has just come may stand for.

    Their times are the latest possible, so a record that surely began after those is none of them.
    """
    keys = db.execute(
        f"""SELECT boot, sequence FROM detections INDEXED BY detections_by_node JOIN imported USING (boot, sequence)
        WHERE node = ? AND detections.class IN ({logged_class(db, short.kind)}) AND time >= ? AND NOT dated
        AND matched = {Match.NONE} ORDER BY time LIMIT ?""",
        (node, short.time - SLACK_S if short.dated else -math.inf, short.detections),
    ).fetchall()
    _leave_out(db, keys)
    return bool(keys)


def _leave_out(db: sqlite3.Connection, keys: list[sqlite3.Row]) -> None:
    db.executemany(f"UPDATE imported SET matched = {Match.LEFT_OUT} WHERE boot = ? AND sequence = ?", keys)
    db.executemany("DELETE FROM detections WHERE boot = ? AND sequence = ?", keys)


def _follows_the_log(db: sqlite3.Connection, node: int, kind: int, kinds: str, end: float) -> bool:
    """A node sends each class in order. So once it has sent one from after its log, the log holds no more."""
    latest = """SELECT max(time) FROM detections INDEXED BY detections_by_node
        WHERE node = ? AND class IN ({}) AND time < ? AND dated"""
    (sent,) = db.execute(latest.format(kind), (node, end)).fetchone()
    (logged,) = db.execute(latest.format(kinds), (node, math.inf)).fetchone()
    return bool(sent and logged and sent > logged)


def match_stored(db: sqlite3.Connection, node: int, slack_s: float) -> None:
    """After an import. The most exact records choose first."""
    stored = db.execute(
        """SELECT boot, sequence, class, time, dated, duration, confidence, count FROM detections
        WHERE boot IN (SELECT id FROM boots WHERE node = ? AND short)
        ORDER BY dated DESC, confidence IS NULL, time + coalesce(duration, 0)""",
        (node,),
    ).fetchall()
    for boot, sequence, *fields in stored:
        short = Short(*fields)
        left = unlogged(db, node, short, slack_s)
        if not left:
            db.execute("DELETE FROM detections WHERE boot = ? AND sequence = ?", (boot, sequence))
        elif left < short.detections:
            db.execute(
                "UPDATE detections SET count = ? WHERE boot = ? AND sequence = ?", (left, boot, sequence)
            )


def leave_out_undated(db: sqlite3.Connection, node: int) -> None:
    """Logged detections with no date cannot be placed, so only those beyond what came by air are kept."""
    undated = "SELECT 1 FROM detections JOIN imported USING (boot, sequence) WHERE node = ? AND NOT dated"
    if not db.execute(undated, (node,)).fetchone():
        return
    by_air = db.execute(
        """SELECT class, sum(count) FROM detections
        WHERE boot IN (SELECT id FROM boots WHERE node = ? AND short) GROUP BY class""",
        (node,),
    ).fetchall()
    for kind, total in by_air:
        ours = f"boot IN (SELECT id FROM boots WHERE node = {node}) AND imported.class IN ({logged_class(db, kind)})"
        (earlier,) = db.execute(
            f"SELECT count(*) FROM imported WHERE {ours} AND matched = {Match.LEFT_OUT}"
        ).fetchone()
        keys = db.execute(
            f"""SELECT boot, sequence FROM imported JOIN detections USING (boot, sequence)
            WHERE {ours} AND matched = {Match.NONE} AND NOT dated LIMIT ?""",
            (max(0, total - earlier),),
        ).fetchall()
        _leave_out(db, keys)
