"""The nights that a page shows, and the columns into which they fall."""

import math
from datetime import date

from pondear.gateway.dashboard.selection import CARDS, LOG, Selection
from pondear.survey.nights import night_of
from pondear.survey.totals import UNDATED

USUAL_NIGHTS = 30
MOST_PERIODS = 62  # beyond this many nights, a column stands for a week or several
_TICKS = 4  # as many dates as a phone has room for


def known_nights(chosen: Selection) -> tuple[int, int] | None:
    """The earliest and the newest of which anything is known, be it only that a node was deaf."""
    ends: list[int | None] = []
    for table in ("nights", "effort"):
        query = f"SELECT min(night), max(night) FROM {table} WHERE node = ? AND night != {UNDATED}"
        ends += chosen.db.execute(query, (chosen.node,)).fetchone()
    query = "SELECT max(seen) FROM nodes WHERE ? IN (0, id) AND link NOT IN (?, ?)"
    (seen,) = chosen.db.execute(query, (chosen.node, CARDS, LOG)).fetchone()
    nights = [night for night in (*ends, seen and night_of(seen, chosen.zone)) if night]
    return (min(nights), max(nights)) if nights else None


class Timeline:
    """An end that the selection leaves open follows the data: the newest night, and `nights` back from it."""

    def __init__(self, chosen: Selection, known: tuple[int, int], nights: int = USUAL_NIGHTS) -> None:
        self.earliest, newest = known
        self.last = chosen.last or max(newest, chosen.first or 0)
        self.first = chosen.first or min(self.last, max(self.earliest, self.last - nights + 1))
        self.length = self.last - self.first + 1
        self.step = 1 if self.length <= MOST_PERIODS else 7 * math.ceil(self.length / 7 / MOST_PERIODS)
        self.periods = range(self.first, self.last + 1, self.step)
        self.unit = {1: "night", 7: "week"}.get(self.step, f"{self.step // 7} weeks")

    def column(self, night: int) -> int:
        return (night - self.first) // self.step

    def titles(self) -> list[str]:
        return [f"{'from ' if self.step > 1 else ''}{date.fromordinal(period)}" for period in self.periods]

    def ticks(self) -> range:
        """The periods that are headed by a whole date. One too near the end has no room."""
        every = math.ceil(len(self.periods) / _TICKS)
        return self.periods[: len(self.periods) - math.ceil(0.7 * every) + 1 : every]
