"""What held-out results show beyond their summary: each class, its thresholds, confusions and calibration."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.errors import as_typed
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.structs import CERTAIN
from pondear.train.evaluate import metrics
from pondear.train.evaluate.estimates import Estimate, share
from pondear.train.evaluate.results import Results, classes_of
from pondear.train.fit.folds import Indices

ADVICE_LABELS, ADVICE_GROUPS = 10, 3  # on fewer, no threshold is suggested
_LEAST_LABELS = 5  # under a point of a curve
_LEAST_CONFIDENCE = 0.15  # an event is nearly sure of most classes' absence, which would swamp the curve
_CONFIDENCE_EDGES = (0.3, 0.5, 0.65, 0.8, 0.9, 0.97)
_LIKELY = 0.5


class OperatingPoint(NamedTuple):
    """What one class would transmit at one threshold."""

    threshold: float
    labels: float  # in one repeat
    precision: float | None
    recall: float | None
    false_labels_per_hour: float | None


class Suggestion(NamedTuple):
    """A higher threshold that would reach the precision that was asked for, on enough labels to tell."""

    setting: OperatingPoint
    precision: Estimate


class ClassRow(NamedTuple):
    label: str
    scores: dict[str, Any]  # as in the summary
    recall: Estimate | None  # of the forced choice
    found: float | None  # the share that a node finds: of excerpts heard alone, or else of whole items
    rival: str | None  # what it is most often taken for
    trained: OperatingPoint  # with each fold at its own threshold
    now: OperatingPoint  # with every fold at the threshold that is shown
    others: list[OperatingPoint]
    suggested: Suggestion | None


class Confusion(NamedTuple):
    truth: int
    chosen: int
    items: int
    of: int


class Calibration(NamedTuple):
    confidence: list[float]  # the mean of each bin
    right: list[Estimate]
    likely: tuple[float, float] | None  # of labels more likely than not: mean confidence, and share right


def thresholds(models: Sequence[Model]) -> list[float]:
    medians = np.median([model.decision.thresholds for model in models], axis=0)
    return [float(medians[index]) for index in classes_of(models[0].labels)]


def class_rows(results: Results, summary: dict[str, Any], models: Sequence[Model]) -> list[ClassRow]:
    made, shown = metrics.choices(results), [round(threshold, 2) for threshold in thresholds(models)]
    at_shown = {threshold: metrics.class_figures(results, threshold) for threshold in set(shown)}
    rivals = {pair.truth: summary["labels"][pair.chosen] for pair in reversed(confusions(summary))}
    columns = ("transmitted", "transmitted_precision", "transmitted_recall", "false_labels_per_hour")
    rows = []
    for index, (label, figures) in enumerate(summary["classes"].items()):
        groups = results.items.group[made.item[made.truth == index]]
        recall = None if figures["recall"] is None else share(figures["recall"], groups)
        found = figures["found"].get("alone", figures["transmitted_recall"])
        trained = OperatingPoint(shown[index], *(figures[column] for column in columns))
        now = OperatingPoint(shown[index], *(at_shown[shown[index]][index][column] for column in columns))
        trade_off = [figures["trade_off"][column] for column in ("threshold", *columns)]
        others = [OperatingPoint(*values) for values in zip(*trade_off, strict=True)]
        suggested = _suggested(results, index, now, others)
        rows.append(
            ClassRow(label, figures, recall, found, rivals.get(index), trained, now, others, suggested)
        )
    return rows


def _suggested(
    results: Results, index: int, now: OperatingPoint, others: list[OperatingPoint]
) -> Suggestion | None:
    aim = results.options.wanted_precision
    if now.precision is None or now.precision >= aim:
        return None
    for setting in others:
        if (
            setting.threshold > now.threshold
            and setting.labels >= ADVICE_LABELS
            and (setting.precision or 0) >= aim
        ):
            reached = results.events.confidence[:, index] >= math.ceil(setting.threshold * CERTAIN)
            groups = results.recording_groups[results.events.recording[reached & results.checkable[:, index]]]
            if len(set(groups.tolist())) >= ADVICE_GROUPS:
                return Suggestion(setting, share(setting.precision or 0, groups))
    return None


def threshold_command(model_name: str, label: str, threshold: float) -> str:
    """Returns the shell command that sets one class's threshold."""
    options_end = ["--"] if label.startswith("-") else []
    change = f"{label}={threshold:.2f}"
    return as_typed("pondear", "thresholds", model_name, "-o", "tuned.pondear", *options_end, change)


def confusions(summary: dict[str, Any]) -> list[Confusion]:
    """Lists the pairs of classes that were confused, the commonest first."""
    counts = np.array(summary["confusion"])
    totals = counts.sum(axis=1) + summary["no_event"]
    pairs = [
        Confusion(int(truth), int(chosen), int(counts[truth, chosen]), int(totals[truth]))
        for truth, chosen in np.argwhere(counts)
        if truth != chosen
    ]
    return sorted(pairs, key=lambda pair: (-pair.items, pair.of))


def _labels_among(
    results: Results, among: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], NDArray[np.bool_], Indices]:
    """Returns the confidence, rightness and group of each label in `among` that lies in labelled time."""
    event, label = np.nonzero(among & results.checkable)
    confidence = results.events.confidence[event, label] / CERTAIN
    return confidence, results.marked[event, label], results.recording_groups[results.events.recording[event]]


def precision(results: Results) -> Estimate | None:
    """Estimates the share of transmitted labels that are right, if any was sent and could have been wrong."""
    _, right, groups = _labels_among(results, results.events.sent)
    return share(right.mean(), groups) if len(right) and metrics.can_be_wrong(results) else None


def calibration(results: Results) -> Calibration | None:
    confidence, right, groups = _labels_among(
        results, results.events.confidence >= _LEAST_CONFIDENCE * CERTAIN
    )
    bin_of = np.digitize(confidence, _CONFIDENCE_EDGES)
    bins = [bin_of == number for number in np.flatnonzero(np.bincount(bin_of) >= _LEAST_LABELS)]
    if not bins or not metrics.can_be_wrong(results):
        return None
    likely = confidence >= _LIKELY
    return Calibration(
        [confidence[inside].mean() for inside in bins],
        [share(right[inside].mean(), groups[inside]) for inside in bins],
        (confidence[likely].mean(), right[likely].mean()) if likely.sum() >= _LEAST_LABELS else None,
    )
