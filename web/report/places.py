"""The sites as GeoJSON, and as a plan that is drawn to scale."""

import math
from typing import Any, NamedTuple

from pondear.database.sites import Site
from pondear.web.marks import CONFIRMED
from pondear.web.report.season import SeasonFacts

WIDTH, HEIGHT = 360, 260  # of the plan, in its own units
_MARGIN, _APART = 40, 16
_METRES_PER_DEGREE = 111_195
_SMALLEST_SPAN_M = 200


class Point(NamedTuple):
    x: float
    y: float
    numbers: list[int]  # of the sites that are too close to be drawn apart


class SitePlan(NamedTuple):
    points: list[Point]
    bar_length: float
    bar_text: str


def position(site: Site) -> tuple[float, float] | None:
    """Gives the longitude and the latitude, if both are known."""
    return None if site.longitude is None or site.latitude is None else (site.longitude, site.latitude)


def geojson(season: SeasonFacts) -> dict[str, Any]:
    """Makes a feature of each site, as RFC 7946 has it. One with no coordinates has no geometry."""
    features = []
    for site in season.sites:
        seconds, place = season.seconds(site), position(site)
        names: dict[bool, list[str]] = {True: [], False: []}
        for record in season.listed(site):
            names[record.mark == CONFIRMED].append(season.species(record.label).scientific or record.label)
        properties = {
            "site": site.name,
            "timezone": str(site.zone),
            "nights_listened": sum(map(bool, seconds)),
            "hours_listened": round(sum(seconds) / 3600, 3),
            "species": len(names[True]) + len(names[False]),
            "confirmed": "; ".join(names[True]),
            "unconfirmed": "; ".join(names[False]),
        }
        geometry = place and {"type": "Point", "coordinates": place}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    return {"type": "FeatureCollection", "features": features}


def plan(sites: list[Site]) -> SitePlan | None:
    """Lays the sites out with north up, numbered from 1 in their order."""
    places = {number: place for number, site in enumerate(sites, 1) if (place := position(site))}
    if not places:
        return None
    longitudes, latitudes = zip(*places.values(), strict=True)
    narrowing = math.cos(math.radians((min(latitudes) + max(latitudes)) / 2))
    # Measured from the first site, so that sites on both sides of the date line stay together.
    degrees_east = ((each - longitudes[0] + 180) % 360 - 180 for each in longitudes)
    easts = [each * narrowing * _METRES_PER_DEGREE for each in degrees_east]
    norths = [each * _METRES_PER_DEGREE for each in latitudes]
    scale = min(_scale(easts, WIDTH), _scale(norths, HEIGHT))
    middle_east, middle_north = (min(easts) + max(easts)) / 2, (min(norths) + max(norths)) / 2
    points: list[Point] = []
    for number, east, north in zip(places, easts, norths, strict=True):
        x, y = WIDTH / 2 + (east - middle_east) * scale, HEIGHT / 2 - (north - middle_north) * scale
        if near := next((each for each in points if math.dist((x, y), each[:2]) < _APART), None):
            near.numbers.append(number)
        else:
            points.append(Point(round(x, 1), round(y, 1), [number]))
    metres = _round_length(WIDTH / 3 / scale)
    bar_text = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
    return SitePlan(points, round(metres * scale, 1), bar_text)


def _scale(metres: list[float], room: float) -> float:
    return (room - 2 * _MARGIN) / max(max(metres) - min(metres), _SMALLEST_SPAN_M)


def _round_length(most: float) -> float:
    power = 10.0 ** math.floor(math.log10(most))
    return max(step * power for step in (1, 2, 5) if step == 1 or step * power <= most)
