"""Recomputes docs/accuracy.md: python benchmarks/accuracy.py [PART]... [SET]...

The parts are ranking, wrong-labels, curve, field, shipped, single, kin, default, baselines and anuran.
Steer by `ranking`: counts of false labels are too noisy.
PONDEAR_DATA names the folder of data sets.
"""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from pondear.models.wildlife import WildRecording, clips
from pondear.node_runtime.model.file import Model, load_model
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.audio import reader
from pondear.recordings.labels.records import AudioSet, Recording
from pondear.recordings.results.events import Events, find_events
from pondear.train.evaluate import excerpts, field, learning_curve, left_out, metrics, ranking, scores
from pondear.train.evaluate.cross_validation import cross_validate, splits
from pondear.train.evaluate.mixtures import Scene, hear_scenes
from pondear.train.evaluate.results import Results
from pondear.train.features.corpus import Corpus, EventTable, Items
from pondear.train.fit import judging
from pondear.train.fit.fitting import fit
from pondear.train.fit.folds import Indices
from pondear.train.options import Options, Recipe, Split
from pondear.train.report.doubts import doubts
from pondear.train.trainer import open_corpus

DATA = Path(os.environ["PONDEAR_DATA"])
SETS = ("frogs", "birds", "esc10", "digits", "insects")
CHORUSES = ("frogs", "insects", "esc10")
SEEDS = (0, 1, 2)
RANKED_SCENES = (Scene.ALONE, Scene.PAIRS, Scene.TRIOS, Scene.FAINT)
MEAN_MFCC = {"blocks": ("mean",), "bands": 44, "coefficients": 23}  # the features of `--recipe thesis`


@cache
def audio_set(name: str) -> AudioSet:
    """`insects` are those with ten or more clips in the training part of `wild`."""
    if name != "insects":
        return AudioSet(tuple(open_corpus(DATA / name).recordings))
    found = [clip for clip in clips(DATA, "train") if clip.path.parent.name == "insects"]
    counts = Counter(clip.subject for clip in found)
    return AudioSet(
        tuple(
            Recording(path, (info := reader.probe(path)).seconds, info.rate, path.name, label=subject)
            for path, subject, *_ in found
            if counts[subject] >= 10
        )
    )


@cache
def corpus_of(name: str, seed: int) -> Corpus:
    return Corpus(audio_set(name), Options(seed=seed))


@cache
def by_default(name: str, seed: int) -> Results:
    return cross_validate(corpus_of(name, seed))


Heard = list[tuple[frozenset[str], Events]]  # test files: the classes in each, and its events


@cache
def scenes(front_end: FrontEnd, recordings: tuple[Recording, ...]) -> Heard:
    """Up to 20 s of each recording alone, in two pairs, in two trios, and as loud as pink noise."""
    held_out = excerpts.of_classes(recordings, np.random.default_rng(0))
    classes = {excerpt.label for excerpt in held_out}
    heard = hear_scenes(front_end, classes, held_out, lambda samples: find_events(front_end, [samples]))
    return [(present, events) for scene, _, present, events in heard if scene in RANKED_SCENES]


@cache
def test_birds(front_end: FrontEnd) -> Heard:
    paths = [clip.path for clip in clips(DATA, "test") if clip.path.parent.name == "birds"]
    return [
        (frozenset(), find_events(front_end, [reader.read(path, front_end.rate, end=20)])) for path in paths
    ]


def ranked(folds: Sequence[tuple[Model, tuple[Recording, ...]]]) -> dict[str, float]:
    """The figures of models on scenes of their unheard recordings, beside their share of the test birds."""
    best, truth, sent = [], [], []
    for number, (model, recordings) in enumerate(folds):
        front_end, classes = model.require_front_end(), model.labels[:-1]
        for present, events in scenes(front_end, recordings) + test_birds(front_end)[number :: len(folds)]:
            rows = np.arange(len(events.spans))
            table = EventTable(events.features, 0 * rows, events.spans, sparse.csr_array((len(rows), 0)))
            judged = judging.judge(model, table, rows)
            best.append(ranking.file_scores(judged.beliefs[:, :-1]))
            sent.append(judged.sent[:, :-1].any(axis=0))
            truth.append([label in present for label in classes])
    confidence, holds, named = map(np.array, (best, truth, sent))
    return {
        "average precision": ranking.average_precision(confidence, holds),
        "found at 90% right": ranking.found_at(confidence, holds, 0.9),
        "found at 80% right": ranking.found_at(confidence, holds, 0.8),
        "found at its thresholds": named[holds].mean(),
        "birds named": named[~holds.any(axis=1)].any(axis=1).mean(),
    }


def tested(results: Results, data: AudioSet) -> list[tuple[Model, tuple[Recording, ...]]]:
    """Each fold's model, with the recordings of `data` that it has not heard."""
    return [
        (model, tuple(data.recordings[number] for number in np.unique(results.items.recording[test])))
        for model, test in zip(results.models, results.folds, strict=True)
    ]


def print_seeds(title: str, runs: Sequence[dict[str, float]]) -> None:
    print(f"{title}:")
    for key in runs[0]:
        values = [100 * run[key] for run in runs]
        print(f"  {key} {np.mean(values):.1f} ({min(values):.1f} to {max(values):.1f})", flush=True)


def forced_choice(results: Results) -> float:
    return float(metrics.choices(results).right.mean())


def rank(name: str) -> None:
    evaluations = [by_default(name, seed) for seed in SEEDS]
    runs = [
        ranked(tested(each, audio_set(name))) | {"forced choice": forced_choice(each)} for each in evaluations
    ]
    print_seeds(name, runs)


def wrong_labels(name: str) -> None:
    """A tenth of the recordings get another class's label. The folds stay, and the scenes keep the true labels."""
    data, runs = audio_set(name), []
    for seed in SEEDS:
        rng, count = np.random.default_rng(seed), len(data.recordings)
        wrong, recordings = rng.choice(count, count // 10, replace=False), list(data.recordings)
        for fold, test in enumerate(by_default(name, seed).folds):
            for number in test:
                others = [label for label in data.classes if label != recordings[number].label]
                label = str(rng.choice(others)) if number in wrong else recordings[number].label
                recordings[number] = replace(recordings[number], label=label, fold=str(fold))
        evaluation = cross_validate(Corpus(AudioSet(tuple(recordings)), Options(seed=seed)))
        named = [doubt.item for doubt in doubts(evaluation)]
        listed = {
            "wrong files named": np.isin(wrong, named).mean(),
            "named files wrong": np.isin(named, wrong).mean(),
        }
        runs.append(ranked(tested(evaluation, data)) | listed)
    print_seeds(f"{name}, with a tenth of the labels wrong", runs)


def curve(name: str) -> None:
    curves = [
        each
        for seed in SEEDS
        if (each := learning_curve.measure(corpus_of(name, seed), by_default(name, seed)))
    ]
    titles = [f"{size:.1f} recordings a class" for size in curves[0]["groups_a_class"]]
    runs = [dict(zip(titles, each["average_precision"], strict=True)) for each in curves]
    print_seeds(f"{name}, average precision as recorded", runs)


def labels_an_hour(models: Sequence[Model], wildlife: Sequence[WildRecording]) -> dict[str, float]:
    """What the models would transmit, on average, over all the clips and over those of each folder."""
    labels, hours = Counter[str](), Counter[str]()
    for clip in wildlife:
        read = cache(partial(reader.read, clip.path))
        for model in models:
            rate = model.require_front_end().rate
            sent = judging.judge_audio(model, [read(rate)])[1].sent.sum()
            for part in "all", clip.path.parent.name:
                labels[part] += sent
                hours[part] += len(read(rate)) / rate / 3600
    return {part: labels[part] / hours[part] for part in hours}


def print_field(title: str, summary: dict[str, Any], models: Sequence[Model]) -> None:
    figures = summary["field"]
    print(f"{title}, with faint calls in {figures['noise']}:")
    for key in (*field.FOUND_SCENES, "named_right", "left_out"):
        low, high = figures[key]["interval"]
        print(f"  {key} {100 * figures[key]['share']:.1f} ({100 * low:.0f} to {100 * high:.0f})")
    if wildlife := figures["wildlife"]:
        print(f"  false labels an hour on held-out built-in wildlife {wildlife['labels_per_hour']:.1f}")
    if summary["background_hours"]:
        print(f"  false labels an hour on held-out background {summary['false_labels_per_hour']:.1f}")
    rates = labels_an_hour(models, clips(DATA, "test"))
    print("  on the test part of wild:", ", ".join(f"{part} {rate:.1f}" for part, rate in rates.items()))
    print(f"  forced choice {100 * summary['accuracy']:.1f}", flush=True)


def frogs_alone() -> None:
    results = by_default("frogs", 0)
    measured = field.measure(results)
    measured.playbacks.extend(left_out.play(corpus_of("frogs", 0), results))
    print_field("frogs alone", scores.summarise(results, measured), results.models)


def us_frogs() -> None:
    """Its file holds the cross-validation of its recipe."""
    shipped = load_model("us-frogs")
    print_field("us-frogs", shipped.evaluation, [shipped])


def single_species() -> None:
    """A model of each frog with six or more recordings, which has heard no other frog and no background."""
    frogs = open_corpus(DATA / "frogs").recordings
    birds = [clip for clip in clips(DATA, "test") if clip.path.parent.name == "birds"]
    rows = []
    for label in sorted(label for label, count in Counter(r.label for r in frogs).items() if count >= 6):
        corpus = Corpus(AudioSet(tuple(r for r in frogs if r.label == label)))
        everything = np.arange(len(corpus.items.label))
        model = fit(corpus.feature_set(), everything, corpus.options).model
        rate = model.require_front_end().rate
        others = [reader.read(r.path, rate, end=20) for r in frogs if r.label != label]
        named = np.mean([judging.judge_audio(model, [sound])[1].sent.any() for sound in others])
        rows.append((100 * named, labels_an_hour([model], birds)["all"]))
        print("{}: {:.1f}% of other frogs, {:.1f} an hour on birds".format(label, *rows[-1]), flush=True)
    print("mean: {:.1f}% of other frogs, {:.1f} an hour on birds".format(*np.mean(rows, axis=0)))


def renamed_insects() -> AudioSet:
    """Under names that hide them from the built-in wildlife, which holds the same clips."""
    data = audio_set("insects")
    return AudioSet(
        tuple(replace(r, label=f"insect {data.classes.index(r.labels[0])}") for r in data.recordings)
    )


def kin_of_the_wildlife() -> None:
    """What the built-in wildlife costs someone who trains on birds or insects."""
    for name, data in ("insects", renamed_insects()), ("birds", open_corpus(DATA / "birds").data):
        for wildlife in True, False:
            summary = scores.summarise(cross_validate(Corpus(data, Options(wildlife=wildlife))))
            figures = (f"{key} {100 * summary[key]:.1f}" for key in ("accuracy", "precision", "recall"))
            print(f"{len(data.classes)} {name}, wildlife {wildlife}:", ", ".join(figures), flush=True)


def withheld(items: Items) -> Indices:
    """The items that no experiment on the defaults saw: the last fold, or every fifth recording."""
    if items.fold.max() >= 0:
        return np.flatnonzero(items.fold == items.fold.max())
    return np.flatnonzero(items.recording % 5 == 4)


def default(name: str) -> None:
    held_out = by_default(name, 0)
    summary, made = scores.summarise(held_out), metrics.choices(held_out)
    low, high = summary["accuracy_interval"]
    print(
        f"{name}: pondear {100 * summary['accuracy']:.1f} ({100 * low:.1f} to {100 * high:.1f}),",
        *(
            f"{key} {100 * summary[key]:.1f},"
            for key in ("float_accuracy", "macro_f1", "precision", "recall")
        ),
        f"withheld {100 * made.right[np.isin(made.item, withheld(held_out.items))].mean():.1f}",
        flush=True,
    )


def rival_accuracy(
    classifier: Any, corpus: Corpus, split: Split = Split.GROUP, count: int | None = None
) -> float:
    """A scikit-learn classifier on the corpus's own events and folds, scored as `evaluate` scores."""
    right = []
    for train, test in splits(corpus, split, count):
        feature_set = corpus.feature_set()
        examples, events, items = feature_set.examples, feature_set.events, feature_set.items
        taught = np.isin(examples.item, train)
        classifier.fit(examples.features[taught], items.label[examples.item[taught]])
        rows = judging.rows_for(events, items.recording[test])
        beliefs = np.zeros((len(rows), len(feature_set.labels)))
        beliefs[:, classifier.classes_] = classifier.predict_proba(events.features[rows])
        calls = test[items.label[test] != feature_set.background]
        chosen = judging.forced_choice(events.shared[rows][:, calls].T @ beliefs, feature_set.background)
        right += list(chosen == items.label[calls])
    return float(np.mean(right))


def baselines(name: str) -> None:
    """All on the mean MFCC. The last has the default's augmentation, mixtures and training."""
    thesis = open_corpus(DATA / name, recipe=Recipe.THESIS)
    found = {
        "1-NN": rival_accuracy(KNeighborsClassifier(1), thesis),
        "forest": rival_accuracy(RandomForestClassifier(random_state=0), thesis),
        "thesis": forced_choice(cross_validate(thesis)),
        "augmented": forced_choice(cross_validate(open_corpus(DATA / name, **MEAN_MFCC))),
    }
    print(f"{name}:", ", ".join(f"{title} {100 * share:.1f}" for title, share in found.items()), flush=True)


def anuran() -> None:
    corpus = open_corpus(DATA / "anuran", label="Species", group="RecordID")
    for split in Split:
        nearest = rival_accuracy(KNeighborsClassifier(1), corpus, split, 10)
        summary = scores.summarise(cross_validate(corpus, split, 10))
        figures = (f"{key} {100 * summary[key]:.2f}," for key in ("accuracy", "float_accuracy", "macro_f1"))
        print(f"anuran, {split} folds:", *figures, f"1-NN {100 * nearest:.2f}", flush=True)


if __name__ == "__main__":
    data_sets = [word for word in sys.argv[1:] if word in SETS] or SETS
    choruses = [name for name in data_sets if name in CHORUSES]
    jobs = {
        "ranking": [partial(rank, name) for name in choruses],
        "wrong-labels": [partial(wrong_labels, name) for name in choruses if name != "frogs"],
        "curve": [partial(curve, name) for name in choruses],
        "field": [frogs_alone],
        "shipped": [us_frogs],
        "single": [single_species],
        "kin": [kin_of_the_wildlife],
        "default": [partial(default, name) for name in data_sets],
        "baselines": [partial(baselines, name) for name in data_sets if name != "insects"],
        "anuran": [anuran],
    }
    for part in [word for word in sys.argv[1:] if word not in SETS] or jobs:
        for job in jobs[part]:
            job()
