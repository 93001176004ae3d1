"""Spectrograms and sounds of typical and of confused events, over the cuts that the gate made."""

import base64
import io
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import soundfile
from markupsafe import Markup
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from scipy import fft

from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.audio import reader
from pondear.train.evaluate import metrics
from pondear.train.evaluate.results import Results
from pondear.train.fit.folds import Indices
from pondear.train.report.mistakes import source_names
from pondear.train.report.page import image_html

_COLUMNS, _ROWS = 480, 128
_RANGE_DB = 60
_PLAYED_RATE = 32000
_LONGEST_PLAYED_S = 10


class Cut(NamedTuple):
    left: float  # as shares of the picture's width
    width: float
    kind: str  # "right" or "wrong" if it would be transmitted, and otherwise empty
    label: str  # all that would be transmitted, or else the likeliest class
    confidence: float  # of the likeliest


class Picture(NamedTuple):
    image: Markup
    player: Markup
    file: str
    start: float  # seconds
    end: float
    ticks: list[tuple[float, float]]  # kilohertz, and the share of the height
    cuts: list[Cut]
    event: Cut  # the one that it is shown for


def spectrogram(samples: NDArray[np.int16], front_end: FrontEnd) -> bytes:
    """Draws a spectrogram as a JPEG, from 0 Hz to the top of the model's band."""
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


def player(samples: NDArray[np.int16]) -> Markup:
    """Returns an `audio` element that holds the sound as MP3, made loud enough to hear."""
    sound, file = samples.astype(np.float32), io.BytesIO()
    sound *= 0.7 / np.abs(sound).max(initial=100)
    soundfile.write(file, sound, _PLAYED_RATE, format="MP3", compression_level=0.7)
    source = "data:audio/mpeg;base64," + base64.b64encode(file.getvalue()).decode()
    return Markup('<audio controls preload="none" src="{}"></audio>').format(source)


class Gallery:
    """Picks events and draws them. Its arrays have a value for each event and item that overlap."""

    def __init__(self, results: Results) -> None:
        self._results, self._names = results, source_names(results)
        shared = results.shared.tocoo()
        self._event, self._seconds = shared.row, shared.data
        self._item, self._truth = results.tests.item[shared.col], results.truth[shared.col]
        self._alone = results.marked.sum(axis=1)[self._event] == 1  # no other class is marked in it
        self._likeliest = results.events.beliefs.argmax(axis=1)[self._event]
        made = metrics.choices(results)
        mistaken = results.items.recording[made.item[~made.right]]
        self._recording = results.events.recording[self._event]
        self._in_mistaken = np.isin(self._recording, mistaken)
        self._picture = cache(self._draw)

    def typical(self, label: int, unlike: Picture | None = None) -> Picture | None:
        """Pictures a clear event of a class, from another recording than `unlike`.

        Its class is the likeliest in it. If possible, its recording is mistaken nowhere, and it gets that label alone.
        Of those, it is the middle one of the surer half.
        """
        among = (self._truth == label) & (self._likeliest == label)
        if unlike:
            among &= np.array(self._names)[self._recording] != unlike.file
        sent = self._results.events.sent
        only_its_label = sent[self._event, label] & (sent.sum(axis=1)[self._event] == 1)
        for better in ~self._in_mistaken, only_its_label:
            among = among & better if (among & better).any() else among
        right = self._clearest(among)
        by_belief = right[np.argsort(self._results.events.beliefs[right, label])]
        return self._picture(by_belief[3 * len(right) // 4]) if len(right) else None

    def nearest_miss(self, label: int) -> Picture | None:
        return self._surest(self._truth == label, label)

    def confused(self, items: Indices, chosen: int) -> Picture | None:
        """Pictures the event most like a class, among the items that were taken for it."""
        among = np.isin(self._item, items)
        return self._surest(among & (self._likeliest == chosen), chosen) or self._surest(among, chosen)

    def doubted(self, item: int, rival: int) -> Picture | None:
        return self._surest((self._item == item) & (self._likeliest == rival), rival)

    def _surest(self, among: NDArray[np.bool_], label: int) -> Picture | None:
        events = self._clearest(among)
        beliefs = self._results.events.beliefs[events, label]
        return self._picture(events[beliefs.argmax()]) if len(events) else None

    def _clearest(self, among: NDArray[np.bool_]) -> Indices:
        """Narrows events to those with one label if any, and to the longer half: a file's last event is a scrap."""
        alone = among & self._alone
        found = np.flatnonzero(alone if alone.any() else among)
        if len(found):
            found = found[self._seconds[found] >= np.median(self._seconds[found])]
        return np.asarray(self._event[found])

    def _draw(self, event: int) -> Picture:
        results, events = self._results, self._results.events
        number, model, times = events.recording[event], events.model[event], events.times
        recording, front_end = results.recordings[number], results.models[model].require_front_end()
        length = max(2.0, 2 * np.ptp(times[event]))
        start = max(0.0, min(times[event].mean() - length / 2, recording.seconds - length))
        end = min(start + length, recording.seconds)
        read = partial(reader.read, recording.path, channel=results.options.channel)
        samples = read(front_end.rate, start=start, end=end)
        in_view = (
            (events.recording == number)
            & (events.model == model)
            & (times[:, 1] > start)
            & (times[:, 0] < end)
        )
        cuts = [self._cut(index, start, end) for index in np.flatnonzero(in_view).tolist()]
        top = front_end.high_hz / 1000
        ticks = [(khz, khz / top) for khz in MaxNLocator(4).tick_values(0, top) if 0 < khz < 0.93 * top]
        image = image_html(spectrogram(samples, front_end), "jpeg", "A spectrogram")
        played = max(start, times[event].mean() - _LONGEST_PLAYED_S / 2)
        sound = read(_PLAYED_RATE, start=played, end=min(end, played + _LONGEST_PLAYED_S))
        return Picture(
            image, player(sound), self._names[number], start, end, ticks, cuts, self._cut(event, start, end)
        )

    def _cut(self, event: int, start: float, end: float) -> Cut:
        events, marked = self._results.events, self._results.marked[event]
        left, right = ((events.times[event] - start) / (end - start)).clip(0, 1)
        sent, kind = np.flatnonzero(events.sent[event]), ""
        if len(sent) and self._results.checkable[event, sent].all():
            kind = "right" if marked[sent].all() else "wrong"
        named = sent if len(sent) else [events.beliefs[event].argmax()]
        label = ", ".join(self._results.labels[index] for index in named)
        return Cut(left, right - left, kind, label, float(events.beliefs[event].max()))
