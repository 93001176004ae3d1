"""The figures of an evaluation, as `evaluate --json` prints them and a model file keeps them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.errors import some_of
from pondear.train.evaluate import advice, estimates, field, metrics, ranking
from pondear.train.evaluate.results import Results
from pondear.train.options import Split

MOST_NAMED = 8


def summarise(results: Results, measured: field.Measured | None = None) -> dict[str, Any]:
    """Works out an evaluation's figures. One is None if the data cannot measure it, or no model could fail it."""
    made, counts = metrics.choices(results), metrics.transmitted(results)
    matrix = metrics.confusion(made.truth, made.chosen, len(results.classes))
    background = metrics.background_rate(results)
    precision = float(counts.right.sum() / max(counts.labels.sum(), 1))
    return {
        "field": measured and field.figures(measured) | {"wildlife": _wildlife(results)},
        "average_precision": _average_precision(results),
        **_forced_choice(results, made, matrix),
        "precision": precision if metrics.can_be_wrong(results) else None,
        "recall": float(counts.found.sum() / counts.items.sum()) if counts.items.any() else None,
        "transmitted": round(counts.labels.sum() / results.repeats),
        "false_labels_per_hour": background and background.value,
        "false_labels_interval": background and list(background.interval),
        "background_hours": background.hours if background else 0.0,
        "split": results.split and str(results.split),
        "folds": len(results.models) // results.repeats,
        "repeats": results.repeats,
        "items": len(made.item) // results.repeats,
        "classes": _classes(results, counts, matrix, field.found_by_class(measured) if measured else {}),
        "labels": list(results.classes),
        "confusion": matrix[:, :-1].tolist(),
        "no_event": matrix[:, -1].tolist(),
        "notes": _notes(results),
        "advice": advice.on_wrong_labels(results) + advice.on_data(results),
    }


def _wildlife(results: Results) -> dict[str, Any] | None:
    def figures(rate: estimates.Rate) -> dict[str, Any]:
        return {
            "labels_per_hour": rate.value,
            "interval": list(rate.interval),
            "upper": rate.upper,
            "hours": rate.hours,
        }

    wildlife = results.wildlife
    return wildlife and figures(wildlife.rate) | {"birds": wildlife.birds and figures(wildlife.birds)}


def _average_precision(results: Results) -> float | None:
    counted = ~results.items.partial[results.tests.item]
    marked = ranking.item_truth(results.items, len(results.labels))
    truth = marked[results.tests.item[counted], : results.background]
    if truth.all() or not truth.any():
        return None
    scores = ranking.item_scores(results.shared, results.events.beliefs)
    return ranking.average_precision(scores[counted], truth)


def _forced_choice(results: Results, made: metrics.Choices, matrix: NDArray[np.int64]) -> dict[str, Any]:
    if len(results.classes) < 2 or not len(made.item):
        return dict.fromkeys(("accuracy", "accuracy_interval", "macro_f1", "float_accuracy"))
    value, *interval = estimates.accuracy(made.right, results.items.group[made.item])
    _, _, f1 = metrics.class_scores(matrix)
    in_float = None if results.float_beliefs is None else metrics.choices(results, results.float_beliefs)
    return {
        "accuracy": value,
        "accuracy_interval": interval,
        "macro_f1": float(f1[matrix.any(axis=1)].mean()),
        "float_accuracy": in_float and float(in_float.right.mean()),
    }


def _classes(
    results: Results,
    counts: metrics.Transmitted,
    matrix: NDArray[np.int64],
    found: dict[str, dict[str, float]],
) -> dict[str, dict[str, Any]]:
    groups = metrics.groups_by_class(results.labels, results.items)
    forced = dict(zip(("precision", "recall", "f1"), metrics.class_scores(matrix), strict=True))
    own = metrics.class_figures(results)
    at_thresholds = [metrics.class_figures(results, threshold) for threshold in metrics.THRESHOLDS]
    hours, classes = metrics.false_label_hours(results) / results.repeats, {}
    for index, label in enumerate(results.classes):
        was_chosen_among = len(results.classes) > 1 and counts.items[index] > 0
        trade_off = {key: [_rounded(each[index][key]) for each in at_thresholds] for key in own[index]}
        classes[label] = {
            "items": int(counts.items[index]) // results.repeats,
            "groups": groups[label],
            "found": found.get(label, {}),
            **{name: float(values[index]) if was_chosen_among else None for name, values in forced.items()},
            **own[index],
            "false_label_hours": hours,
            "trade_off": {"threshold": list(metrics.THRESHOLDS), **trade_off},
        }
    return classes


def _rounded(value: float | None) -> float | None:
    """Rounds a figure, since a model file keeps many of them."""
    return value and round(value, 4)


def _notes(results: Results) -> list[str]:
    notes = []
    if results.split == Split.RANDOM:
        notes.append("Random folds can put one recording on both sides, which flatters every score.")
    if any(recording.model_labelled for recording in results.recordings):
        notes.append(
            "Some recordings are model-labelled: their scores show agreement with that model, not truth."
        )
    if unknown := results.labels[results.background + 1 :]:
        notes.append(
            f"The model has no class for {some_of(unknown, MOST_NAMED)}, so any label there counts as wrong."
        )
    return notes
