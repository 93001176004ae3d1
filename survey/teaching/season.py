"""Every stored event of a survey as one array, so that a whole season can be searched at once.

Features are kept as bytes, in twentieths of the season's own deviation. A large survey keeps the array in its
folder `index`, which is rebuilt from the database whenever it is missing or out of date.
"""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.database.analyses import packed_events
from pondear.database.models import shown_model_file
from pondear.database.teaching import Analysed, analysed_recordings
from pondear.node_runtime.files import replacing
from pondear.node_runtime.model.binding import feature_count
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.results.events import Events, front_end_key, judge
from pondear.survey.clips import Clip, clip_of

INDEX = "index"  # in the survey's folder
INDEXED_FROM_HOURS = 100  # less is read from the database in about half a second
_STEPS = 20  # to a deviation
_SAMPLED_RECORDINGS = 400  # for the mean and the deviation
_LEAST_VARIANCE = 0.3  # is added to each before whitening
_BLOCK = 2048  # rows, which fit in the processor's cache

Floats = NDArray[np.floating]
Rows = NDArray[np.intp]


class SeasonIndex(NamedTuple):
    codes: NDArray[np.int8]  # [events, features]
    spans: NDArray[np.int64]  # [events, 2], in samples
    firsts: Rows  # the first row of each recording, and then the count of rows
    scaling: Floats  # [2, features]: the mean and the deviation
    whitening: Floats  # [features, features]: it shrinks the ways in which recordings of one animal differ


class SeasonEvents:
    """The events of the recordings that count, in order. A row is an event."""

    def __init__(self, front_end: FrontEnd, recordings: Sequence[Analysed], index: SeasonIndex) -> None:
        self.front_end, self.recordings = front_end, recordings
        self._codes, self._spans, self._firsts, (self._centre, self._spread), self.whitening = index
        self.recording = np.repeat(np.arange(len(recordings)), np.diff(index.firsts))  # of each row
        self._sites = np.array([each.site for each in recordings], np.intp)
        self._starts = np.array([np.nan if each.start is None else each.start for each in recordings])

    def __len__(self) -> int:
        return len(self._codes)

    @cached_property
    def site(self) -> Rows:
        return self._sites[self.recording]

    @cached_property
    def time(self) -> Floats:
        """When each event began. It is NaN in a recording with no date."""
        return np.asarray(self._starts[self.recording] + self._spans[:, 0] / self.front_end.rate)

    @cached_property
    def _by_sound(self) -> dict[int | None, int]:
        return {each.sound: number for number, each in enumerate(self.recordings)}

    def standardised(self, rows: Rows | slice) -> Floats:
        return np.multiply(self._codes[rows], np.float32(1 / _STEPS), dtype=np.float32)

    def standardise(self, features: NDArray[np.number]) -> Floats:
        """Puts other features on the scale of `standardised`."""
        return np.asarray((features - self._centre) / self._spread, np.float32)

    def features(self, rows: Rows | slice) -> NDArray[np.int16]:
        """Restores features as the front end gave them, to within a fortieth of a deviation."""
        restored = self.standardised(rows) * self._spread + self._centre
        return np.asarray(np.rint(restored).clip(-32767, 32767), np.int16)

    def directions(self, standardised: Floats) -> Floats:
        """Turns features into unit vectors, whose cosine says how alike two sounds are."""
        whitened = standardised @ self.whitening
        return np.asarray(whitened / (np.linalg.norm(whitened, axis=1, keepdims=True) + 1e-9))

    def events(self, rows: Rows) -> Events:
        """Joins rows, which are in order, into one stream in which no evidence carries between recordings."""
        spans = self._spans[rows] + (self.recording[rows, None].astype(np.int64) << 36)
        return Events(spans, self.features(rows), np.ones(len(rows), bool))

    def beliefs(self, model: Model, rows: Rows) -> Floats:
        """Returns a model's beliefs in these rows, which are in order, as [rows, classes]."""
        starts = range(0, max(len(rows), 1), _BLOCK)
        return np.concatenate([beliefs_of(model, self.events(rows[at : at + _BLOCK])) for at in starts])

    def followed(self, rows: Rows) -> Rows:
        """Finds the places in `rows`, which are in order, whose next place holds the next event of that minute."""
        return np.flatnonzero((np.diff(rows) == 1) & (np.diff(self.minute(rows)) == 0))

    def map(self, function: Callable[[Floats], Floats]) -> Floats:
        """Applies a function to all the standardised rows, a block at a time."""
        starts = range(0, max(len(self), 1), _BLOCK)
        return np.concatenate([function(self.standardised(slice(at, at + _BLOCK))) for at in starts])

    def sample(self, most: int) -> Rows:
        """Draws rows from all over the season, always the same ones."""
        return np.sort(np.random.default_rng(0).choice(len(self), min(most, len(self)), replace=False))

    def minute(self, rows: Rows) -> Rows:
        """Numbers rows, so that those from the same minute of one recording are equal."""
        return np.asarray((self.recording[rows] << 20) + self._spans[rows, 0] // (60 * self.front_end.rate))

    def rows_in(self, sound: int | None, start: float, end: float) -> Rows:
        """Finds the events of a recording's sound that lie mostly within a stretch of it."""
        if (number := self._by_sound.get(sound)) is None:
            return np.zeros(0, np.intp)
        first, last = self._firsts[number : number + 2]
        starts, ends = self._spans[first:last].T / self.front_end.rate
        shared = np.minimum(ends, end) - np.maximum(starts, start)
        return np.asarray(first + np.flatnonzero(shared >= 0.6 * (ends - starts)))

    def clip(self, db: sqlite3.Connection, row: int, label: str | None, confidence: float | None) -> Clip:
        """Makes a clip of an event, with the stretch that a detection of it has."""
        source = self.recordings[self.recording[row]]
        start, end = (self._spans[row] / self.front_end.rate).clip(max=source.seconds).round(4).tolist()
        return clip_of(db, source.recording, start, end, label, confidence, source.site)


def beliefs_of(model: Model, events: Events) -> NDArray[np.float32]:
    return np.asarray(judge(model, events).beliefs / np.float32(1 << 15), np.float32)


def load_season(db: sqlite3.Connection, folder: Path, front_end: FrontEnd) -> SeasonEvents:
    """Reads the season's index, or builds it."""
    recordings = analysed_recordings(db, front_end_key(front_end))
    if _is_large(recordings):
        return SeasonEvents(front_end, recordings, _kept_index(db, folder, recordings, front_end))
    return SeasonEvents(front_end, recordings, _build(db, recordings, front_end))


def keep_index(db: sqlite3.Connection, folder: Path) -> None:
    """Brings a large survey's index up to date, so that the first search need not wait for it."""
    if (model := shown_model_file(db)) and (front_end := model.front_end):
        recordings = analysed_recordings(db, front_end_key(front_end))
        if _is_large(recordings):
            _kept_index(db, folder, recordings, front_end)


def _is_large(recordings: Sequence[Analysed]) -> bool:
    """Whether an index is worth keeping. A short recording takes as long to read as one of a minute."""
    return sum(max(each.seconds, 60) for each in recordings) >= INDEXED_FROM_HOURS * 3600


def _kept_index(
    db: sqlite3.Connection, folder: Path, recordings: Sequence[Analysed], front_end: FrontEnd
) -> SeasonIndex:
    """Reads the index from the survey's folder, or builds and saves it if these recordings have none."""
    identities = np.array([(each.analysis, each.recording, each.seconds) for each in recordings])
    described = front_end_key(front_end).encode() + identities.tobytes()
    name = hashlib.blake2b(described, digest_size=8).hexdigest()
    paths = [folder / INDEX / f"{name}.{part}.npy" for part in SeasonIndex._fields]
    try:
        return SeasonIndex._make(np.asarray(np.load(path, mmap_mode="r")) for path in paths)
    except (OSError, ValueError, EOFError):
        index = _build(db, recordings, front_end)
        with suppress(OSError):  # on a disk that is full or locked, it is built each time
            _save(index, paths)
        return index


def _save(index: SeasonIndex, paths: list[Path]) -> None:
    for part, path in zip(index, paths, strict=True):
        with replacing(path) as partial, partial.open("wb") as file:
            np.save(file, np.asarray(part))
    for field in SeasonIndex._fields:
        for stale in set(paths[0].parent.glob(f"*.{field}.npy")) - set(paths):
            stale.unlink()


def _build(db: sqlite3.Connection, recordings: Sequence[Analysed], front_end: FrontEnd) -> SeasonIndex:
    width = feature_count(front_end)

    def audible(some: Sequence[Analysed]) -> Iterator[tuple[NDArray[np.int16], NDArray[np.int64]]]:
        for each in some:
            events = Events.unpack(packed_events(db, each.analysis)[0])
            yield events.features.reshape(-1, width)[events.audible], events.spans[events.audible]

    sampled = recordings[:: len(recordings) // _SAMPLED_RECORDINGS + 1]
    parts = [features[:: len(features) // 100 + 1] for features, _ in audible(sampled) if len(features)]
    sample = np.concatenate(parts or [np.zeros((1, width), np.int16)])
    centre, spread = np.float32(sample.mean(axis=0)), np.float32(np.maximum(sample.std(axis=0), _STEPS / 4))
    codes, spans = [np.zeros((0, width), np.int8)], [np.zeros((0, 2), np.int64)]
    for features, its_spans in audible(recordings):
        codes.append(np.rint((features - centre) * (_STEPS / spread)).clip(-127, 127).astype(np.int8))
        spans.append(its_spans)
    firsts = np.cumsum([len(each) for each in spans])
    variation = variation_of(front_end, sample) / spread
    sizes, axes = np.linalg.eigh(variation.T @ variation / len(variation))
    whitening = np.asarray(axes / np.sqrt(sizes + _LEAST_VARIANCE), np.float32)
    scaling = np.array([centre, spread])
    return SeasonIndex(np.concatenate(codes), np.concatenate(spans), firsts, scaling, whitening)


def variation_of(front_end: FrontEnd, events: NDArray[np.number]) -> Floats:
    """Returns samples of how one animal's features vary: in the built-in wildlife, or else from event to event."""
    from pondear.train.features import wildlife
    from pondear.train.fit.verdicts import deviations

    if known := wildlife.load(front_end, ()):
        return deviations(known.features, known.subject[known.clip])
    return deviations(events, np.arange(len(events)) // 2)
