"""Shares and rates with their uncertainty."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

_Z = 1.96


class Share(NamedTuple):
    value: float
    low: float
    high: float


class Rate(NamedTuple):
    labels: float  # in one repeat
    hours: float

    @property
    def value(self) -> float:
        return self.labels / self.hours

    @property
    def upper(self) -> float:
        """The one-sided 95% bound of a Poisson rate: three labels' worth when there was none."""
        return float(gammaincinv(self.labels + 1, 0.95)) / self.hours


def share(value: float, groups: NDArray[Any]) -> Share:
    """Wilson's 95% interval, with a group as one observation (Kish's count, where their sizes differ).

    `groups` has the group of each thing that was counted.
    Resampling would call a class certain when its three recordings were all right.
    """
    sizes = np.unique(groups, return_counts=True)[1]
    pull = _Z**2 * (sizes**2).sum() / sizes.sum() ** 2
    middle, half = value + pull / 2, np.sqrt(pull * value * (1 - value) + pull**2 / 4)
    low, high = (middle - half) / (1 + pull), (middle + half) / (1 + pull)
    return Share(float(value), float(np.clip(low, 0, value)), float(np.clip(high, value, 1)))
