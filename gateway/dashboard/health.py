"""Each node's state, in words that say what to do."""

import sqlite3
from enum import IntEnum
from typing import NamedTuple

from pondear.gateway.database.labels import labels_of
from pondear.gateway.database.store import DAY_S
from pondear.node_runtime.wire.packets import Flag

SLOW_MS = 10_000
CLIPPED_A_SECOND = 16  # a thousandth of the samples at 16 kHz
GRACE_S = 120


class Level(IntEnum):
    FAULT = 0
    WARNING = 1
    FINE = 2


class Finding(NamedTuple):
    level: Level
    title: str
    advice: str


class Health(NamedTuple):
    node: sqlite3.Row
    heartbeat: sqlite3.Row | None  # the latest
    missing: int  # records that were numbered and have not come
    tonight: int  # detections
    findings: list[Finding]  # the worst first; never empty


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
    Flag.DISK_FULL: Finding(
        Level.FAULT, "Disk full", "Detections cannot be queued. Free space on the node's card."
    ),
    Flag.CLOCK_UNSET: Finding(
        Level.FINE, "Clock not set", "It listens at all hours. The gateway dates what it hears."
    ),
    Flag.RESTING: Finding(Level.FINE, "Resting", "It has been outside its listening hours."),
}


def heartbeat_findings(beat: sqlite3.Row) -> list[Finding]:
    found = [finding for flag, finding in _FLAGS.items() if beat["flags"] & flag]
    if beat["lost"]:
        found.append(Finding(Level.WARNING, "Records lost", "Its queue or disk was full. Check its link."))
    if beat["dropped_s"] or beat["lag_ms"] >= SLOW_MS:
        found.append(
            Finding(Level.WARNING, "Audio missed", "It fell behind or lost audio. Check its power and load.")
        )
    if beat["clipped"] > CLIPPED_A_SECOND * max(beat["interval_s"], 1):
        found.append(
            Finding(Level.WARNING, "Clipping", "The sound is too loud. Lower the gain, or fit a windscreen.")
        )
    if not beat["flags"] & Flag.RESTING and all(finding.level != Level.FAULT for finding in found):
        found.insert(0, Finding(Level.FINE, "Listening", "Its microphone gives a signal."))
    return sorted(found, key=lambda finding: finding.level)


def _findings(node: sqlite3.Row, beat: sqlite3.Row | None, known: bool, now: float) -> list[Finding]:
    if beat is None:
        level = Level.FINE if now - node["seen"] < DAY_S else Level.WARNING
        found = [
            Finding(level, "No heartbeat", "Without one, a dead node cannot be told from a quiet night.")
        ]
    elif now - node["seen"] > 2 * (beat["interval_s"] or DAY_S / 2) + GRACE_S:
        found = [
            Finding(
                Level.FAULT, "Out of contact", "Two heartbeats are overdue. Check its power and its link."
            )
        ]
    else:
        found = heartbeat_findings(beat)
    if not known:
        advice = "Its detections are kept. To label them, start the gateway with its model file."
        found.append(Finding(Level.WARNING, "Unknown model", advice))
    return sorted(found, key=lambda finding: finding.level)


def node_health(db: sqlite3.Connection, now: float, tonight: int) -> list[Health]:
    """The nodes that need attention come first."""
    nodes = db.execute("SELECT * FROM nodes ORDER BY name COLLATE NOCASE").fetchall()
    known = {model: bool(labels_of(db, model)) for model in {node["model"] for node in nodes}}
    missing = dict(db.execute("SELECT node, sum(beyond - first) FROM gaps GROUP BY node"))
    heard = dict(
        db.execute(
            """SELECT node, sum(total) FROM nights WHERE node IN (SELECT id FROM nodes)
            AND class IN (SELECT id FROM classes) AND night = ? GROUP BY node""",
            (tonight,),
        )
    )
    found = []
    for node in nodes:
        key = node["id"]
        beat = next(iter(heartbeats(db, key, 1)), None)
        findings = _findings(node, beat, known[node["model"]], now)
        found.append(Health(node, beat, missing.get(key, 0), heard.get(key, 0), findings))
    return sorted(found, key=lambda health: health.findings[0].level)


def heartbeats(db: sqlite3.Connection, node: int, most: int) -> list[sqlite3.Row]:
    """The newest first."""
    query = "SELECT * FROM heartbeats WHERE node = ? AND dated = 1 ORDER BY time DESC LIMIT ?"
    return db.execute(query, (node, most)).fetchall()


def gaps(db: sqlite3.Connection, node: int, most: int) -> list[sqlite3.Row]:
    """The newest first."""
    query = "SELECT *, beyond - first AS missing FROM gaps WHERE node = ? ORDER BY before DESC LIMIT ?"
    return db.execute(query, (node, most)).fetchall()
