"""Turns each fold's results into scores and paired differences, with intervals over recordings."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pondear.node_runtime.model.file import BACKGROUND
from pondear.study.experiments import DEFAULT, Folding
from pondear.study.fold import Curve, FoldResult, Reals
from pondear.study.names import Name
from pondear.train.evaluate import estimates
from pondear.train.evaluate.estimates import Estimate
from pondear.train.features.corpus import Corpus
from pondear.train.fit.folds import Indices


class Row(NamedTuple):
    experiment: str
    folds: str
    method: str
    measure: str  # "accuracy" or "squared error"
    score: Estimate
    over_first: Estimate | None  # the score less that of the experiment's first method, item by item
    over_default: Estimate | None
    macro_f1: float | None
    f1_over_first: Estimate | None
    bytes: int
    operations: int
    items: int
    groups: int


class Comparison(NamedTuple):
    name: Name
    folding: Folding
    rows: list[Row]
    curves: dict[str, dict[str, Curve]]  # by kind, then by method


def resampled_f1(truth: Indices, chosen: Indices, groups: Indices) -> Reals:
    """Returns macro F1 over the classes tested, followed by that of each resampling of whole groups.

    The draws depend only on the groups, so the difference of two methods' values is paired.
    """
    _, group = np.unique(groups, return_inverse=True)
    count, classes = group.max() + 1, max(truth.max(), chosen.max()) + 1
    right, said, true = (
        sparse.csr_array((kept.astype(float), (label.clip(0), group)), (classes, count))
        for label, kept in ((truth, chosen == truth), (chosen, chosen >= 0), (truth, truth >= 0))
    )

    def f1(times: Reals) -> Reals:
        tested = true @ times
        each = 2 * (right @ times) / np.maximum(said @ times + tested, 1)
        return np.asarray(each.sum(axis=0) / (tested > 0).sum(axis=0))

    return np.concatenate([f1(np.ones((count, 1))), *map(f1, estimates.resamples(count))])


def _over_folds(results: dict[str, list[FoldResult]]) -> dict[str, dict[str, Curve]]:
    """Averages each curve over the folds. Errors and gradients span decades, so they take the median."""
    curves: dict[str, dict[str, Curve]] = defaultdict(dict)
    for method, folds in results.items():
        for kind in folds[0].curves:
            points = defaultdict(list)
            for x, y in (point for fold in folds for point in fold.curves[kind]):
                points[x].append(y)
            middle = np.median if kind in ("error", "gradient") else np.mean
            curves[kind][method] = [(x, float(middle(ys))) for x, ys in sorted(points.items())]
    return dict(curves)


def compare(
    name: Name,
    folding: Folding,
    corpus: Corpus,
    tests: Sequence[Indices],
    results: dict[str, list[FoldResult]],
) -> Comparison:
    item = np.concatenate(tests)
    item = item[np.array(corpus.labels)[corpus.items.label[item]] != BACKGROUND]
    truth, groups, first = corpus.items.label[item], corpus.items.group[item], next(iter(results))
    scores = {method: np.concatenate([r.scores for r in folds]) for method, folds in results.items()}
    f1 = {
        method: resampled_f1(truth, np.concatenate([r.chosen or [] for r in folds]), groups)
        for method, folds in results.items()
        if folds[0].chosen
    }

    def mean(values: Reals) -> Estimate:
        return estimates.mean(values, groups)

    def over(method: str, other: str) -> Estimate | None:
        return mean(scores[method] - scores[other]) if other in scores and other != method else None

    def f1_over(method: str) -> Estimate | None:
        if not f1 or method == first:
            return None
        gain = f1[method] - f1[first]
        return estimates.from_resamples(gain[0], gain[1:])

    rows = [
        Row(
            experiment=str(name),
            folds=folding,
            method=method,
            measure="accuracy" if f1 else "squared error",
            score=mean(scores[method]),
            over_first=over(method, first),
            over_default=over(method, DEFAULT),
            macro_f1=float(f1[method][0]) if f1 else None,
            f1_over_first=f1_over(method),
            bytes=round(np.mean([r.bytes for r in folds])),
            operations=round(np.mean([r.operations for r in folds])),
            items=len(set(item)),
            groups=len(set(groups)),
        )
        for method, folds in results.items()
    ]
    return Comparison(name, folding, rows, _over_folds(results))
