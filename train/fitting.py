"""Makes a model from some of a corpus's items: fitted, quantised and calibrated on those items alone."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model import Decision, Model
from pondear.train import folds, verdicts
from pondear.train.calibrate import Trial, calibrate
from pondear.train.corpus import SYNTHETIC, Material
from pondear.train.folds import Indices
from pondear.train.network import FloatNetwork, Schedule, fit_networks
from pondear.train.options import Options
from pondear.train.quantise import quantise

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


def fit(material: Material, train: Indices, options: Options) -> Fitted:
    rng = np.random.default_rng(options.seed)
    held_out = _inner_folds(material, train, rng)
    parts = [train, *(np.setdiff1d(train, items) for items in held_out)]
    features, labels = material.examples.features, example_labels(material)
    weights = np.array([example_weights(material, part) for part in parts])
    real = material.examples.item != SYNTHETIC
    if not weights[0, real].any():
        raise PondearError(
            "The gate found no sound in the training recordings. Check that they are not silent."
        )
    sample = features[rng.permutation(np.flatnonzero(weights[0] * real))[:_RANGE_SAMPLE]]
    if not real.all():
        features = np.concatenate([features, _outliers(sample, rng)])
        labels = np.concatenate([labels, np.full(_OUTLIERS, material.background)])
        weights = np.hstack([weights, np.full((len(weights), _OUTLIERS), OUTLIER_SHARE / _OUTLIERS)])
    weights[~weights.any(axis=1)] = weights[0]  # an inner fold of nothing but silence

    classes = len(material.labels)
    network, *inner = fit_networks(
        features, labels, weights, classes, schedule(material, len(train)), options.seed
    )
    trials = []
    for each, items in zip(inner, held_out, strict=True):
        rows = verdicts.rows_for(material.heard, material.items.recording[items])
        trials.append(Trial(rows, each.scores(material.heard.features[rows]), items))

    scaling, quantised, activity, score_step = quantise(network, sample)
    decision = Decision(1, (1.0,) * classes, _stickiness(material, train), activity)
    model = Model(
        material.labels, material.front_end, quantised, replace(scaling, columns=material.columns), decision
    )
    factor, thresholds = calibrate(model, material, trials, options.precision)
    sharpness = min(max(round(4096 * factor * score_step / math.log(2)), 1), 65535)
    decision = replace(decision, sharpness=sharpness, thresholds=thresholds)
    return Fitted(replace(model, decision=decision), network, factor)


def schedule(material: Material, items: int) -> Schedule:
    if material.front_end is None:
        steps = min(max(items, 400), 6000)
        return Schedule(steps, noise=0.2, weight_decay=120 / max(steps, 1200))
    steps = min(max(items // 2, 600), 3000)
    return Schedule(steps, noise=0.2, weight_decay=400 / steps)  # little data needs a firmer hand


def _stickiness(material: Material, train: Indices) -> int:
    """Evidence carries over only where calls were marked in bouts. Windows on a chorus repeat their errors."""
    in_bouts = len(train) > 2 * len(set(material.items.recording[train]))
    return STICKINESS if material.front_end and material.front_end.hangover_s < 1 and in_bouts else 0


def example_weights(material: Material, train: Indices) -> NDArray[np.float64]:
    """How often a network meets each example; they sum to 1, and are 0 outside `train`.

    Classes count alike, whatever was recorded most, and so do real and synthetic background.
    """
    item, labels = material.examples.item, example_labels(material)
    weight = material.examples.weight * (np.isin(item, train) | (item == SYNTHETIC))
    kind = np.where(item == SYNTHETIC, len(material.labels), labels)
    weight = weight / (np.bincount(kind, weight)[kind] + 1e-12) ** (1 if material.front_end else 0.25)
    background = labels == material.background
    if weight[background].any() and weight[~background].any():
        weight[background] *= (
            BACKGROUND_SHARE / (1 - BACKGROUND_SHARE) * weight[~background].sum() / weight[background].sum()
        )
    return np.asarray(weight / (weight.sum() or 1))


def example_labels(material: Material) -> Indices:
    item = material.examples.item
    return np.where(item == SYNTHETIC, material.background, material.items.label[item])


def _inner_folds(material: Material, train: Indices, rng: np.random.Generator) -> list[Indices]:
    """The items that each inner network does without. A class's only group is never among them."""
    label, group = material.items.label[train], material.items.group[train]
    pairs = np.unique(np.c_[label, group], axis=0)
    only = pairs[(np.bincount(pairs[:, 0])[pairs[:, 0]] == 1) & (pairs[:, 0] != material.background), 1]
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
