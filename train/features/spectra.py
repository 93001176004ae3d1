"""Measures where each class's calls lie in the spectrum, and how far they rise above the noise."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from pondear.recordings.audio import reader
from pondear.recordings.labels.records import Recording, Span
from pondear.train.features.presets import BANDS

_ITEMS_PER_CLASS = 8, 24  # the fewest and the most, as `_ITEMS` allows
_ITEMS = 480
_EXCERPT_S = 8.0
_CONTEXT_S = 1.0
_LEAST_QUIET_S = 0.5  # around a call, to tell the noise from it
_FRAMES_PER_SECOND = 64


class CallSpectrum(NamedTuple):
    middle_hz: float  # half of the power that comes and goes lies above here
    high_hz: float  # and a twentieth above here
    rise_db: float  # over the quiet around it; infinite if it was trimmed of that


def _measure(recording: Recording, span: Span, channel: int | None) -> CallSpectrum:
    path, rate = recording.path, min(recording.rate, BANDS[-1].rate)
    start = max(span.start, (span.start + span.end - _EXCERPT_S) / 2)
    end, begin = min(span.end, start + _EXCERPT_S), max(start - _CONTEXT_S, 0)
    samples = reader.read(path, rate, channel=channel, start=begin, end=end + _CONTEXT_S).astype(np.float32)
    size = rate // _FRAMES_PER_SECOND
    frames = np.pad(samples, (0, size - len(samples) % size)).reshape(-1, size)
    power = np.abs(np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * np.hanning(size))) ** 2
    hz = np.fft.rfftfreq(size, 1 / rate)

    first = min(int((start - begin) * _FRAMES_PER_SECOND), len(power) - 1)
    inside = power[first : max(int((end - begin) * _FRAMES_PER_SECOND), first) + 1]
    mean = inside.mean(axis=0)
    varying = np.maximum(mean - 4 * np.quantile(power, 0.3, axis=0), 0) + 0.01 * mean + 1e-9
    middle, high = np.interp([0.5, 0.95], varying.cumsum() / varying.sum(), hz)
    if len(samples) / rate - (end - start) < _LEAST_QUIET_S:
        return CallSpectrum(middle, high, np.inf)

    gate_response = np.sin(np.pi * np.minimum(hz / 12000, 1)) ** 2
    rise = ((inside @ gate_response).max() + 1e-9) / (np.quantile(power @ gate_response, 0.2) + 1e-9)
    return CallSpectrum(middle, high, 10 * np.log10(rise))


def by_class(items: Sequence[tuple[Recording, Span]], channel: int | None) -> list[list[CallSpectrum]]:
    """Measures a sample of each class's calls. It is picked by hash, so the files' names and order do not matter."""

    def shuffled(item: tuple[Recording, Span]) -> int:
        return zlib.crc32(f"{item[0].seconds:.3f} {item[1].start:.2f}".encode())

    most = np.clip(_ITEMS // len({span.label for _, span in items}), *_ITEMS_PER_CLASS)
    picked: dict[str, list[tuple[Recording, Span]]] = defaultdict(list)
    for recording, span in sorted(items, key=shuffled):
        if len(picked[span.label]) < most:
            picked[span.label].append((recording, span))
    tasks = (delayed(_measure)(*item, channel) for chosen in picked.values() for item in chosen)
    done = iter(Parallel(n_jobs=-1, backend="threading")(tasks))
    return [[next(done) for _ in chosen] for chosen in picked.values()]
