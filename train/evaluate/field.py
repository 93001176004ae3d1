"""The scores that predict the field: species found in mixtures, and names given to species left out of training."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pondear.recordings.parallel import progress
from pondear.train.evaluate import excerpts, mixtures
from pondear.train.evaluate.estimates import share
from pondear.train.evaluate.mixtures import Scene, ScenePlayback
from pondear.train.evaluate.results import Results

FOUND_SCENES = (Scene.ALONE, Scene.PAIRS, Scene.TRIOS, Scene.CHORUS, Scene.FAINT)
_MIXED_SCENES = (Scene.PAIRS, Scene.TRIOS)


class Case(NamedTuple):
    holds: bool
    excerpt: excerpts.Excerpt


class Measured(NamedTuple):
    playbacks: list[ScenePlayback]
    real_noise: bool  # faint calls were set in held-out background, and not in pink noise
    classes: frozenset[str]  # that the models can name


def measure(results: Results, rate: int | None = None) -> Measured:
    """Plays to each model, alone and in mixtures, the recordings that it was tested on.

    Models that are to be compared give the same `rate`, which sizes the sample, so that they hear the same excerpts.
    """
    models, options = results.models, results.options
    unheard = [
        [results.recordings[n] for n in np.unique(results.items.recording[test])] for test in results.folds
    ]
    noises = [excerpts.of_background(recordings) for recordings in unheard]
    real_noise, playbacks = all(noises), []
    rate = rate or models[0].require_front_end().rate
    for number, model in enumerate(progress(models, "Playing mixtures", len(models))):
        seed, noise = options.seed + number, noises[number] if real_noise else []
        held_out = mixtures.sample(unheard[number], rate, seed=seed, share=results.repeats / len(models))
        playbacks += mixtures.play(model, held_out, noise=noise, seed=seed, channel=options.channel)
    return Measured(playbacks, real_noise, frozenset(results.classes))


def cases(measured: Measured) -> dict[str, list[Case]]:
    """Lists the cases that each figure counts."""
    playbacks = measured.playbacks
    found = {
        scene.value: [Case(each.found, each.excerpt) for each in playbacks if each.scene == scene]
        for scene in FOUND_SCENES
    }
    # A mixture of every class leaves no wrong name to give.
    mixed = [each for each in playbacks if each.scene in _MIXED_SCENES and each.present != measured.classes]
    return found | {
        "named_right": [Case(name in each.present, each.excerpt) for each in mixed for name in each.named],
        "left_out": [Case(each.misnamed, each.excerpt) for each in playbacks if each.scene == Scene.LEFT_OUT],
    }


def figures(measured: Measured) -> dict[str, Any]:
    """Gives each share with its 95% interval and its count of cases, or None if the data allows no such test."""
    shares = {key: _share(counted) if counted else None for key, counted in cases(measured).items()}
    return shares | {"noise": "background" if measured.real_noise else "pink noise"}


def _share(counted: Sequence[Case]) -> dict[str, Any]:
    groups = np.array([case.excerpt.recording.group for case in counted])
    value, *interval = share(sum(case.holds for case in counted) / len(counted), groups)
    return {"share": value, "interval": interval, "cases": len(counted)}


def found_by_class(measured: Measured) -> dict[str, dict[str, float]]:
    """Gives the share found in each scene, for each class that was played."""
    found: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for each in measured.playbacks:
        if each.scene in FOUND_SCENES:
            found[each.excerpt.label][each.scene.value].append(each.found)
    return {
        label: {scene: sum(values) / len(values) for scene, values in scenes.items()}
        for label, scenes in found.items()
    }
