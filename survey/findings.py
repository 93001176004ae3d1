"""Adds up the verdicts on each clip into what is known to be in it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

from pondear.database.verdicts import Verdict

_SHIFT_S = 0.5  # by which another front end, or another version of a recording, may move an event


class Finding(NamedTuple):
    heard: frozenset[str] = frozenset()
    ruled_out: frozenset[str] = frozenset()
    unsure: frozenset[str] = frozenset()
    complete: bool = False  # no species is in the clip but those heard

    @property
    def named(self) -> frozenset[str]:
        return self.heard | self.ruled_out | self.unsure

    def rules_out(self, label: str) -> bool:
        return label in self.ruled_out or (self.complete and label not in self.named)

    @classmethod
    def of(cls, verdict: Verdict) -> "Finding":
        return cls(verdict.heard, verdict.ruled_out, verdict.unsure, bool(verdict.complete))

    def after(self, new: "Finding") -> "Finding":
        """Adds a verdict. It replaces what was said of the species that it names, or of all if it is complete."""
        if new.complete:
            return new._replace(ruled_out=new.ruled_out | (self.named - new.named))
        kept = (earlier - new.named | later for earlier, later in zip(self[:3], new[:3], strict=True))
        return Finding._make((*kept, self.complete))


class JudgedClip(NamedTuple):
    """A clip that has been judged, where it counts."""

    time: float
    verdicts: list[Verdict]
    finding: Finding

    @property
    def is_node_clip(self) -> bool:
        return self.verdicts[0].node_clip is not None

    def covers(self, moment: float, nodes_slack_s: float) -> bool:
        """Tells whether a detection that begins at this moment is in the clip."""
        first = self.verdicts[0]
        if first.start is None or first.end is None:
            return abs(moment - self.time) < nodes_slack_s
        slack_s = min(_SHIFT_S, (first.end - first.start) / 2)
        return -slack_s <= moment - self.time < first.end - first.start - slack_s

    def rejects_whole_night(self, label: str, listened_s: float) -> bool:
        """Tells whether this is a no from pondear 0.2.0, which was for the whole night, and the night has not grown."""
        is_from_0_2 = self.verdicts[-1].night_listened_s is not None
        whole_nights = (each for each in self.verdicts if is_from_0_2 and each.suggested == label)
        return any(listened_s <= (each.night_listened_s or 0) + 1 for each in whole_nights)


def finding_of(verdicts: Iterable[Verdict]) -> Finding:
    """Adds up the standing verdicts on one clip, which come oldest first."""
    return reduce(Finding.after, map(Finding.of, verdicts), Finding())


def judged_clips(verdicts: Iterable[Verdict]) -> Iterator[JudgedClip]:
    """Groups one site's standing verdicts by their clips."""
    by_clip = defaultdict(list)
    for verdict in verdicts:
        if verdict.time is not None:
            by_clip[verdict.time, verdict.stretch].append(verdict)
    return (JudgedClip(time, its, finding_of(its)) for (time, _), its in by_clip.items())
