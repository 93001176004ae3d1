"""Finds the items whose label is probably wrong, and corrects them for the final network."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from pondear.train.features.corpus import FeatureSet
from pondear.train.features.examples import NONE, Examples
from pondear.train.fit.folds import Indices
from pondear.train.fit.inner_folds import HeldOut

_LEAST_GROUPS = 6  # with fewer, an odd recording is more likely another kind of call, and worth much
_LOST = 0.3  # of the belief that a class's own items usually get
_FOUND = 0.5
_LEAST_USUAL = 0.15
_CORRECTED_WEIGHT = 0.5


def find(feature_set: FeatureSet, held_out: HeldOut) -> Indices:
    """Returns the class that each item probably holds in place of its label, or NONE.

    A network that has not heard the item must miss its label, and hear the other about as it hears that class's own.
    """
    items, classes = feature_set.items, len(feature_set.labels) - 1
    rows = np.flatnonzero(held_out.item != NONE)
    of_item = sparse.csr_array(
        (np.ones(len(rows)), (held_out.item[rows], rows)), (len(items.label), len(held_out.item))
    )
    counts = of_item.sum(axis=1)
    belief = of_item @ expit(held_out.logits[:, :classes]) / np.maximum(counts, 1)[:, None]
    tested = np.flatnonzero((counts > 0) & (items.label < classes))

    usual = np.full(classes, np.nan)
    for label in np.flatnonzero(items.groups_by_label(tested) >= _LEAST_GROUPS):
        usual[label] = np.median(belief[tested[items.label[tested] == label], label])
    relative = belief[tested] / np.where(usual >= _LEAST_USUAL, usual, np.nan)
    lost = relative[np.arange(len(tested)), items.label[tested]] < _LOST
    marked = np.zeros((items.recording.max(initial=0) + 1, classes), bool)
    marked[items.recording[tested], items.label[tested]] = True
    rivals = np.where(marked[items.recording[tested]], 0, np.nan_to_num(relative))
    wrong = lost & (rivals.max(axis=1) > _FOUND)
    found = np.full(len(items.label), NONE)
    found[tested[wrong]] = rivals[wrong].argmax(axis=1)
    return found


def corrected(examples: Examples, label: Indices, rival: Indices) -> Examples:
    """Relabels the examples made from each item that has a rival: the rival is present, and the label unknown."""
    row, place = np.nonzero((np.append(rival, NONE)[examples.items] != NONE) & examples.correctable[:, None])
    item = examples.items[row, place]
    probability, weight = examples.probability.copy(), examples.weight.copy()
    probability[row, rival[item]] = probability[row, label[item]]
    weight[row, label[item]], weight[row, rival[item]] = 0, _CORRECTED_WEIGHT
    return examples._replace(probability=probability, weight=weight)
