"""Brings any channel layout and any level to one channel of int16."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

FULL_SCALE = 32768
_DEAD_POWER = 1e-4  # of the strongest channel's
_WINDOW_SECONDS = 20
_LOWEST_PEAK = FULL_SCALE / 16
_MAX_GAIN = 2.0**20
_MAX_RISE = 8  # in a window: 0.9 dB/s, slow enough for the gate's noise floor to follow
_MAX_FLOAT = 2.0**32  # some programs store integer samples as floats, unscaled


def to_float(samples: NDArray[Any]) -> Floats:
    """Scales any sample type so that full scale is 32,768. A NaN or an infinity becomes silence."""
    if samples.dtype.kind == "f":
        samples = np.where(np.abs(samples) <= _MAX_FLOAT, samples, 0)
        return samples.astype(np.float32, copy=False) * np.float32(FULL_SCALE)
    floats = samples.astype(np.float32)
    if samples.dtype.kind == "u":
        floats -= 128
    if samples.itemsize != 2:
        floats *= np.float32(2.0 ** (16 - 8 * samples.itemsize))
    return floats


def to_int16(samples: Floats) -> NDArray[np.int16]:
    return np.rint(samples).clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)


class Mixer:
    """Averages the live channels, turning over any that opposes the strongest and so would cancel it."""

    def __init__(self) -> None:
        self._covariance = np.zeros((0, 0))

    def mix(self, samples: Floats) -> Floats:
        channels = samples.shape[1]
        if channels == 1:
            return samples[:, 0]
        if len(self._covariance) != channels:
            self._covariance = np.zeros((channels, channels))
        some = np.array(samples[::7].T, np.float64, order="C")
        some -= some.mean(axis=1, keepdims=True)
        self._covariance += some @ some.T
        power = self._covariance.diagonal()
        strongest = power.argmax()
        opposed = self._covariance[strongest] < -0.5 * np.sqrt(power * power[strongest])
        live = np.count_nonzero(power >= _DEAD_POWER * power[strongest])
        return samples @ (np.where(opposed, -1, 1) / live).astype(np.float32)


def fit_to_int16(blocks: Iterable[Floats], rate: int) -> Iterator[NDArray[np.int16]]:
    """Gives gain to audio that int16 would round away, and takes it from audio that int16 would clip.

    The gain is 1 while peaks lie between -24 and 0 dBFS. It looks one window ahead and glides, since a step
    would open the gate, and it recovers, so that a knock on the recorder does not deafen the rest of a night.
    """
    windows = _windows(blocks, _WINDOW_SECONDS * rate)
    first = next(windows, None)
    if first is None:
        return
    offset = first.mean() if abs(first.mean()) > 4 * first.std() else np.float32(0)  # DC would cap the gain
    centred = (window - offset for window in chain([first], windows))
    measured = ((window, float(max(window.max(), -window.min()))) for window in centred)
    gain = 0.0
    for (window, peak), (_, next_peak) in pairwise(chain(measured, [(first, 0.0)])):
        gain = gain or _nearest_gain(1.0, max(peak, next_peak))
        target = min(_nearest_gain(gain, max(peak, next_peak)), gain * _MAX_RISE)
        glide = (
            np.float32(gain) if target == gain else np.geomspace(gain, target, len(window), dtype=np.float32)
        )
        yield to_int16(window * glide)
        gain = target if peak else 0.0  # after digital silence there is no level to glide from


def _nearest_gain(gain: float, peak: float) -> float:
    while peak * gain > FULL_SCALE:
        gain /= 2
    while 0 < peak * gain < _LOWEST_PEAK and gain < _MAX_GAIN:
        gain *= 2
    return gain


def _windows(blocks: Iterable[Floats], size: int) -> Iterator[Floats]:
    pending: list[Floats] = []
    count = 0
    for block in blocks:
        pending.append(block)
        count += len(block)
        while count >= size:
            joined = np.concatenate(pending)
            yield joined[:size]
            pending, count = [joined[size:]], count - size
    if count:
        yield np.concatenate(pending)
