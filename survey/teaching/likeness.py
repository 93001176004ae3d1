"""Says how like an example each of a season's sounds is, and how far a sound stands out from steady noise."""

from typing import NamedTuple

import numpy as np

from pondear.node_runtime.model.file import BACKGROUND, Model
from pondear.recordings.results.events import find_events
from pondear.survey.teaching.season import Floats, Rows, SeasonEvents

_SHORTLIST = 20_000  # events that a first, linear pass leaves for the model to judge
_BEST_SHARE = 1 / 3  # of an example's events count, since a recording has pauses and other callers
_MOST_EXAMPLES = 64
_FOUND_AGAIN, _WEIGHT_AGAIN = 8, 1.2  # the best matches are searched for in turn, with this weight
_WEIGHT_AGAINST = 0.5


class SearchTarget(NamedTuple):
    """Events to search for."""

    standardised: Floats  # [events, features]
    beliefs: Floats  # [events, classes]


def most_alike(
    season: SeasonEvents, model: Model, example: SearchTarget, against: Rows
) -> tuple[Rows, Floats]:
    """Returns the likeliest rows in order of time, and a score for each. `against` are rows that are not wanted."""
    every = len(example.standardised) // _MOST_EXAMPLES + 1
    wanted = season.directions(example.standardised[::every])
    rows = np.arange(len(season))
    if len(rows) > _SHORTLIST:
        weights = season.whitening @ wanted.mean(axis=0)
        rough = season.map(lambda block: block @ weights / np.sqrt(np.einsum("ij,ij->i", block, block) + 1))
        rows = np.sort(np.argpartition(rough, -_SHORTLIST)[-_SHORTLIST:])
    directions = season.directions(season.standardised(rows))
    best = max(round(_BEST_SHARE * len(wanted)), 1)
    scores = np.sort(directions @ wanted.T, axis=1)[:, -best:].mean(axis=1)

    # A model has learned what does not matter in the species that it knows. Of other sounds it says little.
    species = np.array(model.labels) != BACKGROUND
    known = example.beliefs[:, species].mean(axis=0) ** 2
    scores += np.sqrt(season.beliefs(model, rows)[:, species]) @ known
    if len(against):
        unwanted = (directions @ season.directions(season.standardised(against)).T).max(axis=1)
        scores -= _WEIGHT_AGAINST * unwanted.clip(0)
    found = directions[np.argsort(-scores)[:_FOUND_AGAIN]].mean(axis=0)
    return rows, scores + _WEIGHT_AGAIN * directions @ found


def prominence(season: SeasonEvents, rows: Rows) -> Floats:
    """Ranks rows from 0 to 1 by their distance from steady noise, since features hold no level of their own."""
    rate, rng = season.front_end.rate, np.random.default_rng(0)
    swells = np.repeat(np.tile([100, 200], 8), rate)  # which open the gate
    noise = find_events(season.front_end, [np.asarray(swells * rng.standard_normal(len(swells)), np.int16)])
    if not len(noise.features):
        return np.full(len(rows), 0.5)
    apart = (season.standardised(rows) - season.standardise(noise.features).mean(axis=0)) @ season.whitening
    return np.asarray(np.linalg.norm(apart, axis=1).argsort().argsort() / len(rows))
