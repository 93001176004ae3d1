"""What was heard, arranged for the species page: by night, by hour, and first and last."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pondear.gateway.dashboard.selection import Selection
from pondear.gateway.database.file import HOURS
from pondear.gateway.database.nights import LISTENING, UNDATED

NIGHT_HOURS = [*range(12, 24), *range(12)]  # noon to noon, so that a night is in one piece
USUAL_NIGHTS = 30
MOST_PERIODS = 62  # beyond this many nights, a column stands for a week or several
LATEST = 12
_HOUR_SUMS = ", ".join(f"sum({HOURS[hour]})" for hour in NIGHT_HOURS)


@dataclass
class DetectionSummary:
    first: float = math.inf
    last: float = -math.inf
    nights: int = 0
    total: int = 0


def _summaries(rows: Iterable[tuple[str, int, float, float, int]]) -> dict[str, DetectionSummary]:
    """Sums rows of name, night, first, last and total. With several models a night has several rows."""
    found: dict[str, DetectionSummary] = defaultdict(DetectionSummary)
    nights = set()
    for name, night, first, last, total in rows:
        heard = found[name]
        heard.first, heard.last = min(heard.first, first), max(heard.last, last)
        heard.total += total
        heard.nights += (name, night) not in nights
        nights.add((name, night))
    return dict(sorted(found.items(), key=lambda item: item[0].casefold()))


def _summed(rows: Iterable[tuple[Any, Iterable[int]]]) -> dict[Any, list[int]]:
    sums: dict[Any, list[int]] = defaultdict(lambda: [0] * 24)
    for key, hours in rows:
        sums[key] = [a + b for a, b in zip(sums[key], hours, strict=True)]
    return sums


class Activity:
    """Gives the selection a range if it has none: the latest USUAL_NIGHTS nights of its node."""

    def __init__(self, chosen: Selection) -> None:
        rows = chosen.db.execute(
            "SELECT class, night, first, last, total FROM nights WHERE node = ?", (chosen.node,)
        )
        dated: list[tuple[str, int, float, float, int]] = []
        self.undated, covered, classes = Counter[str](), set(), set(chosen.classes)
        for kind, night, began, ended, total in rows:
            if night != UNDATED:
                covered.add(night)
            if kind != LISTENING and kind in classes:
                if night == UNDATED:
                    self.undated[chosen.names[kind]] += total
                else:
                    dated.append((chosen.names[kind], night, began, ended, total))
        self.ever = _summaries(dated)
        self.earliest, self.newest = min(covered, default=None), max(covered, default=None)
        if self.earliest is None or self.newest is None:
            return
        last = chosen.last = chosen.last or max(self.newest, chosen.first or 0)
        first = chosen.first = chosen.first or min(last, max(self.earliest, last - USUAL_NIGHTS + 1))

        length = last - first + 1
        self.step = 1 if length <= MOST_PERIODS else 7 * math.ceil(length / 7 / MOST_PERIODS)
        self.periods = range(first, last + 1, self.step)
        self.covered = {self._period(night) for night in covered if first <= night <= last}
        inside = [row for row in dated if first <= row[1] <= last]
        self.chosen = _summaries(inside)
        self.by_night = Counter[tuple[str, int]]()
        for name, night, _, _, total in inside:
            self.by_night[name, self._period(night)] += total
        if chosen.species:
            hours = chosen.totals(f"night, {_HOUR_SUMS}", "GROUP BY night")
            self.by_hour = _summed((self._period(night), rest) for night, *rest in hours)
            columns = "node, min(first), max(last), count(DISTINCT night), sum(total)"
            nodes = sorted(chosen.totals(columns, "GROUP BY node", every_node=True), key=lambda row: -row[-1])
            self.by_node = {chosen.nodes[node]: DetectionSummary(*rest) for node, *rest in nodes}
        else:
            hours = chosen.totals(f"class, {_HOUR_SUMS}", "GROUP BY class")
            self.by_hour = _summed((chosen.names[kind], rest) for kind, *rest in hours)
        self.latest = list(islice(chosen.detections(newest_first=True), LATEST))

    def _period(self, night: int) -> int:
        return night - (night - self.periods.start) % self.step
