"""Each node's state, in words that say what to do."""

import sqlite3
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from pondear.gateway.dashboard import battery
from pondear.gateway.dashboard.selection import CARDS, LOG
from pondear.gateway.dashboard.wording import duration
from pondear.gateway.database.clocks import DAY_S
from pondear.node_runtime.wire.packets import DEAF, Flag
from pondear.survey.labels import labels_of

SLOW_MS = 10_000
CLIPPED_A_SECOND = 16  # a thousandth of the samples at 16 kHz
MOST_CLIPPED = 9999  # in any interval, since LoRaWAN's heartbeats count no higher than 10,000
GRACE_S = 120
LONG_QUEUE = 2000  # records
MISSING_SHARE, FEWEST_MISSING = 0.2, 5  # of a day's records; a sound LoRaWAN link loses a few


class Level(IntEnum):
    FAULT = 0
    WARNING = 1
    NOTE = 2  # nothing to mend, and no sign of health either
    FINE = 3


class Finding(NamedTuple):
    level: Level
    title: str
    advice: str


class Health(NamedTuple):
    node: sqlite3.Row
    heartbeat: sqlite3.Row | None  # the latest
    order: sqlite3.Row | None  # the model that it was last sent
    findings: list[Finding]  # the worst first; never empty

    @property
    def to_check(self) -> bool:
        return self.findings[0].level <= Level.WARNING


_FLAGS = {
    Flag.NO_MICROPHONE: Finding(
        Level.FAULT, "No microphone", "The node cannot open it. Check its plug and cable."
    ),
    Flag.SILENT: Finding(
        Level.FAULT, "Deaf", "The microphone gives no signal. Check its wiring, and for water."
    ),
    Flag.STALLED: Finding(
        Level.FAULT, "Microphone stalled", "No samples came. Check its plug and the power supply."
    ),
    Flag.NO_MODEL: Finding(
        Level.FAULT, "No model", "Its model is damaged. Export it again, and copy it to the board."
    ),
    Flag.DISK_FULL: Finding(
        Level.FAULT, "Disk full", "Detections cannot be queued. Free space on the node's card."
    ),
    Flag.CLOCK_UNSET: Finding(
        Level.NOTE, "Clock not set", "It listens at all hours. The gateway dates what it hears."
    ),
}
_AUDIO_MISSED = Finding(
    Level.WARNING, "Audio missed", "It fell behind or lost audio. Check its power and load."
)
_CLIPPING = Finding(Level.WARNING, "Clipping", "The sound is too loud. Lower the gain, or fit a windscreen.")
_RECORDS_LOST = Finding(Level.WARNING, "Records lost", "Its queue or disk was full. Check its link.")
_LISTENING = Finding(Level.FINE, "Listening", "Its microphone gives a signal.")
_RESTING = Finding(Level.FINE, "Resting", "It has been outside its listening times.")
# A heartbeat that says something of the microphone. Format 1 has no seconds listened, and no duty cycle.
_TRIED = f"""flags & {DEAF.value} OR noise_floor IS NOT NULL
    OR coalesce(listened_s, NOT flags & {Flag.RESTING.value})"""
_OUT_OF_CONTACT = Finding(
    Level.FAULT, "Out of contact", "Two heartbeats are overdue. Check its power and its link."
)
_NOT_RECEIVED = Finding(
    Level.NOTE, "Not received", "This gateway has no source, so it cannot tell how the node is now."
)
_COLLECTED = Finding(Level.NOTE, "Log only", "It has no link. All that is known of it comes from its log.")
_SHARED_NAME = Finding(
    Level.WARNING,
    "Name shared",
    "Two machines send under this name, so their records are mixed. Give one another name in its node.conf.",
)
_UNKNOWN_MODEL = Finding(
    Level.WARNING,
    "Unknown model",
    "Its detections are kept. To label them, start the gateway with its model file.",
)


def _worst_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.level)


def _hearing(beat: sqlite3.Row) -> Iterator[Finding]:
    """What can only show while a node tries to listen."""
    yield from (_FLAGS[flag] for flag in Flag(beat["flags"]) & DEAF)
    if beat["dropped_s"] or beat["lag_ms"] >= SLOW_MS:
        yield _AUDIO_MISSED
    if beat["clipped"] > min(CLIPPED_A_SECOND * max(beat["interval_s"], 1), MOST_CLIPPED):
        yield _CLIPPING


def heartbeat_findings(beat: sqlite3.Row, last_try: sqlite3.Row | None = None) -> list[Finding]:
    """A resting node does not try its microphone, so what was wrong at its `last_try` stands."""
    found = [*_hearing(last_try or beat)]
    found += [finding for flag, finding in _FLAGS.items() if beat["flags"] & flag and not flag & DEAF]
    if beat["lost"]:
        found.append(_RECORDS_LOST)
    if beat["queued"] >= LONG_QUEUE:
        advice = (
            f"{beat['queued']:,} records or more wait on the node, so its link does not keep up. Mend the link, "
            "shorten the listening hours, or collect the node's log."
        )
        found.append(Finding(Level.WARNING, "Backlog", advice))
    if all(finding.level != Level.FAULT for finding in found):
        rested = beat["flags"] & Flag.RESTING or beat["listened_s"] == 0
        found.append(_RESTING if rested else _LISTENING)
    return _worst_first(found)


def _latest_findings(db: sqlite3.Connection, node: int, beat: sqlite3.Row) -> list[Finding]:
    """Those of the latest heartbeat, and those that the quiet of the day must not hide."""
    beats = "FROM heartbeats WHERE node = ? AND dated = 1"
    last_try = db.execute(f"SELECT * {beats} AND ({_TRIED}) ORDER BY time DESC LIMIT 1", (node,)).fetchone()
    found = heartbeat_findings(beat, last_try)
    lost = db.execute(f"SELECT 1 {beats} AND time > ? AND lost", (node, beat["time"] - DAY_S)).fetchone()
    return [*found, _RECORDS_LOST] if lost and not beat["lost"] else found


def _interval_s(db: sqlite3.Connection, node: sqlite3.Row, beat: sqlite3.Row | None) -> float:
    """Between the heartbeats that a node sends. One from a LoRaWAN node's log gives only the log's pace."""
    query = (
        "SELECT EXISTS (SELECT 1 FROM boots WHERE node = ? AND short) AND NOT short FROM boots WHERE id = ?"
    )
    if beat is None or db.execute(query, (node["id"], beat["boot"])).fetchone()[0]:
        return DAY_S / 2
    return float(beat["interval_s"] or DAY_S / 2)


def _state(
    db: sqlite3.Connection, node: sqlite3.Row, beat: sqlite3.Row | None, now: float, receiving: bool
) -> list[Finding]:
    if node["link"] == LOG:
        found = _latest_findings(db, node["id"], beat) if beat else []
        return [_COLLECTED, *(finding for finding in found if finding.level <= Level.WARNING)]
    overdue = now - node["seen"] > 2 * _interval_s(db, node, beat) + GRACE_S
    if overdue and not receiving:
        return [_NOT_RECEIVED]
    if beat is None:
        advice = "Without one, a dead node cannot be told from a quiet night."
        return [Finding(Level.WARNING if overdue else Level.NOTE, "No heartbeat", advice)]
    if overdue:
        return [_OUT_OF_CONTACT]
    return _latest_findings(db, node["id"], beat)


def _losses(db: sqlite3.Connection, node: int) -> Iterator[Finding]:
    """In the last day for which the node has sent anything."""
    (since,) = db.execute(f"SELECT max(latest) - {DAY_S} FROM boots WHERE node = ?", (node,)).fetchone()
    query = "SELECT total(beyond - first) FROM gaps WHERE node = ? AND before > ?"
    (missing,) = db.execute(query, (node, since)).fetchone()
    if missing < FEWEST_MISSING:
        return
    query = """SELECT (SELECT count(*) FROM heartbeats WHERE node = ?1 AND dated IN (0, 1) AND time > ?2)
        + (SELECT count(*) FROM detections WHERE node = ?1 AND class IN (SELECT id FROM classes) AND time > ?2)"""
    (arrived,) = db.execute(query, (node, since)).fetchone()
    if (share := missing / (missing + arrived)) >= MISSING_SHARE:
        advice = (
            f"{share:.0%} of its last day's records have not arrived. Check its antenna, its range and its "
            "queue. On a Pi, importing its log fills the gaps."
        )
        yield Finding(Level.WARNING, "Records missing", advice)


def _battery(db: sqlite3.Connection, node: int, beat: sqlite3.Row | None) -> Iterator[Finding]:
    if beat and beat["battery_mv"] and (fall := battery.fall(db, node, beat["time"])):
        advice = (
            f"It fell from {fall.from_mv / 1000:.2f} V to {fall.to_mv / 1000:.2f} V in "
            f"{duration(fall.seconds)}. Change or charge the battery at the next visit."
        )
        yield Finding(Level.WARNING, "Battery falling", advice)


def _clocks(node: sqlite3.Row) -> Iterator[Finding]:
    if node["clock_used"]:
        ahead_s = node["clock_ahead_s"] or 0
        gap = (
            f"Its clock is {duration(abs(ahead_s))} {'ahead of' if ahead_s > 0 else 'behind'} the gateway's."
        )
        remedy = {
            "node": "Times are taken from the node's. Set the gateway's clock.",
            "gateway": "Times are taken from the gateway's. Set the node's clock, or it listens at the wrong hours.",
        }
        yield Finding(Level.WARNING, "Clocks disagree", f"{gap} {remedy[node['clock_used']]}")


def _update(order: sqlite3.Row | None) -> Iterator[Finding]:
    if order and order["state"] == "refused":
        advice = f"It keeps its model in place of {order['model'][:8]}. {order['detail']}"
        yield Finding(Level.WARNING, "Model refused", advice)
    elif order and order["state"] == "waiting":
        level, cause = (Level.WARNING, order["detail"]) if order["detail"] else (Level.NOTE, "")
        advice = (
            f"Model {order['model'][:8]} waits for it. {cause or 'It gets it when it is next in contact.'}"
        )
        yield Finding(level, "Model waiting", advice)


def node_health(db: sqlite3.Connection, now: float, receiving: bool) -> list[Health]:
    """The nodes that need attention come first. `receiving` is whether this gateway has a source."""
    is_known = cache(lambda model: bool(labels_of(db, model)))
    orders = {order["node"]: order for order in db.execute("SELECT node, model, state, detail FROM orders")}
    found = []
    for node in db.execute("SELECT * FROM nodes WHERE link != ? ORDER BY name COLLATE NOCASE", (CARDS,)):
        key = node["id"]
        beat, order = next(iter(heartbeats(db, key, 1)), None), orders.get(key)
        findings = _state(db, node, beat, now, receiving)
        findings += [*_losses(db, key), *_battery(db, key, beat), *_clocks(node), *_update(order)]
        if node["shared"] and node["shared"] > node["seen"] - DAY_S:
            findings.append(_SHARED_NAME)
        if (node["model"] or "").strip("0") and not is_known(node["model"]):  # zeros stand for no model
            findings.append(_UNKNOWN_MODEL)
        found.append(Health(node, beat, order, _worst_first(findings)))
    return sorted(found, key=lambda health: min(health.findings[0].level, Level.NOTE))


def heartbeats(db: sqlite3.Connection, node: int, most: int) -> list[sqlite3.Row]:
    """The newest first."""
    query = "SELECT * FROM heartbeats WHERE node = ? AND dated = 1 ORDER BY time DESC LIMIT ?"
    return db.execute(query, (node, most)).fetchall()
