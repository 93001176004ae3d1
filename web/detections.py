"""Lists the detections that the totals count. A LoRaWAN count is cut at noon, and undated ones have no night."""

import heapq
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from pondear.database.detections import detection_rows
from pondear.database.nights import FIRST_NIGHT, UNDATED, night_of, span
from pondear.database.pages import tallies
from pondear.database.sites import Site
from pondear.database.totals.writing import count_times
from pondear.web.selection import Selection

_LONGEST_COUNT = 50  # nights that a packet's count can span
_READ_AT_ONCE = 50_000  # detections of all sites together, roughly


class ListedDetection(NamedTuple):
    time: float  # for an undated one, the latest possible
    night: int
    site: int
    class_id: int
    duration: float | None
    confidence: float | None
    detections: int  # 1, but for a count


def _stored(chosen: Selection, site: Site, classes: list[int]) -> Iterator[ListedDetection]:
    """Reads a site's detections a few nights at a time, from early enough to meet every count that reaches in."""
    first, last = chosen.bounds
    first = max(first - _LONGEST_COUNT * site.has_nodes, FIRST_NIGHT)
    totals = tallies.nightly_totals(chosen.db, tallies.Scope([site.id], classes), first, last)
    held, since = 0, None
    for number, (night, total) in enumerate(totals, 1):
        held, since = held + total, since or night
        if held * len(chosen.sites) >= _READ_AT_ONCE or number == len(totals):
            start, end = span(since, night, site.zone)
            for time, class_id, *rest in detection_rows(chosen.db, site.id, start, end, classes):
                yield ListedDetection(time, night_of(time, site.zone), site.id, class_id, *rest[:3])
            held, since = 0, None


def _cut_at_noon(rows: Iterator[ListedDetection], site: Site) -> Iterator[ListedDetection]:
    """Splits each count that spans a noon into a part for each night, and keeps the rows in order of time."""
    waiting: list[ListedDetection] = []
    for row in rows:
        while waiting and waiting[0].time <= row.time:
            yield heapq.heappop(waiting)
        if row.detections == 1 or night_of(row.time + (row.duration or 0) + 1, site.zone) == row.night:
            yield row
            continue
        moments = count_times(row.time, row.duration, row.detections)
        for night, part in groupby(moments, lambda moment: night_of(moment, site.zone)):
            times = list(part)
            duration = times[-1] - times[0]
            piece = row._replace(time=times[0], night=night, duration=duration, detections=len(times))
            heapq.heappush(waiting, piece)
    yield from sorted(waiting)


def dated_detections(chosen: Selection) -> Iterator[ListedDetection]:
    """Yields the selection's dated detections in order of time."""
    (first, last), classes = chosen.bounds, list(chosen.scope.classes)
    by_site = (_cut_at_noon(_stored(chosen, site, classes), site) for site in chosen.sites)
    return (row for row in heapq.merge(*by_site, key=attrgetter("time")) if first <= row.night <= last)


def undated_detections(chosen: Selection) -> Iterator[ListedDetection]:
    for site, time, *rest in tallies.undated_detections(chosen.db, chosen.scope):
        yield ListedDetection(time, UNDATED, site, *rest)
