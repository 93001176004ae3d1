"""The page of activity: how much was detected, and how long anybody listened, by night and by hour."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from flask import Blueprint, render_template

from pondear.database.models import can_hear, unknown_models
from pondear.database.nights import FIRST_NIGHT, LAST_NIGHT, UNDATED
from pondear.database.pages import tallies
from pondear.database.totals.reading import effort, season_effort
from pondear.web import current
from pondear.web.selection import Selection
from pondear.web.timeline import NIGHT_HOURS, Timeline, hour_sums

blueprint = Blueprint("activity", __name__)

_LATEST = 12
_SHADES = 6


@dataclass
class SpeciesTotal:
    nights: set[int] = field(default_factory=set)
    total: int = 0


class HeatCell(NamedTuple):
    detections: int
    listened_s: float


class HeatMap:
    """Rows of cells, by label or title."""

    def __init__(self, rows: dict[str, list[HeatCell]]) -> None:
        self.rows = rows
        cells = [cell for row in rows.values() for cell in row]
        self.limits = _shade_limits(max((cell.detections for cell in cells), default=0))
        self._longest_s = max((cell.listened_s for cell in cells), default=0)

    def style(self, cell: HeatCell) -> str:
        """Returns a cell's CSS class. One with no detection is drawn as silent only after the usual listening."""
        if cell.detections:
            return f"s{sum(cell.detections >= limit for limit in self.limits)}"
        if not cell.listened_s:
            return "not-listened"
        return "briefly" if cell.listened_s < self._longest_s / 2 else "not-heard"


def _shade_limits(most: int) -> list[int]:
    """Gives the lowest count of each shade. They rise by a round factor, so one call shows beside a chorus."""
    scales = ([1, 2, 3, 5, 10, 20], [1, 3, 10, 30, 100, 300], [1, 5, 25, 100, 500, 2500])
    wide = [1, *(10 ** max(step, len(str(most)) - _SHADES + step) for step in range(1, _SHADES))]
    return next((limits for limits in scales if most < 3 * limits[-1]), wide)


def _cells(detections: Iterable[float], listened_s: Iterable[float]) -> list[HeatCell]:
    return [HeatCell(int(count), seconds) for count, seconds in zip(detections, listened_s, strict=True)]


class EffortGrid:
    """The seconds in which a species, or any, could have been heard: by column and hour, and the sums."""

    def __init__(self, chosen: Selection, timeline: Timeline, label: str | None) -> None:
        nights: Iterable[tuple[int, list[float]]]
        if chosen.query.site:
            spent = effort(chosen.db, chosen.scope.sites, timeline.first, timeline.last, label)
            nights = [(night, hours) for (_, night), hours in spent.items()]
        else:
            nights = season_effort(chosen.db, timeline.first, timeline.last, label).items()
        columns: list[list[list[float]]] = [[] for _ in timeline.columns]
        for night, hours in nights:
            columns[timeline.index[night]].append(hours)
        self.nights = len({night for night, _ in nights})
        self.hours = list(map(hour_sums, columns))
        self.by_column = list(map(sum, self.hours))
        self.by_hour = hour_sums(self.hours)
        self.total = sum(self.by_column)


class Activity:
    def __init__(self, chosen: Selection, timeline: Timeline) -> None:
        self._chosen, self._timeline, self._scope = chosen, timeline, chosen.scope
        self._db, self._nights = chosen.db, (timeline.first, timeline.last)
        self.species = chosen.only_species
        self.ever: dict[str, SpeciesTotal] = defaultdict(SpeciesTotal)
        counts: dict[str, list[int]] = defaultdict(lambda: [0] * len(timeline.columns))
        newest = 0
        for tally in tallies.by_night(chosen.db, self._scope, FIRST_NIGHT, LAST_NIGHT):
            label = chosen.class_labels[tally.class_id]
            heard = self.ever[label]
            heard.nights.add(tally.night)
            heard.total += tally.total
            if tally.night in timeline.index:
                counts[label][timeline.index[tally.night]] += tally.total
                newest = max(newest, tally.night)
        self.ever = dict(sorted(self.ever.items(), key=lambda item: min(item[1].nights)))
        self.total = sum(map(sum, counts.values()))
        self.listening = EffortGrid(chosen, timeline, self.species)
        self._listening = self._listening_for(sorted(counts, key=lambda label: chosen.name(label).casefold()))
        self.by_night = HeatMap(
            {label: _cells(counts[label], spent.by_column) for label, spent in self._listening.items()}
        )
        hours = self._columns_by_hour() if self.species else self._species_by_hour()
        self.hours = [
            hour
            for hour in NIGHT_HOURS
            if self.listening.by_hour[hour] or any(row[hour].detections for row in hours.values())
        ]
        self.listened_by_hour = [self.listening.by_hour[hour] for hour in self.hours]
        self.by_hour = HeatMap({name: [row[hour] for hour in self.hours] for name, row in hours.items()})
        by_site = tallies.by_site(chosen.db, self._scope, *self._nights) if self.species else {}
        self.by_site = sorted(by_site.items(), key=lambda item: -item[1][-1])
        self.latest = tallies.latest(chosen.db, self._scope, newest, _LATEST) if newest else []

    def _listening_for(self, labels: Sequence[str]) -> dict[str, EffortGrid]:
        """Reads each species' effort, once for all the species that the same models know."""
        models = tallies.models_that_listened(self._db)
        read = {} if self.species else {(True,) * len(models): self.listening}
        found = {}
        for label in labels:
            able = tuple(can_hear(self._db, model, label) for model in models)
            found[label] = read[able] = read.get(able) or EffortGrid(self._chosen, self._timeline, label)
        return found

    def _species_by_hour(self) -> dict[str, list[HeatCell]]:
        hours = defaultdict(list)
        for class_id, sums in tallies.hours_by(self._db, "class", self._scope, *self._nights).items():
            hours[self._chosen.class_labels[class_id]].append(sums)
        return {
            label: _cells(hour_sums(hours[label]), spent.by_hour) for label, spent in self._listening.items()
        }

    def _columns_by_hour(self) -> dict[str, list[HeatCell]]:
        """Makes a row of hours for each column of the timeline, the newest first."""
        hours = defaultdict(list)
        for night, sums in tallies.hours_by(self._db, "night", self._scope, *self._nights).items():
            hours[self._timeline.index[night]].append(sums)
        return {
            column.title: _cells(hour_sums(hours[number]), self.listening.hours[number])
            for number, column in reversed(list(enumerate(self._timeline.columns)))
        }


@blueprint.get("/activity")
def page() -> str:
    chosen = current.selection()
    timeline = chosen.timeline()
    undated = Counter[str]()
    for tally in tallies.by_night(chosen.db, chosen.scope, UNDATED, UNDATED):
        undated[chosen.class_labels[tally.class_id]] += tally.total
    return render_template(
        "activity.html",
        timeline=timeline,
        activity=timeline and Activity(chosen, timeline),
        undated=undated,
        unknown_models=unknown_models(chosen.db),
    )
