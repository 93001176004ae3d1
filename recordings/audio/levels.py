"""Brings any sample type and any level to int16."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.sources.wav import MAX_FLOAT
from pondear.recordings.audio.source import DecodedBlock

Floats = NDArray[np.float32]

FULL_SCALE = 32768
_CLIPPED_SHARE = 0.001
_WINDOW_SECONDS = 20
_LOWEST_PEAK = FULL_SCALE / 16
_MAX_GAIN = 2.0**20
_MAX_RISE = 8  # in a window: 0.9 dB/s, slow enough for the gate's noise floor to follow
_BLANK_RANGE = 2.0**-4  # a peak of -120 dBFS
_LOSSY_BLANK_RANGE = 16  # what a codec makes of a 16-bit file's last bits


def to_float(samples: NDArray[Any]) -> Floats:
    """Scales any sample type so that full scale is 32,768. A NaN or an infinity becomes silence."""
    if samples.dtype.kind == "f":
        samples = np.where(np.abs(samples) <= MAX_FLOAT, samples, 0)
        return samples.astype(np.float32, copy=False) * np.float32(FULL_SCALE)
    floats = samples.astype(np.float32)
    if samples.dtype.kind == "u":
        floats -= 128
        if samples.size and np.ptp(samples) <= 2:  # near-blank, though its steps would be loud in 16 bits
            floats[:] = 0
    if samples.itemsize != 2:
        floats *= np.float32(2.0 ** (16 - 8 * samples.itemsize))
    return floats


def to_int16(samples: NDArray[np.floating]) -> NDArray[np.int16]:
    """Rounds and saturates. Full scale is 32,768."""
    rounded: NDArray[np.floating] = np.rint(samples)
    return rounded.clip(-FULL_SCALE, FULL_SCALE - 1, out=rounded).astype(np.int16)


def large_offset(samples: NDArray[Any]) -> np.float32:
    """Returns the samples' mean if it dwarfs the sound, or else 0."""
    mean = samples.mean()
    return np.float32(mean if abs(mean) > 4 * samples.std() else 0)


class Clipping:
    """Counts the source's samples that are at full scale."""

    def __init__(self) -> None:
        self._samples = self._clipped = 0

    @property
    def share(self) -> float:
        """The share of samples that are clipped, or 0 if they are too few to matter."""
        return self._clipped / self._samples if self._clipped > _CLIPPED_SHARE * self._samples else 0.0

    def watch(self, blocks: Iterable[DecodedBlock]) -> Iterator[DecodedBlock]:
        for block in blocks:
            samples = block.samples
            self._samples += samples.size
            ceiling = FULL_SCALE - (256 if samples.itemsize == 1 else 2)
            extremes = to_float(np.array([samples.min(), samples.max()]))
            if np.abs(extremes).max() >= ceiling:
                self._clipped += int(np.count_nonzero(np.abs(to_float(samples)) >= ceiling))
            yield block


class GainLimit:
    """Keeps near-blank audio near-blank: the source's own last bit is never lifted above that of an int16."""

    def __init__(self, lossy: bool) -> None:
        self._blank_range = _LOSSY_BLANK_RANGE if lossy else _BLANK_RANGE
        self._is_blank, self._step = True, np.inf

    @property
    def most(self) -> float:
        return 1.0 if self._is_blank else min(max(1 / self._step, 1.0), _MAX_GAIN)

    def watch(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        """Passes on the source's samples, before any resampling."""
        for block in blocks:
            self._is_blank = self._is_blank and bool(np.ptp(block) <= self._blank_range)
            for part in (block[:2048], block):  # the start will do, unless it is digital silence
                values = np.unique(part)
                if len(values) > 1:
                    self._step = min(self._step, float(np.diff(values).min()))
                    break
            yield block


def fit_to_int16(
    blocks: Iterable[Floats], rate: int, limit: GainLimit | None = None
) -> Iterator[NDArray[np.int16]]:
    """Gives gain to audio that int16 would round away, and takes it from audio that int16 would clip.

    The gain is 1 while peaks lie between -24 and 0 dBFS. It looks one window ahead and glides, since a step
    would open the gate, and it recovers, so that a knock on the recorder does not deafen the rest of a night.
    """
    windows = in_windows(blocks, _WINDOW_SECONDS * rate)
    first = next(windows, None)
    if first is None:
        return
    offset = large_offset(first)  # DC would cap the gain
    centred = (window - offset for window in chain([first], windows))
    measured = ((window, float(max(window.max(), -window.min()))) for window in centred)
    gain = 0.0
    for (window, peak), (_, next_peak) in pairwise(chain(measured, [(first, 0.0)])):
        most = limit.most if limit else _MAX_GAIN
        gain = gain or _nearest_gain(1.0, max(peak, next_peak), most)
        target = min(_nearest_gain(gain, max(peak, next_peak), most), gain * _MAX_RISE)
        glide = (
            np.float32(gain) if target == gain else np.geomspace(gain, target, len(window), dtype=np.float32)
        )
        yield to_int16(window * glide)
        gain = target if peak else 0.0  # after digital silence there is no level to glide from


def _nearest_gain(gain: float, peak: float, most: float) -> float:
    while peak * gain > FULL_SCALE:
        gain /= 2
    while 0 < peak * gain < _LOWEST_PEAK and 2 * gain <= most:
        gain *= 2
    return gain


def in_windows(blocks: Iterable[NDArray[Any]], size: int) -> Iterator[NDArray[Any]]:
    """Yields the same samples in pieces of `size`, but for the last."""
    pending: list[NDArray[Any]] = []
    count = 0
    for block in blocks:
        pending.append(block)
        count += len(block)
        if count >= size:
            joined, count = np.concatenate(pending), count % size
            whole = len(joined) - count
            yield from (joined[at : at + size] for at in range(0, whole, size))
            pending = [joined[whole:]]
    if count:
        yield np.concatenate(pending)
