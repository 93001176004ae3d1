"""Decides whether a night's evidence for a species is more than its false labels would give."""

import math
from typing import NamedTuple

from pondear.node_runtime.model.structs import CERTAIN
from pondear.survey.evidence import Evidence

ASSUMED_FALSE_LABELS_PER_HOUR = 10.0


class Exposure(NamedTuple):
    """What a class's evidence is weighed against."""

    hours: float
    false_labels: float  # expected in those hours
    threshold: float


def strength(evidence: Evidence, exposure: Exposure) -> float:
    """Above 0 the species is present."""
    minutes = evidence.strongest()
    second = minutes[1].rank[0] / CERTAIN if len(minutes) > 1 else 0
    return second - 2 - 0.2 * math.log1p(exposure.false_labels)
