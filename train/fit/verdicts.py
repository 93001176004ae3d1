"""Turns a few verdicts into many examples, by spreading each to the sounds of the season that are most like it.

Events are joined to their nearest neighbours, and to those just before and after them. What people said flows
along those links (Zhu, Ghahramani and Lafferty, 2003). A species is taught as absent only from a sound that lies
close to one in which a person ruled it out, and never because a model does not hear it there.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pondear.train.features.examples import Examples, Source
from pondear.train.fit.folds import Indices
from pondear.train.fit.network import Floats

_NEIGHBOURS = 7
_IN_TIME = 4.0  # the weight of a link to the next event, against one to a neighbour that is as alike
_SHARPNESS = 3  # a link's weight is this power of the cosine
# What flows fades by these shares at each link: slowly for what was heard, quickly for what was ruled out.
_FADING, _FADING_OF_ABSENCE = 0.02, 0.2
_ROUNDS = 30
_PRESENT, _ABSENT = 0.45, 0.12  # beliefs between these teach nothing
_CLOSE = 0.04  # of a ruling out must reach a sound, for the species to be absent from it
CHECKED_WEIGHT = 1.01  # a weight over 1 allows for no unmarked caller
_COPIES, _SITE_COPIES = 40, 3
_VARIATION = 0.5  # of that between the recordings of one animal, which is added to each copy
_BLOCK = 1024


class Answers(NamedTuple):
    """What people said of some events."""

    rows: Indices
    heard: NDArray[np.bool_]  # [rows, species]
    known: NDArray[np.bool_]  # heard or ruled out

    def where(self, kept: NDArray[np.bool_]) -> "Answers":
        return Answers(self.rows[kept], self.heard[kept], self.known[kept])


def nearest(directions: Floats, count: int) -> tuple[Indices, Floats]:
    """Finds the `count` nearest to each unit vector, itself among them, and their cosines."""
    count = min(count, len(directions))
    places, cosines = np.zeros((len(directions), count), np.intp), np.zeros((len(directions), count))
    for at in range(0, len(directions), _BLOCK):
        block = directions[at : at + _BLOCK] @ directions.T
        places[at : at + _BLOCK] = found = np.argpartition(block, -count, axis=1)[:, -count:]
        cosines[at : at + _BLOCK] = np.take_along_axis(block, found, axis=1)
    return places, cosines


def links(directions: Floats, followed: Indices) -> sparse.csr_array:
    """Joins events by likeness and by time. `followed` are those whose next row is the next event."""
    places, cosines = nearest(directions, _NEIGHBOURS + 1)
    count, own = len(directions), np.arange(len(directions))[:, None]
    weights = cosines.clip(0) ** _SHARPNESS * (places != own)
    in_time = _IN_TIME * (directions[followed] * directions[followed + 1]).sum(axis=1).clip(0) ** _SHARPNESS
    ends = np.r_[own.repeat(places.shape[1]), followed], np.r_[places.ravel(), followed + 1]
    one_way = sparse.csr_array((np.r_[weights.ravel(), in_time].astype(np.float32), ends), (count, count))
    return sparse.csr_array(one_way + one_way.T)


def _propagate(
    graph: sparse.csr_array, prior: Floats, answers: Answers, values: Floats, fading: float
) -> Floats:
    """Propagates labels: each event nears its neighbours' mean and its prior, while known answers hold `values`."""
    degree = graph.sum(axis=1)[:, None]
    pull = np.float32(fading * np.median(degree) + 1e-6)
    row, species = np.nonzero(answers.known)
    fixed, state = (answers.rows[row], species), prior.astype(np.float32)
    state[fixed] = values[row, species]
    for _ in range(_ROUNDS):
        state = (graph @ state + pull * prior) / (degree + pull)
        state[fixed] = values[row, species]
    return state


def spread(graph: sparse.csr_array, beliefs: Floats, answers: Answers) -> Floats:
    """Corrects a model's beliefs, [events, species], by spreading the verdicts along the graph."""
    return _propagate(graph, beliefs, answers, answers.heard.astype(np.float32), _FADING)


def site_examples(
    features: NDArray[np.int16], graph: sparse.csr_array, beliefs: Floats, answers: Answers
) -> Examples:
    """Makes an example of each event. What the verdicts do not reach has no weight."""
    corrected, nothing = spread(graph, beliefs, answers), np.zeros_like(beliefs)
    ruled_out = _propagate(graph, nothing, answers, (~answers.heard).astype(np.float32), _FADING_OF_ABSENCE)
    is_confirmed = answers.heard.any(axis=0)  # a species that nobody has heard may be a look-alike
    present = (corrected > _PRESENT) & is_confirmed
    absent = (corrected < _ABSENT) & (ruled_out > _CLOSE)
    return _examples(features, present, present | absent, Source.SITE)


def checked_examples(features: NDArray[np.int16], answers: Answers) -> Examples:
    return _examples(features[answers.rows], answers.heard, answers.known, Source.CHECKED)


def _examples(
    features: NDArray[np.int16], present: NDArray[np.bool_], known: NDArray[np.bool_], source: Source
) -> Examples:
    """Makes examples of species. Background, the last label, is known where any is present or all are absent."""
    has_species = present.any(axis=1)
    weight = CHECKED_WEIGHT * np.c_[known, has_species | known.all(axis=1)]
    return Examples.of(features, np.c_[present, ~has_species], source, weight=weight)


def varied(examples: Examples, variation: Floats, rng: np.random.Generator) -> Examples:
    """Copies the examples that teach anything, and moves each copy as another caller or microphone might.

    Stored features have no audio to augment, so each copy gets a share of one of the rows of `variation`.
    """
    copies = np.where(examples.source == Source.CHECKED, _COPIES, _SITE_COPIES) * examples.weight.any(axis=1)
    copied = examples.where(np.repeat(np.arange(len(copies)), copies))
    moved = copied.features + _VARIATION * variation[rng.integers(len(variation), size=copies.sum())]
    return copied._replace(features=moved.clip(-32767, 32767).astype(np.int16))


def deviations(features: NDArray[np.number], group: Indices) -> Floats:
    """Returns how each row differs from the mean of its group."""
    members = sparse.csr_array((np.ones(len(group), np.float32), (group, np.arange(len(group)))))
    means = members @ features.astype(np.float32) / np.maximum(members.sum(axis=1), 1)[:, None]
    return np.asarray(features - means[group], np.float32)
