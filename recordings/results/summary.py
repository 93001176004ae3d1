"""Counts detections by species, file and hour, with the time listened, so that a zero means something."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path

from pondear.node_runtime.model.about import Species, with_scientific_name
from pondear.node_runtime.model.file import BACKGROUND
from pondear.node_runtime.outputs import Outputs
from pondear.node_runtime.spreadsheet import as_csv, to_cell
from pondear.recordings.labels.records import Skipped
from pondear.recordings.results.detections import FileResult
from pondear.recordings.results.effort import listened

_HOUR = timedelta(hours=1)


def summary_files(folder: Path) -> list[Path]:
    return [folder / name for name in ("species.csv", "files.csv", "hours.csv", "summary.png")]


@dataclass(slots=True)
class DetectionCounts:
    seconds: float = 0.0
    counts: Counter[str] = field(default_factory=Counter)


class DetectionSummary:
    """The counts of a run. `by_file` is filled only if `detailed`, as it alone grows with the number of files."""

    def __init__(self, labels: tuple[str, ...], detailed: bool) -> None:
        self._labels, self._detailed = labels, detailed
        self.species = [label for label in labels if label != BACKGROUND]
        self.files = self.undated_files = self.clips = 0
        self.total = DetectionCounts()
        self.files_with: Counter[str] = Counter()
        self.by_file: dict[str, DetectionCounts] = {}
        # By ISO time, on each recorder's own clock.
        self.by_hour: dict[str, DetectionCounts] = defaultdict(DetectionCounts)
        self.bad_files: list[Skipped] = []

    def add(self, result: FileResult) -> None:
        if result.error:
            self.bad_files.append(Skipped(Path(result.file), result.error))
            return
        counts: Counter[str] = Counter()
        for detection in result.detections(self._labels):
            counts[detection.label] += 1
            if detection.time:
                self.by_hour[_hour_name(detection.time)].counts[detection.label] += 1
        self.files += 1
        self.total.seconds += result.seconds
        self.total.counts.update(counts)
        self.files_with.update(counts.keys())
        if self._detailed:
            self.by_file[result.file] = DetectionCounts(result.seconds, counts)
        if result.began is None:
            self.undated_files += 1
            return
        for span in listened(result.seconds, result.silences, result.moved_at):
            now, end = (result.began + timedelta(seconds=seconds) for seconds in span)
            while now < end:
                following = min(now.replace(minute=0, second=0, microsecond=0) + _HOUR, end)
                self.by_hour[_hour_name(now)].seconds += (following - now).total_seconds()
                now = following

    def text(self, species: Mapping[str, Species] | None = None) -> str:
        """Words the totals in a few lines for the terminal."""
        found = sorted(self.total.counts.items(), key=lambda item: (-item[1], item[0]))
        seconds = self.total.seconds
        length = f"{seconds:.1f} s" if seconds < 60 else f"{seconds / 60:,.1f} min"
        lines = [f"{self.total.counts.total():,} detection(s) in {self.files:,} file(s), {length}."]
        for label, count in found:
            name = with_scientific_name(label, species or {})
            lines.append(f"{count:>10,}  {name}, in {self.files_with[label]:,} file(s)")
        if self.undated_files:
            lines.append(
                f"{self.undated_files:,} file(s) do not say when they were recorded, so they have no clock time."
            )
        if self.bad_files:
            lines.append(f"{len(self.bad_files):,} file(s) could not be read, and are named above.")
        return "\n".join(lines)

    def save(self, folder: Path, outputs: Outputs) -> None:
        """Writes the `summary_files`."""
        from pondear.recordings.results.plot import draw  # Matplotlib takes longer to load than most runs

        def row(name: str, tally: DetectionCounts) -> list[object]:
            counts = (tally.counts[label] for label in self.species)
            return [to_cell(name), round(tally.seconds / 60, 3), *counts]

        header = ["minutes", *map(to_cell, self.species)]
        species = ([to_cell(name), self.total.counts[name], self.files_with[name]] for name in self.species)
        files = [[*row(file, tally), ""] for file, tally in self.by_file.items()]
        files += [[to_cell(str(path)), *[""] * len(header), why] for path, why in self.bad_files]
        hours = (row(hour, self.by_hour[hour]) for hour in sorted(self.by_hour))
        headers = ["label", "detections", "files"], ["file", *header, "problem"], ["hour", *header]
        *tables, plot_file = summary_files(folder)
        for path, names, rows in zip(tables, headers, (species, files, hours), strict=True):
            with outputs.text(path) as out:
                out.writelines(as_csv(chain([names], rows)))
        with outputs.file(plot_file) as partial:
            draw(self, partial)


def _hour_name(time: datetime) -> str:
    return time.replace(minute=0).isoformat(timespec="minutes")
