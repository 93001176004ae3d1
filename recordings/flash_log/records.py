"""Finds the log's whole records. export/templates/board/log/journal.c writes them.

Numbers are little-endian, and words have 32 bits. A page begins with PNDL, the version, and a run. A record is a head,
a body and a last word. The head has the kind in bits 31-28, the body's words in 27-22, and the low 22 bits of the tick.
The last word has a tail in its low half. Its high half is the low half of a CRC-32, with FFFF written as 0. That covers
the run's boot id (0 for kinds 1 and 2), the head's place in words from the log's start, the head, the body and the
tail. A reader passes over any word that begins no whole record.

    Kind         Body                                                Tail, from its low byte
    1 Run        Boot id; that of the first run on this clock; the   LoRaWAN boot byte; uplink: 0 none, 1 serial,
                 chip's serial number (2 words); the model's id (2,  2 LoRaWAN
                 high first); Unix time of the export; ticks at its
                 start and now; name (8)
    2 Label      First word of the model's id; UTF-8, zero-padded    Class
    3 Clock      Unix time                                           1 network, 2 chime
    4 Detection  None. Bits 27-22 hold its length in ticks.          Class; confidence
    5 Count      Detections (16 bits); first to last, in 2 s (16)    Class; best confidence
    6 Heartbeat  Seconds listened since the last (17 bits); noise    Battery in 20 mV; bit lengths of clipped samples
                 floor (8); flags (7)                                and dropped seconds (4 bits each)
    7 Modem      DevEUI (2 words)
    8 Frame      CRC-32 of a LoRaWAN payload
"""

import struct
import zlib
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

LOG_ADDRESS, CLIPS_ADDRESS, END_ADDRESS = 0x48000, 0xA2000, 0xEA000
VERSION = 1
PAGE_BYTES = 4096
TICK_S = 0.25
ERASED = 0xFFFFFFFF
RUN = struct.Struct("<II8s8sIII32s")
_PAGE_HEAD = struct.Struct("<4sI")
_PAGE_MAGIC = b"PNDL"
_TICKS = 1 << 22

Kind = IntEnum("Kind", "RUN LABEL CLOCK DETECTION COUNT HEARTBEAT MODEM FRAME")
_BODY_BYTES = {Kind.RUN: RUN.size, Kind.DETECTION: 0, Kind.MODEM: 8}  # a label's vary, and the rest have 4


class FlashRecord(NamedTuple):
    sequence: int  # its first word's place in the log
    kind: Kind
    boot: int
    ticks: int
    small: int  # a detection's duration
    body: bytes
    tail: int


class DamagedWord(NamedTuple):
    """A word that is neither erased nor part of a record."""

    sequence: int


def _record_at(log: bytes, at: int, end: int, boot: int, ticks: int) -> FlashRecord | None:
    """Reads the record that starts here, if one does. `boot` and `ticks` are those of the record before."""
    head = int.from_bytes(log[at : at + 4], "little")
    if not Kind.RUN <= head >> 28 <= Kind.FRAME:
        return None
    kind, small = Kind(head >> 28), head >> 22 & 63
    size = 4 * max(small, 1) if kind == Kind.LABEL else _BODY_BYTES.get(kind, 4)
    if at + size + 8 > end:
        return None
    tail, checksum = struct.unpack_from("<HH", log, at + size + 4)
    seed = struct.pack("<II", 0 if kind in (Kind.RUN, Kind.LABEL) else boot, at // 4)
    if checksum != (zlib.crc32(seed + log[at : at + size + 6]) & 0xFFFF) % 0xFFFF:
        return None
    body = log[at + 4 : at + 4 + size]
    if kind == Kind.RUN:
        boot, *_, ticks, _ = RUN.unpack(body)
    else:
        ticks += (head - ticks + _TICKS // 2) % _TICKS - _TICKS // 2  # the nearest time with those low bits
    return FlashRecord(at // 4, kind, boot, ticks, small, body, tail)


def pages(log: bytes) -> range:
    """Returns the offsets of the pages that the log has used. Those beyond can hold another firmware's bytes."""
    used = [
        at
        for at in range(0, len(log), PAGE_BYTES)
        if log.startswith(_PAGE_MAGIC, at) or _record_at(log, at + _PAGE_HEAD.size, at + PAGE_BYTES, 0, 0)
    ]
    return range(0, max(used, default=-PAGE_BYTES) + PAGE_BYTES, PAGE_BYTES)


def is_newer(log: bytes) -> bool:
    """Whether the last page is of a version that this reader does not know."""
    heads = [_PAGE_HEAD.unpack_from(log, at) for at in pages(log)[-1:]]
    return any(magic == _PAGE_MAGIC and version > VERSION for magic, version in heads)


def records(log: bytes) -> Iterator[FlashRecord | DamagedWord]:
    """Yields the log in order. After damage it tries each word in turn, until a checksum holds."""
    boot = ticks = 0
    for page in pages(log):
        at, end = page + _PAGE_HEAD.size, page + PAGE_BYTES
        while at < end:
            if record := _record_at(log, at, end, boot, ticks):
                yield record
                boot, ticks = record.boot, record.ticks
                at += len(record.body) + 8
                continue
            if log[at : at + 4] != b"\xff" * 4:
                yield DamagedWord(at // 4)
            at += 4
