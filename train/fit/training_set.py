"""Gathers what the networks learn from, and how often each of them meets each example."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.train.features.corpus import SYNTHETIC, FeatureSet
from pondear.train.features.items import ABSENT, FIRMLY_ABSENT, NONE, PRESENT, UNKNOWN
from pondear.train.features.mixtures import Kind
from pondear.train.fit.folds import Indices

_OUTLIERS = 5000
_AMPLE_BACKGROUND_S = 600  # less leaves part of its share to the wildlife
_CALLS_A_GROUP, _MOST_CALLS = 0.04, 0.6  # of a chorus's share of calls, for each group that a class has


class Shares(NamedTuple):
    """Of the examples that a network meets, in proportion. A source that is missing gives up its share."""

    calls: float
    background: float
    wildlife: float
    nuisances: float
    outliers: float
    mixtures: dict[Kind, float]


EXCLUSIVE = Shares(0.85, background=0.075, wildlife=0.05, nuisances=0.075, outliers=0.04, mixtures={})
WINDOWS = Shares(
    0.24,
    background=0.3,
    wildlife=0.3,
    nuisances=0.12,
    outliers=0.03,
    mixtures={
        Kind.TOGETHER: 0.38,
        Kind.DENSE: 0.08,
        Kind.FAINT: 0.16,
        Kind.SHIFTED: 0.08,
        Kind.BACKGROUND: 0.1,
    },
)
SINGLE_CALLS = WINDOWS._replace(
    calls=1.05, mixtures={kind: share / 2 for kind, share in WINDOWS.mixtures.items()}
)


def shares_for(feature_set: FeatureSet, train: Indices) -> Shares:
    items = feature_set.items
    is_background = items.label[train] == feature_set.background
    shares = _usual_shares(feature_set, train[~is_background])
    if not feature_set.wildlife:
        return shares._replace(background=shares.background + shares.wildlife, wildlife=0)
    seconds = np.diff(items.times[train[is_background]]).sum()
    kept = shares.background * math.sqrt(min(seconds / _AMPLE_BACKGROUND_S, 1))
    return shares._replace(background=kept, wildlife=shares.wildlife + shares.background - kept)


def _usual_shares(feature_set: FeatureSet, calls: Indices) -> Shares:
    if not feature_set.settings or not feature_set.independent:
        return EXCLUSIVE
    if not feature_set.settings.preset.windowed:
        return SINGLE_CALLS
    # The mixtures draw on a sample of each class, so many recordings hold variety that those lack.
    label, group = feature_set.items.label[calls], feature_set.items.group[calls]
    groups_a_class = len(set(zip(label, group, strict=True))) / max(len(set(label)), 1)
    return WINDOWS._replace(calls=min(max(_CALLS_A_GROUP * groups_a_class, WINDOWS.calls), _MOST_CALLS))


class Part(NamedTuple):
    """What one network may learn from."""

    items: Indices
    wildlife: NDArray[np.bool_]  # takes


class TrainingSet(NamedTuple):
    features: NDArray[np.number]
    targets: NDArray[np.int8]  # [examples, labels]
    weights: NDArray[np.float64]  # [networks, examples]


def excusing(feature_set: FeatureSet, suspected: NDArray[np.bool_]) -> FeatureSet:
    """The same, but nothing is taught of a class in the items where it is suspected.

    A toad that was recorded behind peepers would be named for any peeper, so with peepers it is firmly absent.
    """
    examples, mixtures = feature_set.examples, feature_set.mixtures
    item, guest = np.nonzero(suspected)
    stands_in_for = np.zeros((len(feature_set.labels),) * 2, bool)
    stands_in_for[guest, feature_set.items.label[item]] = True
    suspected = np.vstack([suspected, np.zeros_like(suspected[:1])])  # for SYNTHETIC and NONE

    def excused(targets: NDArray[np.int8], doubted: NDArray[np.bool_]) -> NDArray[np.int8]:
        absent, at_risk = targets == ABSENT, (targets == PRESENT) @ stands_in_for
        return np.select([absent & doubted, absent & at_risk], [UNKNOWN, FIRMLY_ABSENT], targets).astype(
            np.int8
        )

    examples = examples._replace(targets=excused(examples.targets, suspected[examples.item]))
    if mixtures:
        doubted = suspected[mixtures.sources].any(axis=1) & (mixtures.kind != Kind.SHIFTED)[:, None]
        mixtures = mixtures._replace(targets=excused(mixtures.targets, doubted))
    return replace(feature_set, examples=examples, mixtures=mixtures)


def example_labels(feature_set: FeatureSet) -> Indices:
    item = feature_set.examples.item
    return np.where(item == SYNTHETIC, feature_set.background, feature_set.items.label[item])


def example_weights(feature_set: FeatureSet, train: Indices) -> NDArray[np.float64]:
    """How often a network meets each of `feature_set.examples`: never outside `train`.

    Classes count alike, whatever was recorded most.
    """
    shares = shares_for(feature_set, train)
    item, labels = feature_set.examples.item, example_labels(feature_set)
    weight = feature_set.examples.weight * np.isin(item, train)
    weight = weight / (np.bincount(labels, weight)[labels] + 1e-12) ** (1 if feature_set.settings else 0.25)
    background = labels == feature_set.background
    return (
        _scaled(weight * ~background, shares.calls)
        + _scaled(weight * background, shares.background)
        + _scaled(item == SYNTHETIC, shares.nuisances)
    )


def _scaled(weights: NDArray[np.floating] | NDArray[np.bool_], total: float) -> NDArray[np.float64]:
    return np.asarray(weights * (total / (weights.sum() or 1)), np.float64)


def _outliers(sample: NDArray[np.number], rng: np.random.Generator) -> NDArray[np.int16]:
    """Features far from every class. Left alone, a network grows surer the further it is from what it knows."""
    directions = rng.standard_normal((_OUTLIERS, sample.shape[1])) * sample.std(axis=0)
    far = sample[rng.integers(len(sample), size=_OUTLIERS)] + directions * rng.uniform(1.5, 6, (_OUTLIERS, 1))
    return np.asarray(far.clip(-32767, 32767), np.int16)


def _sources(
    feature_set: FeatureSet, parts: Sequence[Part], sample: NDArray[np.number], rng: np.random.Generator
) -> Iterator[TrainingSet]:
    shares = shares_for(feature_set, parts[0].items)
    examples, mixtures, wildlife = feature_set.examples, feature_set.mixtures, feature_set.wildlife
    one_hot = np.eye(len(feature_set.labels), dtype=np.int8)

    def as_background(features: NDArray[np.int16], weights: list[NDArray[np.float64]]) -> TrainingSet:
        return TrainingSet(
            features, np.tile(one_hot[feature_set.background], (len(features), 1)), np.array(weights)
        )

    targets = examples.targets
    if not feature_set.independent:
        names_a_class = (targets == PRESENT).any(axis=1, keepdims=True)
        targets = np.where(names_a_class, one_hot[example_labels(feature_set)], targets)
    weights = [example_weights(feature_set, part.items) for part in parts]
    yield TrainingSet(examples.features, targets, np.array(weights))

    if (examples.item == SYNTHETIC).any():
        yield as_background(
            _outliers(sample, rng), [np.full(_OUTLIERS, shares.outliers / _OUTLIERS)] * len(parts)
        )

    if wildlife:
        # A subject with many takes counts for little more than one with few.
        subject = wildlife.subject[wildlife.take]
        weight = np.sqrt(np.diff(wildlife.bounds)[:, 0] / np.sqrt(np.bincount(subject)[subject]))
        weights = [
            _scaled(weight * part.wildlife[wildlife.take], shares_for(feature_set, part.items).wildlife)
            for part in parts
        ]
        yield as_background(wildlife.features, weights)

    if mixtures:
        weights = []
        for part in parts:
            weight = np.sqrt(mixtures.seconds) * np.isin(mixtures.sources, [NONE, *part.items]).all(axis=1)
            by_kind = [
                _scaled(weight * (mixtures.kind == kind), share) for kind, share in shares.mixtures.items()
            ]
            weights.append(np.sum(by_kind, axis=0))
        yield TrainingSet(mixtures.features, mixtures.targets, np.array(weights))


def gather(
    feature_set: FeatureSet, parts: Sequence[Part], sample: NDArray[np.number], rng: np.random.Generator
) -> TrainingSet:
    """`sample` holds real features from the parts, around which the outliers are scattered."""
    features, targets, weights = zip(*_sources(feature_set, parts, sample, rng), strict=True)
    return TrainingSet(np.concatenate(features), np.concatenate(targets), np.hstack(weights))
