"""Sets each class's threshold: high enough that its labels are right, and that background seldom gets them."""

import math

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.structs import CERTAIN
from pondear.train.features.corpus import FeatureSet
from pondear.train.features.wildlife import Wildlife
from pondear.train.fit import verdicts
from pondear.train.fit.calibrate import HeldOutLogits, votes
from pondear.train.options import WINDOW_PRECISION, Options

LEAST_THRESHOLD = 0.5  # a label that is less likely than not is never worth transmitting by default
CLASS_SHARE = 0.25  # of the false labels that are allowed, the most that one class may take
# A few recordings of background that hold a class after all must not silence it.
_HIGHEST_FOR_BACKGROUND = 0.97
# Thresholds read off a few recordings are mostly noise. So a class's precision leans on that of all classes, and
# that on the confidence itself, each as if by this many recordings.
_BORROWED = 30.0
_LEVELS = np.arange(CERTAIN + 1) / CERTAIN

Floats = NDArray[np.float64]


def _at_or_above(confidences: Floats, weights: Floats) -> Floats:
    """[classes, levels]: the weight of the labels that each threshold lets pass. A confidence of 0 is no label."""
    event, label = np.nonzero(confidences)
    counts = np.zeros((confidences.shape[1], len(_LEVELS)))
    weight = np.broadcast_to(weights, confidences.shape)[event, label]
    np.add.at(counts, (label, np.rint(confidences[event, label] * CERTAIN).astype(int)), weight)
    return np.cumsum(counts[:, ::-1], axis=1)[:, ::-1]


def _lowest(enough: NDArray[np.bool_]) -> Floats:
    return np.where(enough.any(axis=-1), _LEVELS[enough.argmax(axis=-1)], 1.0)


def for_precision(confidences: Floats, right: NDArray[np.bool_], weight: Floats, precision: float) -> Floats:
    """For each class, the lowest confidence above which that share of its labels was right."""
    said, correct = (
        _at_or_above(confidences, weight[:, None]),
        _at_or_above(confidences, weight[:, None] * right),
    )
    overall = (correct.sum(axis=0) + _BORROWED * _LEVELS) / (said.sum(axis=0) + _BORROWED)
    precise = (correct + _BORROWED * overall) / (said + _BORROWED) >= precision
    return _lowest(precise & (min(precision, LEAST_THRESHOLD) <= _LEVELS))


def for_false_labels(thresholds: Floats, rates: Floats, allowed: float) -> Floats:
    """Raises each class to within its share of the false labels, and then the lowest until all are within them.

    `rates` holds the false labels an hour of each class at each level.
    """
    own = np.minimum(_lowest(rates <= CLASS_SHARE * allowed), _HIGHEST_FOR_BACKGROUND)
    thresholds = np.maximum(thresholds, own)
    passing = np.maximum(np.rint(thresholds * CERTAIN).astype(int)[:, None], np.arange(len(_LEVELS)))
    totals = np.take_along_axis(rates, passing, axis=1).sum(axis=0)
    return np.maximum(thresholds, min(float(_lowest(totals <= allowed)), _HIGHEST_FOR_BACKGROUND))


def _confidences(model: Model, said: verdicts.Verdicts, background: int) -> Floats:
    """[events, classes]: that of each label that a low enough threshold would transmit, and otherwise 0."""
    classes = np.arange(len(model.labels))
    candidates = model.decision.independent | (classes == said.label[:, None])
    return np.asarray(said.beliefs * (candidates & (classes != background)))


def aimed_precision(feature_set: FeatureSet, options: Options) -> float:
    chorus = feature_set.independent and feature_set.settings and feature_set.settings.preset.windowed
    return WINDOW_PRECISION if chorus and options.precision is None else options.wanted_precision


def choose_thresholds(
    model: Model,
    feature_set: FeatureSet,
    held_out: HeldOutLogits,
    wildlife: tuple[Wildlife, NDArray[np.floating]] | None,
    options: Options,
) -> tuple[float, ...]:
    """From calibrated logits, each by a network that had not heard that recording or subject."""
    events, items, background = feature_set.events, feature_set.items, feature_set.background
    said = verdicts.judge_logits(model, events, held_out.rows, held_out.logits)
    confidences = _confidences(model, said, background)
    no_class = (held_out.marked == (np.arange(len(model.labels)) == background)).all(axis=1) & (
        background >= 0
    )
    # Background in recordings is held to a rate. The rows of a table have no rate, and count towards precision.
    counted = held_out.marked.any(axis=1) & ~(no_class & (model.front_end is not None))
    weight = votes(events.recording[held_out.rows], counted)
    thresholds = for_precision(confidences, held_out.marked, weight, aimed_precision(feature_set, options))

    if model.front_end:
        false = _at_or_above(confidences[no_class], np.ones((1, 1)))
        quiet = held_out.items[items.label[held_out.items] == background]
        seconds = float(np.diff(items.times[quiet]).sum())
        if wildlife:
            takes, logits = wildlife
            table = verdicts.wildlife_events(takes)
            said = verdicts.judge_logits(model, table, np.arange(len(logits)), logits)
            # The copies steady the rate, but are no more hours of evidence than the clips.
            recorded_s = takes.seconds[takes.as_recorded].sum()
            share = np.full((1, 1), recorded_s / takes.seconds.sum())
            false = false + _at_or_above(_confidences(model, said, background), share)
            seconds += recorded_s
        if seconds:
            thresholds = for_false_labels(thresholds, false * 3600 / seconds, options.false_labels)
    return tuple(math.floor(1e4 * threshold) / 1e4 for threshold in thresholds)
