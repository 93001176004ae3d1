"""Finds the classes that call, unmarked, in recordings of others.

Peepers call in most recordings of toads. Taught that they do not, a network goes deaf to them beside a toad.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from pondear.train.features.corpus import FeatureSet
from pondear.train.features.examples import FIRM, Examples
from pondear.train.fit.folds import Indices
from pondear.train.fit.inner_folds import HeldOutLogits
from pondear.train.fit.judging import item_means
from pondear.train.fit.network import FloatNetwork

_LEAST_BELIEF = 0.22  # over an item's examples
_MASKING_BELIEF = 0.5


def suspected(feature_set: FeatureSet, train: Indices, lenient: FloatNetwork) -> NDArray[np.bool_]:
    """Marks the classes, [items, labels], that a network hears in each item though taught that they are absent.

    Two classes that are each heard in the other's items sound alike, and must still be told apart.
    """
    examples, label, classes = feature_set.examples, feature_set.items.label, len(feature_set.labels)
    calls = np.isin(examples.item, train[label[train] != feature_set.background])
    item = examples.item[calls]
    belief = np.zeros((len(label), classes))
    np.add.at(belief, item, expit(lenient.scores(examples.features[calls])))
    belief /= np.maximum(np.bincount(item, minlength=len(label)), 1)[:, None]
    belief[:, feature_set.background] = 0

    heard_in = np.zeros((classes, classes))  # [the class of the items, the class that is heard]
    np.add.at(heard_in, label[train], belief[train])
    heard_in /= np.maximum(np.bincount(label[train], minlength=classes), 1)[:, None]
    one_way = heard_in > 2 * heard_in.T
    return np.asarray((belief > _LEAST_BELIEF) & one_way[label])


def masking(feature_set: FeatureSet, held_out: HeldOutLogits) -> NDArray[np.bool_]:
    """Marks the classes, [items, labels], that networks hear in place of a held-out item's own.

    A network that has learned from such an item takes the two for look-alikes, so `suspected` misses them.
    Here too, classes that are each heard in place of the other are left to be told apart.
    """
    shared, label = feature_set.events.shared[held_out.rows], feature_set.items.label
    belief = item_means(shared, expit(held_out.logits))
    belief[:, feature_set.background] = 0
    calls = held_out.items[label[held_out.items] != feature_set.background]
    masked = calls[belief[calls, label[calls]] < _LEAST_BELIEF]
    found = np.zeros(belief.shape, bool)
    found[masked] = belief[masked] > _MASKING_BELIEF

    heard_in = np.zeros((belief.shape[1],) * 2, bool)  # [the class of the items, the class that is heard]
    np.logical_or.at(heard_in, label, found)
    return np.asarray(found & ~heard_in.T[label])


def ignore_suspected(examples: Examples, label: Indices, suspected: NDArray[np.bool_]) -> Examples:
    """Makes each suspected class unknown in that item's examples. `label` is of each item.

    A toad that was recorded behind peepers would be named for any peeper, so with peepers it is firmly absent.
    """
    item, guest = np.nonzero(suspected)
    stands_in_for = np.zeros((suspected.shape[1],) * 2, np.float32)
    stands_in_for[guest, label[item]] = 1
    suspected = np.vstack([suspected, np.zeros_like(suspected[:1])])  # for NONE
    doubted = suspected[examples.items].any(axis=1) & examples.correctable[:, None]
    absent = (examples.probability == 0) & (examples.weight == 1)
    weight = examples.weight.copy()
    weight[absent & (examples.probability @ stands_in_for >= 1)] = FIRM
    weight[absent & doubted] = 0
    return examples._replace(weight=weight)
