"""Synthesises what a pond holds and single recordings lack: several species at once, dense choruses, faint calls.

Each example names the items that went into it, so that a network learns only those of its own training fold.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import signal

from pondear.node_runtime.model.file import BACKGROUND
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.audio import reader
from pondear.recordings.audio.levels import Floats
from pondear.recordings.labels.records import Recording, Span
from pondear.recordings.parallel import progress, run_all
from pondear.recordings.results.events import find_events
from pondear.train.features import augmentation
from pondear.train.features.augmentation import decibels
from pondear.train.features.examples import Examples, Source
from pondear.train.features.items import spans_of
from pondear.train.options import Options

_SOURCE_S = 12.0  # read from a recording
_MOST_SOURCES_PER_CLASS, _MOST_SOURCES = 40, 840
_MOST_BACKGROUNDS = 800
_HELD_SAMPLES = 220e6
_MARKS_PER_SECOND = 50
_CAST = 18  # callers that are made ready at once, and then mixed in many ways
_WINDOW_CASTS, _CALL_CASTS = 5, 12  # for each class; a cast of single calls holds less sound
_FEWEST_CASTS, _MOST_CASTS = 30, 180
_CASTS_PER_TASK = 6
_CALLERS_IN_A_CHORUS = (4, 25)
_SHIFT = (1.5, 2.5)


_EACH_CAST = {
    Source.TOGETHER: 24,
    Source.DENSE: 6,
    Source.FAINT: 12,
    Source.SHIFTED: 4,
    Source.MIXED_BACKGROUND: 6,
}


class _Place(NamedTuple):
    item: int
    recording: int
    start: float
    end: float


class _Track(NamedTuple):
    sound: NDArray[Any]  # float32, or float16 while it waits
    marks: NDArray[np.bool_]  # [fiftieths of a second, classes]
    sources: tuple[int, ...]

    def over(self, other: "_Track", gain: np.float32) -> "_Track":
        sources = tuple(dict.fromkeys(self.sources + other.sources))
        return _Track(self.sound + gain * other.sound, self.marks | other.marks, sources)


class _Mixer:
    """Makes clips of two events' length, or of two seconds."""

    def __init__(self, front_end: FrontEnd, windowed: bool, rng: np.random.Generator) -> None:
        self.rate, self.windowed, self.rng = front_end.rate, windowed, rng
        self.steps = math.ceil(max(2 * front_end.longest_s, 2) * _MARKS_PER_SECOND) + 1
        self.length = self.steps * self.rate // _MARKS_PER_SECOND

    def stretched(self, track: _Track, stretch: float) -> _Track:
        """Cuts a random part of a track, loops it if it is short, and makes it `stretch` times as slow."""
        spare = len(track.marks) - math.ceil(self.steps / stretch)
        first = int(self.rng.integers(spare + 1 if spare >= 0 else len(track.marks)))
        start = first * self.rate // _MARKS_PER_SECOND
        part = augmentation.looped(track.sound, start, math.ceil(self.length / stretch))
        sound = augmentation.looped(augmentation.slowed(part, stretch), 0, self.length)
        steps = (first + np.arange(self.steps) / stretch).astype(int) % len(track.marks)
        return _Track(sound, track.marks[steps], track.sources)

    def voice(self, source: _Track, stretch: float) -> _Track:
        """Alters a track to sound like another individual at another site, with unit power."""
        track = self.stretched(source, stretch)
        sound = augmentation.coloured(_unit(track.sound), self.rate, self.rng, self.windowed)
        return track._replace(sound=_unit(sound))

    def delayed(self, track: _Track) -> _Track:
        steps = int(self.rng.integers(self.steps))
        sound = np.roll(track.sound, steps * self.rate // _MARKS_PER_SECOND)
        return _Track(sound, np.roll(track.marks, steps, axis=0), track.sources)

    def chorus(self, track: _Track, callers: int) -> _Track:
        others = [self.stretched(track, self.speed(0.07)) for _ in range(min(callers - 1, 3))]
        for caller in range(callers - 1):
            track = track.over(self.delayed(others[caller % len(others)]), decibels(self.rng, -10, 0))
        return track._replace(sound=_unit(track.sound))

    def speed(self, spread: float) -> float:
        return math.exp(self.rng.uniform(-spread, spread))

    def clips(
        self, calls: Sequence[_Track], backgrounds: Sequence[_Track]
    ) -> Iterator[tuple[Source, _Track]]:
        rng = self.rng
        callers = [self.voice(source, self.speed(0.12)) for source in calls]
        if self.windowed:
            callers = [self.chorus(each, 2) if rng.random() < 0.4 else each for each in callers]
        others = [self.voice(source, augmentation.background_stretch(rng)) for source in backgrounds]
        for kind, count in _EACH_CAST.items():
            for _ in range(count):
                if track := self._clip(kind, calls, callers, others):
                    yield kind, track

    def _clip(
        self, kind: Source, calls: Sequence[_Track], callers: Sequence[_Track], others: Sequence[_Track]
    ) -> _Track | None:
        rng = self.rng

        def any_of(tracks: Sequence[_Track]) -> _Track:
            return tracks[int(rng.integers(len(tracks)))]

        if kind == Source.TOGETHER:
            track = self.delayed(any_of(callers))
            track = track._replace(sound=track.sound * decibels(rng, -8, 0))
            for _ in range(rng.choice([1, 1, 2])):
                track = track.over(self.delayed(any_of(callers)), decibels(rng, -8, 0))
            if others and rng.random() < 0.3:
                track = track.over(any_of(others), decibels(rng, -17, -4))
            return track
        if kind == Source.DENSE and self.windowed:
            return self.chorus(any_of(callers), int(rng.integers(*_CALLERS_IN_A_CHORUS)))
        if kind == Source.FAINT:
            track = any_of(callers)
            if others and rng.random() < 0.7:
                return track.over(any_of(others), decibels(rng, -10, 5))
            noise = augmentation.stock_noise(rng, self.length) * decibels(rng, -8, 4)
            return track._replace(sound=track.sound + noise)
        if kind == Source.SHIFTED:
            track = self.voice(any_of(calls), rng.uniform(*_SHIFT) ** rng.choice([-1, 1]))
            return track._replace(marks=np.zeros_like(track.marks))
        if kind == Source.MIXED_BACKGROUND and others:
            if rng.random() < 0.4:
                return self.chorus(any_of(others), int(rng.integers(3, 10)))
            return any_of(others).over(any_of(others), decibels(rng, -10, 0))
        return None


def _unit(sound: Floats) -> Floats:
    return sound / np.float32(sound.std() + 1e-9)


def _without_rumble(samples: NDArray[np.int16], front_end: FrontEnd) -> Floats:
    """Filters out what lies below the band, which would otherwise count towards the loudness."""
    edge_hz = max(0.8 * front_end.low_hz, 10)
    high_pass = signal.butter(2, edge_hz, "highpass", fs=front_end.rate, output="sos").astype(np.float32)
    # A trace of noise keeps the filter's state from decaying into denormal numbers, which are slow.
    trace = np.float32(1e-2) * augmentation.stock_noise(np.random.default_rng(0), len(samples))
    return np.asarray(signal.sosfilt(high_pass, samples - np.float32(samples.mean()) + trace))


def _track(source: _Track, rate: int, windowed: bool, rng: np.random.Generator) -> _Track:
    """Pads a track to a whole number of marks, and adds a pause after a lone call."""
    pause = 0 if windowed else round(rng.uniform(0.3, 1) * _MARKS_PER_SECOND)
    marks = np.pad(source.marks, ((0, pause), (0, 0)))
    sound = np.pad(
        source.sound.astype(np.float32), (0, len(marks) * rate // _MARKS_PER_SECOND + 1 - len(source.sound))
    )
    return _Track(sound, marks, source.sources)


_Cast = tuple[list[_Track], list[_Track]]  # the callers and the backgrounds


def _mix(front_end: FrontEnd, windowed: bool, seed: int, task: tuple[int, list[_Cast]]) -> list[Examples]:
    number, casts = task
    rng = np.random.default_rng([seed, number, 2])
    mixer, made = _Mixer(front_end, windowed, rng), []
    for cast in casts:
        calls, backgrounds = ([_track(each, front_end.rate, windowed, rng) for each in part] for part in cast)
        for kind, track in mixer.clips(calls, backgrounds):
            samples = augmentation.recorded(track.sound, front_end.rate, rng)
            bounds, features, _ = find_events(front_end, [samples])
            steps = bounds * _MARKS_PER_SECOND // front_end.rate
            marked = np.pad(track.marks.cumsum(axis=0), ((1, 1), (0, 0)), "edge")
            marked[0] = 0
            present = marked[steps[:, 1] + 1] - marked[steps[:, 0]] > 1
            # Time that nobody marked may hold any class.
            kept = present.any(axis=1) | (kind in (Source.SHIFTED, Source.MIXED_BACKGROUND))
            present[:, -1] = ~present.any(axis=1)  # background
            frequency = np.sqrt(np.diff(bounds)[:, 0] / front_end.rate)
            made.append(
                Examples.of(features, present, kind, items=[track.sources], frequency=frequency).where(kept)
            )
    return [Examples.joined(made)] if made else []


def _places(recordings: Sequence[Recording], rng: np.random.Generator) -> dict[str, list[_Place]]:
    """Samples excerpts of each class, so that a long item counts for little more than a short one."""
    found: dict[str, list[tuple[float, _Place]]] = {}
    pairs = ((number, r, span) for number, r in enumerate(recordings) for span in spans_of(r))
    for item, (number, recording, span) in enumerate(pairs):
        length = span.end - span.start
        if span.label == BACKGROUND and (length < 1 or recording.absent):
            continue
        low, high = (span.start, span.end) if span.label == BACKGROUND else (0.0, recording.seconds)
        count = math.ceil(math.sqrt(length / _SOURCE_S)) + (length > _SOURCE_S)
        for middle in span.start + length * (np.arange(count) + 0.5) / count:
            start = max(low, min(middle - _SOURCE_S / 2, high - _SOURCE_S))
            place = _Place(item, number, start, min(start + _SOURCE_S, high))
            found.setdefault(span.label, []).append((rng.random(), place))
    a_class = min(_MOST_SOURCES_PER_CLASS, math.ceil(_MOST_SOURCES / max(len(found), 1)))
    most = {label: _MOST_BACKGROUNDS if label == BACKGROUND else a_class for label in found}
    return {label: [place for _, place in sorted(each)[: most[label]]] for label, each in found.items()}


def _marks(spans: Sequence[Span], start: float, steps: int, labels: Sequence[str]) -> NDArray[np.bool_]:
    marks = np.zeros((steps, len(labels)), bool)
    for span in spans:
        if span.label != BACKGROUND and span.end > start:
            first = max(int((span.start - start) * _MARKS_PER_SECOND), 0)
            marks[first : math.ceil((span.end - start) * _MARKS_PER_SECOND), labels.index(span.label)] = True
    return marks


def synthesise(
    recordings: Sequence[Recording],
    labels: Sequence[str],
    front_end: FrontEnd,
    windowed: bool,
    options: Options,
    scheduler: str | None,
) -> list[Examples]:
    rng = np.random.default_rng([options.seed, 2])
    places = _places(recordings, rng)
    backgrounds = places.pop(BACKGROUND, [])
    classes = list(places.values())

    @lru_cache(maxsize=int(_HELD_SAMPLES / _SOURCE_S / front_end.rate))
    def read(place: _Place) -> _Track | None:
        recording, rate = recordings[place.recording], front_end.rate
        samples = reader.read(recording.path, rate, channel=options.channel, start=place.start, end=place.end)
        if not samples.any():
            return None
        steps = math.ceil(len(samples) * _MARKS_PER_SECOND / rate)
        marks = _marks(spans_of(recording), place.start, steps, labels)
        # Many are held at once, so in 16 bits. A quarter of the level keeps them in range.
        return _Track((_without_rumble(samples, front_end) / 4).astype(np.float16), marks, (place.item,))

    def draw(pools: Sequence[Sequence[_Place]]) -> list[_Track]:
        chosen = [pool[int(rng.integers(len(pool)))] for pool in pools]
        sources = Parallel(n_jobs=-1, backend="threading")(map(delayed(read), chosen))
        return [source for source in sources if source]

    def casts() -> Iterator[_Cast]:
        for _ in range(_CASTS_PER_TASK):
            order = np.resize(rng.permutation(len(classes)), _CAST)
            if calls := draw([classes[index] for index in order]):
                yield calls, draw([backgrounds] * _CAST if backgrounds else [])

    each_class = _WINDOW_CASTS if windowed else _CALL_CASTS
    wanted = np.clip(each_class * len(classes), _FEWEST_CASTS, _MOST_CASTS) if classes else 0
    count = math.ceil(wanted / _CASTS_PER_TASK)
    tasks = ((number, list(casts())) for number in range(count))
    done = run_all(partial(_mix, front_end, windowed, options.seed), tasks, scheduler=scheduler)
    return [part for parts in progress(done, "Mixing", count) for part in parts]
