"""Finds the node to which each run of a log belongs, and the best dates for its records."""

import sqlite3
import statistics
import zlib
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pondear.gateway.database.clocks import EARLIEST, MOST_BEHIND_S, is_provisional, proven_error_s
from pondear.gateway.database.matching import SHORT_DIGITS, SLACK_S
from pondear.gateway.database.store import LOG
from pondear.gateway.logs.staging import Run, rows_of
from pondear.node_runtime.errors import PondearError

_MOST_DRIFT_S = 3600  # of a steady clock in a season
_ENOUGH_SINGLES = 3
_MADE_UP_BOOTS = 100_000  # a boot is random, but damage can leave a run's number in its place
_TABLES = {"temp.calls": "detections", "temp.beats": "heartbeats"}


class Anchor(NamedTuple):
    """A frame that a log lists and the gateway received."""

    second: float  # of the run
    began: float  # the Unix time at which the run must then have begun
    node: int


def anchors_of(db: sqlite3.Connection, runs: Sequence[Run]) -> dict[int, list[Anchor]]:
    """For each run, in order. Frames that merely have the same checksum are outvoted."""
    wanted = {frame.checksum for run in runs for frame in run.frames}
    received = defaultdict(list)
    for node, packet, time in db.execute("SELECT node, packet, time FROM uplinks") if wanted else ():
        if (checksum := zlib.crc32(packet)) in wanted:
            received[checksum].append((node, time))
    found = {}
    for run in runs:
        anchors = [
            Anchor(second, time - second, node)
            for checksum, second in run.frames
            for node, time in received[checksum]
        ]
        if anchors:
            ((node, _),) = Counter(anchor.node for anchor in anchors).most_common(1)
            ours = [anchor for anchor in anchors if anchor.node == node]
            usual = statistics.median_low(anchor.began for anchor in ours)
            found[run.number] = sorted(anchor for anchor in ours if abs(anchor.began - usual) < _MOST_DRIFT_S)
    return found


def nodes_of(
    db: sqlite3.Connection, runs: Sequence[Run], anchors: dict[int, list[Anchor]], named: str
) -> dict[int, int]:
    """For each run. A LoRaWAN node has the network server's name, which its log does not know."""
    names = sorted({run.source.node for run in runs if run.source.node})
    if named and len(names) > 1:
        raise PondearError(
            f"--node names one node, but the logs are of {', '.join(names)}. Give one at a time."
        )
    found: dict[int, int] = {}
    for name in {run.source.node for run in runs}:
        ours = [run for run in runs if run.source.node == name]
        known = {run.number: _node_with(db, run, anchors) for run in ours}
        shown = [node for node in known.values() if node]
        if not (name or named or shown):
            raise PondearError("Damage has taken the node's name from the log. Give it with --node.")
        if len(shown) < len(ours) and named:
            usual = _node_named(db, named)
        elif shown:
            usual = statistics.mode(shown)
        else:
            usual = _node_by_singles(db, ours) or _node_of_its_own(db, ours)
        found |= {number: node or usual for number, node in known.items()}
    return found


def _node_with(db: sqlite3.Connection, run: Run, anchors: dict[int, list[Anchor]]) -> int | None:
    """The node under which the run's records or frames have come, or have been imported."""
    row = db.execute(
        """SELECT node FROM boots JOIN nodes ON nodes.id = node WHERE NOT short AND number = ?1
        AND (address = ?2 OR number > ?3) ORDER BY address != ?2""",
        (run.source.boot, run.source.node, _MADE_UP_BOOTS),
    ).fetchone()
    if row:
        return int(row[0])
    return anchors[run.number][0].node if run.number in anchors else None


def _node_by_singles(db: sqlite3.Connection, runs: Sequence[Run]) -> int | None:
    """A log of 0.1.0 lists no frames. It is a LoRaWAN node's if it has most of what that node sent singly."""
    if not db.execute("SELECT 1 FROM boots WHERE short").fetchone():
        return None
    ours = rows_of(runs)
    db.execute("CREATE INDEX IF NOT EXISTS temp.calls_by_time ON calls (time)")
    first, last = db.execute(f"SELECT min(time), max(time) FROM temp.calls WHERE {ours}").fetchone()
    shares = db.execute(
        f"""SELECT sent.node, count(*), sum(EXISTS (
            SELECT 1 FROM temp.calls INDEXED BY calls_by_time
            WHERE {ours} AND calls.time BETWEEN sent.time - {SLACK_S} AND sent.time + {SLACK_S}
            AND abs(calls.confidence - sent.confidence) < 0.001
            AND substr(calls.model, 1, {SHORT_DIGITS}) = classes.model
        )) FROM detections AS sent JOIN classes ON classes.id = sent.class
        WHERE boot IN (SELECT id FROM boots WHERE short) AND confidence IS NOT NULL
        AND time BETWEEN ? - {SLACK_S} AND ? + {SLACK_S} GROUP BY sent.node ORDER BY 3 DESC""",
        (first, last),
    )
    return next((node for node, sent, found in shares if found >= max(_ENOUGH_SINGLES, 0.9 * sent)), None)


def _node_of_its_own(db: sqlite3.Connection, runs: Sequence[Run]) -> int:
    """Under the log's own name, unless that is new and the log may be that of a LoRaWAN node of 0.1.0."""
    name, ours = runs[0].source.node, rows_of(runs)
    is_recent = db.execute(f"SELECT 1 FROM temp.beats WHERE {ours} AND listened_s IS NOT NULL").fetchone()
    if not (is_recent or any(run.frames for run in runs) or _find(db, name)):
        candidates = db.execute(
            f"""SELECT name FROM nodes
            WHERE model IN (SELECT substr(model, 1, {SHORT_DIGITS}) FROM temp.calls WHERE {ours})
            AND EXISTS (SELECT 1 FROM heartbeats WHERE node = nodes.id AND listened_s IS NULL) ORDER BY name LIMIT 50"""
        ).fetchall()
        if candidates:
            raise PondearError(
                f"The log of {name} does not show whether it is one of the LoRaWAN nodes "
                f"{', '.join(row[0] for row in candidates)}. Give its name there with --node, "
                f"or --node {name} if it is none."
            )
    return _node_named(db, name)


def _find(db: sqlite3.Connection, name: str) -> sqlite3.Row | None:
    query = """SELECT id, link FROM nodes WHERE name = ?1 COLLATE NOCASE OR address = ?1
        ORDER BY address != ?1, name != ?1"""
    row: sqlite3.Row | None = db.execute(query, (name,)).fetchone()
    return row


def _node_named(db: sqlite3.Connection, name: str) -> int:
    row = _find(db, name)
    if row and row["link"] == "cards":
        raise PondearError(
            f"{name} is a site with a recorder's cards. Give the node another name with --node."
        )
    if row is None:
        added = "INSERT INTO nodes (address, name, link, model, seen) VALUES (?1, ?1, ?2, '', 0) RETURNING id"
        row = db.execute(added, (name, LOG)).fetchone()
    return int(row[0])


def _nearest(anchors: Sequence[Anchor]) -> Callable[[float], float]:
    """The Unix time at a second of the run. The nearest frame has the least of the clock's drift."""
    seconds = [anchor.second for anchor in anchors]

    def time_at(second: float) -> float:
        at = bisect(seconds, second)
        return (
            second + min(anchors[max(at - 1, 0) : at + 1], key=lambda near: abs(near.second - second)).began
        )

    return time_at


def date(
    db: sqlite3.Connection, run: Run, node: int, anchors: Sequence[Anchor], trusted: bool, now: float
) -> None:
    """By the frames or packets that the gateway has had, or else by the node's clock, or else at the latest."""
    query = "SELECT id, epoch FROM boots WHERE node = ? AND NOT short AND number = ?"
    boot, epoch = db.execute(query, (node, run.source.boot)).fetchone() or (0, None)
    wrong_by_s = proven_error_s(db, node)
    db.create_function("time_at", 1, _nearest(anchors))
    seconds = " UNION ALL ".join(
        f"SELECT max(second) AS second FROM {table} WHERE run = ?1" for table in _TABLES
    )
    (last,) = db.execute(f"SELECT max(second) FROM ({seconds})", (run.number,)).fetchone()
    for table, stored in _TABLES.items():
        update = f"UPDATE {table} SET {{}} WHERE run = {run.number} AND ({{}})"
        if anchors:
            db.execute(update.format("time = time_at(second), dated = 1", "1"))
        elif epoch:
            doubtful = "1" if wrong_by_s else "NOT dated"
            if is_provisional(db, boot):
                db.execute(
                    f"""INSERT OR IGNORE INTO provisional SELECT ?1, sequence, sequence + 1 FROM {table}
                    WHERE run = ?2 AND {doubtful}
                    AND sequence NOT IN (SELECT sequence FROM {stored} WHERE boot = ?1 AND dated)""",
                    (boot, run.number),
                )
            db.execute(update.format("time = ? + second, dated = 1", doubtful), (epoch,))
        elif trusted or wrong_by_s:
            db.execute(update.format("time = time - ?, dated = 1", "? OR dated"), (wrong_by_s, trusted))
        impossible = f"NOT dated OR time < {EARLIEST} OR time > ?1 + {MOST_BEHIND_S}"
        db.execute(update.format("time = ?1 - ?2 + second, dated = 0", impossible), (now, last))
