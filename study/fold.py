"""What every method is given, one fold, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Model
from pondear.study.frames import Frames
from pondear.train.features.corpus import FeatureSet
from pondear.train.features.examples import Source
from pondear.train.fit import fitting, folds, judging, training_set
from pondear.train.fit.folds import Indices
from pondear.train.fit.network import standardise
from pondear.train.options import Options

Reals = NDArray[Any]  # of 32 or 64 bits
Curve = list[tuple[float, float]]
_CLIP = 8.0  # deviations; a feature that hardly varies in training would otherwise swamp the rest


@dataclass(frozen=True)
class Workload:
    steps: int  # of a network, at 128 examples a step
    examples: int  # the most that neighbours, the SVM and the forest are given
    trees: int
    subsample: int  # the examples that a perceptron is given
    evaluations: int  # of a perceptron's error and gradient
    seconds: float  # of CPU, for each optimiser in their race
    left_out: int  # the most groups that leave-one-out tests
    repeats: int  # of the folds


QUICK = Workload(600, 6000, 30, 1000, 300, 1.0, 60, 1)
FULL = Workload(4000, 30_000, 200, 5000, 1500, 15.0, 2000, 3)


@dataclass(frozen=True)
class FoldResult:
    """`scores` and `chosen` have a value for each of the fold's `scored` items."""

    scores: list[float]  # 1 if right, else 0; or a squared error
    chosen: list[int] | None
    bytes: float  # an estimate: a byte for each weight or stored feature
    operations: float  # multiply-adds or comparisons for one label, likewise
    curves: dict[str, Curve] = field(default_factory=dict)


class Sample(NamedTuple):
    """Examples to learn from."""

    x: Reals  # standardised
    y: Indices
    weight: Reals  # the trainer's, summing to 1
    group: Indices
    example: Indices  # the place of each in the feature_set

    def where(self, kept: Indices | NDArray[np.bool_]) -> "Sample":
        part = Sample._make(column[kept] for column in self)
        return part._replace(weight=part.weight / part.weight.sum())

    def at_most(self, count: int, rng: np.random.Generator) -> "Sample":
        """Draws a subsample by weight. Its examples then count alike."""
        if len(self.y) <= count:
            return self
        drawn = self.where(rng.choice(len(self.y), count, replace=False, p=self.weight))
        return drawn._replace(weight=np.full(count, 1 / count))

    def validation(self, rng: np.random.Generator) -> "tuple[Sample, Sample]":
        """Splits off a quarter of the groups for validation. A lone group is split by example."""
        groups = self.group if np.ptp(self.group) else np.arange(len(self.y))
        if len(groups) < 2:
            return self, self
        held = folds.deal(self.y, groups, min(4, len(set(groups))), rng) == 0
        return self.where(~held), self.where(held)


@dataclass
class Fold:
    """One fold of the data. Methods learn from `sample`, and give their beliefs about each row of `unseen`.

    Only the choice among species is scored, so background is left out of what they learn.
    """

    feature_set: FeatureSet
    train: Indices
    test: Indices
    options: Options  # with this fold's seed
    effort: Workload
    frames: Frames | None = None

    def __post_init__(self) -> None:
        feature_set = self.feature_set
        self.classes = len(feature_set.labels) - (feature_set.background >= 0)
        self.scored = self.test[feature_set.items.label[self.test] != feature_set.background]
        self.truth = feature_set.items.label[self.scored]
        rows = judging.rows_for(feature_set.events, feature_set.items.recording[self.test])
        # Silent test recordings have no event. Another's stands in, which counts towards none of their items.
        self.rows = rows if len(rows) else np.zeros(1, np.intp)

    def rng(self) -> np.random.Generator:
        """Returns a fresh generator, so that every method gets the same draws whatever ran before it."""
        return np.random.default_rng(self.options.seed)

    @cached_property
    def _standardised(self) -> tuple[Sample, Reals]:
        feature_set, item = self.feature_set, self.feature_set.examples.item
        part = training_set.TrainingPart(self.train, np.zeros(0, bool))
        weight = training_set.frequencies(feature_set, feature_set.examples, part)
        label = feature_set.items.label[item]
        kept = np.flatnonzero((weight > 0) & (feature_set.examples.source == Source.CALL))
        if not len(kept):
            raise PondearError("A fold has no call to learn from. Add recordings, or check for silent ones.")
        features, weight = feature_set.examples.features[kept], weight[kept] / weight[kept].sum()
        centre, spread = standardise(features, weight)
        x, unseen = (
            ((part - centre) / spread).clip(-_CLIP, _CLIP).astype(np.float32)
            for part in (features, feature_set.events.features[self.rows])
        )
        return Sample(x, label[kept], weight, feature_set.items.group[item[kept]], kept), unseen

    @property
    def sample(self) -> Sample:
        return self._standardised[0]

    @property
    def unseen(self) -> Reals:
        return self._standardised[1]

    @cached_property
    def default(self) -> Model:
        """The model that `pondear evaluate` makes of this fold."""
        return fitting.fit(self.feature_set, self.train, self.options).model

    def by_item(self, values: Reals) -> Reals:
        """Averages `values` over the events of each scored item, as the trainer averages beliefs."""
        return judging.item_means(self.feature_set.events.shared[self.rows][:, self.scored], values)

    def choose(self, beliefs: Reals) -> Indices:
        return judging.forced_choice(self.by_item(beliefs), self.feature_set.background)

    def result(self, beliefs: Reals, size: float, operations: float, **curves: Curve) -> FoldResult:
        chosen = self.choose(beliefs)
        right = (chosen == self.truth).astype(float)
        return FoldResult(right.tolist(), chosen.tolist(), float(size), float(operations), curves)


# A frozen dataclass: its repr names its stored results.
Method = Callable[[Fold], FoldResult]
