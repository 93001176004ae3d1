"""Calibrates confidence, from what networks said of recordings that they had not heard."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from pondear.node_runtime.model.file import Model
from pondear.train.features.corpus import FeatureSet
from pondear.train.features.examples import Examples
from pondear.train.fit.folds import Indices
from pondear.train.fit.inner_folds import HeldOut, HeldOutLogits
from pondear.train.fit.judging import judge_logits
from pondear.train.fit.network import Floats

_MOST_EVENTS = 4000  # for fitting one number
_LEAST_LOGIT = -1.0
_LEAST_FITTED_LOGIT = -4.0
# The penalty on a class's fitted offset is this over the cube of its groups. With a few, a class is missed whenever
# its odd recording is held out, and an offset fitted to that would do harm.
_OFFSET_PENALTY = 500.0
_MOST_OFFSET = 2.0
_RUN = 50  # events that are sampled together, since each is judged in the light of the last


def votes(recording: Indices, counted: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Weights the counted events so that each recording has one vote, since its events are much alike."""
    return np.asarray(counted / (np.bincount(recording, counted)[recording] + 1e-9))


def class_offsets(
    feature_set: FeatureSet, examples: Examples, frequency: NDArray[np.float64], held_out: HeldOut
) -> NDArray[np.float32]:
    """Finds what to add to each label's logit, so that a confidence means the same for every class.

    A class that sounds without it often excite is lowered, and one that they seldom excite is raised. Then, as far
    as a class has recordings to show it, its offset moves to where its confidence matches the share that is right.
    """
    logits, present = held_out.logits[:, :-1], examples.probability[held_out.rows, :-1]
    weight = np.minimum(examples.weight[held_out.rows, :-1], 1) * frequency[held_out.rows, None]
    absent = weight * (1 - present)
    if logits.shape[1] < 2 or not present.any() or not absent.any(axis=0).all():
        return np.zeros(len(feature_set.labels), np.float32)
    false_belief = np.log((absent * expit(logits) ** 2).sum(axis=0) / absent.sum(axis=0) + 1e-12) / 2
    offsets = (np.median(false_belief) - false_belief).clip(-_MOST_OFFSET / 2, _MOST_OFFSET / 2)

    groups = feature_set.items.groups_by_label(held_out.events.items, len(feature_set.labels))[:-1]
    weight *= logits.shape[1] / frequency[held_out.rows].sum()
    offsets += _fitted_offsets(
        logits + offsets, present, weight, _OFFSET_PENALTY / np.maximum(groups, 1) ** 3
    )
    # Only the classes' standing against each other changes: about as many labels pass as before.
    passing = (weight * (logits > 0)).sum(axis=0) + 1e-9
    offsets -= np.average(offsets, weights=passing)
    return np.append(offsets.clip(-_MOST_OFFSET, _MOST_OFFSET), 0).astype(np.float32)


def _fitted_offsets(logits: Floats, present: Floats, weight: Floats, penalty: Floats) -> Floats:
    """Fits a logistic regression with one slope and intercept, and returns each class's penalised offset."""
    row, label = np.nonzero((logits > _LEAST_FITTED_LOGIT) & (weight > 0))
    logit, truth, counts = logits[row, label], present[row, label], weight[row, label]

    def loss(values: Floats) -> tuple[float, Floats]:
        slope, intercept, offsets = values[0], values[1], values[2:]
        moved = logit + offsets[label]
        score = slope * moved + intercept
        error = counts * (expit(score) - truth)
        cross_entropy = (counts * (np.logaddexp(0, score) - truth * score)).sum() + penalty @ offsets**2 / 2
        by_offset = slope * np.bincount(label, error, len(offsets)) + penalty * offsets
        return float(cross_entropy), np.r_[(error * moved).sum(), error.sum(), by_offset]

    first, bounds = np.r_[1.0, np.zeros(1 + len(penalty))], [(0.3, 3.0), *[(None, None)] * (1 + len(penalty))]
    return np.asarray(minimize(loss, first, jac=True, bounds=bounds, options={"maxiter": 40}).x[2:])


def calibrate(model: Model, feature_set: FeatureSet, held_out: HeldOutLogits) -> float:
    """Finds the factor on the logits that makes the held-out labels likeliest (temperature scaling)."""
    events, count = feature_set.events, len(held_out.rows)
    known = np.asarray(held_out.marked.any(axis=1))
    if not known.any():
        return 1.0
    runs = np.unique(np.flatnonzero(known) // _RUN)
    every = math.ceil(len(runs) * _RUN / _MOST_EVENTS)
    some = np.isin(np.arange(count) // _RUN, runs[::every])
    rows, logits, marked = held_out.rows[some], held_out.logits[some], held_out.marked[some]
    weight = np.sqrt(votes(events.recording[held_out.rows], known))[some]

    def softmax_loss(log_factor: float) -> float:
        beliefs = judge_logits(model, events, rows, logits * np.exp(log_factor)).beliefs
        return float(-weight @ np.log((beliefs * marked).sum(axis=1) + 1e-3))

    def sigmoid_loss(log_factor: float) -> float:
        """Sums the loss of the scores that could be sent. The last term keeps little data from moving it far."""
        counted = (logits > _LEAST_LOGIT) & (np.arange(logits.shape[1]) != feature_set.background)
        cross_entropy = np.logaddexp(0, np.where(marked, -logits, logits) * np.exp(log_factor))
        return float(weight @ (cross_entropy * counted).sum(axis=1) + 2 * log_factor**2)

    loss, bounds = (sigmoid_loss, (-0.7, 0.0)) if feature_set.independent else (softmax_loss, (-1.5, 1.0))
    return float(np.exp(minimize_scalar(loss, bounds=bounds, options={"xatol": 0.05}).x))
