"""The few thousand events of a season that teaching works on, and what links them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pondear.survey.teaching.judged import JudgedEvents, answers_of, rows_of
from pondear.survey.teaching.season import Floats, Rows, SeasonEvents
from pondear.train.fit.verdicts import Answers, links

_SIZE = 4000  # events
_AROUND = 3  # events on each side of a judged one


class EventPool:
    """All events of a small season. Of a large one: each species' likeliest, a random sample, and the judged."""

    def __init__(self, season: SeasonEvents, beliefs: Floats, judged: Rows) -> None:
        """Chooses the events by `beliefs`, which is [the season's events, species]."""
        around = (judged[:, None] + np.arange(-_AROUND, _AROUND + 1)).clip(0, len(season) - 1)
        self.season, self.rows = season, np.union1d(_chosen(season, beliefs), around)
        self._beliefs = beliefs[self.rows].astype(np.float32)
        self.directions = season.directions(season.standardised(self.rows))

    @cached_property
    def graph(self) -> sparse.csr_array:
        return links(self.directions, self.season.followed(self.rows))

    def beliefs_in(self, answers: Answers) -> Floats:
        """Returns the model's beliefs, with zeros for the further species of `answers`, which only people heard."""
        return np.pad(self._beliefs, ((0, 0), (0, answers.heard.shape[1] - self._beliefs.shape[1])))

    def holds(self, rows: Rows) -> bool:
        return bool(np.isin(rows, self.rows).all())

    def answers(self, clips: Sequence[JudgedEvents], labels: Sequence[str]) -> Answers:
        """Returns what was said of each judged event, by its place in the pool."""
        heard, known = answers_of([clip.finding for clip in clips], labels)
        counts = [len(clip.rows) for clip in clips]
        places = np.searchsorted(self.rows, rows_of(clips))
        return Answers(places, heard.repeat(counts, axis=0), known.repeat(counts, axis=0))


def _chosen(season: SeasonEvents, beliefs: Floats) -> NDArray[np.intp]:
    """Draws by belief, so that a rare species has as many events as a common one, and each site has its own."""
    if len(season) <= _SIZE:
        return np.arange(len(season))
    rng, parts = np.random.default_rng(0), [season.sample(_SIZE // 4)]
    each = 3 * _SIZE // 4 // beliefs.shape[1] + 1
    for column in beliefs.T:
        weight = np.square(column, dtype=np.float32) + np.float32(1e-9)
        weight /= np.sqrt(np.bincount(season.site, weight) + 1)[season.site]
        reached = np.cumsum(weight, dtype=float)
        parts.append(np.searchsorted(reached, rng.random(each) * reached[-1]))
    return np.concatenate(parts)
