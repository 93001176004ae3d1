"""Finds recordings whose label may be wrong. A model has a say only about classes that it gets right elsewhere."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.train.evaluate.results import Results
from pondear.train.fit.folds import Indices

_LEAST_BELIEF = 0.2  # in the rival, which must also be twice the belief in the label
_LEAST_OTHERS = 3  # recordings of the labelled class, by which the model is judged
_LEAST_RECALL = 0.5  # on those
_LEAST_RIVAL_PRECISION = 0.5  # on the other recordings that it takes for the rival
_MOST_DOUBTS = 500


class Doubt(NamedTuple):
    item: int  # the most doubtful of those with this label in one recording
    label: int
    rival: int
    own_belief: float
    rival_belief: float
    items: int
    label_known: tuple[int, int]  # of the label's other recordings: how many the model gets right, and all
    rival_named: tuple[int, int]  # of the others that it takes for the rival: how many are that, and all


class _Labellings(NamedTuple):
    """A row for each class that is marked in each recording."""

    source: Indices
    label: Indices
    beliefs: NDArray[np.float64]  # [rows, classes], the mean over its items
    tests: list[Indices]


def doubts(results: Results) -> list[Doubt]:
    """Lists the doubtful labels, the firmest first. A class that is marked in the same recording is no rival."""
    source, label, beliefs, tests = _labellings(results)
    if not len(label):
        return []
    marked = np.zeros((results.sources.max() + 1, len(results.labels)), bool)
    marked[results.sources, results.items.label] = True
    rival_beliefs = np.where(marked[source, : results.background], 0, beliefs)
    rival, rival_belief = rival_beliefs.argmax(axis=1), rival_beliefs.max(axis=1)
    own_belief = beliefs[np.arange(len(label)), label]

    right = own_belief > rival_belief
    right_by_class = np.bincount(label[right], minlength=results.background)
    others = np.bincount(label, minlength=results.background)[label] - 1
    also_taken = np.bincount(rival[~right & (rival_belief > 0)], minlength=results.background)[rival] - 1
    named = right_by_class[rival] + also_taken

    disputed = rival_belief > np.maximum(_LEAST_BELIEF, 2 * own_belief)
    knows_label = (others >= _LEAST_OTHERS) & (right_by_class[label] > _LEAST_RECALL * others)
    knows_rival = right_by_class[rival] >= _LEAST_RIVAL_PRECISION * np.maximum(named, 1)
    doubted = np.flatnonzero(disputed & knows_label & knows_rival)
    found = []
    for row in doubted[np.argsort((own_belief - rival_belief)[doubted])][:_MOST_DOUBTS]:
        items = results.tests.item[tests[row]]
        own = results.tests.beliefs[tests[row]]
        worst = items[(own[:, label[row]] - own[:, rival[row]]).argmin()]
        found.append(
            Doubt(
                int(worst),
                int(label[row]),
                int(rival[row]),
                own_belief[row],
                rival_belief[row],
                len(set(items)),
                (int(right_by_class[label[row]]), int(others[row])),
                (int(right_by_class[rival[row]]), int(named[row])),
            )
        )
    return found


def _labellings(results: Results) -> _Labellings:
    tests = np.flatnonzero(results.truth < results.background)
    pairs = np.c_[results.sources[results.tests.item[tests]], results.truth[tests]]
    pairs, row, sizes = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    sums = np.zeros((len(pairs), results.background))
    np.add.at(sums, row, results.tests.beliefs[tests])
    heard = np.bincount(row, results.tests.beliefs[tests].any(axis=1), len(pairs))  # items with an event
    members = np.split(tests[np.argsort(row, kind="stable")], sizes.cumsum()[:-1])
    return _Labellings(pairs[:, 0], pairs[:, 1], sums / heard.clip(1)[:, None], members)
