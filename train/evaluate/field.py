"""The scores that predict the field: species found in mixtures, and names given to species left out of training."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pondear.node_runtime.model.file import BACKGROUND, Model
from pondear.recordings.labels.records import Recording
from pondear.recordings.parallel import progress, run_all
from pondear.train.evaluate import excerpts, mixtures
from pondear.train.evaluate.cross_validation import Evaluation, fold_options, run_fold
from pondear.train.evaluate.estimates import share
from pondear.train.evaluate.mixtures import Playback, Scene

LEFT_OUT_FITS = 2
FOUND_SCENES = (Scene.ALONE, Scene.PAIRS, Scene.TRIOS, Scene.CHORUS, Scene.FAINT)
_LEFT_OUT_PARTS = 3  # each further fit does without one part of the classes


class Measured(NamedTuple):
    playbacks: list[Playback]
    real_noise: bool  # faint calls were set in held-out background, and not in pink noise
    classes: frozenset[str]  # that the models can name


def measure(
    tests: Sequence[tuple[Model, Sequence[Recording]]],
    *,
    repeats: int = 1,
    seed: int = 0,
    channel: int | None = None,
    rate: int | None = None,
) -> Measured:
    """Plays to each model the recordings that it has not heard. The models of one repeat share the work.

    Models that are to be compared give the same `rate`, which sizes the sample, so that they hear the same excerpts.
    """
    noises = [excerpts.of_background(recordings) for _, recordings in tests]
    real_noise, playbacks = all(noises), []
    for number, (model, recordings) in enumerate(progress(tests, "Playing mixtures", len(tests))):
        sample_rate = rate or model.require_front_end().rate
        held_out = mixtures.sample(recordings, sample_rate, seed=seed + number, share=repeats / len(tests))
        noise = noises[number] if real_noise else []
        playbacks += mixtures.play(model, held_out, noise=noise, seed=seed + number, channel=channel)
    return Measured(playbacks, real_noise, frozenset(tests[0][0].labels) - {BACKGROUND})


def cross_validated(evaluation: Evaluation, left_out_fits: int = LEFT_OUT_FITS) -> Measured:
    """Each fold's model on its own test recordings, and further models on the classes that they did without."""
    corpus = evaluation.corpus
    tests = [
        (
            outcome.model,
            [corpus.recordings[number] for number in np.unique(corpus.items.recording[outcome.test])],
        )
        for _, outcome in evaluation.folds
    ]
    measured = measure(
        tests, repeats=evaluation.repeats, seed=corpus.options.seed, channel=corpus.options.channel
    )
    return measured._replace(playbacks=measured.playbacks + _left_out(evaluation, left_out_fits))


def _left_out(evaluation: Evaluation, fits: int) -> list[Playback]:
    """Masking a class's output would not do, since the other outputs have learned to reject that class."""
    corpus, feature_set = evaluation.corpus, evaluation.folds[0][0]
    items, options = corpus.items, corpus.options
    classes = [index for index, label in enumerate(corpus.labels) if label != BACKGROUND]
    rng = np.random.default_rng(options.seed)
    rounds = (np.array_split(rng.permutation(classes), _LEFT_OUT_PARTS) for _ in range(fits))
    parts = [part for split in rounds for part in split if len(part)][:fits]
    audible = feature_set.events.shared.sum(axis=0) > 0

    plans, tasks = [], []
    for number, part in enumerate(parts, len(evaluation.folds) + 1):
        holding = np.unique(items.recording[np.isin(items.label, part)])
        train = np.flatnonzero(~np.isin(items.recording, holding))
        if np.isin(items.label[train[audible[train]]], classes).any():
            untrained = {corpus.labels[index] for index in np.setdiff1d(classes, items.label[train])}
            plans.append((untrained, [corpus.recordings[index] for index in holding]))
            tasks.append((feature_set, train, train[:0], fold_options(options, number)))
    if tasks:
        corpus.say(f"Fitting {len(tasks)} more, each without some classes.")

    playbacks = []
    outcomes = list(run_all(run_fold, tasks, scheduler=corpus.scheduler))
    for outcome, (untrained, recordings) in zip(outcomes, plans, strict=True):
        rate = outcome.model.require_front_end().rate
        drawn = mixtures.sample(recordings, rate, seed=options.seed, share=1 / min(fits, _LEFT_OUT_PARTS))
        strangers = [excerpt for excerpt in drawn if excerpt.label in untrained]
        playbacks += mixtures.play(outcome.model, strangers, left_out=untrained, channel=options.channel)
    return playbacks


def outcomes(measured: Measured) -> dict[str, tuple[list[bool], list[str]]]:
    """For each figure, every case that it counts, and the group of the recording in that case."""
    cases: dict[str, list[tuple[bool, Playback]]] = {}
    for scene in FOUND_SCENES:
        cases[scene.value] = [(each.found, each) for each in measured.playbacks if each.scene == scene]
    cases["named_right"] = [
        (label in each.present, each)
        for each in measured.playbacks
        # A mixture of every class leaves no wrong name to give.
        if each.scene in (Scene.PAIRS, Scene.TRIOS) and each.present != measured.classes
        for label in sorted(each.named)
    ]
    cases["left_out"] = [(each.misnamed, each) for each in measured.playbacks if each.scene == Scene.LEFT_OUT]
    return {
        key: ([value for value, _ in found], [each.excerpt.recording.group for _, each in found])
        for key, found in cases.items()
    }


def figures(measured: Measured) -> dict[str, Any]:
    """Each share with its 95% interval and its count of cases, or None where the data allows no such test."""
    found: dict[str, Any] = {}
    for key, (values, groups) in outcomes(measured).items():
        found[key] = None
        if values:
            value, *interval = share(float(np.mean(values)), np.array(groups))
            found[key] = {"share": value, "interval": interval, "cases": len(values)}
    return found | {"noise": "background" if measured.real_noise else "pink noise"}


def found_by_class(measured: Measured) -> dict[str, dict[str, float]]:
    """For each class that was played, the share found in each scene."""
    cases: dict[str, dict[str, list[bool]]] = {}
    for each in measured.playbacks:
        if each.scene in FOUND_SCENES:
            cases.setdefault(each.excerpt.label, {}).setdefault(each.scene.value, []).append(each.found)
    return {
        label: {scene: float(np.mean(values)) for scene, values in scenes.items()}
        for label, scenes in cases.items()
    }
