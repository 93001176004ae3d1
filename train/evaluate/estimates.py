"""Shares, means and rates with their uncertainty. A group of recordings is one observation."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

from pondear.recordings.intervals import wilson

_RESAMPLES = 1000
_RESAMPLES_AT_ONCE = 20


class Estimate(NamedTuple):
    value: float
    low: float  # of its 95% interval
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


class Rate(NamedTuple):
    labels: float  # in one repeat
    hours: float
    burst: float = 1.0  # the labels that come together, which count as one observation

    @classmethod
    def by_source(cls, labels: NDArray[np.number], hours: NDArray[np.floating]) -> "Rate":
        """Makes a rate from each subject's or group's labels and hours. One that fools a model does so in bursts."""
        total, sources = float(labels.sum()), np.count_nonzero(hours)
        scatter = ((labels - total * hours / hours.sum()) ** 2).sum() * sources / max(sources - 1, 1)
        return cls(total, float(hours.sum()), max(float(scatter) / total, 1) if total else 1)

    @property
    def value(self) -> float:
        return self.labels / self.hours

    @property
    def upper(self) -> float:
        """The one-sided 95% bound: three labels' worth when there was none."""
        return self._bound(1, 0.95)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval, with bursts that follow Poisson's law."""
        return self._bound(0, 0.025) if self.labels else 0.0, self._bound(1, 0.975)

    def _bound(self, further_bursts: int, level: float) -> float:
        return self.burst * float(gammaincinv(self.labels / self.burst + further_bursts, level)) / self.hours


def share(value: float, groups: NDArray[Any]) -> Estimate:
    """Gives a share its 95% Wilson interval, with a group as one observation (Kish's count, if sizes differ).

    `groups` has the group of each thing that was counted.
    Resampling would call a class certain when its three recordings were all right.
    """
    sizes = np.unique(groups, return_counts=True)[1]
    return Estimate(float(value), *wilson(float(value), float(sizes.sum() ** 2 / (sizes**2).sum())))


def resamples(groups: int) -> Iterator[NDArray[np.int64]]:
    """Yields how often the bootstrap draws each whole group, in blocks of [groups, resamples].

    The draws depend only on the count of groups, so two statistics of the same groups are paired.
    """
    rng = np.random.default_rng(0)
    for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE):
        draws = rng.integers(groups, size=(_RESAMPLES_AT_ONCE, groups))
        cells = draws + groups * np.arange(_RESAMPLES_AT_ONCE)[:, None]
        yield np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).T


def from_resamples(value: float, resampled: NDArray[np.floating]) -> Estimate:
    """Gives a value the 95% interval of its resamples, passing over those that are NaN."""
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return Estimate(float(value), float(low), float(high))


def resampled_ratio(parts: NDArray[np.number], wholes: NDArray[np.number]) -> NDArray[np.float64]:
    """Divides one sum by another in each resample, given each group's own two sums."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.concatenate([(parts @ drawn) / (wholes @ drawn) for drawn in resamples(len(parts))])


def mean(values: NDArray[Any], groups: NDArray[Any]) -> Estimate:
    """Estimates a mean. Its interval comes from resampling whole groups, since a group's items are alike."""
    _, group = np.unique(groups, return_inverse=True)
    return from_resamples(values.mean(), resampled_ratio(np.bincount(group, values), np.bincount(group)))


def accuracy(right: NDArray[np.bool_], groups: NDArray[Any]) -> Estimate:
    """Estimates accuracy by resampling, or by Wilson's interval if there is one group, or all are right or wrong."""
    varies = 0 < right.mean() < 1 and len(np.unique(groups)) > 1
    return mean(right, groups) if varies else share(float(right.mean()), groups)
