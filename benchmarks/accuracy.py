"""Recomputes docs/accuracy.md: python benchmarks/accuracy.py [field|table|blocks|anuran] [SET...].

PONDEAR_DATA names the folder of data sets.
"""

import csv
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from pondear.models.recipes import RECIPES
from pondear.node_runtime.model.binding import Stream, feature_count
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.front_end import BLOCKS
from pondear.recordings.audio import reader
from pondear.recordings.parallel import run_all
from pondear.train.evaluate import cross_validation, field, scores
from pondear.train.features.corpus import Corpus, FeatureSet
from pondear.train.fit import fitting, verdicts
from pondear.train.fit.folds import Indices
from pondear.train.fit.network import fit_networks
from pondear.train.options import Recipe, Split
from pondear.train.trainer import open_corpus

DATA = Path(os.environ["PONDEAR_DATA"])
REPEATS = {"frogs": 5, "birds": 1, "esc10": 1, "digits": 1}
FIELD_REPEATS = 2
Fold = tuple[FeatureSet, Indices, Indices]


def withheld(corpus: Corpus) -> Indices:
    """The items that no experiment on the defaults saw: the last fold, or every fifth recording."""
    items = corpus.items
    if items.fold.max() >= 0:
        return np.flatnonzero(items.fold == items.fold.max())
    return np.flatnonzero(items.recording % 5 == 4)


def folds_of(
    corpus: Corpus, repeats: int, split: Split = Split.GROUP, count: int | None = None
) -> Iterator[Fold]:
    return (
        (corpus.feature_set(train), train, test)
        for train, test in cross_validation.splits(corpus, split, count, repeats)
    )


def right(feature_set: FeatureSet, test: Indices, rows: Indices, beliefs: np.ndarray) -> list[bool]:
    """Whether each test item gets its label from these events' beliefs, as `evaluate` counts it."""
    test = test[feature_set.items.label[test] != feature_set.background]
    chosen = verdicts.forced_choice(
        feature_set.events.shared[rows][:, test].T @ beliefs, feature_set.background
    )
    return list(chosen == feature_set.items.label[test])


def baseline(classifier: KNeighborsClassifier, fold: Fold) -> list[bool]:
    feature_set, train, test = fold
    taught, rows = (
        np.isin(feature_set.examples.item, train),
        verdicts.rows_for(feature_set.events, feature_set.items.recording[test]),
    )
    classifier.fit(
        feature_set.examples.features[taught], feature_set.items.label[feature_set.examples.item[taught]]
    )
    beliefs = np.zeros((len(rows), len(feature_set.labels)))
    beliefs[:, classifier.classes_] = classifier.predict_proba(feature_set.events.features[rows])
    return right(feature_set, test, rows, beliefs)


def table(name: str) -> None:
    thesis = open_corpus(DATA / name, recipe=Recipe.THESIS)
    for title, classifier in (
        ("1-NN", KNeighborsClassifier(1)),
        ("forest", RandomForestClassifier(random_state=0)),
    ):
        done = run_all(partial(baseline, classifier), list(folds_of(thesis, REPEATS[name])))
        print(f"{name}: {title} on the mean MFCC {100 * np.mean(np.concatenate(list(done))):.1f}", flush=True)
    for corpus in thesis, open_corpus(DATA / name):
        result = cross_validation.cross_validate(corpus, repeats=REPEATS[name])
        made, of = scores.choices(result), scores.summarise(result)
        low, high = of["accuracy_interval"]
        print(
            f"{name}: {corpus.options.recipe} {100 * of['accuracy']:.1f} ({100 * low:.1f} to {100 * high:.1f}),",
            *(f"{key} {100 * of[key]:.1f}," for key in ("float_accuracy", "macro_f1", "precision", "recall")),
            f"withheld {100 * np.mean((made.chosen == made.truth)[np.isin(made.item, withheld(corpus))]):.1f}",
            flush=True,
        )


def with_and_without_each_block(fold: Fold) -> dict[str, list[bool]]:
    """Float networks with no bout evidence, on all blocks, on each alone and without each."""
    feature_set, train, test = fold
    assert feature_set.front_end
    names = [name for name in BLOCKS if name in feature_set.front_end.blocks]
    block = np.repeat(
        names, [feature_count(replace(feature_set.front_end, blocks=(name,))) for name in names]
    )
    rows = verdicts.rows_for(feature_set.events, feature_set.items.recording[test])
    weights, schedule = (
        fitting.example_weights(feature_set, train)[None],
        fitting.schedule(feature_set, len(train)),
    )
    labels, found = fitting.example_labels(feature_set), {}
    trials = {"all": block != ""} | {f"{name} alone": block == name for name in names}
    for name, kept in (trials | {f"without {name}": block != name for name in names}).items():
        features = feature_set.examples.features[:, kept]
        (network,) = fit_networks(features, labels, weights, len(feature_set.labels), schedule, 0)
        odds = np.exp(network.scores(feature_set.events.features[rows][:, kept]).astype(float))
        found[name] = right(feature_set, test, rows, odds / odds.sum(axis=1, keepdims=True))
    return found


def blocks(name: str) -> None:
    done = list(run_all(with_and_without_each_block, list(folds_of(open_corpus(DATA / name), REPEATS[name]))))
    means = {trial: 100 * np.mean(np.concatenate([fold[trial] for fold in done])) for trial in done[0]}
    print(f"{name}:", ", ".join(f"{trial} {mean:.1f}" for trial, mean in means.items()), flush=True)


def anuran() -> None:
    corpus = open_corpus(DATA / "anuran", label="Species", group="RecordID")
    for split in Split:
        nearest = np.concatenate(
            [baseline(KNeighborsClassifier(1), fold) for fold in folds_of(corpus, 1, split, 10)]
        )
        of = scores.summarise(cross_validation.cross_validate(corpus, split, 10))
        figures = (f"{key} {100 * of[key]:.2f}," for key in ("accuracy", "float_accuracy", "macro_f1"))
        print(f"anuran, {split} folds:", *figures, f"1-NN {100 * nearest.mean():.2f}", flush=True)


def wild_test_part() -> list[Path]:
    with (DATA / "credits" / "wild.csv").open(encoding="utf-8", newline="") as file:
        return [DATA / "wild" / row["file"] for row in csv.DictReader(file) if row["part"] == "test"]


def labels_an_hour(models: Sequence[Model], clips: Sequence[Path]) -> dict[str, float]:
    """What the models would transmit, on average, over all the clips and over those of each folder."""
    labels, hours = Counter[str](), Counter[str]()
    for clip in clips:
        rates = {model.require_front_end().rate for model in models}
        sounds = {rate: reader.read(clip, rate) for rate in rates}
        for model in models:
            rate, stream = model.require_front_end().rate, Stream(model)
            events = stream.push(sounds[rate]) + stream.flush()
            for part in "all", clip.parent.name:
                labels[part] += sum(event.accepted for event in events)
                hours[part] += len(sounds[rate]) / rate / 3600
    return {part: labels[part] / hours[part] for part in hours}


def in_the_field(title: str, corpus: Corpus, repeats: int) -> None:
    """Mixtures of held-out recordings, species left out, and false labels on the test part of `wild`."""
    evaluation = cross_validation.cross_validate(corpus, repeats=repeats)
    figures = field.figures(field.cross_validated(evaluation, left_out_fits=3))
    print(f"{title}, with faint calls in {figures.pop('noise')}:")
    for key, figure in figures.items():
        low, high = figure["interval"]
        print(f"  {key} {100 * figure['share']:.1f} ({100 * low:.0f} to {100 * high:.0f})")
    models = [outcome.model for _, outcome in evaluation.folds[: len(evaluation.folds) // repeats]]
    rates = labels_an_hour(models, wild_test_part())
    print("  false labels an hour on wild:", ", ".join(f"{part} {rate:.1f}" for part, rate in rates.items()))
    print(f"  forced choice {100 * scores.summarise(evaluation)['accuracy']:.1f}", flush=True)


def field_scores() -> None:
    recipe = RECIPES["us-frogs"]
    in_the_field("frogs alone", open_corpus(DATA / "frogs"), FIELD_REPEATS)
    in_the_field("us-frogs", Corpus(recipe.load(DATA), recipe.options), FIELD_REPEATS)


if __name__ == "__main__":
    data_sets = [word for word in sys.argv[1:] if word in REPEATS] or list(REPEATS)
    jobs = {
        "field": [field_scores],
        "table": [partial(table, name) for name in data_sets],
        "blocks": [partial(blocks, name) for name in data_sets],
        "anuran": [anuran],
    }
    for part in [word for word in sys.argv[1:] if word not in REPEATS] or jobs:
        for job in jobs[part]:
            job()
