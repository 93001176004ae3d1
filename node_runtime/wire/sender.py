"""Makes packets with the core's encoder, the one that firmware uses."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_size_t, c_uint8, c_uint16, c_uint32, c_uint64
from typing import NamedTuple

from pondear.node_runtime.model.binding import library
from pondear.node_runtime.model.structs import CERTAIN, EventState, members
from pondear.node_runtime.wire.packets import HEADER_BYTES, NO_AUDIO

_LARGEST_RECORD = 38


class DetectedEvent(NamedTuple):
    """A detection, in samples since boot."""

    start: int
    end: int
    label: int
    confidence: float


class Health(NamedTuple):
    """A heartbeat, with the fields of `pondear_heartbeat`."""

    time: int
    clipped: int = 0
    lag_ms: int = 0
    dropped_s: int = 0
    queued: int = 0
    lost: int = 0
    interval_s: int = 0
    flags: int = 0
    floor_db: int = NO_AUDIO  # decibels below full scale
    battery_mv: int | None = None
    listened_s: int | None = None

    @property
    def noise_floor(self) -> int | None:
        """The floor in dBFS, or None if no audio came."""
        return None if self.floor_db == NO_AUDIO else -self.floor_db


class CallCount(NamedTuple):
    """Detections of one class: when the first and the last began, and how many there were."""

    first: int
    last: int
    detections: int
    label: int


class SenderState(ctypes.Structure):
    _fields_ = (
        *members(c_uint64, "now epoch_ms"),
        *members(c_uint32, "model rate boot sequence"),
        ("inexact", c_uint8),
    )


class HeartbeatState(ctypes.Structure):
    _fields_ = (
        ("time", c_uint64),
        *members(c_uint32, "clipped lag_ms dropped_s queued lost interval_s"),
        *members(c_uint8, "flags floor_db timed"),
        ("battery_mv", c_uint16),
        ("listened_s", c_uint32),
    )

    @classmethod
    def of(cls, health: Health) -> "HeartbeatState":
        figures = {name: value or 0 for name, value in health._asdict().items()}
        return cls(**figures, timed=health.listened_s is not None)

    def health(self) -> Health:
        health = Health._make(getattr(self, name) for name in Health._fields)
        listened_s = self.listened_s if self.timed else None
        return health._replace(battery_mv=self.battery_mv or None, listened_s=listened_s)


class _Count(ctypes.Structure):
    _fields_ = tuple(zip(CallCount._fields, (c_uint64, c_uint64, c_uint16, c_uint8), strict=True))


def _as_c(record: DetectedEvent | Health | CallCount) -> tuple[str, ctypes.Structure]:
    if isinstance(record, Health):
        return "heartbeat", HeartbeatState.of(record)
    if isinstance(record, CallCount):
        return "count", _Count(*record)
    confidence = round(record.confidence * CERTAIN)
    return "detection", EventState(
        start=record.start, end=record.end, label=record.label, confidence=confidence
    )


class Sender:
    """Numbers the records of one boot and packs them."""

    def __init__(self, model_id: str, rate: int, boot: int, sequence: int = 0) -> None:
        self._state = SenderState(model=int(model_id[:8], 16), rate=rate, boot=boot, sequence=sequence)

    def pack(
        self,
        records: Sequence[DetectedEvent | Health | CallCount],
        now: int,
        *,
        short: bool = False,
        exact: bool = True,
        epoch: float | None = None,
    ) -> bytes:
        """Makes a packet of one kind of record, sent `now` samples after boot. Counts are always short."""
        self._state.now, self._state.inexact = now, not exact
        self._state.epoch_ms = max(0, round((epoch or 0) * 1000))
        packet = ctypes.create_string_buffer(HEADER_BYTES + _LARGEST_RECORD * len(records))
        size = 0
        for record in records:
            kind, value = _as_c(record)
            pack = getattr(library(), f"pondear_pack_short_{kind}" if short else f"pondear_pack_{kind}")
            pack.restype = c_size_t
            size = pack(byref(self._state), packet, c_size_t(size), byref(value))
        return packet.raw[:size]
