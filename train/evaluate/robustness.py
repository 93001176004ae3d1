"""Tests held-out models on what their data lacks: other levels, microphones and noise, and nuisances.

The work is bounded by sampling, so it is the same for any size of data set.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import fft

from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.audio import reader
from pondear.recordings.audio.levels import to_int16
from pondear.train.evaluate.estimates import Rate
from pondear.train.evaluate.mixtures import in_band, pink_noise
from pondear.train.evaluate.results import Results, classes_of
from pondear.train.features import background
from pondear.train.fit.folds import Indices
from pondear.train.fit.judging import judge_audio

EXCERPT_S = 15.0
_LEAD_S = 2.0  # before a marked span, for the gate's noise floor
_TAIL_S = 0.5
_MOST_ITEMS = 300
_ITEM_WORK = 45e6  # samples times the frames that each is in
_NUISANCE_WORK = 30e6
_NUISANCE_S = 6.0


class Change(NamedTuple):
    """A change to a recording's level, spectral tilt or noise. At most one member is set."""

    gain_db: float = 0  # rounded and clipped to 16 bits, as a recorder would
    tilt_db: float = 0  # an octave, across the model's band
    snr_db: float | None = None  # of the labelled sound over added pink noise, within the model's band


UNCHANGED = Change()
CHANGES = (
    UNCHANGED,
    *(Change(gain_db=gain) for gain in (-40, -12, 12)),
    *(Change(tilt_db=tilt) for tilt in (-3, 3)),
    *(Change(snr_db=snr) for snr in (20, 10, 0)),
)


class Robustness(NamedTuple):
    items: Indices  # the sample
    right: NDArray[np.bool_]  # [CHANGES, items]: the forced choice was the item's label
    found: NDArray[np.bool_]  # [CHANGES, items]: that label would have been transmitted


def _work_a_second(front_end: FrontEnd) -> float:
    return front_end.rate * max(front_end.frame / front_end.hop, 2)


def changed(
    samples: NDArray[np.int16], labelled: slice, front_end: FrontEnd, rng: np.random.Generator
) -> Iterator[NDArray[np.int16]]:
    """Yields the samples under each of `CHANGES`. Only a gain clips, so that each change is measured alone."""
    sound, size = samples.astype(np.float32), fft.next_fast_len(len(samples), real=True)
    sound -= sound.mean()
    spectrum, (hz, inside), peak = fft.rfft(sound, size), in_band(size, front_end), np.abs(sound).max()
    level = fft.irfft(spectrum * inside, size)[labelled].std()
    loop = pink_noise(front_end)
    noise = np.resize(np.roll(loop, rng.integers(len(loop))), len(sound))
    for change in CHANGES:
        if change.tilt_db:
            gains = 10 ** (change.tilt_db * np.log2(hz / 1000) / 20)
            tilted = fft.irfft(spectrum * gains, size)[: len(sound)]
            yield to_int16(tilted * (min(peak, 32767) / max(np.abs(tilted).max(), 1e-9)))
        elif change.snr_db is not None:
            mixed = sound + noise * (level * 10 ** (-change.snr_db / 20))
            yield to_int16(mixed * (32767 / max(np.abs(mixed).max(), 32767)))
        else:
            yield to_int16(samples * np.float32(10 ** (change.gain_db / 20)))


def _excerpt(results: Results, item: int) -> tuple[float, float]:
    """Returns the middle of a long item, or all of a short one, with some of the audio around it."""
    start, end = results.items.times[item]
    if end - start > EXCERPT_S:
        return (start + end - EXCERPT_S) / 2, (start + end + EXCERPT_S) / 2
    recording = results.recordings[results.items.recording[item]]
    return max(start - _LEAD_S, 0), min(end + _TAIL_S, recording.seconds)


def _test(results: Results, item: int, model: Model) -> tuple[list[bool], list[bool]]:
    front_end, options, (start, end) = model.require_front_end(), results.options, _excerpt(results, item)
    path, label = results.recordings[results.items.recording[item]].path, results.items.label[item]
    samples = reader.read(path, front_end.rate, channel=options.channel, start=start, end=end)
    first, last = (results.items.times[item] - start).clip(0)
    labelled = slice(int(first * front_end.rate), int(last * front_end.rate) + 1)
    if not len(samples[labelled]):
        return [False] * len(CHANGES), [False] * len(CHANGES)
    right, found, classes = [], [], classes_of(model.labels)
    for version in changed(samples, labelled, front_end, np.random.default_rng([options.seed, item])):
        times, (beliefs, sent) = judge_audio(model, [version])
        seconds = np.diff(times.clip(first, last))[:, 0]
        right.append(bool(seconds.any() and (seconds @ beliefs[:, classes]).argmax() == label))
        found.append(bool(sent[seconds > 0, classes[label]].any()))
    return right, found


def measure(results: Results) -> Robustness:
    """Plays a random sample of the items, changed in each way, to the models that had not heard them."""
    numbers = dict(zip(results.tests.item.tolist(), results.tests.model.tolist(), strict=True))
    calls = np.flatnonzero(results.items.label < results.background)
    drawn = np.random.default_rng(results.options.seed).permutation(calls)[:_MOST_ITEMS]
    work = [
        np.ptp(_excerpt(results, item)) * _work_a_second(results.models[numbers[item]].require_front_end())
        for item in drawn
    ]
    items = drawn[: max(1, int(np.searchsorted(np.cumsum(work), _ITEM_WORK, "right")))]
    items = np.array(sorted(items, key=numbers.__getitem__))  # the core is set up once a model
    tests = (delayed(_test)(results, item, results.models[numbers[item]]) for item in items)
    right, found = np.array(Parallel(n_jobs=-1, backend="threading")(tests)).transpose(1, 2, 0)
    return Robustness(items, right, found)


def nuisances(models: Sequence[Model], seed: int) -> dict[str, Rate]:
    """Plays fresh synthetic sounds to the models by turns, and returns the rate of false labels on each kind."""
    kinds = [make.__name__.strip("_") for make in background.NUISANCES]
    labels, clips = dict.fromkeys(kinds, 0), dict.fromkeys(kinds, 0)
    work = len(kinds) * _NUISANCE_S * _work_a_second(models[0].require_front_end())
    for number in range(len(kinds) * max(1, int(_NUISANCE_WORK / work))):
        model, kind = models[number // len(kinds) % len(models)], kinds[number % len(kinds)]
        rng = np.random.default_rng([seed, number, 2])  # training draws from [seed, number, 1]
        sound = background.nuisance(number, model.require_front_end().rate, _NUISANCE_S, rng)
        _, said = judge_audio(model, [sound])
        labels[kind] += int(said.sent.sum())
        clips[kind] += 1
    return {kind: Rate(labels[kind], clips[kind] * _NUISANCE_S / 3600) for kind in labels}
