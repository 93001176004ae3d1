"""Finds and decodes a log's clips. export/templates/board/log/clips.c writes them."""

import struct
import zlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import mul
from typing import NamedTuple

from pondear.recordings.flash_log.records import ERASED, PAGE_BYTES

RATE = 16000
_SLOT_BYTES = 3 * PAGE_BYTES
_SLOT_HEAD, _CLIP = struct.Struct("<4sIII"), struct.Struct("<IIIBBH")
_MAGIC = b"PNDC"
_TAPS, _MOST_WEIGHT_Q20 = 16, 8 << 20


def _clamp(value: int, low: int, high: int) -> int:
    return low if value < low else high if value > high else value


def decode(codes: bytes) -> "array[int]":
    """Repeats the encoder's predictions. Each byte holds four samples, from its lowest bits up."""
    weights, history, step_q4 = [0] * _TAPS, [0] * _TAPS, 1 << 10
    samples, energy = array("h"), 1024
    for code in (byte >> shift for byte in codes for shift in (0, 2, 4, 6)):
        size = ((3 if code & 1 else 1) * step_q4 + 16) >> 5
        change = -size if code & 2 else size
        predicted = _clamp(sum(map(mul, weights, history)) >> 20, -32768, 32767)
        sample = _clamp(predicted + change, -32768, 32767)
        step_q4 = _clamp(step_q4 * (21 if code & 1 else 14) >> 4, 16, 1 << 18)

        gain = change << 16 >> (energy.bit_length() - 10)
        weights = [weight + (gain * past >> 9) for weight, past in zip(weights, history, strict=True)]
        if max(map(abs, weights)) > _MOST_WEIGHT_Q20:
            weights = [_clamp(weight, -_MOST_WEIGHT_Q20, _MOST_WEIGHT_Q20) for weight in weights]
        energy += sample**2 - history.pop() ** 2
        history.insert(0, sample)
        samples.append(sample)
    return samples


@dataclass(frozen=True)
class LoggedClip:
    time: float
    label: int
    confidence: float
    codes: bytes = field(repr=False)
    rate: int = RATE

    @property
    def duration(self) -> float:
        return 4 * len(self.codes) / self.rate

    def samples(self) -> "array[int]":
        return decode(self.codes)


class Slot(NamedTuple):
    boot: int
    ticks: int
    label: int
    confidence: int
    codes: bytes


def slots(flash: bytes) -> Iterator[Slot | None]:
    """Yields each clip that is kept, or None for one that is damaged."""
    for at in range(0, len(flash), _SLOT_BYTES):
        magic, kept, _, crc = _SLOT_HEAD.unpack_from(flash, at)
        if magic != _MAGIC or kept != ERASED:
            continue
        start = at + _SLOT_HEAD.size
        boot, _, ticks, label, confidence, samples = _CLIP.unpack_from(flash, start)
        covered = flash[start : start + _CLIP.size + samples // 4]
        whole = zlib.crc32(covered) == crc
        yield Slot(boot, ticks, label, confidence, covered[_CLIP.size :]) if whole else None
