"""Gathers a training's or an evaluation's findings, and writes them as one page."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pondear.node_runtime.model.file import BACKGROUND, HIDDEN, Model
from pondear.recordings.labels import dataset
from pondear.recordings.labels.records import FeatureTable
from pondear.train.evaluate import robustness, scores
from pondear.train.evaluate.cross_validation import Evaluation
from pondear.train.evaluate.estimates import Rate, share
from pondear.train.features import settings
from pondear.train.features.corpus import Corpus
from pondear.train.fit import verdicts
from pondear.train.report import charts, findings
from pondear.train.report.gallery import Gallery, Judged, file_names
from pondear.train.report.page import TEMPLATES, write_page

_TABULATED_CLASSES = 30  # a larger confusion matrix is a picture
_PICTURED_CLASSES = 24
_PICTURED_CONFUSIONS = 5
_LISTED_CONFUSIONS = 8
_PICTURED_SUSPECTS = 6


def write_report(
    path: Path, corpus: Corpus, evaluation: Evaluation | None, summary: dict[str, Any], model: Model | None
) -> None:
    """`model` is the one that was trained on everything, if any; `summary` is of `evaluation`."""
    models = [model] if model else [outcome.model for _, outcome in evaluation.folds] if evaluation else []
    values = _about(corpus, models)
    values |= {"name": path.stem, "model": model, "summary": summary}
    if evaluation:
        values |= _scored(evaluation, summary, models)
    if corpus.recordings:
        kinds = robustness.nuisances(models, corpus.options.seed)
        values["nuisances"] = {kind.kind: Rate(kind.labels, kind.hours) for kind in kinds}
        values["synthetic"] = Rate(*np.sum(list(values["nuisances"].values()), axis=0))
        values |= _changed(evaluation) if evaluation else {}
        values |= _pictured(Gallery(corpus, _judged(corpus, evaluation, models[0])), values)
    write_page(path, TEMPLATES / "report.html", **values)


def _about(corpus: Corpus, models: Sequence[Model]) -> dict[str, Any]:
    front_ends = Counter(model.front_end for model in models if model.front_end)
    return {
        "corpus": corpus,
        "audio": bool(corpus.recordings),
        "labels": corpus.labels,
        "groups": scores.groups_by_class(corpus),
        "enough_groups": scores.ENOUGH_GROUPS,
        "counts": np.bincount(corpus.items.label).tolist(),
        "thresholds": findings.thresholds(models),
        "minutes": sum(recording.seconds for recording in corpus.recordings) / 60,
        "model_labelled": sum(recording.model_labelled for recording in corpus.recordings),
        "has_background": BACKGROUND in corpus.data.classes,
        "messages": list(dataset.messages(corpus.data)),
        "front_ends": [(each, settings.describe(each), count) for each, count in front_ends.most_common()],
        "layers": (models[0].network.inputs, HIDDEN, len(corpus.labels)),
    }


def _scored(evaluation: Evaluation, summary: dict[str, Any], models: Sequence[Model]) -> dict[str, Any]:
    corpus, calibration = evaluation.corpus, findings.calibration(evaluation)
    suspects, names = findings.suspects(evaluation), file_names(corpus)

    def source(item: int) -> str:
        if isinstance(corpus.data, FeatureTable):
            return corpus.data.groups[item]
        return names[int(corpus.items.recording[item])]

    return {
        "classes": findings.class_rows(evaluation, summary, models),
        "transmitted": findings.transmitted(evaluation, summary),
        "confusions": findings.confusions(summary)[:_LISTED_CONFUSIONS],
        "matrix": charts.large_matrix(summary) if len(summary["labels"]) > _TABULATED_CLASSES else None,
        "curves": charts.against_threshold(findings.curves(evaluation)),
        "calibration": calibration,
        "reliability": calibration and charts.reliability(calibration),
        "background": findings.background_rate(summary),
        "alarms": [(alarm, names[alarm.recording]) for alarm in findings.false_alarms(evaluation)],
        "suspects": [(suspect, source(suspect.item)) for suspect in suspects],
    }


def _changed(evaluation: Evaluation) -> dict[str, Any]:
    measured = robustness.measure(evaluation)
    groups = evaluation.corpus.items.group[measured.items]
    right = dict(zip(robustness.CHANGES, (share(row.mean(), groups) for row in measured.right), strict=True))
    found = dict(zip(robustness.CHANGES, measured.found.mean(axis=1), strict=True))
    unchanged = measured.right[robustness.CHANGES.index(robustness.UNCHANGED)]
    return {
        "changes": [
            {"change": change, "right": right[change].value, "found": found[change]}
            | {
                "loss": (lost := unchanged.astype(int) - row).mean(),
                "interval": scores.interval(lost, groups),
            }
            for change, row in zip(robustness.CHANGES, measured.right, strict=True)
        ],
        "changes_chart": charts.against_changes(right, found),
        "sampled": len(measured.items),
        "excerpt_s": robustness.EXCERPT_S,
    }


def _judged(corpus: Corpus, evaluation: Evaluation | None, model: Model) -> list[Judged]:
    """The held-out verdicts of one repeat; or, if there are none, the model's on what it was trained on."""
    if evaluation:
        folds = evaluation.folds[: len(evaluation.folds) // evaluation.repeats]
        return [Judged(feature_set, outcome.test, outcome.verdicts) for feature_set, outcome in folds]
    items = np.arange(len(corpus.items.label))
    feature_set = corpus.feature_set(items)
    rows = verdicts.rows_for(feature_set.events, corpus.items.recording)
    return [Judged(feature_set, items, verdicts.judge(model, feature_set.events, rows))]


def _pictured(gallery: Gallery, values: dict[str, Any]) -> dict[str, Any]:
    shown = list(range(len(values["groups"])))
    if "classes" in values:
        shown.sort(key=lambda index: values["classes"][index].recall.value)
    confused = [
        (pair, picture, gallery.typical(pair.truth), gallery.typical(pair.chosen))
        for pair in values.get("confusions", [])[:_PICTURED_CONFUSIONS]
        if (picture := gallery.confused(pair.truth, pair.chosen))
    ]
    return {
        "typical": [(index, gallery.typical(index)) for index in sorted(shown[:_PICTURED_CLASSES])],
        "confused": confused,
        "doubted": [
            (suspect, picture)
            for suspect, _ in values.get("suspects", [])[:_PICTURED_SUSPECTS]
            if (picture := gallery.doubted(suspect.item, suspect.rival))
        ],
    }
