"""Counts on held-out results: forced choices, what would be transmitted, and how thresholds would change that."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.file import BACKGROUND
from pondear.node_runtime.model.structs import CERTAIN
from pondear.train.evaluate import ranking
from pondear.train.evaluate.estimates import Rate
from pondear.train.evaluate.results import Results
from pondear.train.features.corpus import Items
from pondear.train.features.examples import NONE
from pondear.train.fit.folds import Indices

THRESHOLDS = (0.3, 0.4, 0.5, 0.55, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)  # of each class's trade-off
_LEAST_BACKGROUND_S = 2.0  # an event outlasts a shorter span, so only long stretches can give a rate


class Choices(NamedTuple):
    """Every test of an item of one of the models' classes."""

    test: Indices
    item: Indices
    truth: Indices
    chosen: Indices  # or NONE

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.chosen == self.truth)


class Transmitted(NamedTuple):
    """What would be transmitted, counted for each class over all repeats."""

    labels: NDArray[np.int64]  # sent over labelled time
    right: NDArray[np.int64]  # of those
    items: NDArray[np.int64]
    found: NDArray[np.int64]  # the items that got their own label at least once
    false: NDArray[np.int64]  # labels sent over wildlife, or over nothing but background


def choices(results: Results, beliefs: NDArray[np.floating] | None = None) -> Choices:
    """Chooses the likeliest class of each item, from `beliefs` or else from the core's.

    Where one file or span has several labels, each is chosen without the others as its rivals.
    """
    beliefs = results.tests.beliefs if beliefs is None else beliefs
    test = np.flatnonzero(results.truth < results.background)
    item, truth = results.tests.item[test], results.truth[test]
    also_there = ranking.item_truth(results.items, len(results.labels))[item, : results.background]
    also_there[np.arange(len(test)), truth] = False
    likeliest = np.where(also_there, -1, beliefs[test]).argmax(axis=1)
    chosen = np.where(results.shared.sum(axis=0)[test] > 0, likeliest, NONE)
    return Choices(test, item, truth, chosen)


def confusion(truth: Indices, chosen: Indices, classes: int) -> NDArray[np.int64]:
    """Counts items by true class (rows) and chosen class (columns). The last column counts items with no event."""
    counts = np.zeros((classes, classes + 1), np.int64)
    np.add.at(counts, (truth, chosen), 1)
    return counts


def class_scores(counts: NDArray[np.int64]) -> tuple[NDArray[np.float64], ...]:
    """Returns each class's precision, recall and F-measure, from a confusion matrix."""
    right, said, true = counts.diagonal(), counts.sum(axis=0)[:-1], counts.sum(axis=1)
    return right / np.maximum(said, 1), right / np.maximum(true, 1), 2 * right / np.maximum(said + true, 1)


def groups_by_class(labels: tuple[str, ...], items: Items) -> dict[str, int]:
    """Counts the independent recordings that hold each class."""
    counts = items.groups_by_label(labels=len(labels)).tolist()
    classes = labels.index(BACKGROUND) if BACKGROUND in labels else len(labels)
    return dict(zip(labels[:classes], counts, strict=False))


def background_seconds(results: Results) -> NDArray[np.float64]:
    """Returns each test's length if it is a stretch of background that can give a rate, and otherwise 0."""
    seconds = np.diff(results.items.times[results.tests.item])[:, 0]
    may_hold_classes = [number for number, recording in enumerate(results.recordings) if recording.absent]
    counted = (results.truth == results.background) & (seconds >= _LEAST_BACKGROUND_S)
    counted &= ~np.isin(results.items.recording[results.tests.item], may_hold_classes)
    return np.where(counted, seconds, 0)


def false_label_hours(results: Results) -> float:
    """Returns the hours of background and wildlife that false labels are counted in, over all repeats."""
    return float(background_seconds(results).sum()) / 3600 + (
        results.wildlife.hours if results.wildlife else 0
    )


def in_background(results: Results) -> NDArray[np.bool_]:
    """Says whether each event lies in a long stretch of background, and touches nothing else that is marked."""
    in_long_stretch = results.shared @ background_seconds(results) > 0
    return np.asarray(in_long_stretch & (results.marked.sum(axis=1) == 1))


def found(results: Results, sent: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Says for each test whether its item's label is among those `sent` for its events."""
    event, test = results.overlaps
    known = results.truth[test] < results.background
    event, test = event[known], test[known]
    got_own = np.zeros(len(results.truth), bool)
    got_own[test[sent[event, results.truth[test]]]] = True
    return got_own


def wrong_labels(results: Results) -> NDArray[np.bool_]:
    """Marks the labels, [events, classes], that were sent over labelled time in which that class is absent."""
    return np.asarray(results.events.sent & results.checkable & ~results.marked[:, : results.background])


def transmitted(results: Results, threshold: float | None = None) -> Transmitted:
    """Counts what would be transmitted at this threshold, or else at each model's own."""
    classes, wildlife = results.background, results.wildlife
    sent, on_wildlife = results.events.sent, wildlife.labels if wildlife else np.zeros(classes, np.int64)
    if threshold is not None:
        level = math.ceil(threshold * CERTAIN)
        sent = results.events.confidence >= level
        on_wildlife = (wildlife.confidence >= level).sum(axis=0) if wildlife else on_wildlife
    return Transmitted(
        labels=(sent & results.checkable).sum(axis=0),
        right=(sent & results.marked[:, :classes]).sum(axis=0),
        items=np.bincount(results.truth, minlength=classes)[:classes],
        found=np.bincount(results.truth[found(results, sent)], minlength=classes),
        false=sent[in_background(results)].sum(axis=0) + on_wildlife,
    )


def class_figures(results: Results, threshold: float | None = None) -> list[dict[str, Any]]:
    """Gives each class's transmitted labels, their precision and recall, and its false labels an hour."""
    counts = transmitted(results, threshold)
    hours, has_precision = false_label_hours(results), can_be_wrong(results)
    return [
        {
            "transmitted": labels / results.repeats,
            "transmitted_precision": right / max(labels, 1) if has_precision else None,
            "transmitted_recall": found / items if items else None,
            "false_labels_per_hour": false / hours if hours else None,
        }
        for labels, right, items, found, false in np.transpose(counts).tolist()
    ]


def background_rate(results: Results) -> Rate | None:
    """Measures the false labels on background in one repeat, with each group as a source of bursts."""
    groups, sent = results.recording_groups, results.events.sent.sum(axis=1) * in_background(results)
    labels = np.bincount(groups[results.events.recording], sent, groups.max() + 1)
    seconds = np.bincount(results.items.group[results.tests.item], background_seconds(results), len(labels))
    return (
        Rate.by_source(labels / results.repeats, seconds / 3600 / results.repeats) if seconds.any() else None
    )


def can_be_wrong(results: Results) -> bool:
    """Says whether any label could be wrong. None can if the data holds one class and nothing else."""
    return results.background > 1 or bool((results.truth != 0).any())
