"""What every method is given, one fold, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model import Model
from pondear.train import fitting, folds, verdicts
from pondear.train.corpus import SYNTHETIC, Material
from pondear.train.folds import Indices
from pondear.train.network import standardise
from pondear.train.options import Options
from pondear.train.study.frames import Frames

Reals = NDArray[Any]  # of 32 or 64 bits
Curve = list[tuple[float, float]]
_CLIP = 8.0  # deviations; a feature that hardly varies in training would otherwise swamp the rest


@dataclass(frozen=True)
class Effort:
    steps: int  # of a network, at 128 examples a step
    examples: int  # the most that neighbours, the SVM and the forest are given
    trees: int
    subsample: int  # the examples that a perceptron is given
    evaluations: int  # of a perceptron's error and gradient
    seconds: float  # of CPU, for each optimiser in their race
    left_out: int  # the most groups that leave-one-out tests
    repeats: int  # of the folds


QUICK = Effort(600, 6000, 30, 1000, 300, 1.0, 60, 1)
FULL = Effort(4000, 30_000, 200, 5000, 1500, 15.0, 2000, 3)


@dataclass(frozen=True)
class Result:
    """`scores` and `chosen` have a value for each of the trial's `scored` items."""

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
    example: Indices  # the place of each in the material

    def where(self, kept: Indices | NDArray[np.bool_]) -> "Sample":
        part = Sample._make(column[kept] for column in self)
        return part._replace(weight=part.weight / part.weight.sum())

    def at_most(self, count: int, rng: np.random.Generator) -> "Sample":
        """A subsample, drawn by weight, in which examples then count alike."""
        if len(self.y) <= count:
            return self
        drawn = self.where(rng.choice(len(self.y), count, replace=False, p=self.weight))
        return drawn._replace(weight=np.full(count, 1 / count))

    def validation(self, rng: np.random.Generator) -> "tuple[Sample, Sample]":
        """Three quarters of the groups to fit, and the rest to judge by. A lone group is split by example."""
        groups = self.group if np.ptp(self.group) else np.arange(len(self.y))
        if len(groups) < 2:
            return self, self
        held = folds.deal(self.y, groups, min(4, len(set(groups))), rng) == 0
        return self.where(~held), self.where(held)


@dataclass
class Trial:
    """One fold. Methods learn from `sample` alone, and say what they believe of each row of `unseen`.

    Only the choice among species is scored, so background is left out of what they learn.
    """

    material: Material
    train: Indices
    test: Indices
    options: Options  # with this fold's seed
    effort: Effort
    frames: Frames | None = None

    def __post_init__(self) -> None:
        material = self.material
        self.classes = len(material.labels) - (material.background >= 0)
        self.scored = self.test[material.items.label[self.test] != material.background]
        self.truth = material.items.label[self.scored]
        rows = verdicts.rows_for(material.heard, material.items.recording[self.test])
        # Silent test recordings have no event. Another's stands in, which counts towards none of their items.
        self.rows = rows if len(rows) else np.zeros(1, np.intp)

    def rng(self) -> np.random.Generator:
        """Every method starts from the same draws, whatever ran before it."""
        return np.random.default_rng(self.options.seed)

    @cached_property
    def _standardised(self) -> tuple[Sample, Reals]:
        material, item = self.material, self.material.examples.item
        weight, label = fitting.example_weights(material, self.train), material.items.label[item]
        kept = np.flatnonzero((weight > 0) & (item != SYNTHETIC) & (label != material.background))
        if not len(kept):
            raise PondearError("A fold has no call to learn from. Add recordings, or check for silent ones.")
        features, weight = material.examples.features[kept], weight[kept] / weight[kept].sum()
        centre, spread = standardise(features, weight)
        x, unseen = (
            ((part - centre) / spread).clip(-_CLIP, _CLIP).astype(np.float32)
            for part in (features, material.heard.features[self.rows])
        )
        return Sample(x, label[kept], weight, material.items.group[item[kept]], kept), unseen

    @property
    def sample(self) -> Sample:
        return self._standardised[0]

    @property
    def unseen(self) -> Reals:
        return self._standardised[1]

    @cached_property
    def default(self) -> Model:
        """The model that `pondear evaluate` makes of this fold."""
        return fitting.fit(self.material, self.train, self.options).model

    def by_item(self, values: Reals) -> Reals:
        """For each scored item, its events' rows of `values`, averaged as the trainer averages beliefs."""
        only: dict[str, Any] = dict.fromkeys(verdicts.Verdicts._fields) | {
            "rows": self.rows,
            "beliefs": values,
        }
        return verdicts.item_beliefs(self.material.heard, verdicts.Verdicts(**only), self.scored)

    def choose(self, beliefs: Reals) -> Indices:
        return verdicts.forced_choice(self.by_item(beliefs), self.material.background)

    def result(self, beliefs: Reals, size: float, operations: float, **curves: Curve) -> Result:
        chosen = self.choose(beliefs)
        right = (chosen == self.truth).astype(float)
        return Result(right.tolist(), chosen.tolist(), float(size), float(operations), curves)


# A frozen dataclass: its repr names its stored results.
Method = Callable[[Trial], Result]
