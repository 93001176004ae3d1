"""Reads packets and acknowledgements, as docs/formats.md specifies them."""

import struct
from collections.abc import Callable
from enum import IntFlag
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.structs import CERTAIN

VERSION = 2
HEADER_BYTES = 28
SHORT_HEADER_BYTES = 6
SHORT_RECORD_BYTES = 5
SHORT_SEQUENCES = 1 << 12
MAX_PACKET_BYTES = 4096
NO_AUDIO = 255
LORAWAN_PORT = 8

_INEXACT = 0x08
_SHORT = 0x04
_ACK = struct.Struct(">BIIH")
_ACK_KIND = 0x12
_UNKNOWN = 255
_FLOOR_NO_AUDIO, _FLOOR_NO_MODEL = 30, 31
_MAGNITUDES = (0, 1, 100, 10_000)


class PacketError(PondearError):
    """The bytes are not a packet that this release can read."""


class Flag(IntFlag):
    """What was so at some time since the previous heartbeat."""

    NO_MICROPHONE = 1
    SILENT = 2  # the samples never changed
    STALLED = 4  # no samples came
    RESTING = 8  # outside the listening hours
    CLOCK_UNSET = 16
    DISK_FULL = 32
    NO_MODEL = 64  # it is missing or damaged

    def names(self) -> list[str]:
        return [name.lower() for name, flag in Flag.__members__.items() if flag & self]


DEAF = Flag.NO_MICROPHONE | Flag.SILENT | Flag.STALLED


class Detection(NamedTuple):
    age: float  # seconds from its start until the packet was sent
    label: int
    confidence: float
    duration: float | None  # seconds; the short form has none


class Count(NamedTuple):
    """Detections of one class, which began between `age` and `age - duration` seconds before the packet."""

    age: float
    label: int
    detections: int
    duration: float


class Heartbeat(NamedTuple):
    """A node's report on its health. The short form rounds the figures, as docs/formats.md says."""

    age: float
    flags: Flag
    noise_floor: int | None  # dBFS; None if no audio came
    clipped: int  # samples
    lag_ms: int
    dropped_s: int
    queued: int
    lost: int
    interval_s: int  # until the next heartbeat
    battery_mv: int | None = None
    listened_s: int | None = None  # of signal analysed since the previous heartbeat; format 1 has none


Record = Detection | Count | Heartbeat


class Packet(NamedTuple):
    model: str  # how the model's id begins: 8 hex digits, or 5 in the short form
    boot: int
    sequence: int  # of the first record; the others follow on
    records: tuple[Record, ...]
    exact: bool  # False if the ages are only lower bounds
    uptime: float | None  # seconds from boot until the packet was sent; None in the short form
    epoch: float | None  # Unix time at boot, if the node's clock was synchronised

    @property
    def short(self) -> bool:
        return self.uptime is None

    def sent_at(self, received: float, boot_epoch: float | None = None) -> tuple[float, bool]:
        """Returns the Unix time from which to count ages back, and whether it is certain or only the latest.

        `boot_epoch` is `received - uptime` of an exact packet of the same boot, if one has come.
        """
        epoch = self.epoch or boot_epoch
        if self.exact or epoch is None or self.uptime is None:
            return received, self.exact
        return epoch + self.uptime, True


class Ack(NamedTuple):
    """The gateway's acknowledgement that these records are on its disk."""

    boot: int
    sequence: int
    records: int


def _number(data: bytes) -> int:
    return int.from_bytes(data, "big")


def _health(age: float, flags: int, floor: int, *figures: int) -> Heartbeat:
    return Heartbeat(age, Flag(flags), None if floor == NO_AUDIO else -floor, *figures)


def _detection(data: bytes, now: int, rate: int) -> Record:
    return Detection((now - _number(data[:6])) / rate, data[9], data[10] / CERTAIN, _number(data[6:9]) / rate)


def _heartbeat(data: bytes, now: int, rate: int) -> Heartbeat:
    return _health((now - _number(data[:6])) / rate, *struct.unpack(">BB6I", data[6:]))


def _heartbeat_2(data: bytes, now: int, rate: int) -> Record:
    battery_mv, listened_s = struct.unpack(">HI", data[32:])
    listened_s = None if listened_s == 0xFFFFFFFF else listened_s
    return _heartbeat(data[:32], now, rate)._replace(battery_mv=battery_mv or None, listened_s=listened_s)


def _short_detection(data: bytes, now: int, rate: int) -> Record:
    return Detection(_number(data[:3]), data[3], data[4] / CERTAIN, None)


def _short_heartbeat(data: bytes, now: int, rate: int) -> Record:
    return _health(0, data[0], data[1], *((1 << int(digit, 16)) - 1 for digit in data[2:].hex()))


def _short_heartbeat_2(data: bytes, now: int, rate: int) -> Record:
    bits, battery, listened = _number(data[:3]), data[3], data[4]
    floor = bits >> 13 & 31
    flags = bits >> 18 | (Flag.NO_MODEL if floor == _FLOOR_NO_MODEL else 0)
    figures = (_MAGNITUDES[bits >> shift & 3] for shift in (11, 9, 7, 5, 3))
    interval_s = (256 << (bits & 7)) - 1
    battery_mv = 1000 + 20 * battery if battery <= 200 else 5000 + 200 * (battery - 200)
    exponent, mantissa = divmod(listened, 16)
    listened_s = (16 + mantissa) << (exponent - 1) if exponent else mantissa
    beat = _health(0, flags, 15 + 3 * floor if floor < _FLOOR_NO_AUDIO else NO_AUDIO, *figures, interval_s)
    return beat._replace(
        battery_mv=battery_mv if battery else None, listened_s=None if listened == _UNKNOWN else listened_s
    )


def _short_count(data: bytes, now: int, rate: int) -> Record:
    bits = _number(data[1:])
    unit, start, end = 16 << 3 * (bits >> 18 & 3), bits >> 9 & 511, bits & 511
    if start <= end or not bits >> 20:
        raise PacketError("The packet holds an empty count.")
    return Count(start * unit, data[0], bits >> 20, (start - end) * unit)


_KINDS: dict[int, tuple[int, Callable[[bytes, int, int], Record]]] = {
    0: (11, _detection),
    1: (32, _heartbeat),
    4: (SHORT_RECORD_BYTES, _short_detection),
    5: (SHORT_RECORD_BYTES, _short_heartbeat),
    6: (SHORT_RECORD_BYTES, _short_count),
}
_FORMATS = {1: _KINDS, 2: _KINDS | {1: (38, _heartbeat_2), 5: (SHORT_RECORD_BYTES, _short_heartbeat_2)}}


def decode(data: bytes) -> Packet:
    """Reads a packet of either form. Any other bytes raise PacketError."""
    if not data:
        raise PacketError("The packet is empty.")
    if data[0] >> 4 not in _FORMATS:
        raise PacketError(
            f"The packet has format {data[0] >> 4}, and this pondear reads 1 to {VERSION}. "
            "If a pondear node sent it, upgrade pondear."
        )
    if data[0] & 7 not in _KINDS:
        raise PacketError(f"A node sends no packet of kind {data[0] & 7}.")
    size, read = _FORMATS[data[0] >> 4][data[0] & 7]
    header = SHORT_HEADER_BYTES if data[0] & _SHORT else HEADER_BYTES
    if not header < len(data) <= MAX_PACKET_BYTES or (len(data) - header) % size:
        raise PacketError(f"A packet of {len(data)} bytes is cut off or too long.")
    exact = not data[0] & _INEXACT
    parts = [data[at : at + size] for at in range(header, len(data), size)]
    if data[0] & _SHORT:
        records = tuple(read(part, 0, 1) for part in parts)
        return Packet(data[1:4].hex()[:5], data[5], _number(data[3:5]) & 0xFFF, records, exact, None, None)
    rate, now, epoch_ms = _number(data[13:16]), _number(data[16:22]), _number(data[22:28])
    if not rate:
        raise PacketError("The packet's sample rate is 0.")
    records = tuple(read(part, now, rate) for part in parts)
    if any(record.age < 0 for record in records):
        raise PacketError("The packet holds a record from after it was sent.")
    boot, sequence = _number(data[5:9]), _number(data[9:13])
    return Packet(data[1:5].hex(), boot, sequence, records, exact, now / rate, epoch_ms / 1000 or None)


def acknowledge(packet: Packet) -> bytes:
    """Returns what the gateway answers once a packet is on its disk, and again for every repeat."""
    return _ACK.pack(_ACK_KIND, packet.boot, packet.sequence, len(packet.records))


def decode_ack(data: bytes) -> Ack:
    if len(data) != _ACK.size or data[0] != _ACK_KIND:
        raise PacketError("The bytes are not an acknowledgement.")
    return Ack(*_ACK.unpack(data)[1:])
