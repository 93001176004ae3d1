"""The figures of an evaluation, as `evaluate --json` prints them and a model file keeps them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.file import BACKGROUND
from pondear.train.evaluate.cross_validation import Evaluation, Outcome
from pondear.train.evaluate.estimates import share
from pondear.train.features.corpus import Corpus, FeatureSet
from pondear.train.fit.folds import Indices
from pondear.train.fit.verdicts import forced_choice, truths
from pondear.train.options import Split

ENOUGH_GROUPS = 5  # with fewer, some fold has no example of a class to test, and its score is mostly chance
_RESAMPLES = 1000
_LEAST_BACKGROUND_S = 2.0


class Choices(NamedTuple):
    """Every test of an item that is not background, over all folds and repeats."""

    item: Indices
    truth: Indices
    chosen: Indices  # or NONE
    float_chosen: Indices


class Sent(NamedTuple):
    """What would be transmitted, counted by class."""

    labels: NDArray[np.float64]  # sent over labelled time
    right: NDArray[np.float64]  # of those
    items: NDArray[np.float64]
    found: NDArray[np.float64]  # the items that got their own label at least once
    false: NDArray[np.float64]  # labels sent over nothing but background
    hours: NDArray[np.float64]  # that the items last


def choices(evaluation: Evaluation) -> Choices:
    parts = []
    for feature_set, outcome in evaluation.folds:
        truth = feature_set.items.label[outcome.test]
        chosen = (
            forced_choice(each, feature_set.background) for each in (outcome.beliefs, outcome.float_beliefs)
        )
        parts.append([column[truth != feature_set.background] for column in (outcome.test, truth, *chosen)])
    return Choices(*map(np.concatenate, zip(*parts, strict=True)))


def sent(folds: Sequence[tuple[FeatureSet, Outcome]], threshold: float | None = None) -> Sent:
    """At each model's own thresholds, or at one for all classes."""
    return Sent(*np.sum([_sent(feature_set, outcome, threshold) for feature_set, outcome in folds], axis=0))


def _sent(feature_set: FeatureSet, outcome: Outcome, threshold: float | None) -> Sent:
    said, items, classes = outcome.verdicts, feature_set.items, len(feature_set.labels)
    accepted = (
        said.accepted
        if threshold is None
        else (said.confidence >= threshold) & (said.label != feature_set.background)
    )
    rows, label, truth = said.rows[accepted], said.label[accepted], items.label[outcome.test]
    marked = truths(feature_set.events, rows, items.label, outcome.test, classes)
    event, item = feature_set.events.shared[rows][:, outcome.test].nonzero()
    # An event outlasts a short span, so only long stretches of background can give a rate.
    seconds = np.diff(items.times[outcome.test])[:, 0]
    timed = (truth != feature_set.background) | (seconds >= _LEAST_BACKGROUND_S)
    only_background = np.isin(np.arange(len(rows)), event[(timed & (truth == feature_set.background))[item]])
    only_background &= marked.sum(axis=1) == 1

    def count(values: Indices, weights: Any = None) -> NDArray[np.float64]:
        return np.bincount(values, weights, classes).astype(float)

    return Sent(
        labels=count(label[marked.any(axis=1)]),
        right=count(label[marked[np.arange(len(label)), label]]),
        items=count(truth),
        found=count(truth[np.unique(item[label[event] == truth[item]])]),
        false=count(label[only_background]),
        hours=count(truth, timed * seconds / 3600),
    )


def interval(values: NDArray[Any], groups: Indices, seed: int = 0) -> tuple[float, float]:
    """The 95% interval of a mean, from resampling whole groups, since a group's items are alike."""
    _, group = np.unique(groups, return_inverse=True)
    sums, sizes, rng = np.bincount(group, values), np.bincount(group), np.random.default_rng(seed)
    draws = (rng.integers(len(sizes), size=len(sizes)) for _ in range(_RESAMPLES))
    low, high = np.quantile([sums[drawn].sum() / sizes[drawn].sum() for drawn in draws], [0.025, 0.975])
    return float(low), float(high)


def _accuracy_interval(right: NDArray[np.bool_], groups: Indices) -> tuple[float, float]:
    return interval(right, groups) if 0 < right.mean() < 1 else share(float(right.mean()), groups)[1:]


def confusion(truth: Indices, chosen: Indices, classes: int) -> NDArray[np.int64]:
    """Rows are true classes and columns are chosen ones. The last column counts items with no event."""
    counts = np.zeros((classes, classes + 1), np.int64)
    np.add.at(counts, (truth, chosen), 1)
    return counts


def class_scores(counts: NDArray[np.int64]) -> tuple[NDArray[np.float64], ...]:
    """Each class's precision, recall and F-measure, from a confusion matrix."""
    right, said, true = counts.diagonal(), counts.sum(axis=0)[:-1], counts.sum(axis=1)
    return right / np.maximum(said, 1), right / np.maximum(true, 1), 2 * right / np.maximum(said + true, 1)


def groups_by_class(corpus: Corpus) -> dict[str, int]:
    pairs = np.unique(np.c_[corpus.items.label, corpus.items.group], axis=0)
    counts = np.bincount(pairs[:, 0], minlength=len(corpus.labels))
    return {
        label: int(count) for label, count in zip(corpus.labels, counts, strict=True) if label != BACKGROUND
    }


def advice(corpus: Corpus) -> list[str]:
    """What to collect before the scores can be trusted."""
    few = {label: count for label, count in groups_by_class(corpus).items() if count < ENOUGH_GROUPS}
    lines = [
        f"{label} has {count} independent recording(s), too few to be judged. "
        f"Record {ENOUGH_GROUPS - count} or more, of other individuals or at other sites."
        for label, count in few.items()
    ]
    if corpus.recordings and BACKGROUND not in corpus.data.classes:
        lines.append(
            "No background was given, so false labels on the site's own sounds are unmeasured. "
            "Record it without these species, and pass that as --background."
        )
    return lines


def _fraction(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def summarise(evaluation: Evaluation) -> dict[str, Any]:
    corpus, made, counts = evaluation.corpus, choices(evaluation), sent(evaluation.folds)
    groups = groups_by_class(corpus)
    labels, classes = list(groups), len(groups)
    matrix = confusion(made.truth, made.chosen, classes)
    precision, recall, f1 = class_scores(matrix)
    background_hours = float(counts.hours[classes:].sum()) if corpus.recordings else 0.0
    notes = []
    if evaluation.split == Split.RANDOM:
        notes.append("Random folds can put one recording on both sides, which flatters every score.")
    if any(recording.model_labelled for recording in corpus.recordings):
        notes.append(
            "Some recordings are model-labelled: their scores show agreement with that model, not truth."
        )
    return {
        "accuracy": float(np.mean(made.chosen == made.truth)),
        "accuracy_interval": _accuracy_interval(made.chosen == made.truth, corpus.items.group[made.item]),
        "macro_f1": float(f1.mean()),
        "float_accuracy": float(np.mean(made.float_chosen == made.truth)),
        "precision": _fraction(counts.right.sum(), counts.labels.sum()),
        "recall": _fraction(counts.found[:classes].sum(), counts.items[:classes].sum()),
        "transmitted": round(counts.labels.sum() / evaluation.repeats),
        "false_labels_per_hour": _fraction(counts.false.sum(), background_hours)
        if background_hours
        else None,
        "background_hours": background_hours / evaluation.repeats,
        "split": str(evaluation.split),
        "folds": len(evaluation.folds) // evaluation.repeats,
        "repeats": evaluation.repeats,
        "items": len(made.item) // evaluation.repeats,
        "classes": {
            label: {
                "items": int(matrix[index].sum()) // evaluation.repeats,
                "groups": groups[label],
                "precision": float(precision[index]),
                "recall": float(recall[index]),
                "f1": float(f1[index]),
                "transmitted_precision": _fraction(counts.right[index], counts.labels[index]),
                "transmitted_recall": _fraction(counts.found[index], counts.items[index]),
            }
            for index, label in enumerate(labels)
        },
        "labels": labels,
        "confusion": matrix[:, :-1].tolist(),
        "no_event": matrix[:, -1].tolist(),
        "notes": notes,
        "advice": advice(corpus),
    }
