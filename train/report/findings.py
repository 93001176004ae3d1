"""What an evaluation shows beyond its summary: each class, confusions, calibration and doubtful labels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.file import Model
from pondear.recordings.labels.records import FeatureTable
from pondear.train.evaluate import scores
from pondear.train.evaluate.cross_validation import Evaluation
from pondear.train.evaluate.estimates import Rate, Share, share
from pondear.train.fit.calibrate import LEAST_THRESHOLD
from pondear.train.fit.folds import Indices
from pondear.train.fit.verdicts import truths

THRESHOLDS = np.array([*np.arange(0, 20) / 20, 0.97, 0.99])
_LEAST_LABELS = 5  # under a point of a curve
_CONFIDENCE_EDGES = (0.3, 0.5, 0.65, 0.8, 0.9, 0.97)
_SURE = 0.3  # a label is doubted from this belief in another class, if that is twice the belief in its own
_KNOWN = 0.2  # the mean belief in a class's other recordings, below which the fault is the model's
_MOST_SUSPECTS = 12
_MOST_ALARMS = 8


class ClassRow(NamedTuple):
    label: str
    scores: dict[str, Any]  # as in the summary
    recall: Share
    threshold: float
    sent: float  # labels, in one repeat
    rival: str | None  # what it is most often taken for


class Confusion(NamedTuple):
    truth: int
    chosen: int
    items: int
    of: int


class Calibration(NamedTuple):
    confidence: list[float]  # the mean of each bin
    right: list[Share]
    likely: tuple[float, float] | None  # of labels sure enough to be sent: mean confidence, and share right


class Suspect(NamedTuple):
    item: int  # the most doubtful of those with this label in one recording
    label: int
    rival: int
    own_belief: float
    rival_belief: float
    items: int


class FalseAlarm(NamedTuple):
    recording: int
    label: int
    first_s: float
    labels: float  # in one repeat


def thresholds(models: Sequence[Model]) -> NDArray[np.float64]:
    return np.asarray(np.median([model.decision.thresholds for model in models], axis=0))


def class_rows(evaluation: Evaluation, summary: dict[str, Any], models: Sequence[Model]) -> list[ClassRow]:
    made, sent, limits = scores.choices(evaluation), scores.sent(evaluation.folds), thresholds(models)
    rivals = {pair.truth: summary["labels"][pair.chosen] for pair in reversed(confusions(summary))}
    rows = []
    for index, (label, figures) in enumerate(summary["classes"].items()):
        recall = share(figures["recall"], evaluation.corpus.items.group[made.item[made.truth == index]])
        count = sent.labels[index] / evaluation.repeats
        rows.append(ClassRow(label, figures, recall, limits[index], count, rivals.get(index)))
    return rows


def confusions(summary: dict[str, Any]) -> list[Confusion]:
    """The commonest first."""
    counts = np.array(summary["confusion"])
    totals = counts.sum(axis=1) + summary["no_event"]
    pairs = [
        Confusion(int(truth), int(chosen), int(counts[truth, chosen]), int(totals[truth]))
        for truth, chosen in np.argwhere(counts)
        if truth != chosen
    ]
    return sorted(pairs, key=lambda pair: (-pair.items, pair.of))


def curves(evaluation: Evaluation) -> NDArray[np.float64]:
    """Precision and recall at each of `THRESHOLDS`. Precision is NaN where too little would be sent."""
    species = np.arange(len(evaluation.corpus.labels)) != evaluation.folds[0][0].background
    points = []
    for threshold in THRESHOLDS:
        sent = scores.sent(evaluation.folds, threshold)
        precision = sent.right.sum() / sent.labels.sum() if sent.labels.sum() >= _LEAST_LABELS else np.nan
        points.append((precision, sent.found[species].sum() / sent.items[species].sum()))
    return np.array(points).T


def _labelled(evaluation: Evaluation) -> list[NDArray[Any]]:
    """The held-out events in labelled time that were given a class: confidence, sent, right, and group."""
    items, parts = evaluation.corpus.items, []
    group_of = np.zeros(items.recording.max() + 1, np.intp)
    group_of[items.recording] = items.group
    for feature_set, outcome in evaluation.folds:
        said = outcome.verdicts
        marked = truths(feature_set.events, said.rows, items.label, outcome.test, len(feature_set.labels))
        kept = marked.any(axis=1) & (said.label != feature_set.background)
        right = marked[np.arange(len(marked)), said.label]
        group = group_of[feature_set.events.recording[said.rows]]
        parts.append([column[kept] for column in (said.confidence, said.accepted, right, group)])
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def transmitted(evaluation: Evaluation, summary: dict[str, Any]) -> tuple[Share | None, Share]:
    """The summary's precision, if any label was sent, and its recall, with their intervals."""
    _, sent, right, group = _labelled(evaluation)
    groups = evaluation.corpus.items.group[scores.choices(evaluation).item]
    return share(right[sent].mean(), group[sent]) if sent.any() else None, share(summary["recall"], groups)


def calibration(evaluation: Evaluation) -> Calibration | None:
    confidence, _, right, group = _labelled(evaluation)
    place = np.digitize(confidence, _CONFIDENCE_EDGES)
    bins = [place == number for number in np.flatnonzero(np.bincount(place) >= _LEAST_LABELS)]
    if not bins:
        return None
    likely = confidence >= LEAST_THRESHOLD
    return Calibration(
        [confidence[inside].mean() for inside in bins],
        [share(right[inside].mean(), group[inside]) for inside in bins],
        (confidence[likely].mean(), right[likely].mean()) if likely.sum() >= _LEAST_LABELS else None,
    )


def background_rate(summary: dict[str, Any]) -> Rate | None:
    if summary["false_labels_per_hour"] is None:
        return None
    return Rate(summary["false_labels_per_hour"] * summary["background_hours"], summary["background_hours"])


def false_alarms(evaluation: Evaluation) -> list[FalseAlarm]:
    """The recordings whose background set off the most labels."""
    times: defaultdict[tuple[int, int], list[float]] = defaultdict(list)
    for feature_set, outcome in evaluation.folds:
        said, heard = outcome.verdicts, feature_set.events
        if feature_set.front_end and feature_set.background >= 0:
            rows, labels = said.rows[said.accepted], said.label[said.accepted]
            marked = truths(heard, rows, feature_set.items.label, outcome.test, len(feature_set.labels))
            false = marked[:, feature_set.background] & (marked.sum(axis=1) == 1)
            for row, label in zip(rows[false], labels[false], strict=True):
                times[heard.recording[row], label].append(heard.bounds[row, 0] / feature_set.front_end.rate)
    alarms = [FalseAlarm(*key, min(at), len(at) / evaluation.repeats) for key, at in times.items()]
    return sorted(alarms, key=lambda alarm: -alarm.labels)[:_MOST_ALARMS]


def _sources(evaluation: Evaluation) -> Indices:
    """Each item's recording. A table knows only its rows' groups."""
    corpus = evaluation.corpus
    return corpus.items.group if isinstance(corpus.data, FeatureTable) else corpus.items.recording


def suspects(evaluation: Evaluation) -> list[Suspect]:
    """The recordings whose label the held-out models most firmly dispute, in classes that they know.

    A model that never met the labelled class has no say. A class marked in the same recording is no rival.
    """
    items, classes, source = evaluation.corpus.items, len(evaluation.corpus.labels), _sources(evaluation)
    units, unit = np.unique(source * classes + items.label, return_inverse=True)
    beliefs, votes = np.zeros((len(units), classes), np.float32), np.zeros(len(units))
    own = np.ones(len(unit))
    for _, outcome in evaluation.folds:
        taught = np.isin(items.label[outcome.test], np.delete(items.label, outcome.test))
        counted = taught & outcome.beliefs.any(axis=1)
        judged = outcome.test[counted]
        np.add.at(beliefs, unit[judged], outcome.beliefs[counted])
        np.add.at(votes, unit[judged], 1)
        own[judged] = outcome.beliefs[counted, items.label[judged]]
    beliefs /= np.maximum(votes, 1)[:, None]
    (place, label), marked = np.divmod(units, classes), np.zeros((source.max() + 1, classes), bool)
    marked[place, label] = True
    rivals = np.where(marked[place] | (np.arange(classes) == evaluation.folds[0][0].background), 0, beliefs)
    best, belief = rivals.max(axis=1), beliefs[np.arange(len(units)), label]
    others = np.bincount(label, votes > 0)[label] - 1
    elsewhere = (np.bincount(label, belief)[label] - belief) / np.maximum(others, 1)
    doubted = np.flatnonzero((best > np.maximum(_SURE, 2 * belief)) & (elsewhere > _KNOWN))
    found = []
    for number in doubted[np.argsort(((belief - best) * elsewhere)[doubted])][:_MOST_SUSPECTS]:
        members = np.flatnonzero(unit == number)
        worst, rival = int(members[own[members].argmin()]), int(rivals[number].argmax())
        found.append(Suspect(worst, int(label[number]), rival, belief[number], best[number], len(members)))
    return found
