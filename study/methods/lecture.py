"""The lecture's perceptrons as classifiers, as a tree of classifiers, and as approximators of a function."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from pondear.study.fold import Curve, Fold, FoldResult, Reals, Sample
from pondear.study.methods.optimisers import Search
from pondear.study.methods.perceptron import Fit, Perceptron, Unit
from pondear.train.evaluate.metrics import confusion

DECAYS = (0.0, 1e-4, 1e-3, 1e-2)
_MOMENTS = np.geomspace(0.01, 1, 15)  # the shares of a race at which the error is read
_FAMILY = 4  # the most classes that one specialist separates


class Learned(NamedTuple):
    centre: Reals
    axes: Reals | None  # [features, components]
    perceptron: Perceptron
    weights: Reals
    history: Curve

    def outputs(self, x: Reals) -> Reals:
        inputs = x if self.axes is None else (x - self.centre) @ self.axes
        return self.perceptron.activities(self.weights, inputs)[-1]

    def beliefs(self, x: Reals) -> Reals:
        shares = self.outputs(x) + 1 + 1e-9
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    @property
    def size(self) -> int:
        """Its weights, with those of the projection. Each is used once for a label."""
        return len(self.weights) + (0 if self.axes is None else self.axes.size)


@dataclass(frozen=True)
class Classifier:
    hidden: tuple[int, ...] = (16,)
    unit: Unit = "tanh"
    optimiser: str = "conjugate gradients"
    decay: float | None = 1e-3  # None: the best of DECAYS on a validation set
    starts: int = 1  # the one that ends with the lowest training error is kept
    components: int | None = 20  # None: no PCA
    share: float = 1.0  # of the effort's subsample
    raced: bool = False  # stopped by the clock, not by a count of evaluations

    def learn(self, fold: Fold, x: Reals, targets: Reals, bounded: bool = True) -> Learned:
        rng, x = fold.rng(), x.astype(np.float64)
        centre, axes = x.mean(axis=0), None
        if self.components and np.ptp(x, axis=0).any():
            pca = PCA(min(self.components, *x.shape), random_state=fold.options.seed).fit(x)
            axes = pca.components_.T / np.sqrt(pca.explained_variance_.mean())
            x = (x - centre) @ axes
        perceptron = Perceptron((x.shape[1], *self.hidden, targets.shape[1]), self.unit, bounded)
        fit = Fit(perceptron, x, targets, self.decay or 0.0)
        budget = (math.inf, fold.effort.seconds) if self.raced else (fold.effort.evaluations, math.inf)
        searches = (
            Search(fit, perceptron.start(rng), *budget).run(self.optimiser, rng) for _ in range(self.starts)
        )
        best = min(searches, key=lambda search: search.lowest)
        return Learned(centre, axes, perceptron, best.weights, best.history)

    def subsample(self, fold: Fold, sample: Sample) -> Sample:
        return sample.at_most(math.ceil(self.share * fold.effort.subsample), fold.rng())

    def classify(self, fold: Fold, sample: Sample, classes: int) -> Learned:
        if self.decay is None:
            fitted, held = sample.validation(fold.rng())

            def accuracy(candidate: Classifier) -> float:
                said = candidate.classify(fold, fitted, classes).outputs(held.x).argmax(axis=1)
                return float(held.weight @ (said == held.y))

            best = max((replace(self, decay=decay) for decay in DECAYS), key=accuracy)
            return best.classify(fold, sample, classes)
        x, y, *_ = self.subsample(fold, sample)
        return self.learn(fold, x, 2 * np.eye(classes)[y] - 1)

    def __call__(self, fold: Fold) -> FoldResult:
        learned, curves = self.classify(fold, fold.sample, fold.classes), {}
        if self.raced:
            times, errors = np.array(learned.history).T
            moments = (fold.effort.seconds * _MOMENTS).tolist()
            curves["error"] = [(moment, float(errors[times <= moment][-1])) for moment in moments]
        return fold.result(learned.beliefs(fold.unseen), learned.size, learned.size, **curves)


def families(counts: NDArray[np.int64]) -> list[list[int]]:
    """Groups the classes that a confusion matrix mixes up. The pairs that are confused most are joined first."""
    mixed = np.triu(counts + counts.T, 1)
    family = {label: [label] for label in range(len(counts))}
    for a, b in sorted(np.argwhere(mixed).tolist(), key=lambda pair: -mixed[pair[0], pair[1]]):
        if family[a] is not family[b] and len(joined := sorted(family[a] + family[b])) <= _FAMILY:
            family |= dict.fromkeys(joined, joined)
    return [members for label, members in family.items() if len(members) > 1 and label == members[0]]


@dataclass(frozen=True)
class Tree:
    """A first network, then a specialist for each family of classes that it confuses on a validation set."""

    node: Classifier

    def __call__(self, fold: Fold) -> FoldResult:
        sample, classes = fold.sample, fold.classes
        fitted, held = sample.validation(fold.rng())
        said = self.node.classify(fold, fitted, classes).outputs(held.x).argmax(axis=1)
        first = self.node.classify(fold, sample, classes)
        beliefs, sizes = first.beliefs(fold.unseen), [0]
        chosen = beliefs.argmax(axis=1)
        for members in families(confusion(held.y, said, classes)[:, :-1]):
            own = sample.where(np.isin(sample.y, members))
            specialist = self.node.classify(
                fold, own._replace(y=np.searchsorted(members, own.y)), len(members)
            )
            passed = np.flatnonzero(np.isin(chosen, members))
            beliefs[passed] = 0
            beliefs[passed[:, None], members] = specialist.beliefs(fold.unseen[passed])
            sizes.append(specialist.size)
        return fold.result(beliefs, first.size + sum(sizes), first.size + max(sizes))


@dataclass(frozen=True)
class Approximator:
    """Predicts the middle feature from the others. Its score is the squared error, over the variance."""

    network: Classifier

    def __call__(self, fold: Fold) -> FoldResult:
        x = self.network.subsample(fold, fold.sample).x
        target = x.shape[1] // 2
        others = np.arange(x.shape[1]) != target
        learned = self.network.learn(fold, x[:, others], x[:, [target]], bounded=False)
        errors = (learned.outputs(fold.unseen[:, others]) - fold.unseen[:, [target]]) ** 2
        return FoldResult(fold.by_item(errors)[:, 0].tolist(), None, learned.size, learned.size)
