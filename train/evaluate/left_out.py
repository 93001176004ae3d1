"""Fits models that do without some of the classes, and plays those classes to them.

Masking a class's output would not do, since the other outputs have learned to reject that class.
"""

from typing import NamedTuple

import numpy as np

from pondear.recordings.labels.records import Recording
from pondear.recordings.parallel import run_all
from pondear.train.evaluate import mixtures
from pondear.train.evaluate.cross_validation import Evaluation, fold_options, run_fold
from pondear.train.evaluate.results import classes_of
from pondear.train.features.corpus import Corpus, FeatureSet
from pondear.train.fit.folds import Indices

_PARTS = 3  # each fit does without one part of the classes


class _Plan(NamedTuple):
    train: Indices
    left_out: set[str]
    recordings: list[Recording]  # that hold those classes


def play(evaluation: Evaluation, fits: int) -> list[mixtures.Playback]:
    """The fits use the first fold's features, so that no audio is heard again."""
    corpus, (feature_set, _) = evaluation.corpus, evaluation.folds[0]
    plans = _plans(corpus, feature_set)[:fits]
    if not plans:
        return []
    corpus.say(f"Fitting {len(plans)} more, each without some of the classes.")
    tasks = [
        (feature_set, plan.train, plan.train[:0], fold_options(corpus.options, number))
        for number, plan in enumerate(plans)
    ]
    models = [outcome.model for outcome in run_all(run_fold, tasks, scheduler=corpus.scheduler)]

    playbacks = []
    for model, plan in zip(models, plans, strict=True):
        rate = model.require_front_end().rate
        drawn = mixtures.sample(plan.recordings, rate, seed=corpus.options.seed, share=1 / len(plans))
        strangers = [excerpt for excerpt in drawn if excerpt.label in plan.left_out]
        playbacks += mixtures.play(model, strangers, left_out=plan.left_out, channel=corpus.options.channel)
    return playbacks


def _plans(corpus: Corpus, feature_set: FeatureSet) -> list[_Plan]:
    """One for each part of the classes, if the recordings without that part have some call to learn from."""
    items, classes = corpus.items, classes_of(corpus.labels)
    is_audible_call = np.isin(items.label, classes) & (feature_set.events.shared.sum(axis=0) > 0)
    plans = []
    for part in np.array_split(np.random.default_rng(corpus.options.seed).permutation(classes), _PARTS):
        holding = np.unique(items.recording[np.isin(items.label, part)])
        train = np.flatnonzero(~np.isin(items.recording, holding))
        if len(part) and is_audible_call[train].any():
            left_out = {corpus.labels[index] for index in np.setdiff1d(classes, items.label[train])}
            plans.append(_Plan(train, left_out, [corpus.recordings[index] for index in holding]))
    return plans
