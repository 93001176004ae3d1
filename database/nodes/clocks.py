"""Finds the best clock among the gateway's and the nodes', and corrects what a worse one has dated."""

import json
import sqlite3
from bisect import bisect_left, bisect_right

from pondear.database.intake import Intake
from pondear.database.settings import save_setting, setting, transaction
from pondear.node_runtime.clock import Stamp
from pondear.node_runtime.wire.packets import Packet

EARLIEST = 946_684_800  # the year 2000: an earlier time comes from a wrong clock
LATEST = 4_102_444_800  # the year 2100
DAY_S = 86_400
AGREEMENT_S = 120  # clocks that differ by less agree
MOST_BEHIND_S = 3 * 365 * DAY_S  # a clock that was ever set falls no further behind
NOTED_ERROR_S = 60  # a time that may be further out is not called exact
_JUMP_S = 2
_SETTING = "clock"


def _state(db: sqlite3.Connection) -> tuple[Stamp, float]:
    *stamp, correction_s = json.loads(setting(db, _SETTING) or '["", 0, 0, false, 0]')
    return Stamp(*stamp), correction_s


def correction_of(db: sqlite3.Connection) -> float:
    """Returns the seconds that are being added to the gateway's clock."""
    return _state(db)[1]


def proven_error_s(db: sqlite3.Connection, node: int) -> float:
    """Returns how far a node's set clock is ahead, if a synchronised gateway has found it wrong."""
    query = "SELECT clock_ahead_s FROM nodes WHERE id = ? AND clock_used = 'gateway'"
    row = db.execute(query, (node,)).fetchone()
    return row[0] if row and _state(db)[0].synchronised else 0.0


def drifting_spans(db: sqlite3.Connection, site: int) -> list[tuple[float, float, float]]:
    """Lists the spans in which a site's times may be out by over a minute, each with its largest error."""
    query = f"""SELECT min(time) - clock_error_s, max(time + duration) - clock_error_s, error_s
        FROM nodes JOIN boots ON boots.node = nodes.id JOIN detections ON detections.boot = boots.id
        WHERE site = ? AND error_s > {NOTED_ERROR_S} AND dated GROUP BY boots.id"""
    return list(map(tuple, db.execute(query, (site,))))


def follow_clock(db: sqlite3.Connection, stamp: Stamp) -> None:
    """Takes the state of the gateway's clock, which may be set while no packet comes."""
    if _has_changed(_state(db)[0], stamp):
        with transaction(db):
            intake = Intake(db)
            Clocks(db, intake).follow(stamp)
            intake.save()


def _has_jumped(old: Stamp, new: Stamp) -> bool:
    return new.kernel != old.kernel or abs(new.offset - old.offset) > _JUMP_S


def _has_changed(old: Stamp, new: Stamp) -> bool:
    return _has_jumped(old, new) or new.synchronised != old.synchronised


def is_provisional(db: sqlite3.Connection, boot: int) -> bool:
    """Whether a boot's epoch was measured with a clock that a better one may yet correct."""
    return bool(db.execute("SELECT 1 FROM provisional WHERE boot = ?", (boot,)).fetchone())


def _voted(ahead_s: list[float]) -> float:
    """Returns how far most clocks are ahead of the gateway's. A tie goes to the later: clocks lose time when off."""
    votes = sorted([0.0, *ahead_s])

    def support(vote: float) -> int:
        return bisect_right(votes, vote + AGREEMENT_S) - bisect_left(votes, vote - AGREEMENT_S)

    winner = max(reversed(votes), key=support)
    return winner if abs(winner) > AGREEMENT_S else 0.0


class Clocks:
    """Chooses the clock, for one transaction. A synchronised gateway is right, and otherwise clocks vote."""

    def __init__(self, db: sqlite3.Connection, intake: Intake) -> None:
        self._db, self._intake = db, intake
        self._stamp, self.correction_s = _state(db)

    def follow(self, stamp: Stamp | None) -> None:
        """Takes the state of the gateway's clock when a packet came."""
        old = self._stamp
        if stamp is None or not _has_changed(old, stamp):
            return
        if stamp.synchronised and stamp.kernel == old.kernel:
            self._redate(stamp.offset - old.offset - self.correction_s)
        if stamp.synchronised or _has_jumped(old, stamp):
            self._db.execute("DELETE FROM provisional")
            self._db.execute("UPDATE nodes SET clock_ahead_s = NULL, clock_used = NULL")
            self.correction_s = 0.0
        self._stamp = stamp
        self._save()

    def compare(self, node: int, packet: Packet, received: float) -> None:
        """Measures a node's clock against the gateway's, if the packet allows it."""
        if not packet.exact or packet.uptime is None:
            return
        ahead_s = packet.epoch + packet.uptime - received if packet.epoch else None
        if ahead_s is not None:
            plausible = EARLIEST < received + ahead_s < LATEST
            ahead_s = ahead_s if plausible and (ahead_s < MOST_BEHIND_S or received < EARLIEST) else None
        (before_s,) = self._db.execute("SELECT clock_ahead_s FROM nodes WHERE id = ?", (node,)).fetchone()
        if ahead_s is None and before_s is None:
            return
        if ahead_s is not None and before_s is not None and abs(ahead_s - before_s) <= _JUMP_S:
            return
        self._db.execute("UPDATE nodes SET clock_ahead_s = ? WHERE id = ?", (ahead_s, node))
        if ahead_s is not None and not self._stamp.synchronised:
            self._vote()
        self._db.execute(
            """UPDATE nodes SET clock_used = CASE WHEN abs(clock_ahead_s - ?1) > ?2 THEN 'gateway'
            WHEN ?1 != 0 AND clock_ahead_s IS NOT NULL THEN 'node' END""",
            (self.correction_s, AGREEMENT_S),
        )

    def dated(self, boot: int, first: int, beyond: int, by_epoch: bool) -> None:
        """Notes records that got their times from the gateway's clock, in case a better one turns up.

        Those dated `by_epoch` of an earlier packet are as doubtful as that one.
        """
        db = self._db
        if self._stamp.synchronised or (by_epoch and not is_provisional(db, boot)):
            return
        longer = "UPDATE provisional SET beyond = ? WHERE boot = ? AND beyond = ?"
        if not db.execute(longer, (beyond, boot, first)).rowcount:
            db.execute("INSERT OR REPLACE INTO provisional VALUES (?, ?, ?)", (boot, first, beyond))

    def _vote(self) -> None:
        votes = self._db.execute("SELECT clock_ahead_s FROM nodes WHERE clock_ahead_s IS NOT NULL")
        correction_s = _voted([ahead_s for (ahead_s,) in votes])
        self._redate(correction_s - self.correction_s)
        self.correction_s = correction_s
        self._save()

    def _save(self) -> None:
        save_setting(self._db, _SETTING, json.dumps([*self._stamp, self.correction_s]))

    def _redate(self, shift_s: float) -> None:
        db = self._db
        if abs(shift_s) <= AGREEMENT_S or not db.execute("SELECT 1 FROM provisional").fetchone():
            return
        for table in ("detections", "heartbeats"):
            db.execute(
                f"""UPDATE {table} SET time = time + ? WHERE (boot, sequence) IN (
                SELECT boot, sequence FROM provisional CROSS JOIN {table} USING (boot)
                WHERE sequence >= first AND sequence < beyond)""",
                (shift_s,),
            )
        affected = "IN (SELECT boot FROM provisional)"
        db.execute(
            f"UPDATE gaps SET after = after + ?1, before = before + ?1 WHERE boot {affected}", (shift_s,)
        )
        db.execute(
            f"UPDATE boots SET latest = latest + ?1, seen = seen + ?1, epoch = epoch + ?1 WHERE id {affected}",
            (shift_s,),
        )
        for (node,) in db.execute(f"SELECT DISTINCT node FROM boots WHERE id {affected}").fetchall():
            self._intake.count_again(node)
