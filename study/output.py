"""Writes a study's CSV files and page, and its tables for a terminal."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from pondear.node_runtime.outputs import Outputs
from pondear.study import plots
from pondear.study.comparison import Comparison, Row
from pondear.study.conclusion import conclude
from pondear.study.experiments import EXPERIMENTS
from pondear.train.evaluate.estimates import Estimate
from pondear.train.features.corpus import Corpus
from pondear.train.report.page import write_page

PAGE, RESULTS, CURVES = FILES = ("index.html", "results.csv", "curves.csv")
_ESTIMATES = ("score", "over_first", "over_default", "f1_over_first")


def estimate_text(estimate: Estimate | None, measure: str, sign: str = "") -> str:
    """Formats an estimate with its interval: accuracy in percent or points, and a squared error as it is."""
    if not estimate:
        return ""
    value, low, high = (
        f"{100 * v:{sign}.1f}" if measure == "accuracy" else f"{v:{sign}.3f}" for v in estimate
    )
    return f"{value} ({low} to {high})"


def tables(rows: Sequence[Row]) -> Iterator[str]:
    for (name, folds), members in groupby(rows, lambda row: (row.experiment, row.folds)):
        table = list(members)
        tested = f"{table[0].items:,} items in {table[0].groups:,} groups"
        yield f"\n{name}: {plots.FOLDINGS[folds].lower()}; {tested}"
        yield f"  Each difference is from {table[0].method}."
        yield f"  {'':34} {table[0].measure:>22} {'difference':>25} {'bytes':>10} {'operations':>11}"
        for row in table:
            score, gain = (
                estimate_text(row.score, row.measure),
                estimate_text(row.over_first, row.measure, "+"),
            )
            yield f"  {row.method:34} {score:>22} {gain:>25} {row.bytes:10,} {row.operations:11,}"


def _cells(row: Row) -> dict[str, object]:
    cells: dict[str, object] = {}
    for name, value in row._asdict().items():
        if name in _ESTIMATES:
            cells |= zip((name, f"{name}_low", f"{name}_high"), value or [None] * 3, strict=True)
        else:
            cells[name] = value
    return cells


def _write_csv(outputs: Outputs, path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with outputs.text(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows([f"{cell:.6g}" if isinstance(cell, float) else cell for cell in row] for row in rows)


def write(
    outputs: Outputs,
    folder: Path,
    comparisons: Sequence[Comparison],
    *,
    corpus: Corpus,
    data_name: str,
    setting: str,
) -> None:
    rows = [_cells(row) for comparison in comparisons for row in comparison.rows]
    _write_csv(outputs, folder / RESULTS, rows[0], (row.values() for row in rows))
    points = (
        (comparison.name, comparison.folding, method, kind, *point)
        for comparison in comparisons
        for kind, lines in comparison.curves.items()
        if kind in EXPERIMENTS[comparison.name].curves
        for method, curve in lines.items()
        for point in curve
    )
    _write_csv(outputs, folder / CURVES, ("experiment", "folds", "method", "curve", "x", "y"), points)
    sections = []
    for name, members in groupby(comparisons, lambda comparison: comparison.name):
        experiment, own = EXPERIMENTS[name], list(members)
        figures = [plots.curves(kind, own[0].curves[kind]) for kind in experiment.curves]
        sections.append((name, experiment, own, plots.scores(own), figures))
    write_page(
        outputs,
        folder / PAGE,
        Path(__file__).with_name("templates") / "study.html",
        sections=sections,
        conclusion=conclude(comparisons),
        data_name=data_name,
        corpus=corpus,
        setting=setting,
        groups=len(set(corpus.items.group)),
        model_labelled=any(recording.model_labelled for recording in corpus.recordings),
        foldings=plots.FOLDINGS,
        text=estimate_text,
    )
