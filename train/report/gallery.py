"""Spectrograms of typical and of confused events, over the cuts that the gate made."""

import io
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from scipy import fft

from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.audio import reader
from pondear.train.features.corpus import Corpus, FeatureSet
from pondear.train.fit.folds import Indices
from pondear.train.fit.verdicts import Verdicts, truths
from pondear.train.report.page import image_html

_COLUMNS, _ROWS = 480, 128
_RANGE_DB = 60


class Judged(NamedTuple):
    """One model's verdicts on the events of some items' recordings."""

    feature_set: FeatureSet
    items: Indices
    verdicts: Verdicts


class Cut(NamedTuple):
    left: float  # as shares of the picture's width
    width: float
    kind: str  # "right" or "wrong" if it would be transmitted, and otherwise empty
    label: str
    confidence: float


class Picture(NamedTuple):
    image: Markup
    file: str
    start: float  # seconds
    end: float
    ticks: list[tuple[float, float]]  # kilohertz, and the share of the height
    cuts: list[Cut]
    event: Cut  # the one that it is shown for


class _Events(NamedTuple):
    """Each event, once for every item that it overlaps."""

    part: Indices  # which `Judged`
    event: Indices  # of its verdicts
    item: Indices
    truth: Indices
    alone: NDArray[np.bool_]  # no other class is marked in it
    seconds: NDArray[np.float64]  # shared with the item
    label: Indices
    confidence: NDArray[np.float64]
    belief: NDArray[np.float64]  # in the item's label


def file_names(corpus: Corpus) -> list[str]:
    """Each recording's path below the folder that holds them all."""
    root = os.path.commonpath([recording.path.parent for recording in corpus.recordings] or [Path()])
    return [recording.path.relative_to(root).as_posix() for recording in corpus.recordings]


def spectrogram(samples: NDArray[np.int16], front_end: FrontEnd) -> bytes:
    """A JPEG from 0 Hz to the top of the model's band."""
    size = max(front_end.frame, 2 * _ROWS)
    sound = np.pad(samples.astype(np.float32), size // 2)
    places = np.linspace(0, len(sound) - size, 4 * _COLUMNS).astype(int)
    frames = np.lib.stride_tricks.sliding_window_view(sound, size)[places]
    frames = (frames - frames.mean(axis=1, keepdims=True)) * np.hanning(size).astype(np.float32)
    power = (np.abs(fft.rfft(frames)) ** 2).reshape(_COLUMNS, 4, -1).mean(axis=1)
    level = 10 * np.log10(power[:, : size * front_end.high_hz // front_end.rate + 1].T + 1e-3)
    top = np.quantile(level, 0.9995)
    floor = min(max(np.quantile(level, 0.3), top - _RANGE_DB), top - 12)
    picture = io.BytesIO()
    imsave(picture, level, vmin=floor, vmax=top, cmap="bone_r", origin="lower", format="jpeg")
    return picture.getvalue()


class Gallery:
    """Picks events and draws them. An event is a row of `self._events`."""

    def __init__(self, corpus: Corpus, judged: Sequence[Judged]) -> None:
        self._corpus, self._judged, self._names = corpus, judged, file_names(corpus)
        self._drawn: dict[int, Picture] = {}

    @cached_property
    def _events(self) -> _Events:
        parts = []
        for number, (feature_set, items, said) in enumerate(self._judged):
            shared = feature_set.events.shared[said.rows][:, items].tocoo()
            event, item = shared.row, items[shared.col]
            truth = feature_set.items.label[item]
            marked = truths(
                feature_set.events, said.rows, feature_set.items.label, items, len(feature_set.labels)
            )
            alone = marked.sum(axis=1)[event] == 1
            verdict = (said.label[event], said.confidence[event], said.beliefs[event, truth])
            parts.append((np.full(len(event), number), event, item, truth, alone, shared.data, *verdict))
        return _Events(*map(np.concatenate, zip(*parts, strict=True)))

    def typical(self, label: int) -> Picture | None:
        """Of the events labelled right, the middle one of the surer half; or else the nearest miss."""
        events = self._events
        own = self._clearest(events.truth == label)
        if len(right := self._clearest((events.truth == label) & (events.label == label))):
            return self._picture(right[np.argsort(events.confidence[right])[3 * len(right) // 4]])
        return self._picture(own[events.belief[own].argmax()]) if len(own) else None

    def confused(self, truth: int, chosen: int) -> Picture | None:
        return self._surest((self._events.truth == truth) & (self._events.label == chosen))

    def doubted(self, item: int, rival: int) -> Picture | None:
        return self._surest((self._events.item == item) & (self._events.label == rival))

    def _surest(self, among: NDArray[np.bool_]) -> Picture | None:
        found = self._clearest(among)
        return self._picture(found[self._events.confidence[found].argmax()]) if len(found) else None

    def _clearest(self, among: NDArray[np.bool_]) -> Indices:
        """Prefers events with one label, and the longer half of those: a file's last event is a scrap."""
        found = np.flatnonzero(alone if (alone := among & self._events.alone).any() else among)
        seconds = self._events.seconds[found]
        return found[seconds >= np.median(seconds)] if len(found) else found

    def _picture(self, row: int) -> Picture:
        if row not in self._drawn:
            self._drawn[row] = self._draw(self._judged[self._events.part[row]], self._events.event[row])
        return self._drawn[row]

    def _draw(self, judged: Judged, event: int) -> Picture:
        feature_set, items, said = judged
        front_end, heard = feature_set.front_end, feature_set.events
        assert front_end
        number, times = heard.recording[said.rows[event]], heard.bounds[said.rows] / front_end.rate
        recording = self._corpus.recordings[number]
        length = max(2.0, 2 * np.ptp(times[event]))
        start = max(0.0, min(times[event].mean() - length / 2, recording.seconds - length))
        end = min(start + length, recording.seconds)
        samples = reader.read(
            recording.path, front_end.rate, channel=self._corpus.options.channel, start=start, end=end
        )
        shown = np.flatnonzero(
            (heard.recording[said.rows] == number) & (times[:, 1] > start) & (times[:, 0] < end)
            | (np.arange(len(times)) == event)
        )
        marked = truths(heard, said.rows[shown], feature_set.items.label, items, len(feature_set.labels))
        cuts = {}
        for index, true in zip(shown, marked, strict=True):
            (left, right), label = ((times[index] - start) / (end - start)).clip(0, 1), said.label[index]
            kind = ("right" if true[label] else "wrong") if said.accepted[index] and true.any() else ""
            cuts[int(index)] = Cut(
                left, right - left, kind, feature_set.labels[label], said.confidence[index]
            )
        top = front_end.high_hz / 1000
        ticks = [(khz, khz / top) for khz in MaxNLocator(4).tick_values(0, top) if 0 < khz < 0.93 * top]
        image = image_html(spectrogram(samples, front_end), "jpeg", "A spectrogram")
        return Picture(image, self._names[number], start, end, ticks, list(cuts.values()), cuts[event])
