"""Turns a stretch of a recording into sound for the browser, and into a spectrogram."""

import io
import wave
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.image import imsave
from numpy.typing import NDArray

from pondear.node_runtime.clip_tag import LEAD_SECONDS, TAIL_SECONDS, clip_tag
from pondear.recordings.audio import reader

_LONGEST_S = 20.0  # that is played
_SEARCHED_S, _TYPICAL_S = 60, 5  # of a recording without marks, for its loudest seconds
_SEARCH_RATE = 16_000
_PLAYED_RATE = 48_000
_PEAK, _MOST_GAIN = 0.7 * 32767, 100  # quiet clips are turned up, by 40 dB at most
_FFT, _COLUMNS = 512, 900
_LEAST_RANGE_DB = 20


class Excerpt(NamedTuple):
    path: Path
    start: float
    seconds: float
    call: tuple[float, float] | None = None  # in seconds from `start`

    def samples(self, rate: int) -> NDArray[np.float32]:
        read = reader.read(self.path, rate, start=self.start, end=self.start + self.seconds)
        samples = read.astype(np.float32)
        return samples - samples.mean() if len(samples) else samples


def _measured(path: Path, start: float, most_s: float, call: tuple[float, float] | None = None) -> Excerpt:
    """With the length that the file really has."""
    excerpt = Excerpt(path, start, min(most_s, _LONGEST_S), call)
    rate = reader.probe(path).rate
    if not (count := len(excerpt.samples(rate))):
        raise reader.UnreadableAudio(path, "it holds no audio there.")
    return excerpt._replace(seconds=count / rate)


def whole_clip(path: Path) -> Excerpt:
    tag = clip_tag(reader.probe(path).comment)
    return _measured(path, 0, _LONGEST_S, tag and (tag.start, tag.end))


def excerpt_around(path: Path, start: float, end: float) -> Excerpt:
    first = max(start - LEAD_SECONDS, 0)
    return _measured(path, first, end + TAIL_SECONDS - first, (start - first, end - first))


def loudest_excerpt(path: Path) -> Excerpt:
    """By the differences between samples, in which wind and handling count for little."""
    power = np.diff(Excerpt(path, 0, _SEARCHED_S).samples(_SEARCH_RATE)) ** 2
    seconds = power[: len(power) - len(power) % _SEARCH_RATE].reshape(-1, _SEARCH_RATE).sum(axis=1)
    if len(seconds) <= _TYPICAL_S:
        return _measured(path, 0, _TYPICAL_S + 1)
    return _measured(path, int(np.convolve(seconds, np.ones(_TYPICAL_S), "valid").argmax()), _TYPICAL_S)


def sound(excerpt: Excerpt) -> bytes:
    """A WAV at a rate that every browser plays, and at an even level."""
    samples = excerpt.samples(_PLAYED_RATE)
    gain = _PEAK / max(np.abs(samples).max(initial=0), _PEAK / _MOST_GAIN)
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, _PLAYED_RATE, 0, "NONE", ""))
        file.writeframes((gain * samples).astype("<i2").tobytes())
    return content.getvalue()


def spectrogram(excerpt: Excerpt, top_hz: int) -> bytes:
    """A PNG from 0 to `top_hz`, shaded from the usual level of the background to the loudest sound."""
    padded = np.pad(excerpt.samples(2 * top_hz), _FFT // 2)
    starts = np.linspace(0, len(padded) - _FFT, _COLUMNS).astype(int)
    frames = padded[starts[:, None] + np.arange(_FFT)] * np.hanning(_FFT)
    level_db = 20 * np.log10(np.abs(np.fft.rfft(frames)).T + 1)
    sounding = level_db[level_db.max(axis=1) > level_db.max() - 70]  # not the bands above the file's own
    low = float(np.median(sounding))
    high = max(float(np.percentile(sounding, 99.95)), low + _LEAST_RANGE_DB)
    image = io.BytesIO()
    quickly = {"compress_level": 1}
    imsave(
        image, level_db, vmin=low, vmax=high, cmap="magma", origin="lower", format="png", pil_kwargs=quickly
    )
    return image.getvalue()
