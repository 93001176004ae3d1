"""How often this survey's own `present` was right.

People check the clips that interest them, so their verdicts as a whole are no fair sample. But the presences have a
fixed random order, in which `review` asks them. As far as that order has been answered, the sample is fair, whichever
way each verdict came about.
"""

from collections.abc import Iterable
from typing import NamedTuple

from pondear.database.settings import setting
from pondear.recordings.intervals import wilson
from pondear.survey.clips import random_rank
from pondear.survey.presence import Presence, Status
from pondear.web.report.season import SeasonFacts

FEWEST = 20
_MOST_UNSETTLED = 0.1  # of a sample; the interval counts those as both right and wrong


class FairSample(NamedTuple):
    right: int
    wrong: int
    unsettled: int
    population: int

    @property
    def size(self) -> int:
        return self.right + self.wrong + self.unsettled

    @property
    def share(self) -> float:
        return self.right / (self.right + self.wrong)

    @property
    def interval(self) -> tuple[float, float]:
        low, _ = wilson(self.right / self.size, self.size)
        _, high = wilson((self.right + self.unsettled) / self.size, self.size)
        return low, high


def called_present(season: SeasonFacts) -> list[Presence]:
    """Lists in random order the nights with audio that the rule called present, before anybody checked them.

    Those that were judged under an earlier model are left out, since this one may have learned from them.
    """
    model = setting(season.db, "model")
    called, taught = set(), set()
    for place, verdict in season.dated_verdicts():
        if verdict.model not in (None, model):
            taught |= {(*place, label) for label in verdict.heard | verdict.ruled_out}
        elif verdict.status == Status.PRESENT:
            called.add((*place, verdict.suggested))
    rows = []
    for row in season.rows:
        key = row.site_id, row.night, row.label
        is_sure = row.strength > 0 if row.checked else row.status == Status.PRESENT
        if (is_sure or key in called) and key not in taught and season.site_by_id[row.site_id].has_cards:
            rows.append(row)
    return sorted(rows, key=lambda row: random_rank(row.site, row.night, row.label))


def fair_sample(in_random_order: Iterable[Presence]) -> FairSample | None:
    """Takes the longest beginning of the order that is nearly all settled, if it is long enough or the whole."""
    rows, found = list(in_random_order), None
    right = wrong = 0
    for size, row in enumerate(rows, 1):
        right, wrong = right + row.confirmed, wrong + row.rejected
        unsettled = size - right - wrong
        if row.checked and unsettled <= _MOST_UNSETTLED * size and size >= min(FEWEST, len(rows)):
            found = FairSample(right, wrong, unsettled, len(rows))
    return found
