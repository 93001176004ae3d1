"""Fits models that do without some of the classes, and plays those classes to them.

Masking a class's output would not do, since the other outputs have learned to reject that class.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from pondear.node_runtime.model.file import Model
from pondear.recordings.labels.records import Recording
from pondear.recordings.parallel import run_all
from pondear.train.evaluate import mixtures
from pondear.train.evaluate.cross_validation import fold_options, hold_out_wildlife
from pondear.train.evaluate.results import Results, classes_of
from pondear.train.features.corpus import Corpus, FeatureSet
from pondear.train.fit.fitting import fit
from pondear.train.fit.folds import Indices
from pondear.train.options import Options

_PARTS = 3  # each fit does without one part of the classes
_FITS = 2


class _Plan(NamedTuple):
    train: Indices
    left_out: set[str]
    recordings: list[Recording]  # that hold those classes


def play(corpus: Corpus, results: Results) -> list[mixtures.ScenePlayback]:
    """Plays each left-out class to a model that was fitted without it, on as much wildlife as a fold learns."""
    feature_set, _ = hold_out_wildlife(corpus.feature_set(), 0, len(results.models) // results.repeats)
    plans = _plans(corpus, feature_set)[:_FITS]
    if not plans:
        return []
    corpus.say(f"Fitting {len(plans)} more, each without some of the classes.")
    tasks = [(plan.train, fold_options(corpus.options, number)) for number, plan in enumerate(plans)]
    models = list(run_all(partial(_fit, feature_set), tasks, scheduler=corpus.scheduler))

    playbacks = []
    for model, plan in zip(models, plans, strict=True):
        rate = model.require_front_end().rate
        drawn = mixtures.sample(plan.recordings, rate, seed=corpus.options.seed, share=1 / len(plans))
        strangers = [excerpt for excerpt in drawn if excerpt.label in plan.left_out]
        playbacks += mixtures.play(model, strangers, left_out=plan.left_out, channel=corpus.options.channel)
    return playbacks


def _fit(feature_set: FeatureSet, task: tuple[Indices, Options]) -> Model:
    return fit(feature_set, *task).model


def _plans(corpus: Corpus, feature_set: FeatureSet) -> list[_Plan]:
    """Plans a fit without each part of the classes, if the other recordings have some call to learn from."""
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
