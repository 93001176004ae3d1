"""What was heard and when anybody listened, arranged for the species page."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pondear.gateway.dashboard.detections import latest
from pondear.gateway.dashboard.selection import Selection
from pondear.gateway.dashboard.timeline import Timeline
from pondear.survey.effort import effort
from pondear.survey.nights import FIRST_NIGHT, LAST_NIGHT
from pondear.survey.page import NIGHT_HOURS
from pondear.survey.schema import HOURS
from pondear.survey.totals import UNDATED

LATEST = 12
SHADES = 6
_HOUR_SUMS = ", ".join(f"sum({HOURS[hour]})" for hour in NIGHT_HOURS)


@dataclass
class DetectionSummary:
    first: float = math.inf
    last: float = -math.inf
    nights: int = 0
    total: int = 0


class Cell(NamedTuple):
    detections: int
    listened_s: float


class Grid:
    """Rows of cells, by name."""

    def __init__(self, rows: dict[str, list[Cell]]) -> None:
        self.rows = rows
        cells = [cell for row in rows.values() for cell in row]
        self.most = max((cell.detections for cell in cells), default=0)
        self.limits = _shade_limits(self.most)
        self._longest_s = max((cell.listened_s for cell in cells), default=0)

    def style(self, cell: Cell) -> str:
        """No detection is drawn as silence only where there was as much listening as usual."""
        if cell.detections:
            return f"s{sum(cell.detections >= limit for limit in self.limits)}"
        if not cell.listened_s:
            return "not-listened"
        return "partly" if cell.listened_s < self._longest_s / 2 else "silent"


def _shade_limits(most: int) -> list[int]:
    """The lowest count of each shade. They rise by a round factor, so that one call shows beside a chorus."""
    scales = ([1, 2, 3, 5, 10, 20], [1, 3, 10, 30, 100, 300], [1, 5, 25, 100, 500, 2500])
    wide = [1, *(10 ** max(step, len(str(most)) - SHADES + step) for step in range(1, SHADES))]
    return next((limits for limits in scales if most < 3 * limits[-1]), wide)


def _summaries(rows: Iterable[tuple[str, int, float, float, int]]) -> dict[str, DetectionSummary]:
    """Sums rows of name, night, first, last and total. With several models a night has several rows."""
    found: dict[str, DetectionSummary] = defaultdict(DetectionSummary)
    nights = set()
    for name, night, first, last, total in rows:
        summary = found[name]
        summary.first, summary.last = min(summary.first, first), max(summary.last, last)
        summary.total += total
        summary.nights += (name, night) not in nights
        nights.add((name, night))
    return dict(sorted(found.items(), key=lambda item: item[0].casefold()))


def _hour_sums(rows: Iterable[Sequence[float]]) -> list[float]:
    return [sum(column) for column in zip([0] * 24, *rows, strict=True)]


def _cells(detections: Iterable[float], listened_s: Iterable[float]) -> list[Cell]:
    return [Cell(int(count), seconds) for count, seconds in zip(detections, listened_s, strict=True)]


def undated_totals(chosen: Selection) -> Counter[str]:
    totals = Counter[str]()
    for kind, total in chosen.totals("class, total", (UNDATED, UNDATED)):
        totals[chosen.names[kind]] += total
    return totals


class Listening:
    """The seconds in which a species, or any, could have been heard: by period and hour, and the sums."""

    def __init__(self, chosen: Selection, timeline: Timeline, label: str | None) -> None:
        periods: list[list[list[float]]] = [[] for _ in timeline.periods]
        for (_, night), hours in effort(
            chosen.db, [chosen.node], timeline.first, timeline.last, label
        ).items():
            periods[timeline.column(night)].append(hours[12:] + hours[:12])
        self.hours = list(map(_hour_sums, periods))
        self.by_period = list(map(sum, self.hours))
        self.by_hour = _hour_sums(self.hours)
        self.total = sum(self.by_period)


class Activity:
    def __init__(self, chosen: Selection, timeline: Timeline) -> None:
        self._chosen, self._timeline, self._nights = chosen, timeline, (timeline.first, timeline.last)
        rows = chosen.totals("class, night, first, last, total", (FIRST_NIGHT, LAST_NIGHT))
        dated = [(chosen.names[kind], night, first, last, total) for kind, night, first, last, total in rows]
        inside = [row for row in dated if timeline.first <= row[1] <= timeline.last]
        self.ever, self.species = _summaries(dated), _summaries(inside)
        self.total = sum(summary.total for summary in self.species.values())
        self.listening = Listening(chosen, timeline, chosen.species or None)
        self._listening = {name: Listening(chosen, timeline, name) for name in self.species}

        counts = {name: [0] * len(timeline.periods) for name in self.species}
        for name, night, _, _, total in inside:
            counts[name][timeline.column(night)] += total
        self.by_night = Grid({name: _cells(counts[name], self._listening[name].by_period) for name in counts})
        self.by_hour = self._periods_by_hour() if chosen.species else self._species_by_hour()
        self.by_node = self._by_node() if chosen.species else {}
        self.latest = latest(chosen, *self._nights, LATEST)

    def _species_by_hour(self) -> Grid:
        hours = defaultdict(list)
        for kind, *sums in self._chosen.totals(f"class, {_HOUR_SUMS}", self._nights, "GROUP BY class"):
            hours[self._chosen.names[kind]].append(sums)
        return Grid(
            {name: _cells(_hour_sums(hours[name]), self._listening[name].by_hour) for name in self.species}
        )

    def _periods_by_hour(self) -> Grid:
        """The newest first."""
        hours = defaultdict(list)
        for night, *sums in self._chosen.totals(f"night, {_HOUR_SUMS}", self._nights, "GROUP BY night"):
            hours[self._timeline.column(night)].append(sums)
        rows = {
            title: _cells(_hour_sums(hours[column]), self.listening.hours[column])
            for column, title in enumerate(self._timeline.titles())
        }
        return Grid(dict(reversed(rows.items())))

    def _by_node(self) -> dict[str, DetectionSummary]:
        """The most detections first."""
        columns = "node, min(first), max(last), count(DISTINCT night), sum(total)"
        rows = self._chosen.totals(columns, self._nights, "GROUP BY node", every_node=True)
        ranked = sorted(rows, key=lambda row: -row[-1])
        return {self._chosen.nodes[node]: DetectionSummary(*rest) for node, *rest in ranked}
