"""Items are what people labelled, and so what is scored: files, spans or rows. Events are what the gate cut."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pondear.node_runtime.model.file import BACKGROUND
from pondear.recordings.labels.records import Recording, Span, gaps
from pondear.train.features.examples import NONE

Times = NDArray[np.float64]  # [events, 2]: start and end in seconds


def spans_of(recording: Recording) -> list[Span]:
    """Lists a recording's items, with the unmarked time of a completely labelled one as background."""
    if recording.label is not None:
        return [Span(0.0, recording.seconds, label) for label in recording.labels]
    unmarked = gaps(recording.spans, recording.seconds, BACKGROUND) if recording.complete else []
    return [*recording.spans, *unmarked]


def overlaps(spans: list[Span], times: Times) -> sparse.csr_array:
    """Returns the seconds that each event (a row) shares with each span. Events are in order of time."""
    starts, ends = np.array([(span.start, span.end) for span in spans]).reshape(-1, 2).T
    first = np.searchsorted(np.maximum.accumulate(times[:, 1]), starts, "right")
    counts = np.maximum(np.searchsorted(times[:, 0], ends) - first, 0)
    span = np.repeat(np.arange(len(spans)), counts)
    event = np.arange(counts.sum()) + np.repeat(first - (counts.cumsum() - counts), counts)
    seconds = np.minimum(ends[span], times[event, 1]) - np.maximum(starts[span], times[event, 0])
    shared = seconds > 0
    return sparse.csr_array((seconds[shared], (event[shared], span[shared])), shape=(len(times), len(spans)))


def all_overlaps(recordings: Sequence[Recording], times: Sequence[Times]) -> sparse.csr_array:
    """Returns the seconds, [events, items], that the events of many recordings share with their items."""
    parts = [overlaps(spans_of(recording), own) for recording, own in zip(recordings, times, strict=True)]
    return sparse.csr_array(sparse.block_diag(parts))


class Targets(NamedTuple):
    """What each event teaches."""

    # The longest of the class that covers most of the event, or NONE if nothing is marked in it.
    span: NDArray[np.intp]
    present: NDArray[np.bool_]  # [events, labels]
    known: NDArray[np.bool_]  # [events, labels]
    contested: NDArray[np.bool_]  # a second class covers half as much, so it cannot teach a choice of one


def targets(recording: Recording, spans: list[Span], times: Times, labels: Sequence[str]) -> Targets:
    """Works out which classes each event teaches as present, absent or unknown.

    A class is present if it covers half as much of the event as any does, or if half of its call is inside.
    One that only grazes the event is unknown, and the event is background only if no class is marked in it.
    """
    shared, column = overlaps(spans, times), {label: index for index, label in enumerate(labels)}
    present = np.zeros((len(times), len(labels)), bool)
    found = Targets(np.full(len(times), NONE), present, ~present, np.zeros(len(times), bool))
    for event in np.flatnonzero(np.diff(shared.indptr)):
        part = slice(shared.indptr[event], shared.indptr[event + 1])
        inside = sorted(zip(shared.data[part], shared.indices[part], strict=True), reverse=True)
        covered: dict[str, float] = {}
        for seconds, span in inside:
            covered[spans[span].label] = covered.get(spans[span].label, 0) + seconds
        marked = covered.keys() - {BACKGROUND} or {BACKGROUND}
        ranked = sorted(marked, key=lambda label: (-covered[label], label))
        chief = {label for label in ranked if covered[label] >= covered[ranked[0]] / 2}
        whole = {spans[n].label for seconds, n in inside if seconds >= (spans[n].end - spans[n].start) / 2}

        found.span[event] = next(span for _, span in inside if spans[span].label == ranked[0])
        found.contested[event] = len(chief) > 1
        for label in ranked:
            present[event, column[label]] = found.known[event, column[label]] = label in chief | whole
    if recording.absent:  # it was checked for those classes alone
        unchecked = [label not in recording.absent for label in labels]
        found.known[np.outer(present[:, column[BACKGROUND]], unchecked)] = False
    return found


def event_labels(recording: Recording, times: Times) -> list[list[str]]:
    """Returns the labels that each event would learn."""
    spans = spans_of(recording)
    labels = sorted({span.label for span in spans} | {BACKGROUND})
    present = targets(recording, spans, times, labels).present
    return [[labels[index] for index in np.flatnonzero(row)] for row in present]
