"""Species by site and night, a page of sites at a time."""

import math
from collections import Counter
from typing import NamedTuple

from pondear.gateway.dashboard.selection import Selection
from pondear.gateway.dashboard.timeline import Timeline
from pondear.survey.presence import Presence, Status, presences, species_list

_MOST_JUDGED = 6000  # rows of the table for one page, unless one site has more
_MOST_SITES = 100
_BEST_FIRST = (Status.PRESENT, Status.TO_CHECK, Status.NOT_HEARD, Status.NOT_LISTENED)
_RANKS = {status: rank for rank, status in enumerate(_BEST_FIRST)}


class Mark(NamedTuple):
    """A cell. For a week, the best status of its nights and the sums."""

    status: Status = Status.NOT_LISTENED
    checked: bool = False
    detections: int = 0
    minutes_listened: float = 0

    def including(self, night: Presence) -> "Mark":
        better = (_RANKS[night.status], not night.checked) < (_RANKS[self.status], not self.checked)
        best = night if better else self
        minutes = self.minutes_listened + night.minutes_listened
        return Mark(best.status, best.checked, self.detections + night.detections, minutes)


class PresencePage:
    """`number` counts from 1. `sites` gives each site's row of marks for each species."""

    def __init__(self, chosen: Selection, timeline: Timeline, number: int) -> None:
        nodes = [chosen.node] if chosen.node else list(chosen.nodes)
        labels = [chosen.species] if chosen.species else species_list(chosen.db)
        size = min(max(_MOST_JUDGED // max(timeline.length * len(labels), 1), 1), _MOST_SITES)
        self.all_sites, self.pages = len(nodes), math.ceil(len(nodes) / size)
        self.number = min(max(number, 1), self.pages)
        self.skipped = (self.number - 1) * size
        nodes = nodes[self.skipped : self.skipped + size]

        self.sites = {
            chosen.nodes[node]: {label: [Mark()] * len(timeline.periods) for label in labels}
            for node in nodes
        }
        self.counts = Counter[str]()
        for row in presences(chosen.db, nodes, labels, timeline.first, timeline.last):
            marks, column = self.sites[row.site][row.label], timeline.column(row.night)
            marks[column] = marks[column].including(row)
            self.counts[row.status] += 1
        for site, rows in self.sites.items():  # the best evidence first, as a phone has room for few rows
            self.sites[site] = dict(
                sorted(rows.items(), key=lambda row: min(_RANKS[mark.status] for mark in row[1]))
            )
