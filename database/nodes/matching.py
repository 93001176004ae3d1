"""Finds, among the detections of imported logs, those that a LoRaWAN record stands for.

A short record does not name them. It has a class, a number of detections and a time or an interval, so each
takes that many from the logs, and no logged detection is taken twice. The logs' are the ones that stay.
"""

import math
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pondear.database.intake import Intake
from pondear.database.sites import id_list

SLACK_S = 5.0  # a short record's time is rounded, and lags by the modem's delay and the airtime
ALWAYS = 0.0  # as the `since` of a boot's own modem
SHORT_DIGITS = 5  # of a model's id

_ADDRESS = "(SELECT address FROM nodes WHERE id = ?)"
_END = "(time + iif(confidence ISNULL, duration, 0))"  # when a row's last detection began


class ShortRecord(NamedTuple):
    """The columns of `detections` that a LoRaWAN record has."""

    kind: int
    time: float
    dated: bool
    duration: float | None
    confidence: float | None
    detections: int


class CarriedLogs:
    """The logged boots whose detections one LoRaWAN node may have sent, in frames that came up to `seen`."""

    def __init__(self, db: sqlite3.Connection, node: int, seen: float = math.inf) -> None:
        self._db, self._node = db, node
        query = f"""SELECT boot, boots.node, since, longest_s FROM carriers JOIN boots ON id = boot
            WHERE address = {_ADDRESS} AND since <= ?"""
        rows = db.execute(query, (node, seen)).fetchall()
        self._holders = {row["node"] for row in rows}
        self._longest_s = max((row["longest_s"] for row in rows), default=0)
        self._boots = id_list(row["boot"] for row in rows)
        self.own_boots = [row["boot"] for row in rows if row["since"] == ALWAYS]
        self._rows = f"""detections INDEXED BY detections_by_node CROSS JOIN imported USING (boot, sequence)
            WHERE node IN ({id_list(self._holders)}) AND +boot IN ({self._boots})"""

    def __bool__(self) -> bool:
        return bool(self._holders)

    def has_effort_at(self, time: float) -> bool:
        """Whether the logs have heartbeats around a time, so that a merged one from the air adds nothing."""
        nearest = f"""SELECT boot FROM heartbeats WHERE node IN ({id_list(self._holders)}) AND dated = 1
            AND +boot IN ({id_list(self.own_boots)}) AND time {{}} ? ORDER BY time {{}} LIMIT 1"""
        before = self._db.execute(nearest.format("<=", "DESC"), (time,)).fetchone()
        after = self._db.execute(nearest.format(">=", "ASC"), (time - SLACK_S,)).fetchone()
        return bool(before and after and before["boot"] == after["boot"])

    def _of_class(self, kind: int) -> str:
        """Returns the SQL that selects the logged rows of a short record's class."""
        return f"{self._rows} AND detections.class IN ({_logged_classes(self._db, kind)})"

    def replace(self, record: ShortRecord, slack_s: float = SLACK_S) -> int:
        """Marks the logged detections that a record stands for. Returns how many of its own no log has."""
        rows = self._of_class(record.kind)
        start, end = record.time - slack_s, record.time + (record.duration or 0) + slack_s
        if not record.dated:  # its time is only the latest possible
            if self._follows_the_log(record.kind, rows, end):
                return record.detections
            start, order = -math.inf, "time DESC"
        elif record.confidence is None:
            order = "time"
        else:
            order = f"max(time - :time, :time - {_END}, 0)"
        found = self._db.execute(
            f"""SELECT boot, sequence, count - replaced FROM {rows} AND dated AND count > replaced
            AND time BETWEEN :start - {self._longest_s} AND :end AND {_END} >= :start
            AND coalesce(abs(confidence - :confidence), 0) < 0.001 ORDER BY {order} LIMIT :detections""",
            record._asdict() | {"start": start, "end": end},
        )
        taken = list(_shares(found.fetchall(), record.detections))
        self._db.executemany(
            "UPDATE imported SET replaced = replaced + ? WHERE boot = ? AND sequence = ?", taken
        )
        return record.detections - sum(share for share, *_ in taken)

    def leave_out_undated(
        self, intake: Intake, kind: int, most: int, boots: Iterable[int], since: float = -math.inf
    ) -> None:
        """Removes detections of logged `boots` that have no date, since as many have come by air with one.

        Their times are the latest possible, so only those from `since` on can be the ones that came.
        """
        found = self._db.execute(
            f"""SELECT boot, sequence, count - replaced FROM {self._of_class(kind)} AND NOT dated
            AND +boot IN ({id_list(boots)}) AND count > replaced AND {_END} >= ? ORDER BY time LIMIT ?""",
            (since, max(most, 0)),
        )
        taken = list(_shares(found.fetchall(), most))
        row = "boot = ?2 AND sequence = ?3"
        self._db.executemany(f"UPDATE imported SET left_out = left_out + ?1 WHERE {row}", taken)
        self._db.executemany(f"UPDATE detections SET count = count - ?1 WHERE {row}", taken)
        self._db.executemany(f"DELETE FROM detections WHERE {row} AND count = 0", taken)
        for node in self._holders if taken else ():
            intake.count_again(node)

    def _follows_the_log(self, kind: int, rows: str, end: float) -> bool:
        """Whether the node has sent this class from after its log's end. It sends each class in order."""
        latest_sent = """SELECT max(time) FROM detections INDEXED BY detections_by_node
            WHERE node = ? AND class = ? AND time < ? AND dated"""
        (sent,) = self._db.execute(latest_sent, (self._node, kind, end)).fetchone()
        (logged,) = (
            self._db.execute(f"SELECT max({_END}) FROM {rows} AND dated").fetchone() if sent else (None,)
        )
        return bool(logged and sent > logged)


def _logged_classes(db: sqlite3.Connection, kind: int) -> str:
    """Lists, for SQL, the classes that a short record's class may be in a log, which gives more of a model's id."""
    kinds = db.execute(
        f"""SELECT long.id FROM classes AS short JOIN classes AS long ON long.number = short.number
        AND substr(long.model, 1, {SHORT_DIGITS}) = short.model AND long.id != short.id WHERE short.id = ?""",
        (kind,),
    )
    return id_list(key for (key,) in kinds)


def _shares(rows: Iterable[sqlite3.Row], wanted: int) -> Iterator[tuple[int, int, int]]:
    """Yields how many detections to take from each row in turn, and its boot and sequence number."""
    for boot, sequence, spare in rows:
        if wanted > 0:
            yield min(spare, wanted), boot, sequence
        wanted -= spare


def match_stored(db: sqlite3.Connection, nodes: Iterable[int], slack_s: float, dated: bool) -> None:
    """Takes what the logs have out of the dated, or the undated, records that some nodes have sent by air.

    The most exact choose first, whichever modem sent them. So match the undated last: they fit almost anything.
    """
    boots = db.execute(
        f"SELECT id, node, seen FROM boots WHERE node IN ({id_list(nodes)}) AND short"
    ).fetchall()
    logs = {boot: CarriedLogs(db, node, seen) for boot, node, seen in boots}
    stored = db.execute(
        f"""SELECT boot, sequence, class, time, dated, duration, confidence, count FROM detections
        WHERE boot IN ({id_list(logs)}) AND dated = ? ORDER BY confidence IS NULL, time + coalesce(duration, 0)""",
        (dated,),
    ).fetchall()
    for boot, sequence, *fields in stored:
        record = ShortRecord(*fields)
        left = logs[boot].replace(record, slack_s)
        if not left:
            db.execute("DELETE FROM detections WHERE boot = ? AND sequence = ?", (boot, sequence))
        elif left < record.detections:
            db.execute(
                "UPDATE detections SET count = ? WHERE boot = ? AND sequence = ?", (left, boot, sequence)
            )


def match_undated(db: sqlite3.Connection, intake: Intake, node: int) -> None:
    """Keeps only as many undated logged detections as exceed what came by air, since they cannot be matched.

    A boot with two modems counts for the last, whose node has it. A frame from the other would have dated it.
    """
    own = db.execute(
        f"""SELECT boot FROM carriers JOIN boots ON id = boot WHERE address = {_ADDRESS} AND since = {ALWAYS}
        AND (node = ? OR node NOT IN (SELECT node FROM boots WHERE short))""",
        (node, node),
    )
    logs, boots = CarriedLogs(db, node), [boot for (boot,) in own]
    by_air = db.execute(
        """SELECT class, sum(count) FROM detections
        WHERE boot IN (SELECT id FROM boots WHERE node = ? AND short) GROUP BY class""",
        (node,),
    ).fetchall()
    for kind, total in by_air:
        (earlier,) = db.execute(
            f"""SELECT coalesce(sum(left_out), 0) FROM imported
            WHERE boot IN ({id_list(boots)}) AND class IN ({_logged_classes(db, kind)})"""
        ).fetchone()
        logs.leave_out_undated(intake, kind, total - earlier, boots)
