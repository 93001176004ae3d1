"""Items are what people labelled, and so what is scored: files, spans or rows. Events are what the gate cut."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pondear.node_runtime.model.file import BACKGROUND
from pondear.recordings.labels.records import Recording, Span, gaps

Times = NDArray[np.float64]  # [events, 2]: start and end in seconds
NONE = -1


def spans_of(recording: Recording) -> list[Span]:
    """A recording's items."""
    if recording.label is not None:
        return [Span(0.0, recording.seconds, recording.label)]
    unmarked = gaps(recording.spans, recording.seconds, BACKGROUND) if recording.complete else []
    return [*recording.spans, *unmarked]


def overlaps(spans: list[Span], times: Times) -> sparse.csr_array:
    """The seconds that each event (a row) shares with each span. Events are in order of time."""
    starts, ends = np.array([(span.start, span.end) for span in spans]).reshape(-1, 2).T
    first = np.searchsorted(np.maximum.accumulate(times[:, 1]), starts, "right")
    counts = np.maximum(np.searchsorted(times[:, 0], ends) - first, 0)
    span = np.repeat(np.arange(len(spans)), counts)
    event = np.arange(counts.sum()) + np.repeat(first - (counts.cumsum() - counts), counts)
    seconds = np.minimum(ends[span], times[event, 1]) - np.maximum(starts[span], times[event, 0])
    shared = seconds > 0
    return sparse.csr_array((seconds[shared], (event[shared], span[shared])), shape=(len(times), len(spans)))


def assign_spans(spans: list[Span], shared: sparse.csr_array) -> NDArray[np.intp]:
    """For each event, the span whose label it learns, or NONE.

    That is the longest span of the species that covers most of it. An event in which a second species covers
    half as much is left out, and one is background only if no species is marked in it.
    """
    chosen = np.full(shared.shape[0], NONE)
    for event in np.flatnonzero(np.diff(shared.indptr)):
        part = slice(shared.indptr[event], shared.indptr[event + 1])
        inside = sorted(zip(shared.data[part], shared.indices[part], strict=True), reverse=True)
        covered: dict[str, float] = {}
        for seconds, span in inside:
            covered[spans[span].label] = covered.get(spans[span].label, 0) + seconds
        species = sorted(covered.keys() - {BACKGROUND}, key=lambda label: -covered[label]) or [BACKGROUND]
        if len(species) == 1 or covered[species[1]] < covered[species[0]] / 2:
            chosen[event] = next(span for _, span in inside if spans[span].label == species[0])
    return chosen


def event_labels(recording: Recording, times: Times) -> list[str | None]:
    """The label that each event would learn, or None if training leaves it out."""
    spans = spans_of(recording)
    return [
        None if span == NONE else spans[span].label for span in assign_spans(spans, overlaps(spans, times))
    ]
