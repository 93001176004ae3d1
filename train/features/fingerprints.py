"""Lets a model recognise the data that it was trained on, without holding any of it.

A recording is known by its content id, which survives renaming, and by marks of its sound, which also survive
re-encoding, a change of level and cutting. A mark is 128 bits that describe the half second around a loud moment:
whether the contrast between neighbouring bands grows or shrinks (Haitsma and Kalker, 2002).
"""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

from pondear.node_runtime.clip_tag import clip_tag
from pondear.recordings.audio.levels import Floats
from pondear.recordings.audio.provenance import content_id
from pondear.recordings.audio.reader import probe
from pondear.recordings.labels.records import FeatureTable

RATE = 8000
MARK_BYTES = 16
_ID_BYTES = 6
_MOST_IDS = 8192
_MOST_MARKS = 8192
_BAND_HZ = (300, 3400)
_STRETCH = 60 * RATE  # samples that are searched for loud moments at once
_ENVELOPE_HOP = 16
_ENVELOPE_WIDTH = 4  # the deviation of its smoothing, in hops
_KEPT_APART_S = 1.0  # a model keeps a mark where nothing this near is louder
_TRIED_APART_S = 0.25  # a test recording gives more, since encoding and cutting change which is loudest
_FRAME, _FRAMES = 512, 9
_FRAME_STARTS = _FRAME * 3 // 4 * (np.arange(_FRAMES) - _FRAMES // 2) - _FRAME // 2  # from the loud moment
_EDGES = np.linspace(*_BAND_HZ, 18) * _FRAME // RATE  # FFT bins; 17 bands give 16 bits a frame
_LEAST_BITS = 80  # that are not digital silence, in a mark that is worth keeping
# The cosine of two marks, as vectors of 1 and -1. One speaker who repeats a word reaches 0.7.
_LEAST_LIKENESS = 0.72

Marks = NDArray[np.uint8]  # [marks, MARK_BYTES]


class Fingerprints(NamedTuple):
    """What a model keeps of its training data."""

    ids: frozenset[bytes]
    marks: Marks

    def to_json(self) -> dict[str, str]:
        ids = b"".join(sorted(self.ids))
        return {
            "ids": base64.b64encode(ids).decode(),
            "marks": base64.b64encode(self.marks.tobytes()).decode(),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Fingerprints":
        ids, marks = base64.b64decode(stored["ids"]), base64.b64decode(stored["marks"])
        each = frozenset(ids[start : start + _ID_BYTES] for start in range(0, len(ids), _ID_BYTES))
        return cls(each, np.frombuffer(marks, np.uint8).reshape(-1, MARK_BYTES))

    def has_sound(self, marks: Marks) -> bool:
        """Says whether any of these marks matches one of the training sound's."""
        known = _signs(self.marks)
        blocks = (marks[start : start + 512] for start in range(0, len(marks), 512))
        least = _LEAST_LIKENESS * 8 * MARK_BYTES
        return any((_signs(block) @ known.T >= least).any() for block in blocks)


def recording_ids(path: Path) -> set[bytes]:
    """Returns a file's content id. For one of pondear's clips, it adds that of the recording it was cut from."""
    tag = clip_tag(probe(path).comment)
    names = [content_id(path), tag.source] if tag else [content_id(path)]
    return {bytes.fromhex(name)[:_ID_BYTES] for name in names}


def row_ids(table: FeatureTable) -> list[bytes]:
    """Hashes each row, in a way that ignores the order of the columns and how the numbers are spelled."""
    columns = sorted(range(len(table.columns)), key=lambda column: table.columns[column].casefold())
    rows = (table.values[:, columns] + 0.0).tolist()  # adding zero removes the sign of -0.0
    texts = (" ".join(f"{value:.5g}" for value in row) for row in rows)
    return [hashlib.sha256(text.encode()).digest()[:_ID_BYTES] for text in texts]


def gather(ids: Iterable[bytes], marks: Sequence[Marks] = ()) -> Fingerprints:
    """Keeps as many of the recordings' ids and marks as a model may hold. The longest are thinned first."""
    place = np.concatenate([np.zeros(0), *(np.random.default_rng(0).permutation(len(own)) for own in marks)])
    kept = np.sort(np.argsort(place, kind="stable")[:_MOST_MARKS])
    every = np.concatenate([np.zeros((0, MARK_BYTES), np.uint8), *marks])
    return Fingerprints(frozenset(sorted(set(ids))[:_MOST_IDS]), every[kept])


class Fingerprinter:
    """Collects the marks of a recording while its blocks pass through `watch`."""

    def __init__(self, rate: int, *, to_keep: bool) -> None:
        self._resampler = soxr.ResampleStream(rate, RATE, 1, dtype="float32", quality="LQ")
        self._apart_s = _KEPT_APART_S if to_keep else _TRIED_APART_S
        self.marks: Marks = np.zeros((0, MARK_BYTES), np.uint8)

    def watch(self, blocks: Iterable[NDArray[np.int16]]) -> Iterator[NDArray[np.int16]]:
        pending, marks = [], []
        for block in blocks:
            pending.append(self._resampler.resample_chunk(block.astype(np.float32)))
            if sum(map(len, pending)) >= _STRETCH:
                marks.append(_marks_of(np.concatenate(pending), self._apart_s))
                pending = []
            yield block
        pending.append(self._resampler.resample_chunk(np.zeros(0, np.float32), last=True))
        self.marks = np.concatenate([*marks, _marks_of(np.concatenate(pending), self._apart_s)])


def _signs(marks: Marks) -> Floats:
    return np.unpackbits(marks, axis=1).astype(np.float32) * 2 - 1


def _loud_moments(sound: Floats, apart_s: float) -> NDArray[np.intp]:
    """Returns the samples at which the envelope is higher than anywhere near."""
    hops = sound[: len(sound) // _ENVELOPE_HOP * _ENVELOPE_HOP].reshape(-1, _ENVELOPE_HOP)
    envelope = ndimage.gaussian_filter1d(np.square(hops).sum(axis=1), _ENVELOPE_WIDTH)
    highest = ndimage.maximum_filter1d(envelope, 2 * round(apart_s * RATE / _ENVELOPE_HOP) + 1)
    return np.flatnonzero((envelope == highest) & (envelope > 1)) * _ENVELOPE_HOP


def _marks_of(sound: Floats, apart_s: float) -> Marks:
    margin = -_FRAME_STARTS[0]
    sound = np.diff(np.pad(sound, margin + _ENVELOPE_HOP))  # which removes hum and rumble
    starts = _loud_moments(sound, apart_s)[:, None] + _FRAME_STARTS
    starts = starts[(starts[:, 0] >= 0) & (starts[:, -1] + _FRAME <= len(sound))]
    frames = np.lib.stride_tricks.sliding_window_view(sound, _FRAME)[starts]
    spectra = fft.rfft(frames * signal.windows.hann(_FRAME).astype(np.float32))
    power = np.add.reduceat(np.square(np.abs(spectra)), _EDGES.astype(int), axis=2)[..., :-1]
    change = np.diff(np.diff(np.log(power + 1), axis=2), axis=1).reshape(len(starts), 8 * MARK_BYTES)
    return np.packbits(change[np.count_nonzero(change, axis=1) >= _LEAST_BITS] > 0, axis=1)
