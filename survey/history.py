"""Weighs a species' nights at a site by the verdicts on its other nights there. None of this counts as checked."""

from typing import NamedTuple

from pondear.database.totals.evidence import Evidence
from pondear.survey import rule

NEARBY_NIGHTS = 60  # a verdict speaks for the nights this near it, and so not for another season
LOOK_ALIKE_NIGHTS = 3  # rejected, with none confirmed, after which the site is taken to have a look-alike
# Evidence is like the look-alike's unless it passes the best that was rejected by these margins.
_STRONGER, _CLEARER = 0.75, 1.5


class _Rejected(NamedTuple):
    night: int
    strength: float
    clearest: float


class VerdictHistory:
    """The nights on which a person confirmed one species at one site, or rejected its detections."""

    def __init__(self) -> None:
        self._confirmed: list[int] = []
        self._rejected: list[_Rejected] = []

    def confirm(self, night: int) -> None:
        self._confirmed.append(night)

    def reject(self, night: int, evidence: Evidence, exposure: rule.Exposure) -> None:
        self._rejected.append(_Rejected(night, rule.strength(evidence, exposure), rule.clearest(evidence)))

    def weigh(self, night: int, evidence: Evidence, exposure: rule.Exposure) -> tuple[float, bool]:
        """Gives a night's strength in the light of the other nights, and whether it is put down to a look-alike.

        Beside a look-alike no night is present unchecked, and one that stands out from it is still to be checked.
        """
        confirmed = sum(0 < abs(other - night) <= NEARBY_NIGHTS for other in self._confirmed)
        rejected = [each for each in self._rejected if 0 < abs(each.night - night) <= NEARBY_NIGHTS]
        is_often_wrong = len(rejected) >= LOOK_ALIKE_NIGHTS and len(rejected) > confirmed
        strength = rule.strength(evidence, exposure, confirmed > 0 and not is_often_wrong)
        if confirmed or not is_often_wrong:
            return strength, False
        is_stronger = strength > max(0, *(each.strength for each in rejected)) + _STRONGER
        is_clearer = rule.clearest(evidence) > max(each.clearest for each in rejected) + _CLEARER
        return min(strength, 0.0), not (is_stronger or is_clearer)
