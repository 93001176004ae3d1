"""Cross-validation, and training, which is cross-validation and then one more fit on everything."""

from dataclasses import replace
from functools import partial

import numpy as np

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Model
from pondear.recordings.parallel import progress, run_all
from pondear.train.evaluate.results import ModelRun, Results, combine, labels_for
from pondear.train.features import settings
from pondear.train.features.corpus import Corpus, FeatureSet
from pondear.train.features.wildlife import Wildlife
from pondear.train.fit import folds, judging
from pondear.train.fit.fitting import fit
from pondear.train.fit.folds import FOLDS, Indices
from pondear.train.options import Options, Split

MAX_FITS = 1000


def splits(
    corpus: Corpus, split: Split = Split.GROUP, count: int | None = None, repeats: int = 1
) -> list[tuple[Indices, Indices]]:
    """Lists the training and test items of each fold of each repeat. The data's folds hold unless `count` differs."""
    items, split = corpus.items, Split(split)
    if (count is not None and count < 2) or repeats < 1 or (count or FOLDS) * repeats > MAX_FITS:
        raise PondearError(f"Give 2 or more folds, 1 or more repeats, and at most {MAX_FITS:,} fits in all.")
    groups = items.group if split == Split.GROUP else np.arange(len(items.group))
    given = split == Split.GROUP and items.fold.max() >= 0 and count in (None, items.fold.max() + 1)
    made = []
    for repeat in range(repeats):
        rng = np.random.default_rng([corpus.options.seed, repeat])
        if given:
            fold = folds.complete(items.fold, items.label, groups, rng)
        else:
            fold = folds.deal(items.label, groups, count or max(2, min(FOLDS, len(set(groups)))), rng)
        made += [
            (np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in np.unique(fold)
        ]
    return made


def fold_options(options: Options, number: int) -> Options:
    """Gives a fold its own seed."""
    return replace(options, seed=(options.seed + number) % 2**32)


def hold_out_wildlife(feature_set: FeatureSet, fold: int, count: int) -> tuple[FeatureSet, Wildlife | None]:
    """Takes one of `count` folds of the subjects out of the wildlife, and returns their clips for testing."""
    wildlife = feature_set.wildlife
    if not wildlife or not wildlife.exact:
        return feature_set, None
    held_out = wildlife.fold(count) == fold
    unheard = wildlife.only(held_out & wildlife.as_recorded)
    return replace(feature_set, wildlife=wildlife.only(~held_out)), unheard if len(unheard.seconds) else None


def _run_fold(
    feature_set: FeatureSet, options: Options, count: int, task: tuple[int, tuple[Indices, Indices]]
) -> ModelRun:
    """Fits a model to one of a repeat's `count` folds, and tests it. With no test items, it learns all the wildlife."""
    number, (train, test) = task
    unheard = on_wildlife = None
    if len(test):
        feature_set, unheard = hold_out_wildlife(feature_set, number % count, count)
    model, network, factor = fit(feature_set, train, fold_options(options, number))
    events = feature_set.events
    rows = judging.rows_for(events, feature_set.items.recording[test])
    times = events.bounds[rows] / (model.front_end.rate if model.front_end else 1)
    said, shared = judging.judge(model, events, rows), events.shared[rows][:, test]
    in_float = judging.judge_logits(model, events, rows, factor * network.scores(events.features[rows]))
    if unheard:
        on_wildlife = (
            unheard,
            judging.judge(model, judging.wildlife_events(unheard), np.arange(len(unheard.clip))),
        )
    return ModelRun(model, test, events.recording[rows], times, said, shared, in_float.beliefs, on_wildlife)


def _run(corpus: Corpus, plan: list[tuple[Indices, Indices]], folds_a_repeat: int) -> list[ModelRun]:
    run_fold = partial(_run_fold, corpus.feature_set(), corpus.options, folds_a_repeat)
    if corpus.settings:
        corpus.say(settings.describe_preset(corpus.settings))
    corpus.say(f"Fitting {len(plan)} model(s).")
    return list(
        progress(run_all(run_fold, enumerate(plan), scheduler=corpus.scheduler), "Fitting", len(plan))
    )


def _results(corpus: Corpus, runs: list[ModelRun], split: Split, repeats: int) -> Results:
    return combine(runs, corpus.data, corpus.options, labels_for(corpus.labels), corpus.items, split, repeats)


def cross_validate(
    corpus: Corpus, split: Split = Split.GROUP, count: int | None = None, repeats: int = 1
) -> Results:
    """Fits a model to each fold, and tests it on the items that it has not heard."""
    plan = splits(corpus, split, count, repeats)
    return _results(corpus, _run(corpus, plan, len(plan) // repeats), Split(split), repeats)


def train_and_validate(corpus: Corpus) -> tuple[Model, Results | None]:
    """Fits a model to all the items, and cross-validates such a model if there are two or more groups."""
    everything = np.arange(len(corpus.items.label))
    plan = splits(corpus) if len(set(corpus.items.group)) > 1 else []
    # It comes last, so that the folds get the seeds that they have in `cross_validate`.
    *tested, final = _run(corpus, [*plan, (everything, everything[:0])], len(plan))
    return final.model, _results(corpus, tested, Split.GROUP, 1) if tested else None
