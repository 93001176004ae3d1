"""Passes recordings, their augmented copies and synthetic nuisances through the core, for their features."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from pondear.node_runtime.model.file import BACKGROUND
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.audio import reader
from pondear.recordings.labels.records import AudioSet, Recording
from pondear.recordings.results.events import Events, find_events
from pondear.train.features import background, fingerprints
from pondear.train.features.augmentation import augment
from pondear.train.features.examples import NONE, Examples, Source
from pondear.train.features.items import spans_of, targets
from pondear.train.features.presets import Preset
from pondear.train.options import Options, Recipe

COPIES = (10, 30)  # of a recording one excerpt long; a longer one gets more, by the square root of its length
COPIES_PER_CLASS = 90  # so within those limits, the fewer recordings a class has, the more copies each gives
MOST_COPIES = 5400  # in all. Past this, the classes with the most recordings go with fewer
EXCERPT_S = 10.0
MARGINED = 0.3  # the share of copies that begin in noise, as a node hears a call and a trimmed clip does not
_HELD_S = 300.0  # a longer recording is streamed, and its excerpts are read again


class Extraction(NamedTuple):
    events: Events  # of the recording as it is
    examples: Examples  # those of them that have a label, and those of its copies; items count from its first
    faults: list[str]  # damage, clipping, a missing band
    ids: set[bytes]  # these two are its fingerprints
    marks: fingerprints.Marks


Listener = Callable[[FrontEnd, Iterable[NDArray[np.int16]]], Events]


def read_blocks(
    recording: Recording, front_end: FrontEnd, channel: int | None, faults: list[str]
) -> Iterator[NDArray[np.int16]]:
    """Streams a recording at the front end's rate, and adds any damage, clipping or missing band to `faults`."""
    path, rate, high_hz = recording.path, front_end.rate, front_end.high_hz
    return reader.stream(path, rate, channel=channel, notes=faults, high_hz=high_hz, note_clipping=True)


def copies_for(data: AudioSet, options: Options) -> list[int]:
    """Decides how many augmented copies to make of each recording. One of only background gets the fewest."""
    if options.recipe != Recipe.DEFAULT:
        return [0] * len(data.recordings)
    holds_species = [any(span.label != BACKGROUND for span in spans_of(r)) for r in data.recordings]
    species = len(set(data.classes) - {BACKGROUND})
    each = np.clip(COPIES_PER_CLASS * species / max(sum(holds_species), 1), *COPIES)
    excerpts = np.array([max(recording.seconds / EXCERPT_S, 1) for recording in data.recordings])
    return _within_budget(np.ceil(np.where(holds_species, each, COPIES[0]) * np.sqrt(excerpts)), data)


def _within_budget(wanted: NDArray[np.float64], data: AudioSet) -> list[int]:
    """Holds every class's copies to one limit, the highest that keeps all within `MOST_COPIES` whole excerpts.

    Background stands for many kinds of sound, so its limit is that of half the classes together.
    """
    names, label = np.unique([(r.labels or [BACKGROUND])[0] for r in data.recordings], return_inverse=True)
    cost = np.bincount(label, wanted * [min(r.seconds / EXCERPT_S, 1) for r in data.recordings])
    if cost.sum() > MOST_COPIES:
        share = np.where(names == BACKGROUND, max(len(names) / 2, 1), 1)
        limit = brentq(lambda limit: np.minimum(cost, limit * share).sum() - MOST_COPIES, 0, cost.max())
        wanted = wanted * np.minimum(limit * share / np.maximum(cost, 1e-9), 1)[label]
    return [int(count) for count in np.diff(np.rint(np.cumsum(wanted)), prepend=0)]


def extract(
    front_end: FrontEnd,
    preset: Preset,
    labels: Sequence[str],
    options: Options,
    listen: Listener,
    task: tuple[int, tuple[Recording, int]],
) -> Extraction:
    number, (recording, copies) = task
    rate, spans, faults = front_end.rate, spans_of(recording), list[str]()
    fingerprinter = fingerprints.Fingerprinter(rate, to_keep=True)
    blocks = fingerprinter.watch(read_blocks(recording, front_end, options.channel, faults))
    whole = np.concatenate([np.zeros(0, np.int16), *blocks]) if recording.seconds <= _HELD_S else None
    events = listen(front_end, blocks if whole is None else [whole])

    is_background = np.array([span.label == BACKGROUND for span in spans])

    def labelled(features: NDArray[np.int16], times: NDArray[np.float64]) -> Examples:
        span, present, known, contested = targets(recording, spans, times, labels)
        if not preset.independent:
            present = np.array([labels.index(each.label) for each in spans])[span, None] == range(len(labels))
        source = np.where(is_background[span], Source.BACKGROUND, Source.CALL)
        frequency = np.sqrt(np.diff(times)[:, 0])  # a long event counts for more than a short one
        made = Examples.of(features, present, source, weight=known, items=span, frequency=frequency)
        return made.where((span != NONE) & (preset.independent | ~contested))

    examples = [labelled(events.features, events.spans / rate)]
    rng = np.random.default_rng([options.seed, number])
    no_class = bool(is_background.all())
    for _ in range(copies):
        span = spans[rng.integers(len(spans))]
        start = max(0, min(rng.uniform(span.start, span.end) - EXCERPT_S / 2, recording.seconds - EXCERPT_S))
        if whole is None:
            excerpt = reader.read(
                recording.path, rate, channel=options.channel, start=start, end=start + EXCERPT_S
            )
        else:
            excerpt = whole[round(start * rate) : round((start + EXCERPT_S) * rate)]
        if len(excerpt) < front_end.hop or not np.ptp(excerpt.astype(np.int32)):
            continue
        margin_s = (front_end.hangover_s + 0.2) * (rng.random() < MARGINED)
        windowed = recording.label is not None and preset.windowed
        copy = augment(excerpt, rate, rng, margin_s=margin_s, windowed=windowed, background=no_class)
        bounds, features, _ = listen(front_end, [copy.samples])
        times, length = (bounds / rate - copy.lead) / copy.stretch, len(excerpt) / rate
        inside = times.clip(0, length)
        kept = np.diff(inside)[:, 0] >= np.minimum(np.diff(times)[:, 0], length) / 2  # not the margin's noise
        examples.append(labelled(features[kept], start + inside[kept]))
    ids = fingerprints.recording_ids(recording.path)
    return Extraction(events, Examples.joined(examples), faults, ids, fingerprinter.marks)


def extract_nuisances(front_end: FrontEnd, seed: int, numbers: range) -> NDArray[np.int16]:
    """Returns the features of synthetic sounds that belong to no class."""
    features = []
    for number in numbers:
        rng = np.random.default_rng([seed, number, 1])
        seconds = rng.uniform(0.2, rng.choice([0.7, 2 * front_end.longest_s + 0.2]))
        sound = background.nuisance(number, front_end.rate, seconds, rng)
        features.append(find_events(front_end, [sound]).features)
    return np.concatenate(features)
