"""Lowers the rate of 16-bit audio by a simple ratio, as from a recorder's 48 or 192 kHz to a model's 16.

This is most of what a survey reads, and a general resampler takes as long over it as the whole classifier. The
filter is flat to 93% of the new Nyquist frequency, and what folds to below there is at least 63 dB down.
"""

from collections.abc import Callable, Iterator
from ctypes import c_size_t, c_void_p
from functools import cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.binding import library
from pondear.recordings.audio.levels import large_offset

RATIOS = (1.5, 2, 3, 4, 6, 8, 12, 16, 24)
_LARGEST_STEP = 4  # beyond it the taps are too small for 16 bits, so the rate is halved first
_PERIODS = 64  # as in decimation.c
_KAISER_BETA = 6.8
_ONE = 1 << 15


def decimated(blocks: Iterator[NDArray[np.int16]], ratio: float) -> Iterator[NDArray[np.int16]]:
    """Lowers the rate by one of the `RATIOS`. Output n stands at the time of sample n * ratio."""
    while ratio > _LARGEST_STEP:
        blocks, ratio = decimated(blocks, 2), ratio / 2
    down, up = ratio.as_integer_ratio()
    taps, centre = _filter(up, down)
    first = next(blocks)
    # Silence before and after would click in audio that has an offset.
    before = np.full(down * _PERIODS // 2 // up, round(large_offset(first[:4096])), np.int16)
    after = np.full(len(before) + down // 2 // up, before[0])
    left = np.zeros(0, np.int16)
    for block in chain([before, first], blocks, [after]):
        waiting = (np.zeros if up > 1 else np.empty)(len(left) + up * len(block), np.int16)
        waiting[: len(left)], waiting[len(left) :: up] = left, block
        count = max(len(waiting) // down - _PERIODS, 0)
        left = waiting[count * down :]
        if count:
            output = np.empty(count, np.int16)
            source, table, target = (c_void_p(array.ctypes.data) for array in (waiting, taps, output))
            _fastest_kernel()(source, c_size_t(count), down, table, centre, target)
            yield output


@cache
def _fastest_kernel() -> Callable[..., object]:
    core = library()
    if hasattr(core, "pondear_has_avx512") and core.pondear_has_avx512():
        return core.pondear_decimate_avx512
    return core.pondear_decimate


@cache
def _filter(up: int, down: int) -> tuple[NDArray[np.int16], int]:
    """Designs a windowed sinc in the layout of decimation.c, and its centre tap."""
    length = down * _PERIODS
    sinc = np.sinc((np.arange(length) - length // 2) / down) * np.kaiser(length + 1, _KAISER_BETA)[:-1]
    taps = np.rint(sinc * _ONE * up / down).astype(np.int16)
    for used_together in (taps[first::up] for first in range(up)):  # so that a constant passes unchanged
        used_together[used_together.argmax()] += _ONE - int(used_together.sum())
    phases = taps.reshape(_PERIODS, down).T[1:]
    even = np.pad(phases, ((0, len(phases) % 2), (0, 0)))
    return even.reshape(-1, 2, _PERIODS).transpose(0, 2, 1).copy(), int(taps[length // 2])
