"""Puts the quiet back into an AudioMoth's triggered recording, so that its samples are at their true times.

The recorder writes a marker of 512 bytes in place of each quiet stretch: 32 samples of 1 or -1, and then zeros.
The 32 are the bits of the stretch's length in blocks of 512 bytes, lowest first.
"""

import mmap
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pondear.node_runtime.sources.wav import Wav

_MARKER_SAMPLES, _BITS = 256, 32
_TOP_BITS = 4  # are never set, since that would be weeks
_MARKER_END = b"\xff\xff" * _TOP_BITS + bytes(2 * (_MARKER_SAMPLES - _BITS))
_TRIGGERED = re.compile(r"Amplitude threshold was|Frequency trigger|Expanded from \S+T\.WAV")


class TriggeredPart(NamedTuple):
    samples: int
    stored_at: int | None  # its first sample in the file, or None if it is quiet


def is_triggered(path: Path, comment: str) -> bool:
    """Whether the recorder kept only what passed its trigger, so that silence is no sign of a dead microphone."""
    return bool(_TRIGGERED.search(comment) or re.search(r"(^|_)\d{6}T$", path.stem))


def parts(wav: Wav) -> tuple[TriggeredPart, ...]:
    """Lists the sound and the quiet of a 16-bit mono file, in order."""
    return _parts(wav.path, wav.chunks.start, wav.frames, wav.path.stat().st_mtime_ns)


@lru_cache(maxsize=8)  # several clips are often cut from one file
def _parts(path: Path, start: int, frames: int, _changed_ns: int) -> tuple[TriggeredPart, ...]:
    found, done = [], 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at = start + 2 * (_BITS - _TOP_BITS)
        while (at := data.find(_MARKER_END, at, start + 2 * frames)) >= 0:
            first = at - 2 * (_BITS - _TOP_BITS)
            bits = np.frombuffer(data[first : first + 2 * _BITS], "<i2")
            blocks = sum(1 << int(bit) for bit in np.flatnonzero(bits == 1))
            if blocks and (first - start) % 2 == 0 and (np.abs(bits) == 1).all():
                marker = (first - start) // 2
                found += [TriggeredPart(marker - done, done), TriggeredPart(blocks * _MARKER_SAMPLES, None)]
                done = marker + _MARKER_SAMPLES
            at += len(_MARKER_END)
    return (*found, TriggeredPart(frames - done, done))


def expanded(wav: Wav, frames: int, first: int, last: int | None) -> Iterator[bytes]:
    """Yields blocks as `Wav.stored` does, with zeros for the quiet."""
    position = 0
    for samples, stored_at in parts(wav):
        low, high = max(first - position, 0), samples if last is None else min(last - position, samples)
        if stored_at is None:
            yield from (bytes(2 * min(frames, high - at)) for at in range(low, high, frames))
        elif low < high:
            yield from wav.stored(frames, stored_at + low, stored_at + high)
        position += samples
