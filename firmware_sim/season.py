"""What a plan of listening would send in a day, by running the node's own link code."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from pondear.firmware_sim.link_run import Heard, Transmission, run_link
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.link.config import link_config
from pondear.node_runtime.link.radio import REGIONS, region_number
from pondear.node_runtime.link.structs import LinkConfig
from pondear.node_runtime.model.binding import library
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.settings import load_settings

DAY_S = 86400
FAIR_USE_S = 30  # a day, on The Things Network. It is the link's default budget.
_LEGAL_S = 36  # an hour, where the law allows 1%
_EQUINOX_NOON = 1_742_472_000  # 20 March 2025, when a night has about twelve hours everywhere
_DAYS = 2  # the first fills the queue and empties the bucket of airtime, and the last is measured
_SHORTEST_LOOP_S = 1  # a clip of one call does not stand for dozens a second
_NUMBER_OF_HOURS = re.compile(r"\s*(\d+(?:\.\d+)?)\s*h?\s*")


class SeasonPlan(NamedTuple):
    """When a node listens, and how its radio sends."""

    hours: str = "always"
    duty: str = "always"
    region: str = "EU868"
    sf: int = 9

    def lawful(self) -> "SeasonPlan":
        """Returns the plan with the nearest spreading factor that its region allows."""
        return self._replace(sf=min(self.sf, library().pondear_slowest_factor(region_number(self.region))))

    def problems(self) -> list[str]:
        if (slowest := self.lawful().sf) == self.sf:
            return []
        return [
            f"{self.region} allows a frame 400 ms, which SF{self.sf} exceeds. "
            f"Give --sf {slowest}, as in these figures"
        ]

    def config(self) -> LinkConfig:
        uplink = f"wio-e5://uart?region={self.region}&sf={self.sf}&budget={FAIR_USE_S}"
        place = {"latitude": "0", "longitude": "0", "timezone": "UTC"}
        settings = load_settings({"uplink": uplink, "hours": self.hours, "duty": self.duty, **place})
        return link_config(settings, _EQUINOX_NOON)


class Day(NamedTuple):
    """What a node hears and sends in one day of a season in which every hour sounds the same."""

    listened_s: float
    detections: int
    frames: int
    airtime_s: float
    busiest_hour_s: float  # on air
    problems: list[str]


def make_plan(hours: str | float | None, duty: str | None, region: str | None, sf: int | None) -> SeasonPlan:
    """Checks the options of `simulate`, and fills in those that were left out."""
    usual = SeasonPlan()
    try:
        region = usual.region if region is None else REGIONS[region_number(region)]
    except PondearError:
        raise PondearError(f"There is no region {region!r}. Choose from {', '.join(REGIONS)}.") from None
    if sf not in (None, *range(7, 13)):
        raise PondearError(f"There is no spreading factor {sf}. Choose from 7 to 12.")
    hours = usual.hours if hours in (None, "") else _listening_hours(str(hours))
    plan = SeasonPlan(hours, duty or usual.duty, region, int(sf or usual.sf))
    plan.lawful().config()  # refuses hours or a duty that cannot be read
    return plan


def _listening_hours(text: str) -> str:
    """Turns a bare number into so many hours around midnight. Any other text stays as it is."""
    if not (number := _NUMBER_OF_HOURS.fullmatch(text)):
        return text
    minutes = round(30 * min(float(number[1]), 25))  # on either side
    if not 0 < minutes <= 720:
        raise PondearError(f'A day has no {number[1]} hours to listen in. Write them as "19:00 to 02:00".')
    start, end = (f"{minute // 60:02}:{minute % 60:02}" for minute in (1440 - minutes, minutes))
    return "always" if minutes == 720 else f"{start} to {end}"


def _repeated(detections: Sequence[Heard], seconds: float) -> Iterator[Heard]:
    seconds = max(seconds, _SHORTEST_LOOP_S)
    for turn in range(math.ceil(_DAYS * DAY_S / seconds) if detections else 0):
        for start, label, confidence in detections:
            yield turn * seconds + start, label, confidence


def _most_airtime_s(frames: Sequence[Transmission], span_s: float) -> float:
    """Returns the most airtime in any stretch of `span_s`."""
    times = [frame.time_s for frame in frames]
    before = [0.0, *accumulate(frame.airtime_s for frame in frames)]
    return max(
        (before[bisect_left(times, time + span_s)] - before[at] for at, time in enumerate(times)), default=0
    )


def simulate_day(model: Model, detections: Sequence[Heard], seconds: float, plan: SeasonPlan) -> Day:
    """Simulates a day of a plan, in which a recording of `seconds` with these detections plays over and over."""
    days = run_link(plan.config(), model, _repeated(detections, seconds), _DAYS * DAY_S, _EQUINOX_NOON)
    last = [frame for frame in days.frames if frame.time_s >= (_DAYS - 1) * DAY_S]
    heard = days.heard // _DAYS
    hour_s, day_s = _most_airtime_s(days.frames, 3600), _most_airtime_s(days.frames, DAY_S)
    limits = {
        f"it would be on air for {hour_s:.0f} s in an hour, and the law allows {_LEGAL_S}": hour_s > _LEGAL_S,
        f"it would be on air for {day_s:.0f} s in a day, and fair use is {FAIR_USE_S}": day_s > FAIR_USE_S,
        f"its queue would lose {days.lost // _DAYS:,} of {heard:,} detections a day": days.lost > 0,
        "its detections would fall more than a day behind, for want of airtime": days.waiting > heard,
    }
    remedy = "Give fewer --hours, a lower --duty or a lower --sf"
    problems = [f"{problem}. {remedy}" for problem, broken in limits.items() if broken]
    return Day(days.listened_s / _DAYS, heard, len(last), sum(f.airtime_s for f in last), hour_s, problems)
