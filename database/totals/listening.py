"""Works out when a site was listened to: by a node's heartbeats, or by a recorder's files."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from pondear.node_runtime.wire.packets import DEAF, Flag

NOT_LISTENING = DEAF | Flag.RESTING
_FIRST_BEAT_S = 10  # in format 1, a boot's first heartbeat comes this soon
_LATE = 1.25  # a heartbeat that takes more than this of the announced interval follows a lost one
_LONGEST_S = 2 * 86_400  # no heartbeat covers more
_NOT_AT_ALL, _IN_PART, _THROUGHOUT = range(3)  # how much of its interval a node was trying to listen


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
    """Yields the stretches of listening that one node's heartbeats show. They must be in order of time.

    No stretch is affected by a heartbeat more than two places away.
    """
    plain = [_evenly(before, beat) for before, beat in pairwise([None, *beats]) if beat]
    for index, (beat, stretch) in enumerate(zip(beats, plain, strict=True)):
        if stretch.share and beat.flags & NOT_LISTENING:
            before, after = (
                (_coverage(beats[at]), plain[at].share) if 0 <= at < len(beats) else (_NOT_AT_ALL, 0.0)
                for at in (index - 1, index + 1)
            )
            yield _within_interval(stretch, before, after)
        elif stretch.share:
            yield stretch


def _evenly(before: Beat | None, beat: Beat) -> Stretch:
    covered_s = _covered_s(before, beat)
    listened_s = min(_listened_s(beat, covered_s), covered_s)
    share = listened_s / covered_s if listened_s > 0 else 0
    return Stretch(beat.time - covered_s, beat.time, share, beat.model or "")


def _within_interval(stretch: Stretch, before: tuple[int, float], after: tuple[int, float]) -> Stretch:
    """Moves the part of an interval that was listened to beside the neighbour that listened more."""
    if before[0] == after[0]:
        return stretch
    coverage, duty = max(before, after)
    share = max(duty, stretch.share) if coverage == _THROUGHOUT and duty else 1
    seconds = (stretch.end - stretch.start) * stretch.share / share
    if before > after:
        return stretch._replace(end=stretch.start + seconds, share=share)
    return stretch._replace(start=stretch.end - seconds, share=share)


def _covered_s(before: Beat | None, beat: Beat) -> float:
    """Returns the seconds that a heartbeat reports on. The time of a lost one, or of a power cut, is left out."""
    elapsed_s = beat.time - before.time if before else math.inf
    if before and before.boot == beat.boot:
        expected_s = elapsed_s if elapsed_s <= _LATE * before.interval_s else before.interval_s
        return min(max(expected_s, beat.listened_s or 0), _LONGEST_S)
    since_boot_s = min(_FIRST_BEAT_S, beat.interval_s) if beat.listened_s is None else beat.listened_s
    return min(since_boot_s, elapsed_s, _LONGEST_S)


def _listened_s(beat: Beat, covered_s: float) -> float:
    """Returns the seconds listened in an interval. In format 1, one that was partly deaf or resting has none."""
    if beat.listened_s is not None:
        return beat.listened_s
    return 0 if beat.flags & NOT_LISTENING else covered_s - beat.dropped_s


def _coverage(beat: Beat) -> int:
    if not beat.flags & NOT_LISTENING:
        return _THROUGHOUT
    return _NOT_AT_ALL if beat.listened_s == 0 else _IN_PART


def without_overlaps(stretches: Iterable[Stretch]) -> Iterator[Stretch]:
    """Trims stretches, so that a minute in which two recorders at a site both ran counts once."""
    reach = -math.inf
    for stretch in sorted(stretches):
        if stretch.end > reach:
            yield stretch if stretch.start >= reach else stretch._replace(start=reach)
            reach = stretch.end
