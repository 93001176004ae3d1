"""Scores that need no threshold: how well confidence ranks each class's files, and compares between classes."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pondear.train.evaluate.estimates import Estimate, from_resamples, resamples
from pondear.train.features.corpus import Items
from pondear.train.fit.network import Floats

_RESAMPLES = 400


def file_scores(beliefs: Floats) -> Floats:
    """Scores a file for each class by the mean of its two best events. `beliefs` is [events, classes]."""
    if not len(beliefs):
        return np.zeros(beliefs.shape[1])
    return np.asarray(np.sort(beliefs, axis=0)[-2:].mean(axis=0))


def item_scores(shared: sparse.csr_array, beliefs: Floats) -> Floats:
    """Scores each item as a file of the events that overlap it. `shared` is [events, items]."""
    by_item = sparse.csr_array(shared.T)
    scores = [file_scores(beliefs[by_item.indices[first:last]]) for first, last in pairwise(by_item.indptr)]
    return np.reshape(scores, (len(scores), beliefs.shape[1]))


def item_truth(items: Items, labels: int) -> NDArray[np.bool_]:
    """Marks each item's own label, and any other that the same file or span has, as [items, labels]."""
    _, place = np.unique(np.c_[items.recording, items.times], axis=0, return_inverse=True)
    marked = np.zeros((len(place), labels), bool)
    marked[place, items.label] = True
    return marked[place]


def _curve(scores: Floats, truth: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Returns the precision and the recall at each threshold, from the highest down."""
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))  # equal scores pass together
    right = np.cumsum(truth[order])[ends]
    return right / (ends + 1), right / max(right[-1], 1)


def average_precision(scores: Floats, truth: NDArray[np.bool_]) -> float:
    """Returns the mean average precision of the classes that some file holds. Both arrays are [files, classes]."""
    curves = map(_curve, scores.T, truth.T)
    values = [right @ np.diff(found, prepend=0) for right, found in curves]
    return float(np.nanmean(np.where(truth.any(axis=0), values, np.nan)))


def found_at(scores: Floats, truth: NDArray[np.bool_], precision: float = 0.9) -> float:
    """Returns the highest recall that one threshold for all classes reaches at this precision."""
    right, found = _curve(scores.ravel(), truth.ravel())
    return float(found[right >= precision].max(initial=0))


def gain(first: Floats, second: Floats, truth: NDArray[np.bool_], groups: NDArray[np.intp]) -> Estimate:
    """Estimates the second scores' average precision minus the first's, by resampling whole groups."""
    _, group = np.unique(groups, return_inverse=True)
    counts = np.hstack(list(resamples(group.max() + 1)))[group, :_RESAMPLES]

    def resampled(scores: Floats) -> Floats:
        total, classes = np.zeros((2, counts.shape[1]))
        for order, holds in zip(np.argsort(-scores, axis=0).T, truth.T, strict=True):
            own = counts[order[holds[order]]]
            right = own.cumsum(axis=0) / np.maximum(counts[order].cumsum(axis=0)[holds[order]], 1)
            total += (own * right).sum(axis=0) / np.maximum(own.sum(axis=0), 1)
            classes += own.any(axis=0)
        return np.asarray(total / np.maximum(classes, 1))

    value = average_precision(second, truth) - average_precision(first, truth)
    return from_resamples(value, resampled(second) - resampled(first))
