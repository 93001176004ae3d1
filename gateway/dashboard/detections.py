"""Lists the very detections that the totals count: a LoRaWAN count is cut at noon, and the undated have no night."""

import heapq
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import NamedTuple

from pondear.gateway.dashboard.selection import Selection
from pondear.survey.nights import night_of, span
from pondear.survey.totals import UNDATED, count_times

_LONGEST_COUNT_S = 511 * 8192  # that a packet can state


class Detection(NamedTuple):
    time: float  # for an undated one, the latest possible
    night: int
    node: int
    kind: int  # its class
    duration: float | None
    confidence: float | None
    detections: int  # 1, but for a count


def _stored(
    chosen: Selection, start: float, end: float, condition: str = "1", newest_first: bool = False
) -> Iterator[sqlite3.Row]:
    """In order of time. Each class is read along its index, so nothing has to be sorted."""
    query = f"""
        SELECT time, dated, node, class, duration, confidence, count FROM detections
        WHERE {f"node = {chosen.node} AND" if chosen.node else ""} class = ?1 AND time >= ?2 AND time < ?3
        AND {condition} ORDER BY time {"DESC" if newest_first else ""}"""
    cursors = [chosen.db.execute(query, (kind, start, end)) for kind in chosen.classes]
    return heapq.merge(*cursors, key=itemgetter(0), reverse=newest_first)


def _counts_across(chosen: Selection, moment: float) -> list[sqlite3.Row]:
    """Counts have no confidence, and an index of their own."""
    condition = "confidence IS NULL AND dated AND time + duration >= ?3"
    return list(_stored(chosen, moment - _LONGEST_COUNT_S, moment, condition))


def _by_night(chosen: Selection, rows: Iterable[sqlite3.Row]) -> Iterator[Detection]:
    """Rows in order of time stay so: the later part of a count waits for its turn."""
    waiting: list[tuple[float, int, int, int, float, None, int]] = []
    for time, dated, node, kind, duration, confidence, count in rows:
        while waiting and waiting[0][0] <= time:
            yield Detection._make(heapq.heappop(waiting))
        night = night_of(time, chosen.zone) if dated else UNDATED
        if count == 1 or not dated or night_of(time + duration + 1, chosen.zone) == night:
            yield Detection(time, night, node, kind, duration, confidence, count)
            continue
        for night, part in groupby(count_times(time, duration, count), lambda at: night_of(at, chosen.zone)):
            times = list(part)
            heapq.heappush(waiting, (times[0], night, node, kind, times[-1] - times[0], None, len(times)))
    yield from map(Detection._make, sorted(waiting))


def detections(chosen: Selection) -> Iterator[Detection]:
    """In order of time."""
    (start, end), (first, last) = chosen.times(), chosen.nights()
    rows = chain(_counts_across(chosen, start), _stored(chosen, start, end))
    return (each for each in _by_night(chosen, rows) if first <= each.night <= last)


def undated(chosen: Selection) -> Iterator[Detection]:
    start, end = chosen.totals("min(first), max(last)", (UNDATED, UNDATED)).fetchone()
    return _by_night(chosen, () if start is None else _stored(chosen, start, end + 1, "NOT dated"))


def latest(chosen: Selection, first: int, last: int, most: int) -> list[Detection]:
    """Of these nights, the newest first."""
    start, end = span(first, last, chosen.zone)
    rows = [*islice(_stored(chosen, start, end, "dated", newest_first=True), most)]
    if len(rows) < most:
        rows += reversed(_counts_across(chosen, start))
    found = [each for each in _by_night(chosen, reversed(rows)) if first <= each.night <= last]
    return sorted(found, key=lambda each: each.time, reverse=True)[:most]
