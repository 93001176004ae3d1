"""Decides whether a night's evidence for a species is more than its false labels would give.

The constants were chosen on the development nights of benchmarks/nights.py. docs/accuracy.md gives their errors.
"""

import math
from typing import NamedTuple

from pondear.database.totals.evidence import KEPT_MINUTES, MINUTE_S, Evidence, Minute
from pondear.node_runtime.model.structs import CERTAIN

ASSUMED_FALSE_LABELS_PER_HOUR = 4.0  # of a class whose model has no measured figure
_UNMEASURED_PER_HOUR = 1.0  # is added to every figure, since a site has sounds that no measurement had
_BARE, _BARE_UNMEASURED = 0.35, -0.4  # what a detection at the threshold is worth, in log odds
_WEIGHTS = (0.5, 0.3, 0.2)  # of a minute's three best detections
_MINUTES_PER_DOUBLING = 1.5  # more minutes are asked for each time that the expected false labels double
_BAR, _BAR_RISE = 0.9, 0.12  # the score to pass, and its rise with the log of the expected false labels
_ONE_MINUTE_BAR = 1.7  # if a second minute could not have been heard
_CONFIRMED_BAR = 0.4  # in place of _BAR, where a person has heard the species on another night
_COUNT_MARGIN = 30  # standard deviations of a Poisson count; bursts make false labels vary that much more


class Exposure(NamedTuple):
    """What a class's evidence is weighed against."""

    hours: float
    false_labels: float  # expected in those hours, at the class's own rate
    threshold: float
    is_measured: bool  # whether that rate is the model's own


def strength(evidence: Evidence, exposure: Exposure, is_confirmed: bool = False) -> float:
    """Scores a night's evidence. Above 0 the species is present, and one that `is_confirmed` there needs less."""
    expected = exposure.false_labels + _UNMEASURED_PER_HOUR * exposure.hours
    by_minutes = _of_minutes(evidence, exposure, expected, _CONFIRMED_BAR if is_confirmed else _BAR)
    return max(by_minutes, _of_counts(evidence, exposure, expected)) if evidence.counted else by_minutes


def _log_odds(confidence: float) -> float:
    confidence = min(max(confidence, 0.5 / CERTAIN), 1 - 0.5 / CERTAIN)
    return math.log(confidence / (1 - confidence))


_LOG_ODDS = [_log_odds(level / CERTAIN) for level in range(CERTAIN + 1)]


def clearest(evidence: Evidence) -> float:
    """Returns the log odds of a night's most confident detection."""
    return _LOG_ODDS[max((minute.best for minute in evidence.kept), default=0)]


def _of_minutes(evidence: Evidence, exposure: Exposure, expected: float, bar: float) -> float:
    """Scores single detections. The best minute may be one burst of false labels, so the next ones must be strong."""
    threshold = max(_log_odds(exposure.threshold), 0)  # one below even odds makes no detection surer
    zero = threshold - (_BARE if exposure.is_measured else _BARE_UNMEASURED)
    best, *others = sorted((_score(minute, zero) for minute in evidence.kept), reverse=True) or [0.0]
    if not others and exposure.hours * 3600 < 1.5 * MINUTE_S:
        return best - _ONE_MINUTE_BAR + _BAR - bar
    asked = min(1 + int(_MINUTES_PER_DOUBLING * math.log2(1 + expected)), KEPT_MINUTES - 1)
    margin = sum(others[:asked]) / asked - bar - _BAR_RISE * math.log1p(expected)
    return margin if margin > 0 else margin / (1 + best)  # among the doubtful, the best clip matters too


def _score(minute: Minute, zero: float) -> float:
    total = 0.0
    for weight, level in zip(_WEIGHTS, minute[:3], strict=True):  # a minute begins with its three levels
        if _LOG_ODDS[level] > zero:
            total += weight * (_LOG_ODDS[level] - zero)
    return total


def _of_counts(evidence: Evidence, exposure: Exposure, expected: float) -> float:
    """Scores LoRaWAN counts, whose detections have no confidence, against the false labels that are expected."""
    if evidence.minutes + evidence.counted_minutes < 2:
        return -math.inf
    doubt = 0.5 / min(max(exposure.threshold, 0.2), 0.5)  # a threshold below even odds lets more through
    return math.log(evidence.detections / (2 * expected + _COUNT_MARGIN * doubt * math.sqrt(expected)))
