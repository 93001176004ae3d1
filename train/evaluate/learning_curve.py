"""Fits networks to a quarter, a half and all of each fold's recordings, to see whether more would help."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from pondear.recordings.parallel import run_all
from pondear.train.evaluate import estimates, ranking
from pondear.train.evaluate.results import Results, classes_of
from pondear.train.features.corpus import Corpus, FeatureSet, Items
from pondear.train.features.examples import NONE
from pondear.train.fit import fitting
from pondear.train.fit.folds import Indices

SHARES = (0.25, 0.5, 1.0)
_ENOUGH_TESTED = 600  # items; further folds are not fitted
_LEAST_GROUPS = 3  # for each class, on average, in a fold's training part
_WORTHWHILE = 0.02  # of average precision


def thinned(items: Items, train: Indices, share: float, background: int, seed: int) -> Indices:
    """Keeps this share of each class's groups, and all background. A smaller share is part of a larger."""
    place = np.random.default_rng(seed).permutation(items.group.max() + 1)[items.group[train]]
    kept = items.label[train] == background
    for label in np.unique(items.label[train]):
        of_class = items.label[train] == label
        places = np.unique(place[of_class])
        kept |= of_class & (place <= places[max(round(share * len(places)), 1) - 1])
    # A recording is learned with all its labels or not at all.
    return train[np.isin(items.recording[train], items.recording[train[kept]])]


def measure(corpus: Corpus, results: Results) -> dict[str, Any] | None:
    """Measures average precision at each size, and the last doubling's gain. Returns None for too little data."""
    plan, tested = list[tuple[Indices, Indices]](), 0
    feature_set, items, classes = corpus.feature_set(), corpus.items, classes_of(corpus.labels)
    for fold in results.folds[: len(results.folds) // results.repeats]:
        if tested < _ENOUGH_TESTED:
            train = np.setdiff1d(np.arange(len(items.label)), fold)
            test = fold[~items.partial[fold]]
            plan += [(thinned(items, train, each, feature_set.background, tested), test) for each in SHARES]
            tested += len(test)

    groups = [items.groups_by_label(train, len(corpus.labels))[classes].mean() for train, _ in plan]
    sizes = np.reshape(groups, (-1, len(SHARES))).mean(axis=0)
    test = np.concatenate([test for _, test in plan[:: len(SHARES)]])
    truth = ranking.item_truth(items, len(corpus.labels))[test][:, classes]
    if sizes[-1] < _LEAST_GROUPS or truth.all() or not truth.any():
        return None
    corpus.say(f"Fitting {len(plan)} network(s) for the learning curve.")
    done = list(
        run_all(partial(_held_out_scores, feature_set, corpus.options.seed), plan, scheduler=corpus.scheduler)
    )
    scores = [np.concatenate(done[size :: len(SHARES)])[:, classes] for size in range(len(SHARES))]
    gain = ranking.gain(scores[-2], scores[-1], truth, items.group[test])
    return {
        "groups_a_class": sizes.tolist(),
        "average_precision": [ranking.average_precision(each, truth) for each in scores],
        "gain": gain.value,
        "interval": [gain.low, gain.high],
        "more_would_help": _would_help(gain),
    }


def _would_help(gain: estimates.Estimate) -> bool | None:
    """Says whether more recordings would help, or None if the interval allows both no gain and a useful one."""
    if gain.high < _WORTHWHILE:
        return False
    return True if gain.low > 0 else None


def _held_out_scores(
    feature_set: FeatureSet, seed: int, task: tuple[Indices, Indices]
) -> NDArray[np.floating]:
    train, test = task
    examples, events = feature_set.examples, feature_set.events
    # Few mixtures of several recordings lie within a small part, so they would make the curve too steep.
    single = replace(feature_set, examples=examples.where(examples.items[:, 1] == NONE))
    if not np.isin(examples.item, train).any():
        return np.zeros((len(test), len(feature_set.labels)))
    logits = fitting.fit_one(single, train, seed).scores(events.features)
    beliefs = expit(logits) if feature_set.independent else softmax(logits, axis=1)
    return ranking.item_scores(events.shared[:, test], beliefs)


def describe(curve: dict[str, Any]) -> str:
    *_, half, whole = curve["groups_a_class"]
    low, high = (100 * bound for bound in curve["interval"])
    verdicts = {
        True: "More recordings would help.",
        False: "More recordings like these would add little; check the labels, or add background.",
        None: "This data is too little to tell whether more recordings would help.",
    }
    return (
        f"{verdicts[curve['more_would_help']]} Going from {half:.0f} to {whole:.0f} independent recordings a class "
        f"changed average precision by {100 * curve['gain']:+.1f} points ({low:+.1f} to {high:+.1f})."
    )
