"""Gathers a training's or an evaluation's findings, and writes them as one page."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pondear.node_runtime.model.about import About
from pondear.node_runtime.model.file import HIDDEN
from pondear.node_runtime.outputs import Outputs
from pondear.recordings.labels import dataset
from pondear.train.evaluate import advice, estimates, learning_curve, metrics, robustness
from pondear.train.evaluate import summary as text
from pondear.train.evaluate.estimates import Rate, share
from pondear.train.evaluate.results import Results
from pondear.train.features import settings
from pondear.train.report import charts, findings, mistakes
from pondear.train.report.contents import Report
from pondear.train.report.doubts import doubts
from pondear.train.report.gallery import Gallery
from pondear.train.report.page import TEMPLATES, write_page
from pondear.train.report.site_nights import site_nights

_TABULATED_CLASSES = 30  # a larger confusion matrix is a picture
_PICTURED_CLASSES = 24
_LISTED_CONFUSIONS = 8
_PICTURED_DOUBTS = 6


def write_report(outputs: Outputs, path: Path, report: Report) -> None:
    values: dict[str, Any] = _about(report) | {"name": path.stem}
    if report.is_scored:
        values |= _scored(report)
    if report.results.recordings:
        rates = values["nuisances"] = robustness.nuisances(report.models, report.results.options.seed)
        values["synthetic"] = Rate(
            sum(each.labels for each in rates.values()), sum(each.hours for each in rates.values())
        )
        values |= _changed(report.results) if report.is_scored else {}
        values |= _pictured(Gallery(report.results), values)
    write_page(outputs, path, TEMPLATES / "report.html", **values)


def _about(report: Report) -> dict[str, Any]:
    results, models = report.results, report.models
    front_end = models[0].front_end
    names = mistakes.source_names(results)
    return {
        "report": report,
        "results": results,
        "summary": report.summary,
        "model": report.model,
        "scored": report.is_scored,
        "saved": report.is_scored and results.split is None,
        "audio": bool(results.recordings),
        "labels": results.labels,
        "groups": metrics.groups_by_class(results.labels, results.items),
        "enough_groups": advice.ENOUGH_GROUPS,
        "counts": np.bincount(results.items.label, minlength=len(results.labels)).tolist(),
        "thresholds": findings.thresholds(models),
        "hours": sum(recording.seconds for recording in results.recordings) / 3600,
        "model_labelled": sum(recording.model_labelled for recording in results.recordings),
        "has_background": any(recording.has_background for recording in results.recordings),
        "messages": dataset.messages(results.data),
        "faults": [(names[number], faults) for number, faults in enumerate(report.faults) if faults],
        "front_end": front_end,
        "front_end_text": front_end and settings.describe(front_end),
        "layers": (models[0].network.inputs, HIDDEN, len(models[0].labels)),
        "changes": [],
        "confused": [],
        "about": report.model.about if report.model else About(),
    }


def _scored(report: Report) -> dict[str, Any]:
    results, summary = report.results, report.summary
    calibration, names = findings.calibration(results), mistakes.source_names(results)
    curve = summary.get("learning_curve")
    is_large = summary["accuracy"] is not None and len(summary["labels"]) > _TABULATED_CLASSES
    confusions, made = findings.confusions(summary)[:_LISTED_CONFUSIONS], metrics.choices(results)
    items = {
        pair: np.unique(made.item[(made.truth == pair.truth) & (made.chosen == pair.chosen)])
        for pair in confusions
    }
    return {
        "titles": text.TITLES,
        "explanations": text.explanations(summary["field"]) if summary["field"] else {},
        "difference_cells": text.difference_cells,
        "wildlife": results.wildlife and results.wildlife.rate,
        "birds": results.wildlife and results.wildlife.birds,
        "background": metrics.background_rate(results),
        "curve": curve,
        "curve_text": curve and learning_curve.describe(curve),
        "curve_chart": curve and charts.learning_curve(curve),
        "precision": findings.precision(results),
        "culprits": advice.culprits(results),
        "classes": findings.class_rows(results, summary, report.models),
        "command": partial(findings.threshold_command, report.model_name),
        "wrong_labels": mistakes.wrong_labels(results),
        "misses": mistakes.misses(results),
        "site_nights": site_nights(results),
        "confusions": confusions,
        "confused_items": items,
        "confused_sources": {
            pair: [names[at] for at in np.unique(results.sources[own])] for pair, own in items.items()
        },
        "matrix": charts.large_matrix(summary) if is_large else None,
        "calibration": calibration,
        "reliability": calibration and charts.reliability(calibration),
        "doubts": [(doubt, names[results.sources[doubt.item]]) for doubt in doubts(results)],
    }


def _changed(results: Results) -> dict[str, Any]:
    """Measures robustness for the page: accuracy under each change, or with one class, whether it is transmitted."""
    if not (results.items.label < results.background).any():
        return {}
    measured, has_choice = robustness.measure(results), len(results.classes) > 1
    groups = results.items.group[measured.items]
    followed = dict(zip(robustness.CHANGES, measured.right if has_choice else measured.found, strict=True))
    shares = {change: share(right.mean(), groups) for change, right in followed.items()}
    found = dict(zip(robustness.CHANGES, measured.found.mean(axis=1), strict=True))
    unchanged = followed[robustness.UNCHANGED].astype(int)
    rows = [
        {
            "change": change,
            "share": shares[change].value,
            "found": found[change],
            "loss": estimates.mean(unchanged - right, groups),
        }
        for change, right in followed.items()
    ]
    return {
        "changes": rows,
        "changes_chart": charts.against_changes(shares, found if has_choice else None),
        "sampled": len(measured.items),
        "excerpt_s": robustness.EXCERPT_S,
    }


def _pictured(gallery: Gallery, values: dict[str, Any]) -> dict[str, Any]:
    shown = [index for index, groups in enumerate(values["groups"].values()) if groups]
    if values["scored"]:
        shown.sort(key=lambda index: values["classes"][index].trained.recall)
    confused = [
        (number, pair, picture, gallery.typical(pair.truth, picture), gallery.typical(pair.chosen, picture))
        for number, pair in enumerate(values.get("confusions", []), 1)
        if (picture := gallery.confused(values["confused_items"][pair], pair.chosen))
    ]
    return {
        "typical": [
            (index, (typical := gallery.typical(index)) is not None, typical or gallery.nearest_miss(index))
            for index in sorted(shown[:_PICTURED_CLASSES])
        ],
        "unpictured": max(len(shown) - _PICTURED_CLASSES, 0),
        "confused": confused,
        "doubted": [
            (doubt, picture)
            for doubt, _ in values.get("doubts", [])[:_PICTURED_DOUBTS]
            if (picture := gallery.doubted(doubt.item, doubt.rival))
        ],
    }
