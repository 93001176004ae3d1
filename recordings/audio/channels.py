"""Takes one microphone of several, and never a sum: spaced microphones hear a call out of phase."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.recordings.audio.levels import Floats, in_windows, to_float

_WINDOW_SECONDS = 2
_FIRST_WINDOWS = 5  # are heard before the first choice
_FRAME_SECONDS = 0.03
_LOUD_FRAMES = 3  # a call fills this many, and the crackle of a bad cable does not
_CLEARLY = 4  # times the power: 6 dB
_DEAD = 1e-4  # of another channel's power
_FADE_SECONDS = 0.02


class _Window(NamedTuple):
    samples: Floats  # [channel, time]
    noise: NDArray[np.float64]  # each channel's power between sounds
    call: NDArray[np.float64]  # the power by which its loudest sound passes that


def one_channel(blocks: Iterator[NDArray[Any]], rate: int) -> Iterator[Floats]:
    """From blocks of [time, channel], the first channel, until another has clearly louder calls.

    So a microphone that is dead, only hisses or fails during the night costs nothing, and with two that both
    work, the result is that of one alone.
    """
    first = next(blocks)
    if first.shape[1] == 1:
        yield from (to_float(block[:, 0]) for block in chain([first], blocks))
        return
    windows = (_measured(part, rate) for part in in_windows(chain([first], blocks), _WINDOW_SECONDS * rate))
    opening = list(islice(windows, _FIRST_WINDOWS))
    noise = np.mean([window.noise for window in opening], axis=0)
    call = np.max([window.call for window in opening], axis=0)
    power = noise + call
    channel = _better(int(np.argmax(power >= _DEAD * power.max())), noise, call)
    for window in chain(opening, windows):
        earlier, channel = channel, _better(channel, window.noise, window.call)
        samples = window.samples[channel]
        if channel != earlier:  # a step would click
            fade = np.linspace(1, 0, min(round(_FADE_SECONDS * rate), len(samples)), dtype=np.float32)
            samples[: len(fade)] += fade * (window.samples[earlier] - samples)[: len(fade)]
        yield samples


def _better(channel: int, noise: NDArray[np.float64], call: NDArray[np.float64]) -> int:
    if not noise[channel] + call[channel]:  # its samples do not change
        return int(np.argmax(noise + call)) if (noise + call).any() else channel
    clear = np.where(call > noise, call, 0)
    best = int(np.argmax(clear))
    return best if clear[best] > _CLEARLY * call[channel] else channel


def _measured(part: NDArray[Any], rate: int) -> _Window:
    samples = to_float(np.ascontiguousarray(part.T))
    change = np.diff(samples)  # without offset, hum or the rumble of wind
    frame = round(_FRAME_SECONDS * rate)
    count = change.shape[1] // frame
    if count < 2 * _LOUD_FRAMES:
        return _Window(samples, (change.astype(np.float64) ** 2).sum(axis=1), np.zeros(len(samples)))
    frames = change[:, : count * frame].reshape(len(samples), count, frame)
    power = np.sort(np.einsum("cft,cft->cf", frames, frames)).astype(np.float64)
    noise = power[:, count // 5]
    return _Window(samples, noise, np.maximum(power[:, -_LOUD_FRAMES] - 2 * noise, 0))
