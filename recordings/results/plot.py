"""Draws a run's summary: each species' total, its hours of the day, and its files."""

from __future__ import annotations

import warnings
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

if TYPE_CHECKING:
    from pondear.recordings.results.summary import DetectionSummary

_MOST_SPECIES = 40
_MOST_FILE_COLUMNS = 200
_MOST_FILE_NAMES = 24


def draw(summary: DetectionSummary, path: Path) -> None:
    species = sorted(summary.species, key=lambda label: -summary.total.counts[label])[:_MOST_SPECIES]
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a script that the font lacks; the tables have the names
        figure = Figure(figsize=(14, 3 + 0.25 * len(species)), layout="constrained")
        totals, hours, files = figure.subplots(1, 3, sharey=True, width_ratios=[2, 3, 3])
        counts = [summary.total.counts[label] for label in species]
        bars = totals.barh(range(len(species)), counts, color="#2b7a78")
        totals.bar_label(bars, fmt="{:,.0f}", padding=2)
        totals.set_yticks(range(len(species)), [_short(label) for label in species])
        totals.set(title="By species", xlabel="Detections")
        totals.margins(x=0.2)
        totals.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        _by_hour(hours, summary, species)
        _by_file(files, summary, species)
        figure.suptitle(summary.text().splitlines()[0])
        figure.savefig(path, format="png", dpi=110)


def _by_hour(axes: Axes, summary: DetectionSummary, species: list[str]) -> None:
    axes.set_title("By hour of the day")
    if not summary.by_hour:
        axes.text(0.5, 0.5, "No recording says when it was made.", ha="center", transform=axes.transAxes)
        axes.set_axis_off()
        return
    counts, hours_heard, zones = np.zeros((len(species), 24)), np.zeros(24), set()
    for name, tally in summary.by_hour.items():
        time = datetime.fromisoformat(name)
        counts[:, time.hour] += [tally.counts[label] for label in species]
        hours_heard[time.hour] += tally.seconds / 3600
        zones.add(time.tzname() or "zone not stated")
    rates = counts / np.where(hours_heard > 0, hours_heard, np.nan)
    _heat(axes, rates, "Detections per recorded hour", (0, 24))
    caption = f"Recorder's clock ({', '.join(sorted(zones))}); grey: not recorded"
    if summary.undated_files:
        caption += f"\n{summary.undated_files:,} file(s) without a time are left out"
    axes.set(xticks=range(0, 25, 3), xlabel=caption)


def _by_file(axes: Axes, summary: DetectionSummary, species: list[str]) -> None:
    files = len(summary.by_file)
    columns = min(files, _MOST_FILE_COLUMNS)
    counts, sizes = np.zeros((len(species), columns)), np.zeros(columns)
    for index, tally in enumerate(summary.by_file.values()):
        counts[:, index * columns // files] += [tally.counts[label] for label in species]
        sizes[index * columns // files] += 1
    _heat(axes, counts / sizes, "Detections per file", (0.5, files + 0.5))
    axes.set_title("By file")
    if files <= _MOST_FILE_NAMES:
        names = [_short(Path(file).name) for file in summary.by_file]
        axes.set_xticks(range(1, files + 1), names, rotation=90)
    else:
        axes.set_xlabel("Row of files.csv")


def _heat(axes: Axes, values: NDArray[np.float64], unit: str, span: tuple[float, float]) -> None:
    colours = matplotlib.colormaps["YlGnBu"].with_extremes(bad="#dddddd")
    image = axes.imshow(
        values,
        cmap=colours,
        vmin=0,
        vmax=max(np.nan_to_num(values).max(), 1),
        aspect="auto",
        interpolation="nearest",
        extent=(*span, len(values) - 0.5, -0.5),
    )
    axes.figure.colorbar(image, ax=axes, label=unit)


def _short(text: str) -> str:
    text = "".join(character if character.isprintable() else "?" for character in text)
    return text if len(text) <= 32 else f"{text[:15]}…{text[-16:]}"
