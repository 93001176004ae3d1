"""Picks the stretches of held-out recordings that are played to a model, a bounded number for any size of data."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pondear.node_runtime.model.file import BACKGROUND
from pondear.recordings.labels.records import Recording
from pondear.train.features.items import overlaps, spans_of

EXCERPT_S = 20.0
_LEAST_BACKGROUND_S = 2.0


class Excerpt(NamedTuple):
    recording: Recording
    start: float  # seconds
    end: float
    label: str  # the class that it was picked for
    marked: frozenset[str]  # every class that is marked in it

    @property
    def seconds(self) -> float:
        return self.end - self.start


def of_classes(recordings: Sequence[Recording], rng: np.random.Generator) -> list[Excerpt]:
    """Picks excerpts around the marked calls, ordered so that any first part spreads over classes and recordings.

    Those that hold a second class are left out, unless their own class is never marked alone.
    """
    found = [excerpt for recording in recordings for excerpt in _around_calls(recording)]
    marked_alone = {excerpt.label for excerpt in found if len(excerpt.marked) == 1}
    found = [excerpt for excerpt in found if len(excerpt.marked) == 1 or excerpt.label not in marked_alone]
    found = [found[index] for index in rng.permutation(len(found))]
    found = _by_turns(found, [(excerpt.label, excerpt.recording.path) for excerpt in found])
    return _by_turns(found, [excerpt.label for excerpt in found])


def of_background(recordings: Sequence[Recording]) -> list[Excerpt]:
    """Picks the middle of each stretch that is marked as holding no class."""
    found = []
    for recording in recordings:
        for span in [] if recording.absent else spans_of(recording):
            if span.label == BACKGROUND and span.end - span.start >= _LEAST_BACKGROUND_S:
                start = max(span.start, (span.start + span.end - EXCERPT_S) / 2)
                end = min(span.end, start + EXCERPT_S)
                found.append(Excerpt(recording, start, end, BACKGROUND, frozenset()))
    return found


def _around_calls(recording: Recording) -> list[Excerpt]:
    """Picks an excerpt around each call. Excerpts start on a grid, so that the calls of one bout share theirs."""
    calls = [span for span in spans_of(recording) if span.label != BACKGROUND]
    step, last_start = EXCERPT_S / 2, max(recording.seconds - EXCERPT_S, 0)
    wanted = set()
    for call in calls:
        middle = step * round((call.start + call.end) / 2 / step)
        wanted.add((min(max(middle - step, 0), last_start), call.label))
    if not wanted:
        return []
    starts, labels = zip(*sorted(wanted), strict=True)
    times = np.array([(start, min(start + EXCERPT_S, recording.seconds)) for start in starts])
    shared = overlaps(calls, times)
    marked = (
        frozenset(calls[call].label for call in row) for row in np.split(shared.indices, shared.indptr[1:-1])
    )
    return [
        Excerpt(recording, start, end, label, inside | {label})
        for (start, end), label, inside in zip(times.tolist(), labels, marked, strict=True)
    ]


def _by_turns(excerpts: list[Excerpt], keys: Sequence[object]) -> list[Excerpt]:
    """Reorders excerpts: the first of each key, then the second of each, and so on."""
    seen: Counter[object] = Counter()
    turns = []
    for key in keys:
        turns.append(seen[key])
        seen[key] += 1
    return [excerpts[index] for index in np.argsort(turns, kind="stable")]
