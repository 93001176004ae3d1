"""The page's figures."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from pondear.study.comparison import Comparison
from pondear.study.fold import Curve
from pondear.train.report.page import BLUE, GREEN, GREY, ORANGE, drawing, figure_html

FOLDINGS = {
    "group": "Folds by recording",
    "random": "Random folds",
    "leave-one-out": "One recording left out",
}


class Axes(NamedTuple):
    x: str
    y: str
    log_x: bool
    log_y: bool  # otherwise it is a share


_CURVES = {
    "training": Axes("Examples met", "Accuracy on training examples", True, False),
    "unseen": Axes("Examples met", "Accuracy on test items", True, False),
    "error": Axes("CPU seconds", "Lowest training error", True, True),
    "gradient": Axes("Distance in frames", "Gradient, relative to distance 0", False, True),
}


def _plain(axis: Axis) -> None:
    """Labels a logarithmic axis without mathematical text."""
    low, high = axis.get_view_interval()
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 1 else f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def scores(comparisons: Sequence[Comparison]) -> Markup:
    """Plots each method's score under each kind of folds, and its cost beside that."""
    rows = comparisons[0].rows
    places = np.arange(len(rows))
    with drawing(10, 1.1 + 0.3 * len(rows)) as figure:
        left, right = figure.subplots(1, 2, sharey=True, width_ratios=(2, 1))
        for index, (comparison, colour) in enumerate(zip(comparisons, (GREEN, ORANGE), strict=False)):
            value, low, high = np.array([row.score for row in comparison.rows]).T
            shifted = places + 0.25 * (index - (len(comparisons) - 1) / 2)
            left.hlines(shifted, low, high, color=colour, alpha=0.5)
            left.plot(value, shifted, "o", color=colour, label=FOLDINGS[comparison.folding])
        left.set_yticks(places, [row.method for row in rows])
        left.set(
            xlabel=f"{rows[0].measure.capitalize()}, with its 95% interval", ylim=(len(rows) - 0.5, -0.5)
        )
        if rows[0].measure == "accuracy":
            left.xaxis.set_major_formatter(PercentFormatter(1))
        right.plot([row.bytes for row in rows], places, "s", color=BLUE, label="Bytes")
        right.plot(
            [max(row.operations, 1) for row in rows], places, "x", color=GREY, label="Operations a label"
        )
        least, most = right.dataLim.intervalx
        right.set(xscale="log", xlabel="Estimated cost", xlim=(least / 3, most * 3))
        _plain(right.xaxis)
        right.tick_params("x", labelsize=8)
        figure.legend(loc="outside upper center", ncols=4)
        return figure_html(figure, "The score and cost of each method, as in the table below")


def curves(kind: str, lines: dict[str, Curve]) -> Markup:
    names = _CURVES[kind]
    with drawing(5.6, 4.4) as figure:
        axes = figure.subplots()
        for index, (method, points) in enumerate(lines.items()):
            axes.plot(*np.array(points).T, "-" if index < 6 else "--", label=method)
        axes.set(xlabel=names.x, ylabel=names.y)
        if names.log_x:
            axes.set_xscale("log")
            _plain(axes.xaxis)
        if names.log_y:
            axes.set_yscale("log")
            _plain(axes.yaxis)
        else:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside lower center", ncols=2, fontsize=9)
        return figure_html(figure, f"{names.y} against {names.x.lower()}")
