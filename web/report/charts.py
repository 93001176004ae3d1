"""The shapes of the report's charts: strips of nights, and bars by hour."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from pondear.database.totals.reading import hourly_detections
from pondear.web.marks import CONFIRMED, NOT_HEARD, NOT_LISTENED, PRESENT, REJECTED, TO_CHECK, mark_of
from pondear.web.report.season import SeasonFacts, SpeciesAtSite
from pondear.web.timeline import NIGHT_HOURS, hour_sums

# Each mark has a height of its own, in hundredths of a strip's, so that it can be read in black and white.
HEIGHTS = {CONFIRMED: 100, PRESENT: 62, TO_CHECK: 28, NOT_HEARD: 7}
_MOST_TICKS = 4
Strip = dict[str, str]  # an SVG path for each mark


class TemperatureCurve(NamedTuple):
    path: str
    lowest: float
    highest: float


def strip(nights: Iterable[tuple[str, int]]) -> Strip:
    """Draws a bar of the given mark and height for each night. Equal neighbours become one."""
    paths, start = defaultdict(list), 0
    for (mark, height), run in groupby(nights):
        length = len(list(run))
        if height:
            paths[mark].append(f"M{start} 100v-{height}h{length}v{height}z")
        start += length
    return {mark: "".join(parts) for mark, parts in paths.items()}


def presence_strip(record: SpeciesAtSite) -> Strip:
    marks = (NOT_HEARD if mark == REJECTED else mark for mark in map(mark_of, record.rows))
    return strip((mark, HEIGHTS.get(mark, 0)) for mark in marks)


def effort_strip(seconds: Iterable[float], most_s: float) -> Strip:
    lowest = HEIGHTS[NOT_HEARD]
    return strip(
        ("effort", max(round(100 * each / most_s), lowest)) if each else (NOT_LISTENED, 0) for each in seconds
    )


def ticks(nights: Sequence[int]) -> list[tuple[float, date]]:
    """Gives a few dates, each with its place in hundredths of a strip's width."""
    step = -(-len(nights) // _MOST_TICKS) or 1
    return [
        (round(100 * at / len(nights), 2), date.fromordinal(nights[at])) for at in range(0, len(nights), step)
    ]


def by_hour(rows: Iterable[Sequence[float]]) -> list[float]:
    """Sums rows of the hours 0 to 23, and puts them in a night's order."""
    sums = hour_sums(rows)
    return [sums[hour] for hour in NIGHT_HOURS]


def calling_by_hour(season: SeasonFacts, label: str) -> list[float | None]:
    """Gives the detections for each hour listened, on the nights when it was present. None is not listened."""
    present = {(row.site_id, row.night) for record in season.by_label[label] for row in record.present}
    hourly = hourly_detections(season.db, label)
    detections = by_hour(hourly[key] for key in present if key in hourly)
    seconds = by_hour(season.effort[key] for key in present if key in season.effort)
    return [3600 * count / spent if spent else None for count, spent in zip(detections, seconds, strict=True)]


def temperature_curve(season: SeasonFacts) -> TemperatureCurve | None:
    """Draws each night's mean over the sites as a step. Nights with no reading leave a gap."""
    readings = defaultdict(list)
    for (_, night), degrees in season.temperatures.items():
        readings[night].append(degrees)
    means = {at: fmean(readings[night]) for at, night in enumerate(season.nights) if night in readings}
    if not means:
        return None
    lowest, highest = min(means.values()), max(means.values())
    steps = []
    for at, degrees in means.items():
        y = 95 - 90 * (degrees - lowest) / (highest - lowest) if highest > lowest else 50
        steps.append(f"{'L' if at - 1 in means else 'M'}{at} {y:.0f}h1")
    return TemperatureCurve("".join(steps), lowest, highest)
