"""The lecture's perceptrons as classifiers, as a tree of classifiers, and as approximators of a function."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from pondear.study.optimisers import Search
from pondear.study.perceptron import Fit, Perceptron, Unit
from pondear.study.trial import Curve, Reals, Result, Sample, Trial
from pondear.train.evaluate.scores import confusion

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

    def learn(self, trial: Trial, x: Reals, targets: Reals, bounded: bool = True) -> Learned:
        rng, x = trial.rng(), x.astype(np.float64)
        centre, axes = x.mean(axis=0), None
        if self.components and np.ptp(x, axis=0).any():
            pca = PCA(min(self.components, *x.shape), random_state=trial.options.seed).fit(x)
            axes = pca.components_.T / np.sqrt(pca.explained_variance_.mean())
            x = (x - centre) @ axes
        perceptron = Perceptron((x.shape[1], *self.hidden, targets.shape[1]), self.unit, bounded)
        fit = Fit(perceptron, x, targets, self.decay or 0.0)
        budget = (math.inf, trial.effort.seconds) if self.raced else (trial.effort.evaluations, math.inf)
        searches = (
            Search(fit, perceptron.start(rng), *budget).run(self.optimiser, rng) for _ in range(self.starts)
        )
        best = min(searches, key=lambda search: search.lowest)
        return Learned(centre, axes, perceptron, best.weights, best.history)

    def subsample(self, trial: Trial, sample: Sample) -> Sample:
        return sample.at_most(math.ceil(self.share * trial.effort.subsample), trial.rng())

    def classify(self, trial: Trial, sample: Sample, classes: int) -> Learned:
        if self.decay is None:
            fitted, held = sample.validation(trial.rng())

            def accuracy(candidate: Classifier) -> float:
                said = candidate.classify(trial, fitted, classes).outputs(held.x).argmax(axis=1)
                return float(held.weight @ (said == held.y))

            best = max((replace(self, decay=decay) for decay in DECAYS), key=accuracy)
            return best.classify(trial, sample, classes)
        x, y, *_ = self.subsample(trial, sample)
        return self.learn(trial, x, 2 * np.eye(classes)[y] - 1)

    def __call__(self, trial: Trial) -> Result:
        learned, curves = self.classify(trial, trial.sample, trial.classes), {}
        if self.raced:
            times, errors = np.array(learned.history).T
            moments = (trial.effort.seconds * _MOMENTS).tolist()
            curves["error"] = [(moment, float(errors[times <= moment][-1])) for moment in moments]
        return trial.result(learned.beliefs(trial.unseen), learned.size, learned.size, **curves)


def families(counts: NDArray[np.int64]) -> list[list[int]]:
    """Sets of classes that a confusion matrix mixes up. The pairs that are confused most are joined first."""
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

    def __call__(self, trial: Trial) -> Result:
        sample, classes = trial.sample, trial.classes
        fitted, held = sample.validation(trial.rng())
        said = self.node.classify(trial, fitted, classes).outputs(held.x).argmax(axis=1)
        first = self.node.classify(trial, sample, classes)
        beliefs, sizes = first.beliefs(trial.unseen), [0]
        chosen = beliefs.argmax(axis=1)
        for members in families(confusion(held.y, said, classes)[:, :-1]):
            own = sample.where(np.isin(sample.y, members))
            specialist = self.node.classify(
                trial, own._replace(y=np.searchsorted(members, own.y)), len(members)
            )
            passed = np.flatnonzero(np.isin(chosen, members))
            beliefs[passed] = 0
            beliefs[passed[:, None], members] = specialist.beliefs(trial.unseen[passed])
            sizes.append(specialist.size)
        return trial.result(beliefs, first.size + sum(sizes), first.size + max(sizes))


@dataclass(frozen=True)
class Approximator:
    """Predicts the middle feature from the others. Its score is the squared error, over the variance."""

    network: Classifier

    def __call__(self, trial: Trial) -> Result:
        x = self.network.subsample(trial, trial.sample).x
        target = x.shape[1] // 2
        others = np.arange(x.shape[1]) != target
        learned = self.network.learn(trial, x[:, others], x[:, [target]], bounded=False)
        errors = (learned.outputs(trial.unseen[:, others]) - trial.unseen[:, [target]]) ** 2
        return Result(trial.by_item(errors)[:, 0].tolist(), None, learned.size, learned.size)
