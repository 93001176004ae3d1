"""The report's charts. Class names stay out of them and in the page, where they wrap and can be searched."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import PercentFormatter

from pondear.train.evaluate.estimates import Estimate
from pondear.train.evaluate.robustness import CHANGES, UNCHANGED, Change
from pondear.train.report.findings import Calibration
from pondear.train.report.page import BLUE, GREEN, GREY, ORANGE, drawing, figure_html


def _shares(axes: Axes) -> None:
    axes.set_ylim(-0.02, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _with_intervals(axes: Axes, places: Sequence[float], shares: Sequence[Estimate], label: str) -> None:
    value, low, high = np.array(shares).T
    axes.errorbar(places, value, [value - low, high - value], fmt="o-", ecolor="#a9cfc6", label=label)
    _shares(axes)


def reliability(calibration: Calibration) -> Markup:
    with drawing(5.4, 3.5) as figure:
        axes = figure.subplots()
        _with_intervals(axes, calibration.confidence, calibration.right, "Labels that are right")
        axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="If confidence were exact")
        axes.set(xlabel="Confidence", xlim=(0, 1.02))
        axes.legend(loc="best")
        return figure_html(figure, "The share of labels that are right, against their confidence")


def learning_curve(curve: dict[str, Any]) -> Markup:
    sizes = curve["groups_a_class"]
    with drawing(5.4, 3.2) as figure:
        axes = figure.subplots()
        axes.plot(sizes, curve["average_precision"], "o-")
        _shares(axes)
        axes.set(
            xlabel="Independent recordings a class", ylabel="Average precision", xlim=(0, 1.1 * sizes[-1])
        )
        return figure_html(figure, "Average precision against the recordings that were learned")


def against_changes(right: dict[Change, Estimate], found: dict[Change, float] | None) -> Markup:
    """Plots scores against level, tilt and noise. Without `found`, `right` is the share that is transmitted."""
    sent = "Right label transmitted"
    gains = sorted((c for c in CHANGES if c.gain_db or c == UNCHANGED), key=lambda c: c.gain_db)
    tilts = sorted((c for c in CHANGES if c.tilt_db or c == UNCHANGED), key=lambda c: c.tilt_db)
    noises = [c for c in CHANGES if c.snr_db is not None or c == UNCHANGED]
    panels = (
        ("Level, dB", gains, [f"{c.gain_db:+g}" for c in gains]),
        ("Tilt, dB an octave", tilts, [f"{c.tilt_db:+g}" for c in tilts]),
        ("Sound over added noise, dB", noises, [f"{c.snr_db}" for c in noises]),
    )
    with drawing(11, 3.2) as figure:
        for axes, (name, changes, ticks) in zip(figure.subplots(1, 3, sharey=True), panels, strict=True):
            places = range(len(changes))
            axes.axhline(right[UNCHANGED].value, color=GREY, linestyle="--", linewidth=1)
            _with_intervals(axes, places, [right[c] for c in changes], "Accuracy" if found else sent)
            if found:
                axes.plot(places, [found[c] for c in changes], ".-", color=BLUE, label=sent)
            ticks[changes.index(UNCHANGED)] = "as recorded"
            axes.set_xticks(places, ticks)
            axes.set(xlabel=name, xlim=(-0.4, len(changes) - 0.6))
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2, reverse=True)
        return figure_html(figure, "Accuracy against level, spectral tilt and added noise")


def large_matrix(summary: dict[str, Any]) -> Markup:
    """Draws a confusion matrix that has too many classes for a table."""
    counts = np.c_[summary["confusion"], summary["no_event"]]
    depth = np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(1))[..., None]
    colour = np.where(np.eye(len(counts), len(counts) + 1)[..., None], to_rgb(GREEN), to_rgb(ORANGE))
    with drawing(8, 8) as figure:
        axes = figure.subplots()
        edges = (0.5, len(counts) + 1.5, len(counts) + 0.5, 0.5)
        axes.imshow(1 - depth * (1 - colour), interpolation="none", extent=edges)
        axes.set(xlabel="Number of the chosen class; the last column is no event", ylabel="True class")
        axes.grid(False)
        return figure_html(figure, "The confusion matrix")
