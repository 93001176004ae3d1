"""Takes out what came over a link under other numbers than an imported log's: by LoRaWAN, or from firmware."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from pondear.database.intake import Intake
from pondear.database.nodes.clocks import AGREEMENT_S, EARLIEST
from pondear.database.nodes.dating import last_second
from pondear.database.nodes.matching import ALWAYS, SLACK_S, match_stored, match_undated
from pondear.database.nodes.registry import LOG, address_of, node_at, radio_address
from pondear.database.nodes.staging import LoggedRun, Staged

_COARSEST_S = 8192  # a count's start is rounded down by less than this


class _Covered(NamedTuple):
    """The first and last times of a run's dated detections, and of its dated heartbeats."""

    calls: tuple[float, ...]  # empty if it has none
    beats: tuple[float, ...]


def find_carriers(db: sqlite3.Connection, staged: Staged) -> None:
    """Finds the modems that may send each run's detections: its own and later runs'. Date the runs first."""
    may_send = (
        "SELECT link = ?2 OR EXISTS (SELECT 1 FROM boots WHERE node = ?1 AND short) FROM nodes WHERE id = ?1"
    )
    for runs, _ in staged.runs_by_name():
        later: dict[str, float] = {}
        for run in reversed(runs):
            own = set(map(radio_address, run.devices))
            if run.anchors:
                own.add(address_of(db, run.anchors[0].node))
            if not run.key.board and db.execute(may_send, (run.owner, LOG)).fetchone()[0]:
                own.add(address_of(db, run.owner))
            run.carriers = later | run.carriers | dict.fromkeys(own, ALWAYS)
            span = next(filter(None, _covered_by_run(db, run)), None)
            later |= dict.fromkeys(own, span[0] - AGREEMENT_S if span else EARLIEST)


def take_out(
    db: sqlite3.Connection, intake: Intake, boots: Mapping[LoggedRun, int], corrected: Mapping[int, int]
) -> None:
    """Removes the link's copies of the runs that have just been stored as `boots`.

    It does the same for the earlier boots whose times have been `corrected`, which are given with their nodes.
    """
    covered: dict[int, list[_Covered]] = defaultdict(list)  # has every carrier; only its own runs cover it
    drifting = set(corrected.values())  # the carriers of runs that have only the node's own clock
    for boot, node in corrected.items():
        covered[node].append(_covered_by_boot(db, boot))
    for run, boot in boots.items():
        if run.key.board:
            _take_out_packets(db, intake, run)
        if run.carriers:
            _await_frames(db, run, boot)
        for address, since in run.carriers.items():
            if radio := node_at(db, address):
                covered[radio] += [_covered_by_run(db, run)] if since == ALWAYS else []
                if not run.anchors:
                    drifting.add(radio)
    match_stored(db, covered, SLACK_S, dated=True)
    match_stored(db, drifting, AGREEMENT_S, dated=True)
    match_stored(db, covered, SLACK_S, dated=False)
    for radio, runs in covered.items():
        match_undated(db, intake, radio)
        intake.count_again(radio)
        _take_out_heartbeats(db, radio, runs)


def _await_frames(db: sqlite3.Connection, run: LoggedRun, boot: int) -> None:
    """Lists a run's detections for matching, now and as further frames come."""
    db.execute(
        """INSERT INTO imported (boot, sequence, class, replaced) SELECT ?, sequence, class, 0 FROM temp.calls
        WHERE run = ? ON CONFLICT DO UPDATE SET left_out = 0 WHERE left_out""",
        (boot, run.number),
    )
    longest = "SELECT coalesce(max(duration), 0) FROM temp.calls WHERE run = ? AND confidence ISNULL"
    (longest_s,) = db.execute(longest, (run.number,)).fetchone()
    db.executemany(
        """INSERT INTO carriers VALUES (?1, ?2, ?3, ?4)
        ON CONFLICT DO UPDATE SET since = min(since, ?3), longest_s = max(longest_s, ?4)""",
        [(radio, boot, since, longest_s) for radio, since in run.carriers.items()],
    )


def _take_out_packets(db: sqlite3.Connection, intake: Intake, run: LoggedRun) -> None:
    """Deletes what firmware sent of a run that its flash holds. It queues nothing, so no more will come."""
    query = "SELECT id, node, epoch FROM boots WHERE number = ? AND NOT short AND NOT flash AND epoch"
    for boot, node, epoch in db.execute(query, (run.key.boot,)).fetchall():
        end = epoch + last_second(db, run) + SLACK_S
        for table, time in (("detections", "time"), ("heartbeats", "time"), ("gaps", "before")):
            db.execute(f"DELETE FROM {table} WHERE boot = ? AND {time} <= ?", (boot, end))
        intake.count_again(node)


def _take_out_heartbeats(db: sqlite3.Connection, radio: int, runs: Collection[_Covered]) -> None:
    """Removes LoRaWAN's merged heartbeats and its gaps from the time for which the log is the better record."""
    short = f"node = {radio} AND boot IN (SELECT id FROM boots WHERE node = {radio} AND short)"
    db.executemany(
        f"DELETE FROM heartbeats WHERE {short} AND dated = 1 AND time BETWEEN ? AND ? + {SLACK_S}",
        [run.beats for run in runs if run.beats],
    )
    if times := [time for run in runs for time in run.calls + run.beats]:
        span = min(times) - _COARSEST_S, max(times) + SLACK_S
        db.execute(f"DELETE FROM gaps WHERE {short} AND before BETWEEN ? AND ?", span)


def _covered_by_run(db: sqlite3.Connection, run: LoggedRun) -> _Covered:
    """Finds the times that a staged run covers. They reach to the last frame that it lists."""
    last_frame = max((frame.second for frame in run.frames), default=0)
    query = """SELECT min(time), max(time) + max(0, ? - max(second)) FROM {} WHERE run = ? AND dated GROUP BY run"""
    found = (
        db.execute(query.format(table), (last_frame, run.number)) for table in ("temp.calls", "temp.beats")
    )
    return _Covered(*(tuple(rows.fetchone() or ()) for rows in found))


def _covered_by_boot(db: sqlite3.Connection, boot: int) -> _Covered:
    query = "SELECT min(time), max(time) FROM {} WHERE boot = ? AND dated GROUP BY boot"
    found = (db.execute(query.format(table), (boot,)) for table in ("detections", "heartbeats"))
    return _Covered(*(tuple(rows.fetchone() or ()) for rows in found))
