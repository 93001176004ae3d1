"""Stores each record of a packet exactly once, dates it, and notes the records that have not come."""

import math
import sqlite3
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pondear.database.intake import Intake
from pondear.database.models import class_id
from pondear.database.nodes.clocks import DAY_S, EARLIEST, MOST_BEHIND_S, Clocks
from pondear.database.nodes.matching import SLACK_S, CarriedLogs, ShortRecord
from pondear.database.nodes.registry import LOG, merge_logged_node, node_at
from pondear.database.settings import transaction
from pondear.node_runtime.clock import Stamp
from pondear.node_runtime.wire.packets import SHORT_SEQUENCES, Count, Heartbeat, Packet, Record

_HEARTBEAT = ("boot", "sequence", "node", "time", "dated", "model", *Heartbeat._fields[1:])
_INSERT_HEARTBEAT = (
    f"INSERT OR IGNORE INTO heartbeats ({', '.join(_HEARTBEAT)}) VALUES ({', '.join('?' * len(_HEARTBEAT))})"
)


class Arrival(NamedTuple):
    """A packet, and how it came."""

    address: str  # what identifies the node: its name, or its DevEUI
    name: str
    link: str
    received: float
    payload: bytes
    packet: Packet
    reply: Callable[[bytes], object] | None = None  # sends the acknowledgement, on a two-way link
    rssi: float | None = None
    snr: float | None = None
    stamp: Stamp | None = None  # the state of the gateway's clock, if `received` was read from it


def store(db: sqlite3.Connection, arrivals: Iterable[Arrival]) -> int:
    """Stores packets in one transaction, and returns how many of their records were new."""
    with transaction(db):
        intake = Intake(db)
        clocks = Clocks(db, intake)
        stored = sum(_store_packet(db, intake, clocks, arrival) for arrival in arrivals)
        intake.save()
    return stored


def _store_packet(db: sqlite3.Connection, intake: Intake, clocks: Clocks, arrival: Arrival) -> int:
    node, packet, received = _node(db, intake, arrival), arrival.packet, arrival.received
    if packet.short:
        if _is_repeat(db, node["id"], arrival):
            return 0
        packet = _widened(db, node["id"], packet, received)
    by_our_clock = not packet.short or arrival.stamp is not None  # a network server has its own
    if by_our_clock:
        clocks.follow(arrival.stamp)
        clocks.compare(node["id"], packet, received)
        received += clocks.correction_s
    boot = _boot(db, node["id"], packet, received)
    if packet.short:
        db.execute("UPDATE boots SET seen = max(seen, ?) WHERE id = ?", (received, boot["id"]))
    if boot["epoch"] and node["clock_used"] == "gateway":
        packet = packet._replace(epoch=None)
    new = _store_records(db, intake, boot, packet, received)
    if new:
        _note_sender(db, node, boot, arrival)
        if by_our_clock and (packet.exact or not packet.epoch):
            clocks.dated(boot["id"], new[0], new[-1] + 1, by_epoch=not packet.exact and bool(boot["epoch"]))
    return len(new)


def _store_records(
    db: sqlite3.Connection, intake: Intake, boot: sqlite3.Row, packet: Packet, received: float
) -> list[int]:
    """Dates and stores a packet's records. Returns the sequence numbers that were new."""
    key, node, expected, latest, epoch = (
        boot[name] for name in ("id", "node", "expected", "latest", "epoch")
    )
    sent, certain = packet.sent_at(received, epoch)
    logs = CarriedLogs(db, node, received) if packet.short else None
    new = []
    for sequence, record in enumerate(packet.records, packet.sequence):
        moment, dated = sent - record.age, certain
        if not EARLIEST < moment < received + (DAY_S if packet.exact else MOST_BEHIND_S):
            moment, dated = received, False
        if not _insert(db, intake, (key, sequence, node, moment, dated), packet, record, logs):
            continue
        new.append(sequence)
        if sequence < expected:
            fill_gap(db, node, key, sequence)
            continue
        if sequence > expected:
            gap = (node, key, expected, sequence, min(latest, moment), max(latest, moment))
            db.execute("INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?)", gap)
        expected, latest = sequence + 1, moment
    if new and packet.exact and packet.uptime is not None:
        epoch = received - packet.uptime
    db.execute(
        "UPDATE boots SET expected = ?, latest = ?, epoch = ? WHERE id = ?", (expected, latest, epoch, key)
    )
    return new


def _insert(
    db: sqlite3.Connection,
    intake: Intake,
    key: tuple[int, int, int, float, bool],
    packet: Packet,
    record: Record,
    logs: CarriedLogs | None,
) -> bool:
    """Stores one record. Returns False if it was already there."""
    boot, sequence, node, moment, dated = key
    if isinstance(record, Heartbeat):
        if logs and dated and logs.has_effort_at(moment):
            return True
        new = db.execute(_INSERT_HEARTBEAT, (*key, packet.model, int(record.flags), *record[2:])).rowcount
        if new:
            intake.add_heartbeat(node, boot, sequence)
        return bool(new)
    kind, duration = class_id(db, packet.model, record.label), record.duration
    confidence, count = (None, record.detections) if isinstance(record, Count) else (record.confidence, 1)
    if logs:  # they were imported while the record waited for airtime, or for the gateway to catch up
        count = logs.replace(ShortRecord(kind, moment, dated, duration, confidence, count))
        if not count:
            return True
        logs.leave_out_undated(intake, kind, count, logs.own_boots, moment - SLACK_S if dated else -math.inf)
    new = db.execute(
        """INSERT OR IGNORE INTO detections
        (boot, sequence, node, time, dated, class, duration, confidence, count)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (boot, sequence, node, moment, dated, kind, duration, confidence, count),
    ).rowcount
    if new:
        intake.add(node, kind, moment, dated, duration, count, confidence)
    return bool(new)


def _note_sender(db: sqlite3.Connection, node: sqlite3.Row, boot: sqlite3.Row, arrival: Arrival) -> None:
    """Notes a node's boot and model, and whether two machines share its name: their boots then take turns."""
    if (node["boot"], node["model"]) == (boot["id"], arrival.packet.model):
        return
    if node["boot"] is not None and node["boot"] != boot["id"] and not arrival.packet.short:
        (other_resumed,) = db.execute("SELECT resumed FROM boots WHERE id = ?", (node["boot"],)).fetchone()
        if boot["known"]:
            db.execute("UPDATE boots SET resumed = 1 WHERE id = ?", (boot["id"],))
            if other_resumed:
                db.execute("UPDATE nodes SET shared = ? WHERE id = ?", (arrival.received, node["id"]))
    db.execute(
        "UPDATE nodes SET boot = ?, model = ? WHERE id = ?", (boot["id"], arrival.packet.model, node["id"])
    )


def _node(db: sqlite3.Connection, intake: Intake, arrival: Arrival) -> sqlite3.Row:
    """Finds or adds the node, and notes when it last sent. LoRaWAN names may change, or clash."""
    address, name = arrival.address, arrival.name
    query = "SELECT id, address, link FROM nodes WHERE name = ? AND address != ?"
    if namesake := db.execute(query, (name, address)).fetchone():
        known = node_at(db, address)
        if namesake["link"] == LOG and not known:
            db.execute("UPDATE nodes SET address = ? WHERE id = ?", (address, namesake["id"]))
        elif namesake["link"] == LOG and namesake["address"] == name and known:
            merge_logged_node(db, intake, name, known)
        else:
            name = f"{name} ({address})"
    row: sqlite3.Row = db.execute(
        """INSERT INTO nodes (address, name, link, model, seen, rssi, snr)
        VALUES (:address, :name, :link, :model, :received, :rssi, :snr)
        ON CONFLICT (address) DO UPDATE SET name = :name, link = :link, rssi = :rssi, snr = :snr,
        seen = iif(:by_our_clock, :received, max(seen, :received))
        RETURNING id, boot, model, clock_used""",
        arrival._asdict()
        | {"name": name, "model": arrival.packet.model, "by_our_clock": bool(arrival.stamp)},
    ).fetchone()
    return row


def _boot(db: sqlite3.Connection, node: int, packet: Packet, now: float) -> sqlite3.Row:
    """Finds or adds a packet's boot. What a node sent before this gateway first heard it is no gap."""
    key = node, packet.short, packet.boot
    query = "SELECT *, 1 AS known FROM boots WHERE node = ? AND short = ? AND number = ? AND NOT flash"
    row: sqlite3.Row | None = db.execute(query, key).fetchone()
    if row:
        return row
    earlier = "SELECT max(latest) FROM boots WHERE node = ? AND short = ? AND NOT flash"
    (latest,) = db.execute(earlier, key[:2]).fetchone()
    start = (packet.sequence, now) if latest is None else (0, latest)
    added: sqlite3.Row = db.execute(
        "INSERT INTO boots (node, short, number, expected, latest) VALUES (?, ?, ?, ?, ?) RETURNING *, 0 AS known",
        (*key, *start),
    ).fetchone()
    return added


def _is_repeat(db: sqlite3.Connection, node: int, arrival: Arrival) -> bool:
    """Whether the same bytes came within a day. Much later they can be new, because a short sequence number wraps."""
    values = (node, arrival.payload, arrival.received)
    query = f"SELECT 1 FROM uplinks WHERE node = ? AND packet = ? AND abs(time - ?) < {DAY_S}"
    if db.execute(query, values).fetchone():
        return True
    db.execute("INSERT INTO uplinks VALUES (?, ?, ?)", values)
    return False


def _widened(db: sqlite3.Connection, node: int, packet: Packet, received: float) -> Packet:
    """Gives a short packet full numbers. One that steps back is from a new boot, unless it is late or fills a gap."""
    query = (
        "SELECT id, number, expected, seen FROM boots WHERE node = ? AND short ORDER BY seen DESC, id DESC"
    )
    boots = db.execute(query, (node,)).fetchall()
    if not boots:
        return packet
    is_late = received < boots[0]["seen"]  # the gateway is catching up
    alike = (each for each in (boots if is_late else boots[:1]) if each["number"] & 0xFF == packet.boot)
    if boot := next(alike, None):
        missed = (packet.sequence - boot["expected"]) % SHORT_SEQUENCES
        earlier = boot["expected"] - (boot["expected"] - packet.sequence) % SHORT_SEQUENCES
        gap = _gap_at(db, node, boot["id"], earlier)
        fills_gap = gap and earlier + len(packet.records) <= gap["beyond"]
        if missed < SHORT_SEQUENCES * 3 // 4 and not (is_late and fills_gap):
            return packet._replace(boot=boot["number"], sequence=boot["expected"] + missed)
        if fills_gap or (is_late and not _has_record(db, boot["id"], earlier)):
            return packet._replace(boot=boot["number"], sequence=earlier)
    return packet._replace(boot=((max(each["number"] for each in boots) >> 8) + 1) << 8 | packet.boot)


def _has_record(db: sqlite3.Connection, boot: int, sequence: int) -> bool:
    query = "SELECT 1 FROM {} WHERE boot = ? AND sequence = ?"
    return any(
        db.execute(query.format(table), (boot, sequence)).fetchone() for table in ("detections", "heartbeats")
    )


def _gap_at(db: sqlite3.Connection, node: int, boot: int, sequence: int) -> sqlite3.Row | None:
    gap: sqlite3.Row | None = db.execute(
        "SELECT * FROM gaps WHERE node = ? AND boot = ? AND first <= ? ORDER BY first DESC LIMIT 1",
        (node, boot, sequence),
    ).fetchone()
    return gap if gap and sequence < gap["beyond"] else None


def fill_gap(db: sqlite3.Connection, node: int, boot: int, sequence: int) -> None:
    if gap := _gap_at(db, node, boot, sequence):
        db.execute("DELETE FROM gaps WHERE node = ? AND boot = ? AND first = ?", (node, boot, gap["first"]))
        parts = ((gap["first"], sequence), (sequence + 1, gap["beyond"]))
        rows = [
            (node, boot, first, beyond, gap["after"], gap["before"])
            for first, beyond in parts
            if first < beyond
        ]
        db.executemany("INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?)", rows)
