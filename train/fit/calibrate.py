"""Sets confidence and thresholds from what networks said of recordings that they had not heard."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.structs import CERTAIN
from pondear.train.features.corpus import FeatureSet
from pondear.train.fit.folds import Indices
from pondear.train.fit.verdicts import judge_logits, truths

LEAST_THRESHOLD = 0.5  # a label that is less likely than not is never worth transmitting by default
# Thresholds read off a few recordings are mostly noise. So a class's precision leans on that of all classes, and
# that on the confidence itself, each as if by this many recordings.
_BORROWED = 30.0
_MOST_EVENTS = 4000  # for fitting one number


class HeldOutLogits(NamedTuple):
    """One inner network's scores, as logits, for the events of the items held out from it."""

    rows: Indices
    logits: NDArray[np.floating]
    items: Indices


def calibrate(
    model: Model, feature_set: FeatureSet, validations: Sequence[HeldOutLogits], precision: float
) -> tuple[float, tuple[float, ...]]:
    """The factor on float logits that makes confidence honest, and each class's threshold for that precision."""
    heard, classes = feature_set.events, len(feature_set.labels)
    if not sum(len(validation.rows) for validation in validations):
        return 1.0, (max(precision, LEAST_THRESHOLD),) * classes
    rows, logits = (
        np.concatenate([t.rows for t in validations]),
        np.concatenate([t.logits for t in validations]),
    )
    marked = np.concatenate(
        [truths(heard, t.rows, feature_set.items.label, t.items, classes) for t in validations]
    )
    known = marked.any(axis=1)
    # The events of one recording are much alike, so they share one vote, and are little more evidence than one.
    votes = known / (np.bincount(heard.recording[rows], known)[heard.recording[rows]] + 1e-9)
    weight = np.sqrt(votes)

    some = np.flatnonzero(heard.recording[rows] % -(-len(rows) // _MOST_EVENTS) == 0)

    def loss(log_factor: float) -> float:
        beliefs = judge_logits(model, heard, rows[some], logits[some] * np.exp(log_factor)).beliefs
        return float(-weight[some] @ np.log((beliefs * marked[some]).sum(axis=1) + 1e-3))

    factor = float(np.exp(minimize_scalar(loss, bounds=(-1.5, 1.0), options={"xatol": 0.05}).x))
    verdicts = judge_logits(model, heard, rows, logits * factor)
    right = marked[np.arange(len(rows)), verdicts.label]
    votes = votes * (verdicts.label != feature_set.background)
    return factor, thresholds(verdicts.label, verdicts.confidence, right, votes, classes, precision)


def thresholds(
    label: Indices,
    confidence: NDArray[np.float64],
    right: NDArray[np.bool_],
    weight: NDArray[np.float64],
    classes: int,
    precision: float,
) -> tuple[float, ...]:
    """For each class, the lowest confidence above which that share of its labels was right."""
    levels = np.arange(CERTAIN + 1) / CERTAIN

    def above(weights: NDArray[np.float64]) -> NDArray[np.float64]:
        counts = np.zeros((classes, CERTAIN + 1))
        np.add.at(counts, (label, np.rint(confidence * CERTAIN).astype(int)), weights)
        return np.cumsum(counts[:, ::-1], axis=1)[:, ::-1]

    said, correct = above(weight), above(weight * right)
    overall = (correct.sum(axis=0) + _BORROWED * levels) / (said.sum(axis=0) + _BORROWED)
    enough = ((correct + _BORROWED * overall) / (said + _BORROWED) >= precision) & (
        levels >= min(precision, LEAST_THRESHOLD)
    )
    return tuple(math.floor(1e4 * levels[row.argmax()]) / 1e4 if row.any() else 1.0 for row in enough)
