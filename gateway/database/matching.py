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


def unlogged(db: sqlite3.Connection, node: int, short: Short) -> Short:
    """What is left of a short record once the log's detections are taken out. It may be none."""
    end = short.time + (short.duration or 0)
    free = f"""SELECT boot, sequence, time FROM detections INDEXED BY detections_by_node
        JOIN imported USING (boot, sequence)
        WHERE node = :node AND detections.class IN ({logged_class(db, short.kind)}) AND matched = {Match.NONE}
        AND (:confidence IS NULL OR abs(confidence - :confidence) < 0.001)"""
    values = {"node": node, "confidence": short.confidence, "most": short.detections, "end": end + SLACK_S}
    if short.dated:
        order = "time" if short.confidence is None else f"abs(time - :start - {SLACK_S})"
        query = f"{free} AND dated AND time BETWEEN :start AND :end ORDER BY {order} LIMIT :most"
        taken = db.execute(query, values | {"start": short.time - SLACK_S}).fetchall()
    else:  # its time is only the latest possible
        query = f"{free} AND dated AND time BETWEEN :start AND :end ORDER BY time DESC LIMIT :most"
        taken = db.execute(query, values | {"start": _sent_until(db, node, short.kind, end)}).fetchall()
    db.executemany(
        f"UPDATE imported SET matched = {Match.REPLACES} WHERE boot = ? AND sequence = ?",
        [(boot, sequence) for boot, sequence, _ in taken],
    )
    left = short._replace(detections=short.detections - len(taken))
    if taken and short.dated and short.duration:  # the rest came after the log's end
        start = min(max(short.time, taken[-1]["time"]), end)
        left = left._replace(time=start, duration=end - start)
    return left


def _sent_until(db: sqlite3.Connection, node: int, kind: int, end: float) -> float:
    """A node sends each class in order, so a record holds nothing from before the last one that no log has."""
    query = """SELECT time FROM detections INDEXED BY detections_by_node
        WHERE node = ? AND class = ? AND time < ? AND dated ORDER BY time DESC LIMIT 1"""
    row = db.execute(query, (node, kind, end)).fetchone()
    return row[0] if row else -math.inf


def match_stored(db: sqlite3.Connection, node: int) -> None:
    """After an import. The most exact records choose first."""
    stored = db.execute(
        """SELECT boot, sequence, class, time, dated, duration, confidence, count FROM detections
        WHERE boot IN (SELECT id FROM boots WHERE node = ? AND short)
        ORDER BY dated DESC, confidence IS NULL, time + coalesce(duration, 0)""",
        (node,),
    ).fetchall()
    for boot, sequence, *fields in stored:
        short = Short(*fields)
        left = unlogged(db, node, short)
        if not left.detections:
            db.execute("DELETE FROM detections WHERE boot = ? AND sequence = ?", (boot, sequence))
        elif left != short:
            query = "UPDATE detections SET time = ?, duration = ?, count = ? WHERE boot = ? AND sequence = ?"
            db.execute(query, (left.time, left.duration, left.detections, boot, sequence))
    _leave_out_undated(db, node)


def _leave_out_undated(db: sqlite3.Connection, node: int) -> None:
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
        db.executemany(
            f"UPDATE imported SET matched = {Match.LEFT_OUT} WHERE boot = ? AND sequence = ?", keys
        )
        db.executemany("DELETE FROM detections WHERE boot = ? AND sequence = ?", keys)
