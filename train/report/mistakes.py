"""Every wrong label and every missed item, with its file and time."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pondear.recordings.labels.records import FeatureTable
from pondear.train.evaluate import metrics
from pondear.train.evaluate.results import Results


class Place(NamedTuple):
    """The mistakes of one class in one recording."""

    source: str
    instead: tuple[str, ...]  # what is marked there, for a wrong label; what was sent, for a miss
    at: list[float]  # seconds into the recording, or the numbers of a table's rows
    total: int  # over all repeats


Mistakes = dict[str, list[Place]]  # by class, the one with the most first


def source_names(results: Results) -> list[str]:
    """Names each of `results.sources` by its path below the folder that holds them all, or by a table's group."""
    if isinstance(results.data, FeatureTable):
        names = dict(zip(results.items.group.tolist(), results.data.groups, strict=True))
        return [names[group] for group in range(len(names))]
    root = os.path.commonpath([Path(recording.path).parent for recording in results.recordings])
    return [recording.path.relative_to(root).as_posix() for recording in results.recordings]


def wrong_labels(results: Results) -> Mistakes:
    events, rows = results.events, []
    for event, label in np.argwhere(metrics.wrong_labels(results)).tolist():
        recording, marked = events.recording[event], np.flatnonzero(results.marked[event])
        if results.recordings:
            rows.append((label, recording, events.times[event, 0], marked))
        else:
            rows.append((label, results.sources[recording], recording + 1, marked))
    return _gathered(results, rows)


def misses(results: Results) -> Mistakes:
    """Lists the items whose own label was never sent."""
    sent_over = results.shared.T @ results.events.sent > 0
    missed = (results.truth < results.background) & ~metrics.found(results, results.events.sent)
    rows = []
    for test in np.flatnonzero(missed).tolist():
        item = results.tests.item[test]
        at = results.items.times[item, 0] if results.recordings else item + 1
        rows.append((results.truth[test], results.sources[item], at, np.flatnonzero(sent_over[test])))
    return _gathered(results, rows)


def _gathered(results: Results, rows: Iterable[tuple[int, int, float, Iterable[int]]]) -> Mistakes:
    """Groups mistakes by class and source. Each row is a class, a source, a time, and the labels there instead."""
    times: dict[tuple[int, int], list[float]] = defaultdict(list)
    instead: dict[tuple[int, int], set[int]] = defaultdict(set)
    for label, source, at, others in rows:
        times[label, source].append(float(at))
        instead[label, source].update(others)
    names, by_class = source_names(results), defaultdict(list)
    for (label, source), moments in sorted(times.items(), key=lambda pair: -len(pair[1])):
        named = tuple(results.labels[index] for index in sorted(instead[label, source]))
        by_class[results.labels[label]].append(
            Place(names[source], named, sorted(set(moments)), len(moments))
        )
    return dict(sorted(by_class.items(), key=lambda pair: -sum(place.total for place in pair[1])))
