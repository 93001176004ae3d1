"""Deals items into folds, with each class spread evenly and each group kept whole."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pondear.node_runtime.errors import PondearError

Indices = NDArray[np.intp]
FOLDS = 5


def deal(labels: Indices, groups: Indices, folds: int, rng: np.random.Generator) -> Indices:
    """Assigns each item to a fold. Groups go, in random order, to the fold that most lacks their classes.

    scikit-learn's StratifiedGroupKFold refuses data in which every class has fewer items than there are folds,
    which is how most projects begin, and takes minutes over a table's worth of groups.
    """
    _, group = np.unique(groups, return_inverse=True)
    count = int(group.max()) + 1
    if count < folds:
        fix = (
            f"Use --folds {count}, or add recordings."
            if count > 1
            else "Add recordings, or use --split random."
        )
        raise PondearError(
            f"{folds} folds need as many recordings or groups, and the data has {count}. {fix}"
        )
    shares = sparse.csr_array((1 / np.bincount(labels)[labels], (group, labels)))
    sizes = np.bincount(group)
    held, load, fold_of = np.zeros((folds, shares.shape[1])), np.zeros(folds), np.zeros(count, np.intp)
    order = rng.permutation(count)
    # The groups that hold much of a class go first, or the last of them could not be balanced.
    for chosen in order[np.argsort(-np.floor(folds * shares.max(axis=1).toarray()[order]), kind="stable")]:
        part = slice(shares.indptr[chosen], shares.indptr[chosen + 1])
        classes, share = shares.indices[part], shares.data[part]
        fold = fold_of[chosen] = np.lexsort((load, (held[:, classes] @ share).round(12)))[0]
        held[fold, classes] += share
        load[fold] += sizes[chosen]
    return fold_of[group]


def complete(given: Indices, labels: Indices, groups: Indices, rng: np.random.Generator) -> Indices:
    """Keeps the folds that the data gives. Items without one (-1) join their group's, or are dealt out."""
    folds = int(given.max()) + 1
    if folds < 2:
        raise PondearError("The fold column names a single fold. Name two or more, or remove the column.")
    of_group = np.full(groups.max() + 1, -1)
    of_group[groups[given >= 0]] = given[given >= 0]
    filled = np.where(given >= 0, given, of_group[groups])
    if (free := filled < 0).any():
        filled[free] = deal(labels[free], groups[free], min(folds, len(set(groups[free]))), rng)
    return filled
