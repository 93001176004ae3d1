"""Writes results as CSV, JSON, Raven selection tables or Audacity labels, one recording at a time."""

import csv
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.files import replacing
from pondear.node_runtime.model.file import SUFFIX, Model
from pondear.node_runtime.spreadsheet import to_cell
from pondear.recordings.audio.discovery import is_audio
from pondear.recordings.results.detections import Detection, FileResult

_RAVEN_HEADER = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Begin Path", "File Offset (s)", "Annotation", "Confidence", "Time"),
)
_BREAKS = re.compile(r"[\t\r\n]")


def _time(detection: Detection) -> str | None:
    return detection.time.isoformat(timespec="milliseconds") if detection.time else None


def _one_line(text: str) -> str:
    return to_cell(_BREAKS.sub(" ", text))


def write_csv(out: TextIO, results: Iterable[FileResult], model: Model, channel: int) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(Detection._fields)
    for result in results:
        for found in result.detections(model.labels):
            cells = (to_cell(found.file), found.start, found.end, to_cell(found.label), found.confidence)
            writer.writerow((*cells, _time(found)))


def write_json(out: TextIO, results: Iterable[FileResult], model: Model, channel: int) -> None:
    opening = "["
    for result in results:
        for found in result.detections(model.labels):
            out.write(f"{opening}\n{json.dumps(found._asdict() | {'time': _time(found)})}")
            opening = ","
    out.write("[]\n" if opening == "[" else "\n]\n")


def write_raven(out: TextIO, results: Iterable[FileResult], model: Model, channel: int) -> None:
    """Begin and end times run on from file to file, as they do when Raven opens a sequence."""
    front_end = model.require_front_end()
    writer = csv.writer(out, delimiter="\t", lineterminator="\n")
    writer.writerow(_RAVEN_HEADER)
    selection, earlier = 0, 0.0
    for result in results:
        path = _one_line(str(Path(result.file).absolute()))
        for found in result.detections(model.labels):
            selection += 1
            times = f"{earlier + found.start:.4f}", f"{earlier + found.end:.4f}"
            box = (
                selection,
                "Spectrogram 1",
                channel,
                *times,
                f"{front_end.low_hz:.1f}",
                f"{front_end.high_hz:.1f}",
            )
            writer.writerow(
                (*box, path, f"{found.start:.4f}", _one_line(found.label), found.confidence, _time(found))
            )
        earlier += result.seconds


def write_audacity(out: TextIO, results: Iterable[FileResult], model: Model, channel: int) -> None:
    for result in results:
        for found in result.detections(model.labels):
            out.write(f"{found.start:.6f}\t{found.end:.6f}\t{_one_line(found.label)}\n")


# Each format's writer, and the ending of a recording's own file, which no person's annotation has.
FORMATS: dict[str, tuple[Callable[[TextIO, Iterable[FileResult], Model, int], None], str]] = {
    "csv": (write_csv, ".pondear.csv"),
    "json": (write_json, ".pondear.json"),
    "raven": (write_raven, ".pondear.selections.txt"),
    "audacity": (write_audacity, ".pondear.labels.txt"),
}


@contextmanager
def text_file(path: Path) -> Iterator[TextIO]:
    """Writes UTF-8 that appears whole or not at all. A file name that is not text is written escaped."""
    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as out,
    ):
        yield out


class Output:
    """Where results go: standard output, one file, or a folder with a file for each recording."""

    def __init__(self, target: Path | str | None, format: str | None, files: list[str]) -> None:
        self._path = path = None if target is None else Path(target)
        self._files = files
        self._format = format or ("json" if path and path.suffix.lower() == ".json" else "csv")
        if self._format not in FORMATS:
            raise PondearError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
        several_tracks = self._format in ("raven", "audacity") and len(files) > 1
        self._is_folder = path is not None and (
            path.is_dir()
            or str(target).endswith(("/", os.sep))
            or (several_tracks and not path.suffix and not path.exists())
        )
        if self._format == "audacity" and several_tracks and not self._is_folder:
            raise PondearError(
                "Audacity labels describe one recording each. Give a folder for them: -o FOLDER"
            )
        if path and not self._is_folder and (is_audio(path) or path.suffix == SUFFIX):
            raise PondearError(
                f"The results would replace {path}, which is named as audio or a model. Change -o."
            )

    @property
    def journal(self) -> Path | None:
        """Where progress is kept, if there is a file to keep it beside."""
        if self._path is None or self._is_folder:
            return self._path and self._path / ".pondear-progress"
        is_stream = self._path.exists() and (not self._path.is_file() or self._path.parent == Path("/dev"))
        return None if is_stream else self._path.with_name(f".{self._path.name}.pondear-progress")

    def write(self, results: Iterable[FileResult], model: Model, channel: int | None) -> None:
        writer, ending = FORMATS[self._format]
        if self._path is None:
            writer(sys.stdout, results, model, channel or 1)
        elif not self._is_folder:
            with text_file(self._path) as out:
                writer(out, results, model, channel or 1)
        else:
            name_of = _mirrored_names(self._files)
            for result in results:
                with text_file(self._path / f"{name_of(result.file)}{ending}") as out:
                    writer(out, [result], model, channel or 1)


def _mirrored_names(files: list[str]) -> Callable[[str], Path]:
    """Names keep their folders, as cards repeat names, and their extension where it alone differs."""

    def absolute(file: str) -> Path:
        return Path(os.path.normpath(Path(file).absolute()))

    def stem(file: str) -> str:
        return str(absolute(file).with_suffix("")).casefold()

    root = os.path.commonpath(list({absolute(file).parent for file in files}))
    shared = {name for name, count in Counter(map(stem, files)).items() if count > 1}
    return lambda file: (
        absolute(file) if stem(file) in shared else absolute(file).with_suffix("")
    ).relative_to(root)
