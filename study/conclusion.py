"""What a study found: which methods differ clearly from pondear's default, and from each experiment's baseline."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from pondear.study.comparison import Comparison, Row
from pondear.study.experiments import DEFAULT, EXPERIMENTS
from pondear.study.fold import Method


class ExperimentSummary(NamedTuple):
    """The methods whose paired difference from the experiment's baseline has an interval that excludes zero."""

    name: str
    title: str
    baseline: Row
    better: list[Row]
    worse: list[Row]


class Conclusion(NamedTuple):
    default: Row | None  # if some experiment holds it
    rivals: int  # the methods that were compared with it
    ahead: list[Row]  # those that clearly beat it, the furthest first
    behind: int
    findings: list[ExperimentSummary]


def conclude(comparisons: Sequence[Comparison]) -> Conclusion:
    """Draws the conclusion from each experiment's first folding, which keeps recordings whole if there are any."""
    firsts = [next(own) for _, own in groupby(comparisons, lambda comparison: comparison.name)]
    methods: dict[Method, Row] = {}  # one method can be in several experiments, under several names
    for comparison in firsts:
        for row in comparison.rows:
            methods.setdefault(EXPERIMENTS[comparison.name].methods[row.method], row)
    gains = [(row.over_default, row) for row in methods.values() if row.over_default]
    ahead = sorted((pair for pair in gains if pair[0].low > 0), key=lambda pair: -pair[0].value)
    return Conclusion(
        default=next((row for row in methods.values() if row.method == DEFAULT), None),
        rivals=len(gains),
        ahead=[row for _, row in ahead],
        behind=sum(gain.high < 0 for gain, _ in gains),
        findings=[_finding(comparison) for comparison in firsts],
    )


def _finding(comparison: Comparison) -> ExperimentSummary:
    baseline, *others = comparison.rows
    above = [row for row in others if row.over_first and row.over_first.low > 0]
    below = [row for row in others if row.over_first and row.over_first.high < 0]
    better, worse = (above, below) if baseline.measure == "accuracy" else (below, above)
    return ExperimentSummary(comparison.name, EXPERIMENTS[comparison.name].title, baseline, better, worse)
