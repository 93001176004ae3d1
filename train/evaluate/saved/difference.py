"""The paired difference between two models that were tested on the same data."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.train.evaluate import estimates, field, metrics
from pondear.train.evaluate.saved.fixed_test import Scored


class _Ratio(NamedTuple):
    """A figure as one sum over another, with both sums for each group of the data."""

    parts: NDArray[np.float64]
    wholes: NDArray[np.float64]


def paired(first: Scored, second: Scored) -> dict[str, Any]:
    """Compares each figure that both models have: their values, the difference, and its 95% interval.

    Shares found and accuracy count only the classes that both models have.
    """
    ours, theirs = set(first.results.classes), set(second.results.classes)
    one, other = (dict(_ratios(each, shared=ours & theirs, known=ours | theirs)) for each in (first, second))
    return {
        key: _difference(one[key], other[key])
        for key in one
        if key in other and one[key].wholes.any() and other[key].wholes.any()
    }


def _difference(one: _Ratio, other: _Ratio) -> dict[str, Any]:
    counted = (one.wholes > 0) | (other.wholes > 0)
    before, after = (float(ratio.parts.sum() / ratio.wholes.sum()) for ratio in (one, other))
    interval = None
    if counted.sum() > 1:  # one group gives resampling nothing to vary
        resampled = [
            estimates.resampled_ratio(each.parts[counted], each.wholes[counted]) for each in (one, other)
        ]
        _, *interval = estimates.from_resamples(after - before, resampled[1] - resampled[0])
    return {"first": before, "second": after, "difference": after - before, "interval": interval}


def _ratios(scored: Scored, *, shared: set[str], known: set[str]) -> Iterator[tuple[str, _Ratio]]:
    results, measured = scored.results, scored.measured
    items, group_of = results.items, results.recording_groups

    def by_group(groups: Any, values: Any = None) -> NDArray[np.float64]:
        return np.bincount(np.asarray(groups, np.intp), values, items.group.max() + 1).astype(float)

    def mean(groups: Any, values: Any) -> _Ratio:
        return _Ratio(by_group(groups, np.asarray(values, float)), by_group(groups))

    if measured:
        numbers = {recording.group: group_of[index] for index, recording in enumerate(results.recordings)}
        for key, cases in field.cases(measured).items():
            if key == "left_out":
                cases = [case for case in cases if case.excerpt.label not in known]
            else:
                cases = [case for case in cases if case.excerpt.label in shared]
            groups = [numbers[case.excerpt.recording.group] for case in cases]
            yield key, mean(groups, [case.holds for case in cases])

    event_group, test_group = group_of[results.events.recording], items.group[results.tests.item]
    sent = results.events.sent.sum(axis=1)
    hours = by_group(test_group, metrics.background_seconds(results) / 3600)
    yield "false_labels_per_hour", _Ratio(by_group(event_group, sent * metrics.in_background(results)), hours)

    if metrics.can_be_wrong(results):
        labels = by_group(event_group, (results.events.sent & results.checkable).sum(axis=1))
        wrong = by_group(event_group, metrics.wrong_labels(results).sum(axis=1))
        yield "precision", _Ratio(labels - wrong, labels)
    is_shared = np.array([label in shared for label in results.labels])[results.truth]
    yield "recall", mean(test_group[is_shared], metrics.found(results, results.events.sent)[is_shared])
    if len(results.classes) > 1:
        made = metrics.choices(results)
        counted = is_shared[made.test]
        yield "accuracy", mean(test_group[made.test[counted]], made.right[counted])
