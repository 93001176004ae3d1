"""Chooses the clips from whose verdicts a model would learn most.

Each event has some need of a verdict, and a verdict meets part of the need of the events that are like it. The
next clip is the one that meets the most. So a doubtful sound that recurs is asked once, early, and not again.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from pondear.survey.teaching.pool import EventPool
from pondear.survey.teaching.season import Floats
from pondear.train.fit.verdicts import Answers, nearest, spread

_REACH = 100  # the most events that one verdict speaks for
_WIDTH = 0.4  # likeness falls by a factor of e as the cosine falls by this
_LEAST_LIKENESS = 0.1
_UNKNOWN_NEED = 0.5  # of a sound that stands out and matches no class, against the mean need of doubt
_SUGGESTED = 0.1  # the least belief at which a species is named with a clip
_SURE = 0.8  # no label is trusted further at a site where nobody has confirmed it, since false ones recur


class Reason(StrEnum):
    DOUBT = "The model is unsure of this sound, and the season has more like it."
    RARE = "Nobody has confirmed this species yet."
    RECURS = "This label recurs at this site, and nobody has confirmed it there."
    UNKNOWN = "This sound stands out, and matches no class."
    VARIETY = "Nobody has judged a sound like this one."


class ChosenEvent(NamedTuple):
    place: int  # in the pool
    species: int | None
    reason: Reason


class ClipChooser:
    def __init__(self, pool: EventPool, prominence: Floats) -> None:
        """Takes a pool, and how far each of its events stands out from steady noise, from 0 to 1."""
        self.pool, self._prominence = pool, prominence
        places, cosines = nearest(pool.directions, _REACH)
        self._near, self._likeness = places, _likeness(cosines)

    def questions(self, answers: Answers, count: int) -> list[ChosenEvent]:
        """Chooses the next few events, best first, each as if those before it had been answered."""
        pool = self.pool
        models = pool.beliefs_in(answers)
        beliefs = spread(pool.graph, models, answers)
        # The mean of a model's belief and the neighbours' leaves doubt where the two disagree.
        beliefs = (beliefs + models) / 2
        sites = pool.season.site[pool.rows]
        is_confirmed = np.zeros((sites.max() + 1, beliefs.shape[1]), bool)
        np.logical_or.at(is_confirmed, sites[answers.rows], answers.heard)
        trusted = np.where(is_confirmed[sites], beliefs, beliefs.clip(max=_SURE))
        doubt = trusted * (1 - trusted)
        rarity = 1 / np.sqrt((1 + answers.heard.sum(axis=0)) * np.sqrt(1 + doubt.sum(axis=0)))
        need = doubt @ rarity
        need = need / (need.mean() + 1e-9) + _UNKNOWN_NEED * self._prominence * (1 - beliefs.max(axis=1))
        met = _likeness(pool.directions @ pool.directions[answers.rows].T).max(axis=1, initial=0)
        is_open = np.ones(len(need), bool)
        is_open[answers.rows] = False
        asked = []
        for _ in range(min(count, is_open.sum())):
            gain = (need[self._near] * (self._likeness - met[self._near]).clip(0)).sum(axis=1)
            place = int(np.where(is_open, gain, -1).argmax())
            asked.append(self._question(place, beliefs[place], answers))
            met = np.maximum(met, _likeness(pool.directions @ pool.directions[place]))
            is_open[place] = False
        return asked

    def _question(self, place: int, beliefs: Floats, answers: Answers) -> ChosenEvent:
        species = int(beliefs.argmax())
        if beliefs[species] < _SUGGESTED:
            stands_out = self._prominence[place] > 0.5
            return ChosenEvent(place, None, Reason.UNKNOWN if stands_out else Reason.VARIETY)
        sites = self.pool.season.site[self.pool.rows]
        heard_at = sites[answers.rows[answers.heard[:, species]]]
        labelled = (self.pool.beliefs_in(answers)[:, species] > 0.5) & (sites == sites[place])
        if sites[place] not in heard_at and labelled[place] and labelled.sum() >= 5:
            return ChosenEvent(place, species, Reason.RECURS)
        if not len(heard_at):
            return ChosenEvent(place, species, Reason.RARE)
        return ChosenEvent(place, species, Reason.VARIETY if beliefs[species] > _SURE else Reason.DOUBT)


def _likeness(cosines: Floats) -> Floats:
    return np.asarray((np.exp((cosines - 1) / _WIDTH) - _LEAST_LIKENESS).clip(0), np.float32)
