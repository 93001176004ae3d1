"""Plays held-out recordings to a model as a pond would: alone, together, in a chorus and in noise.

The mixtures are synthetic. Each goes through the int8 core at the model's own thresholds.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from enum import StrEnum
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

import numpy as np
import soxr
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import fft, signal

from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.audio import reader
from pondear.recordings.audio.levels import FULL_SCALE, Floats, to_int16
from pondear.recordings.labels.records import Recording
from pondear.train.evaluate import excerpts
from pondear.train.evaluate.excerpts import Excerpt

T = TypeVar("T")
CALLERS = 12  # in a dense chorus
MOST_EXCERPTS = 400
MOST_SAMPLES = 40e6  # of excerpts: 42 minutes at 16 kHz
_CHORUS_SPEEDS = (0.96, 0.985, 1.015, 1.04)
_CHORUS_RANGE_DB = 10  # from the nearest caller to the furthest
_DRAWS = 2  # of the other classes in a pair or a trio, for each excerpt
_MOST_NOISES = 20
_NOISE_LOOP = 1 << 17


class Scene(StrEnum):
    ALONE = "alone"
    PAIRS = "pairs"
    TRIOS = "trios"
    CHORUS = "chorus"
    FAINT = "faint"
    LEFT_OUT = "left_out"  # alone, and of a class that the model was not trained on


class ScenePlayback(NamedTuple):
    """What a model transmitted for one excerpt in one scene."""

    scene: Scene
    excerpt: Excerpt
    present: frozenset[str]  # the classes that were played
    named: frozenset[str]  # those that were transmitted at least once

    @property
    def found(self) -> bool:
        return self.excerpt.label in self.named

    @property
    def misnamed(self) -> bool:
        return bool(self.named - self.present)


class _Sound(NamedTuple):
    excerpt: Excerpt
    samples: NDArray[np.int16]


def sample(recordings: Sequence[Recording], rate: int, *, seed: int = 0, share: float = 1.0) -> list[Excerpt]:
    """Picks as many excerpts of the recordings' classes as this share of one evaluation's work allows."""
    ordered = excerpts.of_classes(recordings, np.random.default_rng(seed))[
        : max(1, int(share * MOST_EXCERPTS))
    ]
    samples = np.cumsum([excerpt.seconds * rate for excerpt in ordered])
    return ordered[: max(1, int(np.searchsorted(samples, share * MOST_SAMPLES, "right")))]


def play(
    model: Model,
    held_out: Sequence[Excerpt],
    *,
    noise: Sequence[Excerpt] = (),
    left_out: Collection[str] = (),
    seed: int = 0,
    channel: int | None = None,
) -> list[ScenePlayback]:
    """Plays each excerpt in each scene that the others allow.

    A faint call is set in `noise`, or in pink noise if there is none. `left_out` names classes that the model has
    an output for but was not trained on. Those, and classes that it lacks, are only played alone.
    """
    known = set(model.labels) - set(left_out)
    heard = hear_scenes(
        model.require_front_end(), known, held_out, partial(transmitted, model), noise, seed, channel
    )
    return [
        ScenePlayback(scene, excerpt, present, frozenset(sent & known))
        for scene, excerpt, present, sent in heard
    ]


def hear_scenes(
    front_end: FrontEnd,
    known: set[str],
    held_out: Sequence[Excerpt],
    hear: Callable[[NDArray[np.int16]], T],
    noise: Sequence[Excerpt] = (),
    seed: int = 0,
    channel: int | None = None,
) -> list[tuple[Scene, Excerpt, frozenset[str], T]]:
    """Makes each scene of each excerpt, and returns the classes in it and what `hear` makes of its audio."""

    def read(excerpt: Excerpt) -> _Sound:
        path, start, end = excerpt.recording.path, excerpt.start, excerpt.end
        return _Sound(excerpt, reader.read(path, front_end.rate, channel=channel, start=start, end=end))

    def play_one(number: int, sound: _Sound) -> list[tuple[Scene, Excerpt, frozenset[str], T]]:
        rng = np.random.default_rng([seed, number])
        if sound.excerpt.label in known:
            scenes = list(_scenes(sound, company, noises, front_end, rng))
        else:
            scenes = [(Scene.LEFT_OUT, sound.excerpt.marked, sound.samples)]
        return [(scene, sound.excerpt, present, hear(samples)) for scene, present, samples in scenes]

    drawn = np.random.default_rng(seed).permutation(len(noise))[:_MOST_NOISES]
    with Parallel(n_jobs=-1, backend="threading") as parallel:
        sounds = [sound for sound in parallel(map(delayed(read), held_out)) if len(sound.samples)]
        backgrounds = parallel(delayed(read)(noise[index]) for index in drawn)
        noises = [each.samples for each in backgrounds if each.samples.any()] or [pink_noise(front_end)]
        company = [sound for sound in sounds if sound.excerpt.marked <= known]
        played = parallel(delayed(play_one)(number, sound) for number, sound in enumerate(sounds))
    return [playback for of_one in played for playback in of_one]


def transmitted(model: Model, samples: NDArray[np.int16]) -> set[str]:
    stream = Stream(model)
    return {model.labels[event.label] for event in stream.push(samples) + stream.flush() if event.accepted}


def _scenes(
    sound: _Sound,
    company: Sequence[_Sound],
    noises: Sequence[NDArray[np.int16] | Floats],
    front_end: FrontEnd,
    rng: np.random.Generator,
) -> Iterator[tuple[Scene, frozenset[str], NDArray[np.int16]]]:
    """Yields each scene with the classes in it and its audio. All are as long as the excerpt."""
    own, marked = _to_length(sound.samples, len(sound.samples), rng), sound.excerpt.marked
    level = _level(own, front_end)

    def as_loud(samples: NDArray[np.int16] | Floats) -> Floats:
        other = _to_length(samples, len(own), rng)
        return other * np.float32(level / max(_level(other, front_end), 1e-3))

    yield Scene.ALONE, marked, sound.samples
    for _ in range(_DRAWS):
        mixed, present = own, marked
        for scene in Scene.PAIRS, Scene.TRIOS:
            others = [other for other in company if not other.excerpt.marked & present]
            if others:
                other = others[rng.integers(len(others))]
                mixed, present = mixed + as_loud(other.samples), present | other.excerpt.marked
                yield scene, present, _unclipped(mixed)
    yield Scene.CHORUS, marked, _unclipped(_chorus(own, front_end.rate, rng))
    yield Scene.FAINT, marked, _unclipped(own + as_loud(noises[int(rng.integers(len(noises)))]))


def _to_length(samples: NDArray[np.int16] | Floats, count: int, rng: np.random.Generator) -> Floats:
    """Cuts a sound to `count` samples around its middle, or loops a shorter one from a random place."""
    sound = samples.astype(np.float32)
    sound -= sound.mean()
    if len(sound) >= count:
        return sound[(len(sound) - count) // 2 :][:count]
    return np.resize(np.roll(sound, rng.integers(len(sound))), count)


def _chorus(sound: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """Makes a chorus from one caller, giving each copy its own pitch, time and distance."""
    voices = [
        np.resize(soxr.resample(sound, rate, rate / speed, "LQ"), len(sound)) for speed in _CHORUS_SPEEDS
    ]
    chorus = np.zeros_like(sound)
    for caller in range(CALLERS):
        gain = np.float32(10 ** (-rng.uniform(0, _CHORUS_RANGE_DB) / 20))
        chorus += gain * np.roll(voices[caller % len(voices)], rng.integers(len(sound)))
    return chorus


@lru_cache(maxsize=4)
def _band_pass(front_end: FrontEnd) -> Floats:
    edges = max(front_end.low_hz, 0.01 * front_end.high_hz), min(front_end.high_hz, 0.49 * front_end.rate)
    return np.asarray(signal.butter(2, edges, "bandpass", fs=front_end.rate, output="sos"), np.float32)


def _level(sound: Floats, front_end: FrontEnd) -> float:
    """Returns the RMS within the model's band."""
    # A trace of signal keeps the filter's state from decaying into denormal numbers, which are slow.
    return float(signal.sosfilt(_band_pass(front_end), sound + np.float32(1e-3)).std())


def _unclipped(sound: Floats) -> NDArray[np.int16]:
    return to_int16(sound * np.float32((FULL_SCALE - 1) / max(np.abs(sound).max(), FULL_SCALE - 1)))


def in_band(count: int, front_end: FrontEnd) -> tuple[Floats, NDArray[np.bool_]]:
    """Returns a real FFT's frequencies, clipped to the model's band, and which of them lay inside it."""
    hz = fft.rfftfreq(count, 1 / front_end.rate).astype(np.float32)
    held = hz.clip(max(front_end.low_hz, 1), front_end.high_hz)
    return held, held == hz


@lru_cache(maxsize=4)
def pink_noise(front_end: FrontEnd) -> Floats:
    """Makes a loop of pink noise with unit power, within the model's band."""
    hz, inside = in_band(_NOISE_LOOP, front_end)
    noise = fft.irfft(fft.rfft(np.random.default_rng(0).standard_normal(_NOISE_LOOP)) * inside / np.sqrt(hz))
    return np.asarray(noise / noise.std(), np.float32)
