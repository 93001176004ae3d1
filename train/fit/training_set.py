"""Gathers the examples of one fit, and says how often a network meets each."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.train.features.corpus import FeatureSet
from pondear.train.features.examples import Examples, Source
from pondear.train.fit.folds import Indices

_OUTLIERS = 5000
_AMPLE_BACKGROUND_S = 600  # less leaves part of its share to the wildlife
_CALLS_PER_GROUP, _MOST_CALLS = 0.04, 0.6  # of a chorus's share of calls, for each group that a class has

# Each source's share of the examples that a network meets. One that is missing gives up its share.
Shares = dict[Source, float]
_STORED: Shares = {Source.CHECKED: 0.3, Source.SITE: 0.8, Source.REHEARSED: 1.0}
_MIXTURES: Shares = {
    Source.TOGETHER: 0.38,
    Source.DENSE: 0.08,
    Source.FAINT: 0.16,
    Source.SHIFTED: 0.08,
    Source.MIXED_BACKGROUND: 0.1,
}
EXCLUSIVE: Shares = _STORED | {
    Source.CALL: 0.85,
    Source.BACKGROUND: 0.075,
    Source.WILDLIFE: 0.05,
    Source.NUISANCE: 0.075,
    Source.OUTLIER: 0.04,
}
WINDOWS: Shares = {
    Source.CALL: 0.24,
    Source.BACKGROUND: 0.3,
    Source.WILDLIFE: 0.3,
    Source.NUISANCE: 0.12,
    Source.OUTLIER: 0.03,
    **_MIXTURES,
    **_STORED,
}
SINGLE_CALLS: Shares = WINDOWS | {Source.CALL: 1.05} | {kind: share / 2 for kind, share in _MIXTURES.items()}


class TrainingPart(NamedTuple):
    """What one network may learn from."""

    items: Indices
    wildlife: NDArray[np.bool_]  # of its clips


def gather(feature_set: FeatureSet, sample: NDArray[np.number], rng: np.random.Generator) -> Examples:
    """Joins the feature set's examples, its wildlife, and outliers around `sample`, which holds real features."""
    parts, labels, wildlife = [feature_set.examples], len(feature_set.labels), feature_set.wildlife
    if (feature_set.examples.source == Source.NUISANCE).any():
        parts.append(Examples.of_background(_outliers(sample, rng), labels, Source.OUTLIER))
    if wildlife:
        # A subject with many clips counts for little more than one with few.
        subject = wildlife.subject[wildlife.clip]
        frequency = np.sqrt(np.diff(wildlife.bounds)[:, 0] / np.sqrt(np.bincount(subject)[subject]))
        parts.append(Examples.of_background(wildlife.features, labels, Source.WILDLIFE, frequency))
    return Examples.joined(parts)


def frequencies(feature_set: FeatureSet, examples: Examples, part: TrainingPart) -> NDArray[np.float64]:
    """Works out how often a network meets each example: never if it was made from something outside `part`."""
    frequency = examples.frequency.astype(float) * examples.made_from(part.items)
    if feature_set.wildlife and (is_wildlife := examples.source == Source.WILDLIFE).any():
        frequency[is_wildlife] *= part.wildlife[feature_set.wildlife.clip]

    # Classes count alike, whatever was recorded most. A table's proportions are partly kept.
    calls = np.flatnonzero(examples.source == Source.CALL)
    label = feature_set.items.label[examples.items[calls, 0]]
    totals = np.bincount(label, frequency[calls])[label] + 1e-12
    frequency[calls] /= totals ** (1 if feature_set.settings else 0.25)

    shares = shares_for(feature_set, part.items)
    share = np.array([shares.get(source, 0) for source in Source])
    scale = share / np.maximum(np.bincount(examples.source, frequency, len(Source)), 1e-12)
    return np.asarray(frequency * scale[examples.source])


def shares_for(feature_set: FeatureSet, train: Indices) -> Shares:
    items = feature_set.items
    is_background = items.label[train] == feature_set.background
    shares = _usual_shares(feature_set, train[~is_background])
    both = shares[Source.BACKGROUND] + shares[Source.WILDLIFE]
    seconds = np.diff(items.times[train[is_background]]).sum()
    kept = shares[Source.BACKGROUND] * math.sqrt(min(seconds / _AMPLE_BACKGROUND_S, 1))
    own = kept if feature_set.wildlife else both
    return shares | {Source.BACKGROUND: own, Source.WILDLIFE: both - own}


def _usual_shares(feature_set: FeatureSet, calls: Indices) -> Shares:
    if not feature_set.settings or not feature_set.independent:
        return EXCLUSIVE
    if not feature_set.settings.preset.windowed:
        return SINGLE_CALLS
    # The mixtures draw on a sample of each class, so many recordings hold variety that those lack.
    groups = feature_set.items.groups_by_label(calls)
    groups_a_class = groups.sum() / max(np.count_nonzero(groups), 1)
    share = min(max(_CALLS_PER_GROUP * groups_a_class, WINDOWS[Source.CALL]), _MOST_CALLS)
    return WINDOWS | {Source.CALL: share}


def _outliers(sample: NDArray[np.number], rng: np.random.Generator) -> NDArray[np.int16]:
    """Makes features far from every class. Without them, a network grows surer the stranger a sound is."""
    directions = rng.standard_normal((_OUTLIERS, sample.shape[1]), np.float32) * sample.std(axis=0)
    far = sample[rng.integers(len(sample), size=_OUTLIERS)] + directions * rng.uniform(1.5, 6, (_OUTLIERS, 1))
    return np.asarray(far.clip(-32767, 32767), np.int16)
