"""Finds recordings that are copies of each other, even in another format, rate or level."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pondear.recordings.audio.reader import UnreadableAudio, read
from pondear.recordings.labels.records import Recording
from pondear.recordings.parallel import progress

_RATE = 8000
_EXCERPT_SECONDS = 4.0
_LENGTH_SLACK_SECONDS = 0.2  # lossy encoders pad
_FRAME, _HOP, _BANDS = 2048, 512, 25
_EDGES = np.linspace(75, 900, _BANDS + 1).astype(int)  # FFT bins: 290 to 3,500 Hz
_WINDOW = np.hanning(_FRAME).astype(np.float32)
_MOST_DIFFERING_BITS = 0.2  # unrelated audio differs in half
_LEAST_CORRELATION = 0.9
_CROWD = 50  # a hash that this many recordings share tells none apart


def duplicate_pairs(recordings: Sequence[Recording], content_ids: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yields the indices of each original and its copy."""
    finder, index_of = CopyFinder(), {recording.path: index for index, recording in enumerate(recordings)}
    same_bytes: dict[str, int] = {}
    for index, recording in enumerate(progress(recordings, "Looking for duplicates")):
        if (first := same_bytes.setdefault(content_ids[index], index)) != index:
            yield first, index
            continue
        if original := finder.original(recording.path, recording.seconds):
            yield index_of[original], index
        finder.add(recording.path, recording.seconds)


class CopyFinder:
    """Finds the original of a recording among those that were added.

    Copies are as long as each other, and start with the same waveform. A file is decoded only once another
    is about as long, and candidates come from a hash table of spectral fingerprints, so the time is linear.
    """

    def __init__(self) -> None:
        self._seconds: dict[Path, float] = {}
        self._not_hashed: dict[int, list[Path]] = {}  # by length, in steps of the slack
        self._by_hash: dict[int, list[Path]] = defaultdict(list)
        self._fingerprint = cache(_fingerprint)

    def add(self, path: Path, seconds: float) -> None:
        self._seconds[path] = seconds
        self._not_hashed.setdefault(int(seconds / _LENGTH_SLACK_SECONDS), []).append(path)

    def original(self, path: Path, seconds: float) -> Path | None:
        step = int(seconds / _LENGTH_SLACK_SECONDS)
        near = [self._not_hashed[each] for each in (step - 1, step, step + 1) if each in self._not_hashed]
        if not near:
            return None
        for files in near:
            for file in files:
                for value in _hashes(self._fingerprint(file)):
                    self._by_hash[value].append(file)
            files.clear()
        bits = self._fingerprint(path)
        for other in dict.fromkeys(file for value in _hashes(bits) for file in self._by_hash[value][:_CROWD]):
            is_as_long = abs(seconds - self._seconds[other]) <= _LENGTH_SLACK_SECONDS
            if is_as_long and _alike(bits, self._fingerprint(other)) and _same_waveform(path, other):
                return other
        return None


def _excerpt(path: Path) -> NDArray[np.float32]:
    try:
        samples = read(path, _RATE, end=_EXCERPT_SECONDS)
    except UnreadableAudio:
        samples = np.zeros(0, np.int16)
    # The difference removes hum and rumble, which unrelated recordings can share.
    return np.diff(np.pad(samples.astype(np.float32), (0, max(_FRAME + 2 * _HOP - len(samples), 0))))


def _fingerprint(path: Path) -> NDArray[np.bool_]:
    """Tells for each frame and band whether its contrast with the next band grows (Haitsma and Kalker, 2002)."""
    frames = np.lib.stride_tricks.sliding_window_view(_excerpt(path), _FRAME)[::_HOP] * _WINDOW
    power = np.add.reduceat(np.abs(np.fft.rfft(frames)) ** 2, _EDGES, axis=1)[:, :-1]
    return np.asarray(np.diff(np.diff(np.log(power + 1), axis=1), axis=0) > 0)


def _hashes(bits: NDArray[np.bool_]) -> list[int]:
    """Packs each sounding frame's number and bits into one integer."""
    words = (bits @ (1 << np.arange(_BANDS - 1))).tolist()
    return [frame << _BANDS | word for frame, word in enumerate(words) if word]


def _alike(one: NDArray[np.bool_], other: NDArray[np.bool_]) -> bool:
    frames = min(len(one), len(other))
    sounding = one[:frames].any(axis=1) & other[:frames].any(axis=1)
    return bool((one[:frames] != other[:frames])[sounding].mean() <= _MOST_DIFFERING_BITS)


def _same_waveform(path: Path, other_path: Path) -> bool:
    """Whether two files open with the same sound, at any rate or level."""
    one, other = _excerpt(path), _excerpt(other_path)
    size = 1 << (len(one) + len(other)).bit_length()
    correlation = np.fft.irfft(np.fft.rfft(one, size) * np.fft.rfft(other, size).conj(), 4 * size) * 4
    return bool(np.abs(correlation).max() >= _LEAST_CORRELATION * np.linalg.norm(one) * np.linalg.norm(other))
