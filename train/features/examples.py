"""What a network learns from. Recordings, mixtures, wildlife and stored rows all take this one shape."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

NONE = -1  # in place of an item
MOST_ITEMS = 4  # that one example is made from: three callers and a background
FIRM = 3.0  # the weight of a target that is beyond doubt


class Source(IntEnum):
    """Where an example came from. Each source has its share of what a network meets."""

    CALL = 0  # a recording of a class, or an augmented copy of it
    BACKGROUND = 1  # the same of the user's background
    CHECKED = 2  # stored features of a clip that a person has judged
    NUISANCE = 3  # synthetic noise, hum, sirens and the like
    OUTLIER = 4  # random features far from every class
    WILDLIFE = 5
    TOGETHER = 6  # a mixture of two or three classes within 8 dB, sometimes over a background
    DENSE = 7  # many callers of one class
    FAINT = 8  # one class, about as loud as a background or noise
    SHIFTED = 9  # a call played so much faster or slower that it stands for a species that the model lacks
    MIXED_BACKGROUND = 10  # two backgrounds, or a crowd of one
    SITE = 11  # stored features of a site's own sounds, which nobody has judged
    REHEARSED = 12  # rows that keep an earlier model's classes from being forgotten


class Examples(NamedTuple):
    """Features with their targets. A target is a probability and a weight, and a weight of 0 means unknown."""

    features: NDArray[np.number]  # [examples, features]
    probability: NDArray[np.float32]  # [examples, labels]: that the label is right
    weight: NDArray[np.float32]  # [examples, labels]: 1 as a rule. Above 1, no unmarked caller is allowed for
    items: NDArray[np.int32]  # [examples, MOST_ITEMS]: it is learned only with all of these; padded with NONE
    source: NDArray[np.int8]
    frequency: NDArray[np.float32]  # how often it is met, against the others of its source

    @classmethod
    def of(
        cls,
        features: NDArray[np.number],
        probability: ArrayLike,
        source: ArrayLike,
        *,
        weight: ArrayLike = 1,
        items: ArrayLike = NONE,
        frequency: ArrayLike = 1,
    ) -> "Examples":
        """Makes examples, repeating any single value. `items` is one for each example, or a row of several."""
        count, given = len(features), np.asarray(items)
        shape = count, np.shape(probability)[-1]
        given = given if given.ndim == 2 else given.reshape(-1, 1)
        padded = np.full((count, MOST_ITEMS), NONE, np.int32)
        padded[:, : given.shape[1]] = given
        return cls(
            features,
            np.full(shape, probability, np.float32),
            np.full(shape, weight, np.float32),
            padded,
            np.full(count, source, np.int8),
            np.full(count, frequency, np.float32),
        )

    @classmethod
    def of_background(
        cls, features: NDArray[np.number], labels: int, source: Source, frequency: ArrayLike = 1
    ) -> "Examples":
        """Makes examples that hold none of the classes. Background is the last label."""
        return cls.of(features, np.arange(labels) == labels - 1, source, frequency=frequency)

    @classmethod
    def joined(cls, parts: Iterable["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def item(self) -> NDArray[np.int32]:
        """The item that each example is an event of, or NONE if it is synthetic or a mixture."""
        return np.where(self.source <= Source.CHECKED, self.items[:, 0], NONE)

    @property
    def correctable(self) -> NDArray[np.bool_]:
        """Whether each example's targets may be doubted. A verdict stands, and a shifted call is always background."""
        return ~np.isin(self.source, [Source.SHIFTED, Source.CHECKED])

    def where(self, kept: NDArray[np.bool_] | NDArray[np.intp]) -> "Examples":
        return Examples._make(column[kept] for column in self)

    def made_from(self, items: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Says whether each example is made from no item but these."""
        return np.asarray(np.isin(self.items, [NONE, *items]).all(axis=1))
