"""Stores each record of a packet exactly once, dates it, and notes the records that have not come."""

import sqlite3
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pondear.gateway.database.file import transaction
from pondear.node_runtime.wire.packets import SHORT_SEQUENCES, Count, Heartbeat, Packet, Record
from pondear.survey.labels import class_id
from pondear.survey.totals import Totals

EARLIEST = 946_684_800  # the year 2000: an earlier time comes from a wrong clock
DAY_S = 86_400

_HEARTBEAT = ("boot", "sequence", "node", "time", "dated", "model", *Heartbeat._fields[1:])
_INSERT_HEARTBEAT = (
    f"INSERT OR IGNORE INTO heartbeats ({', '.join(_HEARTBEAT)}) VALUES ({', '.join('?' * len(_HEARTBEAT))})"
)


class Arrival(NamedTuple):
    address: str  # what identifies the node: its name, or its DevEUI
    name: str
    link: str
    received: float
    payload: bytes
    packet: Packet
    reply: Callable[[bytes], object] | None = None  # sends the acknowledgement, on a two-way link
    rssi: float | None = None
    snr: float | None = None


def store(db: sqlite3.Connection, arrivals: Iterable[Arrival]) -> int:
    """Stores packets in one transaction, and returns how many of their records were new."""
    with transaction(db):
        totals = Totals(db)
        stored = sum(_store_packet(db, totals, arrival) for arrival in arrivals)
        totals.save()
    return stored


def _store_packet(db: sqlite3.Connection, totals: Totals, arrival: Arrival) -> int:
    node, packet = _node(db, arrival), arrival.packet
    if packet.short:
        if _is_repeat(db, node, arrival):
            return 0
        packet = _widened(db, node, packet)
    boot, expected, latest, epoch = _boot(db, node, packet, arrival.received)
    sent, certain = packet.sent_at(arrival.received, epoch)
    if packet.exact and packet.uptime is not None:
        epoch = arrival.received - packet.uptime
    stored = 0
    for sequence, record in enumerate(packet.records, packet.sequence):
        moment, dated = sent - record.age, certain
        if not EARLIEST < moment < arrival.received + DAY_S:
            moment, dated = arrival.received, False
        if not _insert(db, totals, (boot, sequence, node, moment, dated), packet.model, record):
            continue
        stored += 1
        if sequence < expected:
            _fill_gap(db, node, boot, sequence)
            continue
        if sequence > expected:
            gap = (node, boot, expected, sequence, min(latest, moment), max(latest, moment))
            db.execute("INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?)", gap)
        expected, latest = sequence + 1, moment
    db.execute(
        "UPDATE boots SET expected = ?, latest = ?, epoch = ? WHERE id = ?", (expected, latest, epoch, boot)
    )
    return stored


def _insert(
    db: sqlite3.Connection, totals: Totals, key: tuple[int, int, int, float, bool], model: str, record: Record
) -> bool:
    """False if the record was already there."""
    boot, sequence, node, moment, dated = key
    if isinstance(record, Heartbeat):
        values = (*key, model, int(record.flags), *record[2:])
        new = db.execute(_INSERT_HEARTBEAT, values).rowcount
        if new:
            totals.add_heartbeat(node, boot, sequence)
        return bool(new)
    kind = class_id(db, model, record.label)
    confidence, count = (None, record.detections) if isinstance(record, Count) else (record.confidence, 1)
    new = db.execute(
        """INSERT OR IGNORE INTO detections
        (boot, sequence, node, time, dated, class, duration, confidence, count)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (*key, kind, record.duration, confidence, count),
    ).rowcount
    if new:
        totals.add(node, kind, moment, dated, record.duration, count, confidence)
    return bool(new)


def _node(db: sqlite3.Connection, arrival: Arrival) -> int:
    """Finds or adds the node, and notes what it last sent. LoRaWAN names may change, or clash."""
    address, name = arrival.address, arrival.name
    if db.execute("SELECT 1 FROM nodes WHERE name = ? AND address != ?", (name, address)).fetchone():
        name = f"{name} ({address})"
    row = db.execute(
        """INSERT INTO nodes (address, name, link, model, seen, rssi, snr) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
        ON CONFLICT (address) DO UPDATE SET name = ?2, link = ?3, model = ?4, seen = max(seen, ?5), rssi = ?6, snr = ?7
        RETURNING id""",
        (address, name, arrival.link, arrival.packet.model, arrival.received, arrival.rssi, arrival.snr),
    ).fetchone()
    return int(row[0])


def _boot(db: sqlite3.Connection, node: int, packet: Packet, now: float) -> sqlite3.Row:
    """What a node sent before this gateway first heard it is no gap. Its later boots count from 0."""
    key, columns = (node, packet.short, packet.boot), "id, expected, latest, epoch"
    row: sqlite3.Row | None = db.execute(
        f"SELECT {columns} FROM boots WHERE node = ? AND short = ? AND number = ?", key
    ).fetchone()
    if row:
        return row
    (latest,) = db.execute("SELECT max(latest) FROM boots WHERE node = ?", (node,)).fetchone()
    start = (packet.sequence, now) if latest is None else (0, latest)
    added: sqlite3.Row = db.execute(
        f"INSERT INTO boots (node, short, number, expected, latest) VALUES (?, ?, ?, ?, ?) RETURNING {columns}",
        (*key, *start),
    ).fetchone()
    return added


def _is_repeat(db: sqlite3.Connection, node: int, arrival: Arrival) -> bool:
    """The same bytes within a day. Much later they can be new, because a short sequence number wraps."""
    values = (node, arrival.payload, arrival.received)
    query = f"SELECT 1 FROM uplinks WHERE node = ? AND packet = ? AND abs(time - ?) < {DAY_S}"
    if db.execute(query, values).fetchone():
        return True
    db.execute("INSERT INTO uplinks VALUES (?, ?, ?)", values)
    return False


def _widened(db: sqlite3.Connection, node: int, packet: Packet) -> Packet:
    """A short packet with full numbers. One that steps back is from a new boot, unless it fills a gap."""
    last = db.execute(
        "SELECT id, number, expected FROM boots WHERE node = ? AND short ORDER BY id DESC LIMIT 1", (node,)
    ).fetchone()
    if last is None:
        return packet
    boot, number, expected = last
    widened = packet.widened((number, expected))
    earlier = expected - (expected - packet.sequence) % SHORT_SEQUENCES
    if widened.boot != number and number & 0xFF == packet.boot:
        gap = _gap_at(db, node, boot, earlier)
        if gap and earlier + len(packet.records) <= gap["beyond"]:
            return packet._replace(boot=number, sequence=earlier)
    return widened


def _gap_at(db: sqlite3.Connection, node: int, boot: int, sequence: int) -> sqlite3.Row | None:
    gap: sqlite3.Row | None = db.execute(
        "SELECT * FROM gaps WHERE node = ? AND boot = ? AND first <= ? ORDER BY first DESC LIMIT 1",
        (node, boot, sequence),
    ).fetchone()
    return gap if gap and sequence < gap["beyond"] else None


def _fill_gap(db: sqlite3.Connection, node: int, boot: int, sequence: int) -> None:
    if gap := _gap_at(db, node, boot, sequence):
        db.execute("DELETE FROM gaps WHERE node = ? AND boot = ? AND first = ?", (node, boot, gap["first"]))
        parts = ((gap["first"], sequence), (sequence + 1, gap["beyond"]))
        rows = [
            (node, boot, first, beyond, gap["after"], gap["before"])
            for first, beyond in parts
            if first < beyond
        ]
        db.executemany("INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?)", rows)
