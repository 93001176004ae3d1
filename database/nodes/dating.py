"""Finds the best dates for the records of a log's runs."""

import sqlite3
import statistics
import zlib
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from pondear.database.nodes.clock_errors import UNCHECKED, nearest_error_s, save_error
from pondear.database.nodes.clocks import EARLIEST, MOST_BEHIND_S, is_provisional, proven_error_s
from pondear.database.nodes.staging import TABLES, Anchor, LoggedRun, Staged
from pondear.node_runtime.wire.packets import Heartbeat, decode

_MOST_DRIFT_S = 3600  # of a steady clock in a season


def find_anchors(db: sqlite3.Connection, runs: Sequence[LoggedRun]) -> None:
    """Finds each run's frames among those received, in order. Frames that merely have the same checksum are outvoted.

    A heartbeat holds no age, so the same bytes go again if the modem refuses them. It is the last resort.
    """
    listed = Counter(frame.checksum for run in runs for frame in run.frames)
    calls: dict[int, list[tuple[int, float]]] = {}
    beats: dict[int, list[tuple[int, float]]] = {}
    for node, packet, time in db.execute("SELECT node, packet, time FROM uplinks") if listed else ():
        if listed[checksum := zlib.crc32(packet)] == 1:
            is_beat = isinstance(decode(packet).records[0], Heartbeat)
            (beats if is_beat else calls).setdefault(checksum, []).append((node, time))
    for run in runs:
        if anchors := _received(run, calls) or _received(run, beats):
            ((node, _),) = Counter(anchor.node for anchor in anchors).most_common(1)
            ours = [anchor for anchor in anchors if anchor.node == node]
            usual = statistics.median_low(anchor.began for anchor in ours)
            run.anchors = sorted(anchor for anchor in ours if abs(anchor.began - usual) < _MOST_DRIFT_S)


def _received(run: LoggedRun, frames: Mapping[int, list[tuple[int, float]]]) -> list[Anchor]:
    return [
        Anchor(second, time - second, node)
        for checksum, second in run.frames
        for node, time in frames.get(checksum, ())
    ]


def date_runs(db: sqlite3.Connection, staged: Staged, trusted: bool, now: float) -> None:
    """Dates each run by its frames, its packets, or its own clock."""
    _find_clock_errors(db, staged)
    for run in staged.runs:
        error_s = proven_error_s(db, run.owner) if run.clock_ahead_s is None else run.clock_ahead_s
        if run.anchors:
            db.create_function("time_at", 1, _nearest(run.anchors))
            _update(db, run, "time = time_at(second), dated = 1", "1")
            run.error_s = None
        elif run.key.board:  # its clock is set afresh in each run, or has no date at all
            _date_flash_by_packets(db, run)
        elif not _date_by_packets(db, run, "1" if error_s else "NOT dated"):
            _update(db, run, "time = time - ?", "dated", error_s)
            if trusted:
                _update(db, run, "dated = 1", "1")
        _date_at_the_latest(db, run, now)


def _find_clock_errors(db: sqlite3.Connection, staged: Staged) -> None:
    """Finds how far a Pi's set clock was ahead in each run, where frames show it.

    A run with no frames of its own takes the error of the next run in its log that has some, or else of the last.
    A cloned card may hold none of those runs, so each node's errors are stored, and the nearest then counts.
    With none stored, a run that has a modem is marked, for a later import to correct.
    """
    readings = {run: read for run in staged.runs if not run.key.board and (read := _clock_reading(db, run))}
    measured = {}
    for run, (time, second) in readings.items():
        if run.anchors:
            measured[run] = time - _nearest(run.anchors)(second)
            save_error(db, run.owner, time, measured[run])
    for runs, _ in staged.runs_by_name():
        error_s = next((measured[run] for run in reversed(runs) if run in measured), None)
        for run in reversed(runs):
            error_s = measured.get(run, error_s)
            if run.clock_ahead_s is None:
                run.clock_ahead_s = error_s
    for run, (time, _) in readings.items():
        if run.clock_ahead_s is None:
            run.clock_ahead_s = nearest_error_s(db, run.owner, time)
        if run.clock_ahead_s is None and run.devices:
            run.error_s = UNCHECKED


def _nearest(anchors: Sequence[Anchor]) -> Callable[[float], float]:
    """Makes a function from a second of the run to Unix time. It uses the nearest frame, which has least drift."""
    seconds = [anchor.second for anchor in anchors]

    def time_at(second: float) -> float:
        at = bisect(seconds, second)
        nearest = min(anchors[max(at - 1, 0) : at + 1], key=lambda anchor: abs(anchor.second - second))
        return nearest.began + second

    return time_at


def _clock_reading(db: sqlite3.Connection, run: LoggedRun) -> tuple[float, float] | None:
    """Returns a time that the node's clock showed, and at which second of the run. None if it was not set."""
    for table in TABLES:
        query = f"SELECT time, second FROM {table} WHERE run = ? AND dated LIMIT 1"
        for time, second in db.execute(query, (run.number,)):
            return time, second
    return None


def _update(db: sqlite3.Connection, run: LoggedRun, change: str, condition: str, *values: float) -> None:
    for table in TABLES:
        db.execute(f"UPDATE {table} SET {change} WHERE run = {run.number} AND ({condition})", values)


def _date_by_packets(db: sqlite3.Connection, run: LoggedRun, condition: str) -> bool:
    """Dates the records that meet a condition. Returns False if no packet of the run has shown when it began."""
    query = "SELECT id, epoch FROM boots WHERE node = ? AND NOT short AND number = ? AND epoch"
    boot = db.execute(query, (run.owner, run.key.boot)).fetchone()
    if boot is None:
        return False
    if is_provisional(db, boot["id"]):
        for table, stored in (("temp.calls", "detections"), ("temp.beats", "heartbeats")):
            db.execute(
                f"""INSERT OR IGNORE INTO provisional SELECT ?1, sequence, sequence + 1 FROM {table}
                WHERE run = ?2 AND {condition}
                AND sequence NOT IN (SELECT sequence FROM {stored} WHERE boot = ?1 AND dated)""",
                (boot["id"], run.number),
            )
    _update(db, run, "time = ? + second, dated = 1", condition, boot["epoch"])
    return True


def _date_flash_by_packets(db: sqlite3.Connection, run: LoggedRun) -> None:
    query = "SELECT epoch FROM boots WHERE number = ? AND NOT short AND NOT flash AND epoch"
    for (epoch,) in db.execute(query, (run.key.boot,)).fetchall():
        _update(db, run, "time = ? + second, dated = 1", "NOT dated", epoch)


def last_second(db: sqlite3.Connection, run: LoggedRun) -> float:
    """Returns the seconds from a run's start to its last record."""
    ends = (db.execute(f"SELECT max(second) FROM {table} WHERE run = ?", (run.number,)) for table in TABLES)
    return float(max(end.fetchone()[0] or 0 for end in ends))


def _date_at_the_latest(db: sqlite3.Connection, run: LoggedRun, now: float) -> None:
    """Places what is still undated, or has an impossible date, as if its run had just ended."""
    doubtful = f"NOT dated OR time NOT BETWEEN {EARLIEST} AND ?"
    _update(
        db, run, "time = ? + second, dated = 0", doubtful, now - last_second(db, run), now + MOST_BEHIND_S
    )
