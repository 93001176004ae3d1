"""When somebody was listening: a node by its heartbeats, and a recorder by its files."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pondear.node_runtime.wire.packets import DEAF, Flag

NOT_LISTENING = DEAF | Flag.RESTING
_FIRST_BEAT_S = 10  # in format 1, a boot's first heartbeat comes this soon
_LATE = 1.25  # a heartbeat that takes more than this of the announced interval follows a lost one
_LONGEST_S = 2 * 86_400  # no heartbeat covers more


class Stretch(NamedTuple):
    """`share` of the time from `start` to `end` was listened to, with the model of these digits."""

    start: float
    end: float
    share: float
    model: str


class Beat(NamedTuple):
    """The columns of `heartbeats` that tell of effort."""

    time: float
    boot: int
    sequence: int
    flags: int
    dropped_s: int
    interval_s: int
    listened_s: int | None  # None in format 1
    model: str | None


def node_stretches(beats: Sequence[Beat]) -> Iterator[Stretch]:
    """From one node's heartbeats, in order of time. Each is read with its two neighbours alone."""
    for index, beat in enumerate(beats):
        before = beats[index - 1] if index else None
        after = beats[index + 1] if index + 1 < len(beats) else None
        covered_s = _covered_s(before, beat)
        listened_s = min(_listened_s(beat, covered_s), covered_s)
        if listened_s <= 0:
            continue
        start, end = beat.time - covered_s, beat.time
        if beat.flags & NOT_LISTENING:  # it listened for a part, which adjoins the livelier neighbour
            if _liveliness(before) > _liveliness(after):
                end = start + listened_s
            elif _liveliness(before) < _liveliness(after):
                start = end - listened_s
        yield Stretch(start, end, listened_s / (end - start), beat.model or "")


def _covered_s(before: Beat | None, beat: Beat) -> float:
    """How far back a heartbeat speaks for. Nobody vouches for the time of a lost one, or of a power cut."""
    elapsed_s = beat.time - before.time if before else math.inf
    if before and before.boot == beat.boot:
        expected_s = elapsed_s if elapsed_s <= _LATE * before.interval_s else before.interval_s
        return min(max(expected_s, beat.listened_s or 0), _LONGEST_S)
    since_boot_s = min(_FIRST_BEAT_S, beat.interval_s) if beat.listened_s is None else beat.listened_s
    return min(since_boot_s, elapsed_s, _LONGEST_S)


def _listened_s(beat: Beat, covered_s: float) -> float:
    """Format 1 does not say how long a node was deaf or resting, so none of such an interval counts."""
    if beat.listened_s is not None:
        return beat.listened_s
    return 0 if beat.flags & NOT_LISTENING else covered_s - beat.dropped_s


def _liveliness(beat: Beat | None) -> int:
    """Whether it listened not at all (0), for a part (1) or throughout (2)."""
    if beat is None or beat.listened_s == 0:
        return 0
    return 1 if beat.flags & NOT_LISTENING else 2


def sounding(began: float, seconds: float, silences: Iterable[Sequence[float]], model: str) -> list[Stretch]:
    """A file without its spans of no signal, which are in seconds from its start."""
    edges = [0.0, *(min(edge, seconds) for silence in silences for edge in silence), seconds]
    parts = zip(edges[::2], edges[1::2], strict=True)
    return [Stretch(began + start, began + end, 1, model) for start, end in parts if start < end]


def without_overlaps(stretches: Iterable[Stretch]) -> Iterator[Stretch]:
    """A minute in which two recorders at a site both ran is one minute."""
    reach = -math.inf
    for stretch in sorted(stretches):
        if stretch.end > reach:
            yield stretch._replace(start=max(stretch.start, reach))
            reach = stretch.end
