"""Says whether teaching helped, from verdicts on nights that the new model had not learned from."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.errors import counted
from pondear.survey.teaching import ROUND
from pondear.train.evaluate.estimates import from_resamples, resamples

FEWEST_NIGHTS = 4  # for an interval
# A species is ready with this many confirmed clips from this many nights, if these shares are found and right.
_READY_CLIPS, _READY_NIGHTS, _READY_FOUND, _READY_RIGHT = 5, 3, 0.7, 0.9
READY, NEEDS_MORE, NOT_HEARD = "ready", "needs more", "not heard here"

ClipLabels = NDArray[np.bool_]  # [clips, species]


class Outcomes(NamedTuple):
    """What people and two models said of the judged clips."""

    heard: ClipLabels
    known: ClipLabels
    old: ClipLabels
    new: ClipLabels  # each row by a model that had learned nothing from that night
    night: NDArray[np.int64]

    def where(self, kept: NDArray[np.bool_]) -> "Outcomes":
        return Outcomes._make(column[kept] for column in self)


class SpeciesCounts(NamedTuple):
    heard: int
    found: int
    false: int
    ruled_out: int
    nights: int  # on which it was heard


def tallies(
    clips: Outcomes, species: Sequence[str], earlier: Mapping[str, Mapping[str, int]]
) -> dict[str, Any]:
    """Counts the new model's hits and mistakes for each species, with those of earlier rounds added."""
    absent, found = clips.known & ~clips.heard, {}
    columns = clips.heard, clips.heard & clips.new, absent & clips.new, absent
    for place, label in enumerate(species):
        nights = len(set(clips.night[clips.heard[:, place]]))
        own = SpeciesCounts._make([*(int(column[:, place].sum()) for column in columns), nights])
        before = earlier.get(label, {})
        found[label] = {name: count + before.get(name, 0) for name, count in own._asdict().items()}
        found[label]["nights"] = max(nights, before.get("nights", 0))  # they may be the same nights
    return found


def compare(clips: Outcomes) -> dict[str, Any] | None:
    """Counts both models' mistakes, with an interval on the difference from resampling whole nights."""
    nights, night = np.unique(clips.night, return_inverse=True)
    if not len(nights):
        return None
    old, new = (((said != clips.heard) & clips.known).sum(axis=1) for said in (clips.old, clips.new))
    fewer, interval = np.bincount(night, old - new), None
    if len(nights) >= FEWEST_NIGHTS:
        resampled = np.concatenate([fewer @ drawn for drawn in resamples(len(nights))])
        # Resampling a few nights gives too narrow an interval, by about this much.
        widened = fewer.sum() + (resampled - fewer.sum()) * (1 + 2.5 / len(nights))
        _, low, high = from_resamples(fewer.sum(), widened)
        interval = [int(np.floor(low)), int(np.ceil(high))]

    def counts(said: ClipLabels) -> dict[str, int]:
        return {
            "found": int((said & clips.heard).sum()),
            "false": int((said & clips.known & ~clips.heard).sum()),
        }

    return {
        "clips": len(night),
        "nights": len(nights),
        "heard": int(clips.heard.sum()),
        "old": counts(clips.old),
        "new": counts(clips.new),
        "fewer_mistakes": int(fewer.sum()),
        "interval": interval,
    }


class Readiness(NamedTuple):
    label: str
    state: str
    heard: int
    ruled_out: int
    sentence: str


def readiness(label: str, tally: SpeciesCounts) -> Readiness:
    false = counted(tally.false, "false label")
    counts = f"It was found in {tally.found} of {counted(tally.heard, 'clip')}, with {false}."
    state = NEEDS_MORE if tally.heard else NOT_HEARD
    if not tally.heard:
        sentence = (
            f"Nobody has confirmed it, and it got {false}." if tally.false else "Nobody has confirmed it."
        )
    elif tally.heard < _READY_CLIPS:
        sentence = f"Too few clips to tell: confirm {_READY_CLIPS - tally.heard} more. {counts}"
    elif tally.nights < _READY_NIGHTS:
        sentence = f"Too few nights to tell: confirm it on {_READY_NIGHTS - tally.nights} more. {counts}"
    elif tally.found < _READY_FOUND * tally.heard:
        sentence = f"It is missed too often. {counts}"
    elif tally.found < _READY_RIGHT * (tally.found + tally.false):
        sentence = f"Too many of its labels are false. {counts}"
    else:
        state, sentence = READY, counts
    return Readiness(label, state, tally.heard, tally.ruled_out, sentence)


class TeachingSummary:
    """Puts the member `teaching` of a taught model's evaluation into words."""

    def __init__(self, figures: Mapping[str, Any]) -> None:
        self._learned, self._compared = figures["clips"], figures["comparison"]
        self.species = [
            readiness(label, SpeciesCounts(**tally)) for label, tally in figures["species"].items()
        ]

    @property
    def is_better(self) -> bool | None:
        """Whether the new model is better, or None if the verdicts cannot tell."""
        low, high = (self._compared and self._compared["interval"]) or (0, 0)
        return True if low > 0 else False if high < 0 else None

    @property
    def headline(self) -> str:
        if not (compared := self._compared):
            return "The two models cannot be compared: that takes verdicts from two nights, new to the old model."
        old, new, fewer = compared["old"], compared["new"], compared["fewer_mistakes"]
        verdict = {
            True: "The new model is better",
            False: "The new model is worse",
            None: "It is too soon to say which is better",
        }
        ends = sorted(each if fewer >= 0 else -each for each in compared["interval"] or ())
        interval = (
            f"95% interval {ends[0]} to {ends[1]}" if ends else f"an interval takes {FEWEST_NIGHTS} nights"
        )
        return (
            f"{verdict[self.is_better]}. On {counted(compared['clips'], 'judged clip')} from "
            f"{counted(compared['nights'], 'night')} that it did not learn from, the new model found {new['found']} of "
            f"{counted(compared['heard'], 'caller')} with {counted(new['false'], 'false label')}, and the old one "
            f"{old['found']} with {old['false']}: "
            f"{counted(abs(fewer), 'fewer mistake' if fewer >= 0 else 'more mistake')} ({interval})."
        )

    @property
    def advice(self) -> str:
        wanting = [each for each in self.species if each.state == NEEDS_MORE]
        compared = self._compared
        if self.is_better is False:
            return "Keep the old model for now. Too few verdicts can do this, and so can a few wrong ones."
        if not compared or not compared["interval"] or compared["clips"] < ROUND / 2:
            return f"Another round is worth it: judge about {ROUND} clips, from several nights."
        if not wanting:
            return "Another round is not needed for the species that have been heard here."
        if compared["fewer_mistakes"] > 0:
            return "Another round is worth it: this one made fewer mistakes, and some species need more."
        if 2 * sum(each.heard < _READY_CLIPS for each in wanting) > len(wanting):
            return "Another round is worth it: most species have too few confirmed clips to tell."
        return "Another round is unlikely to help, since this one did not. Add recordings from other places."

    def lines(self) -> Iterator[str]:
        yield f"It learned from {counted(self._learned, 'judged clip')}, and from the sounds most like them."
        yield self.headline
        if self._compared:
            yield "Most of these clips were asked because the old model found them hard. On others the gain is smaller."
        titles = {READY: "Ready for unattended nodes at these sites:", NEEDS_MORE: "Need more verdicts:"}
        for state, title in titles.items():
            if own := [f"  {each.label}: {each.sentence}" for each in self.species if each.state == state]:
                yield from ("", title, *own)
            elif state == READY:
                yield from ("", "No species is ready for unattended nodes yet.")
        if unheard := [each.label for each in self.species if each.state == NOT_HEARD]:
            yield from ("", f"Not heard here, and so not tested: {', '.join(unheard)}.")
        yield from ("", self.advice)
