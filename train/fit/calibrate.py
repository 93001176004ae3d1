"""Makes confidence honest, from what networks said of recordings that they had not heard."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar

from pondear.node_runtime.model.file import Model
from pondear.train.features.corpus import FeatureSet
from pondear.train.fit.folds import Indices
from pondear.train.fit.verdicts import judge_logits

_MOST_EVENTS = 4000  # for fitting two numbers
_LEAST_LOGIT = -1.0
_RUN = 50  # events that are sampled together, since each is judged in the light of the last


class HeldOutLogits(NamedTuple):
    """The inner networks' scores for the events of the items that were held out from each."""

    rows: Indices
    logits: NDArray[np.floating]
    marked: NDArray[np.bool_]  # [events, classes]: what was labelled in each
    items: Indices


class Calibration(NamedTuple):
    factor: float = 1.0
    bias: float = 0.0  # a softmax ignores it

    def apply(self, logits: NDArray[np.floating]) -> NDArray[np.floating]:
        return logits * self.factor + self.bias


def votes(recording: Indices, counted: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The events of one recording are much alike, so those that count share one vote."""
    return np.asarray(counted / (np.bincount(recording, counted)[recording] + 1e-9))


def calibrate(model: Model, feature_set: FeatureSet, held_out: HeldOutLogits) -> Calibration:
    events, count = feature_set.events, len(held_out.rows)
    known = np.asarray(held_out.marked.any(axis=1))
    if not known.any():
        return Calibration()
    weight = np.sqrt(votes(events.recording[held_out.rows], known))
    runs = np.unique(np.flatnonzero(known) // _RUN)
    some = np.isin(np.arange(count) // _RUN, runs[:: -(-len(runs) * _RUN // _MOST_EVENTS)])
    rows, logits, marked = held_out.rows[some], held_out.logits[some], held_out.marked[some]
    weight = weight[some]
    if feature_set.independent:
        classes = np.arange(len(model.labels)) != feature_set.background
        return _platt(logits[:, classes], marked[:, classes], weight)

    def loss(log_factor: float) -> float:
        beliefs = judge_logits(model, events, rows, logits * np.exp(log_factor)).beliefs
        return float(-weight @ np.log((beliefs * marked).sum(axis=1) + 1e-3))

    return Calibration(float(np.exp(minimize_scalar(loss, bounds=(-1.5, 1.0), options={"xatol": 0.05}).x)))


def _platt(
    logits: NDArray[np.floating], marked: NDArray[np.bool_], weight: NDArray[np.float64]
) -> Calibration:
    """Platt's scaling, over events that hold a class, so that the amount of background given does not move it.

    Only scores near a threshold or above count. With one class those events are all right and say nothing, so the
    scores stay as they are.
    """
    weight = weight * marked.any(axis=1)
    if marked[weight > 0].all():
        return Calibration()
    near = logits > _LEAST_LOGIT
    weight = np.broadcast_to(weight[:, None], near.shape)[near]
    logits, signs = logits[near], np.where(marked[near], -1.0, 1.0)

    def loss(values: NDArray[np.float64]) -> float:
        surprise = np.logaddexp(0, signs * (logits * np.exp(values[0]) + values[1]))
        return float(weight @ surprise + 2 * values @ values)  # little data moves them little

    log_factor, bias = minimize(loss, [0.0, 0.0], bounds=[(-0.7, 0.5), (-1.0, 1.0)]).x
    return Calibration(float(np.exp(log_factor)), float(bias))
