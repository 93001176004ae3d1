"""Writes results as CSV, JSON, Raven selection tables or Audacity labels, one recording at a time."""

import csv
import io
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TextIO

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.files import is_stream
from pondear.node_runtime.model.file import SUFFIX, Model
from pondear.node_runtime.outputs import OutputFile, Outputs, file_digest, refuse
from pondear.node_runtime.spreadsheet import to_cell
from pondear.recordings.audio.discovery import is_audio
from pondear.recordings.audio.provenance import fingerprint
from pondear.recordings.results.detections import FileDetection, FileResult

_RAVEN_HEADER = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Begin Path", "File Offset (s)", "Annotation", "Confidence", "Time"),
)
KIND = "results"  # in the ledger of what pondear wrote. A recording's own file adds its fingerprint.
_BATCH_FILES, _BATCH_BYTES = 500, 1 << 22
_BREAKS = re.compile(r"[\t\r\n]")


def _time(detection: FileDetection) -> str | None:
    return detection.time.isoformat(timespec="milliseconds") if detection.time else None


def _one_line(text: str) -> str:
    return to_cell(_BREAKS.sub(" ", text))


def write_csv(out: TextIO, results: Iterable[FileResult], model: Model, channel: int) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(FileDetection._fields)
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
    """Writes a selection table. Its times run on from file to file, as when Raven opens a sequence.

    Raven and Audacity play a time-expanded file slowly, so their times and frequencies are those of the play.
    """
    front_end = model.require_front_end()
    writer = csv.writer(out, delimiter="\t", lineterminator="\n")
    writer.writerow(_RAVEN_HEADER)
    selection, earlier = 0, 0.0
    for result in results:
        path = _one_line(str(Path(result.file).absolute()))
        slower = result.expansion
        band = f"{front_end.low_hz / slower:.1f}", f"{front_end.high_hz / slower:.1f}"
        for found in result.detections(model.labels):
            selection += 1
            start, end = found.start * slower, found.end * slower
            box = f"{earlier + start:.4f}", f"{earlier + end:.4f}", *band
            call = f"{start:.4f}", _one_line(found.label), found.confidence, _time(found)
            writer.writerow((selection, "Spectrogram 1", channel, *box, path, *call))
        earlier += result.seconds * slower


def write_audacity(out: TextIO, results: Iterable[FileResult], model: Model, channel: int) -> None:
    for result in results:
        for found in result.detections(model.labels):
            start, end = found.start * result.expansion, found.end * result.expansion
            out.write(f"{start:.6f}\t{end:.6f}\t{_one_line(found.label)}\n")


# Each format's writer, and the ending of a recording's own file, which no person's annotation has.
FORMATS: dict[str, tuple[Callable[[TextIO, Iterable[FileResult], Model, int], None], str]] = {
    "csv": (write_csv, ".pondear.csv"),
    "json": (write_json, ".pondear.json"),
    "raven": (write_raven, ".pondear.selections.txt"),
    "audacity": (write_audacity, ".pondear.labels.txt"),
}


class Destination:
    """Where results go: standard output, one file, or a folder with a file for each recording.

    Making one checks that nothing of the user's is in the way.
    """

    def __init__(
        self, target: Path | str | None, format: str | None, files: list[str], overwrite: bool
    ) -> None:
        self._path = path = None if target is None else Path(target)
        self._outputs = Outputs(KIND, overwrite=overwrite)
        self._places: dict[str, tuple[str, str]] = {}  # of each recording: its results' file, and their kind
        self.renamed = ""  # a message, if some results cannot have their usual name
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
        if path and self._is_folder:
            self._choose_places(path, files)
        else:
            self._outputs.check(path)

    def _choose_places(self, folder: Path, files: list[str]) -> None:
        """Chooses each recording's results file. Cards repeat names, so one that is taken gets a fingerprint."""
        ending, names, renamed = FORMATS[self._format][1], _mirrored_names(files), []
        for file in files:
            try:
                content = fingerprint(Path(file))
            except OSError:  # it will be named as unreadable
                content = ""
            kind, name = f"{KIND} {content}", names[file]
            place, other = folder / f"{name}{ending}", folder / f"{name}.from-{content[:8]}{ending}"
            if other.exists() or self._holds_other_results(place, kind):
                place = other
                renamed.append(other)
            self._places[file] = str(place), kind
        refuse([place for place, kind in self._places.values() if not self._outputs.of(kind).is_free(place)])
        if renamed:
            self.renamed = (
                f"{len(renamed):,} recording(s) have the name of another whose results are in {folder}. "
                f"Both are kept: see {renamed[0]}."
            )

    def _holds_other_results(self, place: Path, kind: str) -> bool:
        if not place.is_file():
            return False
        ledger = self._outputs.ledger(place.resolve().parent)
        kinds = {known for known in ledger.kinds(place.name) if known.startswith(f"{KIND} ")}
        digest = file_digest(place)
        writers = {known for known in kinds if ledger.holds(place.name, known, digest)} or kinds
        return bool(writers) and kind not in writers

    @property
    def journal(self) -> Path | None:
        """Where progress is kept, if there is a file to keep it beside."""
        if self._path is None or self._is_folder:
            return self._path and self._path / ".pondear-progress"
        return None if is_stream(self._path) else self._path.with_name(f".{self._path.name}.pondear-progress")

    def write(self, results: Iterable[FileResult], model: Model, channel: int | None) -> None:
        writer = FORMATS[self._format][0]
        if self._path is None:
            writer(sys.stdout, results, model, channel or 1)
        elif not self._is_folder:
            with self._outputs.text(self._path) as out:
                writer(out, results, model, channel or 1)
        else:
            self._write_folder(results, model, channel or 1)

    def _write_folder(self, results: Iterable[FileResult], model: Model, channel: int) -> None:
        """Writes each recording's file. They go in batches, since each batch waits for the disk."""
        batch, size = [], 0
        for result in results:
            place, kind = self._places[result.file]
            FORMATS[self._format][0](text := io.StringIO(), [result], model, channel)
            batch.append(OutputFile(Path(place), text.getvalue().encode(errors="backslashreplace"), kind))
            size += len(batch[-1].content)
            if len(batch) == _BATCH_FILES or size > _BATCH_BYTES:
                self._outputs.write_all(batch)
                batch, size = [], 0
        self._outputs.write_all(batch)


def _mirrored_names(files: list[str]) -> dict[str, Path]:
    """Names results after their recordings, with their folders, and with the extension if it alone differs."""
    paths = {file: Path(os.path.normpath(Path(file).absolute())) for file in files}
    root = os.path.commonpath(list({path.parent for path in paths.values()}))
    stems = Counter(str(path.with_suffix("")).casefold() for path in paths.values())
    names = {}
    for file, path in paths.items():
        stem = path.with_suffix("")
        names[file] = (stem if stems[str(stem).casefold()] == 1 else path).relative_to(root)
    return names
