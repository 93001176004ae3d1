"""A place on the map, known only as closely as an archive may learn it."""

import re
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError

RADIUS_KM = 50
_LEAST_RADIUS_KM = 10  # rounding moves a place by up to 8 km, and the circle must still hold it
_MOST_RADIUS_KM = 2000
_DEGREES = r"([+-]?\d{1,3}(?:\.\d*)?) ?°? ?"
_LAT_LON = re.compile(rf"\(?{_DEGREES}([NS]?) ?[,; ] ?{_DEGREES}([EW]?)\)?")


class SearchArea(NamedTuple):
    latitude: float
    longitude: float
    radius_km: float

    def __str__(self) -> str:
        return f"within {self.radius_km:g} km of {self.latitude},{self.longitude}"


def rounded_place(near: str | tuple[float, float], radius_km: float | None) -> SearchArea:
    """Rounds to a tenth of a degree, since the ponds of rare species are secrets."""
    latitude, longitude = _parse(near) if isinstance(near, str) else near
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise PondearError("--near takes the latitude, from -90 to 90, then the longitude, from -180 to 180.")
    radius_km = RADIUS_KM if radius_km is None else radius_km
    if not 0 < radius_km <= _MOST_RADIUS_KM:
        raise PondearError(f"--radius is {radius_km:g}. Give kilometres, up to {_MOST_RADIUS_KM:,}.")
    return SearchArea(round(latitude, 1), round(longitude, 1), max(radius_km, _LEAST_RADIUS_KM))


def _parse(text: str) -> tuple[float, float]:
    found = _LAT_LON.fullmatch(" ".join(text.upper().replace("\u2212", "-").split()))
    if not found:
        raise PondearError("--near takes a latitude and a longitude with decimal points, such as 40.4,-3.7.")
    latitude, longitude = float(found[1]), float(found[3])
    return -abs(latitude) if found[2] == "S" else latitude, -abs(longitude) if found[4] == "W" else longitude
