"""The network's rivals: nearest neighbours in three forms, an SVM, a forest, and pondear's pipeline."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from pondear.study.fold import Fold, FoldResult, Reals
from pondear.train.fit.folds import Indices
from pondear.train.fit.judging import judge

MEASURES = {"L1": "cityblock", "L2": "euclidean", "cosine": "cosine"}
_NODE_BYTES = 4  # a tree's node: its feature, its threshold and the offset of a child


def condense(x: Reals, y: Indices, metric: str, rng: np.random.Generator) -> Indices:
    """Hart's rule: keeps an example only if those kept so far mislabel it, until none is mislabelled.

    imbalanced-learn's version condenses each class against the rarest alone, which is another rule.
    """
    order = rng.permutation(len(y))
    x, y = x[order].astype(np.float64), y[order]
    nearest, said, kept = np.full(len(y), np.inf), np.full(len(y), -1), np.zeros(len(y), bool)
    while (wrong := (said != y) & ~kept).any():
        new = wrong.argmax()
        distance = cdist(x[[new]], x, metric)[0]
        closer = distance < nearest
        kept[new], nearest[closer], said[closer] = True, distance[closer], y[new]
    return order[kept]


@dataclass(frozen=True)
class Neighbours:
    form: Literal["plain", "condensed", "centroid"]
    measure: str
    count: int = 1

    def __call__(self, fold: Fold) -> FoldResult:
        rng, metric = fold.rng(), MEASURES[self.measure]
        x, y, *_ = fold.sample.at_most(fold.effort.examples, rng)
        if self.form == "condensed":
            kept = condense(x, y, metric, rng)
            x, y = x[kept], y[kept]
        elif self.form == "centroid":  # scikit-learn's NearestCentroid has no cosine measure
            middle = np.median if self.measure == "L1" else np.mean
            x, y = np.array([middle(x[y == label], axis=0) for label in np.unique(y)]), np.unique(y)
        fitted = KNeighborsClassifier(min(self.count, len(y)), metric=metric, algorithm="brute").fit(x, y)
        beliefs = np.zeros((len(fold.unseen), fold.classes))
        beliefs[:, fitted.classes_] = fitted.predict_proba(fold.unseen)
        return fold.result(beliefs, x.size + len(y), x.size)


@dataclass(frozen=True)
class Svm:
    """With a Gaussian kernel. Each event casts one vote."""

    penalty: float = 10.0

    def __call__(self, fold: Fold) -> FoldResult:
        x, y, weight, *_ = fold.sample.at_most(fold.effort.examples, fold.rng())
        if not np.ptp(y):
            return fold.result(np.eye(fold.classes)[np.full(len(fold.unseen), y[0])], 1, 0)
        fitted = SVC(C=self.penalty).fit(x, y, sample_weight=weight * len(y))
        size = fitted.support_vectors_.size + np.count_nonzero(fitted.dual_coef_)
        return fold.result(np.eye(fold.classes)[fitted.predict(fold.unseen)], size, size)


@dataclass(frozen=True)
class Forest:
    def __call__(self, fold: Fold) -> FoldResult:
        x, y, weight, *_ = fold.sample.at_most(fold.effort.examples, fold.rng())
        fitted = RandomForestClassifier(fold.effort.trees, random_state=fold.options.seed)
        fitted.fit(x, y, sample_weight=weight * len(y))
        beliefs = np.zeros((len(fold.unseen), fold.classes))
        beliefs[:, fitted.classes_] = fitted.predict_proba(fold.unseen)
        visits, _ = fitted.decision_path(x[:1000])
        return fold.result(beliefs, _NODE_BYTES * visits.shape[1], visits.nnz / visits.shape[0])


@dataclass(frozen=True)
class Default:
    """What `pondear train` makes, in int8."""

    def __call__(self, fold: Fold) -> FoldResult:
        said = judge(fold.default, fold.feature_set.events, fold.rows)
        return fold.result(said.beliefs, *default_cost(fold))


def default_cost(fold: Fold) -> tuple[int, int]:
    """Returns the bytes and operations of the default's network."""
    network = fold.default.network
    weights = len(network.w1) + len(network.w2)
    return weights + len(network.b1) + len(network.b2), weights
