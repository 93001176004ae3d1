"""Makes a model from some of a corpus's items: fitted, quantised and calibrated on those items alone."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Decision, Model
from pondear.train.features.corpus import SYNTHETIC, FeatureSet
from pondear.train.fit import folds, verdicts
from pondear.train.fit.calibrate import HeldOutLogits, calibrate
from pondear.train.fit.folds import Indices
from pondear.train.fit.network import FloatNetwork, Schedule, fit_networks
from pondear.train.fit.quantise import quantise
from pondear.train.options import Options

INNER_FOLDS = 4
BACKGROUND_SHARE = 0.15  # of the examples that a network meets
OUTLIER_SHARE = 0.02
STICKINESS = 15  # after a certain label, the odds on the same class are 1 + this times their own
_OUTLIERS = 1000
_RANGE_SAMPLE = 20_000


class Fitted(NamedTuple):
    model: Model
    network: FloatNetwork  # before quantising
    factor: float  # on its scores, for calibrated confidence


def fit(feature_set: FeatureSet, train: Indices, options: Options) -> Fitted:
    rng = np.random.default_rng(options.seed)
    held_out = _inner_folds(feature_set, train, rng)
    parts = [train, *(np.setdiff1d(train, items) for items in held_out)]
    features, labels = feature_set.examples.features, example_labels(feature_set)
    weights = np.array([example_weights(feature_set, part) for part in parts])
    real = feature_set.examples.item != SYNTHETIC
    if not weights[0, real].any():
        raise PondearError(
            "The gate found no sound in the training recordings. Check that they are not silent."
        )
    sample = features[rng.permutation(np.flatnonzero(weights[0] * real))[:_RANGE_SAMPLE]]
    if not real.all():
        features = np.concatenate([features, _outliers(sample, rng)])
        labels = np.concatenate([labels, np.full(_OUTLIERS, feature_set.background)])
        weights = np.hstack([weights, np.full((len(weights), _OUTLIERS), OUTLIER_SHARE / _OUTLIERS)])
    weights[~weights.any(axis=1)] = weights[0]  # an inner fold of nothing but silence

    classes = len(feature_set.labels)
    network, *inner = fit_networks(
        features, labels, weights, classes, schedule(feature_set, len(train)), options.seed
    )
    validations = []
    for each, items in zip(inner, held_out, strict=True):
        rows = verdicts.rows_for(feature_set.events, feature_set.items.recording[items])
        validations.append(HeldOutLogits(rows, each.scores(feature_set.events.features[rows]), items))

    scaling, quantised, activity, score_step = quantise(network, sample)
    decision = Decision(1, (1.0,) * classes, _stickiness(feature_set, train), activity)
    model = Model(
        feature_set.labels,
        feature_set.front_end,
        quantised,
        replace(scaling, columns=feature_set.columns),
        decision,
    )
    factor, thresholds = calibrate(model, feature_set, validations, options.precision)
    sharpness = min(max(round(4096 * factor * score_step / math.log(2)), 1), 65535)
    decision = replace(decision, sharpness=sharpness, thresholds=thresholds)
    return Fitted(replace(model, decision=decision), network, factor)


def schedule(feature_set: FeatureSet, items: int) -> Schedule:
    if feature_set.front_end is None:
        steps = min(max(items, 400), 6000)
        return Schedule(steps, noise=0.2, weight_decay=120 / max(steps, 1200))
    steps = min(max(items // 2, 600), 3000)
    return Schedule(steps, noise=0.2, weight_decay=400 / steps)  # little data needs a firmer hand


def _stickiness(feature_set: FeatureSet, train: Indices) -> int:
    """Evidence carries over only where calls were marked in bouts. Windows on a chorus repeat their errors."""
    in_bouts = len(train) > 2 * len(set(feature_set.items.recording[train]))
    return STICKINESS if feature_set.front_end and feature_set.front_end.hangover_s < 1 and in_bouts else 0


def example_weights(feature_set: FeatureSet, train: Indices) -> NDArray[np.float64]:
    """How often a network meets each example; they sum to 1, and are 0 outside `train`.

    Classes count alike, whatever was recorded most, and so do real and synthetic background.
    """
    item, labels = feature_set.examples.item, example_labels(feature_set)
    weight = feature_set.examples.weight * (np.isin(item, train) | (item == SYNTHETIC))
    kind = np.where(item == SYNTHETIC, len(feature_set.labels), labels)
    weight = weight / (np.bincount(kind, weight)[kind] + 1e-12) ** (1 if feature_set.front_end else 0.25)
    background = labels == feature_set.background
    if weight[background].any() and weight[~background].any():
        weight[background] *= (
            BACKGROUND_SHARE / (1 - BACKGROUND_SHARE) * weight[~background].sum() / weight[background].sum()
        )
    return np.asarray(weight / (weight.sum() or 1))


def example_labels(feature_set: FeatureSet) -> Indices:
    item = feature_set.examples.item
    return np.where(item == SYNTHETIC, feature_set.background, feature_set.items.label[item])


def _inner_folds(feature_set: FeatureSet, train: Indices, rng: np.random.Generator) -> list[Indices]:
    """The items that each inner network does without. A class's only group is never among them."""
    label, group = feature_set.items.label[train], feature_set.items.group[train]
    pairs = np.unique(np.c_[label, group], axis=0)
    only = pairs[(np.bincount(pairs[:, 0])[pairs[:, 0]] == 1) & (pairs[:, 0] != feature_set.background), 1]
    free = ~np.isin(group, only)
    count = min(INNER_FOLDS, len(set(group[free])))
    if count < 2:
        return []
    fold = folds.deal(label[free], group[free], count, rng)
    return [train[free][fold == number] for number in range(count)]


def _outliers(sample: NDArray[np.number], rng: np.random.Generator) -> NDArray[np.int16]:
    """Features far from every class. Left alone, a network grows surer the further it is from what it knows."""
    offsets = (
        rng.standard_normal((_OUTLIERS, sample.shape[1]))
        * sample.std(axis=0)
        * rng.uniform(1.5, 4, (_OUTLIERS, 1))
    )
    return np.asarray(
        (sample[rng.integers(len(sample), size=_OUTLIERS)] + offsets).clip(-32767, 32767), np.int16
    )
