"""Sets each class's threshold: high enough that its labels are right, and that background seldom gets them."""

import math

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.structs import CERTAIN
from pondear.train.features.corpus import EventTable, FeatureSet
from pondear.train.features.wildlife import Wildlife
from pondear.train.fit import judging
from pondear.train.fit.calibrate import votes
from pondear.train.fit.folds import Indices
from pondear.train.fit.inner_folds import HeldOutLogits
from pondear.train.fit.network import Floats
from pondear.train.options import Options

LEAST_THRESHOLD = 0.5  # a label that is less likely than not is never worth transmitting by default
CLASS_SHARE = 1 / 3  # of the false labels that are allowed, the most that one class may take
# A few recordings of background that hold a class after all must not silence it.
_HIGHEST_FOR_BACKGROUND = 0.97
_LEAST_BACKGROUND_S = 1800  # less counts as this much, or one label in it would decide the threshold
_WILDLIFE_MAY_COST = 0.15  # of the recordings in which a class is found, unless a rate was asked for
# Thresholds read off a few recordings are mostly noise. So a class's precision leans on that of all classes, and
# that on the confidence itself, each as if by this many recordings.
_BORROWED = 30.0
_LEVELS = np.arange(CERTAIN + 1) / CERTAIN


def _at_or_above(confidences: Floats, weights: Floats) -> Floats:
    """Sums the weight of the labels that pass each threshold, [classes, levels]. A confidence of 0 is no label."""
    event, label = np.nonzero(confidences)
    counts = np.zeros((confidences.shape[1], len(_LEVELS)))
    weight = np.broadcast_to(weights, confidences.shape)[event, label]
    np.add.at(counts, (label, np.rint(confidences[event, label] * CERTAIN).astype(int)), weight)
    return np.cumsum(counts[:, ::-1], axis=1)[:, ::-1]


def _lowest(enough: NDArray[np.bool_]) -> Floats:
    return np.where(enough.any(axis=-1), _LEVELS[enough.argmax(axis=-1)], 1.0)


def for_precision(confidences: Floats, right: NDArray[np.bool_], weight: Floats, precision: float) -> Floats:
    """Finds each class's lowest confidence above which that share of its labels was right."""
    said, correct = (
        _at_or_above(confidences, weight[:, None]),
        _at_or_above(confidences, weight[:, None] * right),
    )
    overall = (correct.sum(axis=0) + _BORROWED * _LEVELS) / (said.sum(axis=0) + _BORROWED)
    precise = (correct + _BORROWED * overall) / (said + _BORROWED) >= precision
    return _lowest(precise & (min(precision, LEAST_THRESHOLD) <= _LEVELS))


def for_false_labels(thresholds: Floats, confidences: Floats, seconds: float, allowed: float) -> Floats:
    """Holds each class to its share of the labels allowed in this much background, and all classes to the whole.

    If the whole is passed, the share shrinks, so a class that is never wrong keeps its threshold.
    """
    counts = _at_or_above(confidences, np.ones((1, 1)))
    budget = allowed * max(seconds, _LEAST_BACKGROUND_S) / 3600
    for most in range(math.floor(CLASS_SHARE * budget), -1, -1):
        raised = np.maximum(thresholds, np.minimum(_lowest(counts <= most), _HIGHEST_FOR_BACKGROUND))
        levels = np.ceil(raised * CERTAIN - 1e-6).astype(int)
        if counts[np.arange(len(counts)), levels].sum() <= budget:
            break
    return raised


def keeping_recordings(thresholds: Floats, confidences: Floats, recording: Indices) -> Floats:
    """Finds the highest thresholds that keep most of the recordings found at these. Wrong labels count as 0."""
    best = np.zeros((recording.max(initial=0) + 1, len(thresholds)))
    np.maximum.at(best, recording, confidences)
    found = (column[column >= threshold] for column, threshold in zip(best.T, thresholds, strict=True))
    highest = [np.quantile(each, _WILDLIFE_MAY_COST, method="lower") if len(each) else 1.0 for each in found]
    return np.asarray(np.floor(np.array(highest) * CERTAIN) / CERTAIN)


def choose_thresholds(
    model: Model,
    feature_set: FeatureSet,
    held_out: HeldOutLogits,
    wildlife: tuple[Wildlife, NDArray[np.floating]] | None,
    options: Options,
) -> tuple[float, ...]:
    """Chooses thresholds from calibrated logits, each by a network that had not heard that recording or subject."""
    events, items, background = feature_set.events, feature_set.items, feature_set.background
    is_background = np.arange(len(model.labels)) == background

    def class_confidences(table: EventTable, rows: Indices, logits: NDArray[np.floating]) -> Floats:
        beliefs = judging.judge_logits(model, table, rows, logits).beliefs
        return np.where(is_background, 0, judging.confidences(model, beliefs))

    confidences = class_confidences(events, held_out.rows, held_out.logits)
    no_class = (held_out.marked == is_background).all(axis=1) & is_background.any()
    # Background in recordings is held to a rate. The rows of a table have no rate, and count towards precision.
    counted = held_out.marked.any(axis=1) & ~(no_class & (model.front_end is not None))
    weight = votes(events.recording[held_out.rows], counted)
    preset = feature_set.settings.preset if feature_set.settings else None
    if options.precision is None and preset and preset.windowed and preset.independent:
        # A chorus holds species that nobody marked. Naming one counts as wrong, and no threshold cures that.
        thresholds = np.full(len(model.labels), LEAST_THRESHOLD)
    else:
        thresholds = for_precision(confidences, held_out.marked, weight, options.wanted_precision)

    if preset:
        allowed = options.false_labels or preset.false_labels
        quiet = held_out.items[items.label[held_out.items] == background]
        thresholds = for_false_labels(
            thresholds, confidences[no_class], np.diff(items.times[quiet]).sum(), allowed
        )
        if wildlife:
            clips, logits = wildlife
            on_wildlife = class_confidences(judging.wildlife_events(clips), np.arange(len(logits)), logits)
            raised = for_false_labels(thresholds, on_wildlife, clips.seconds.sum(), allowed)
            # The wildlife may hold the classes' close kin, or the same sounds.
            if options.false_labels is None:
                right, recording = confidences * held_out.marked, events.recording[held_out.rows]
                raised = np.minimum(raised, keeping_recordings(thresholds, right, recording))
            thresholds = np.maximum(thresholds, raised)
    return tuple(math.floor(1e4 * threshold) / 1e4 for threshold in thresholds)
