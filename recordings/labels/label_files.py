"""Sorts the other files among recordings: annotations, listings of recordings, and what is not read."""

import re
from collections.abc import Iterable
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.recordings.audio.discovery import AudioIndex
from pondear.recordings.labels import columns
from pondear.recordings.labels.annotations import AnnotationFile
from pondear.recordings.labels.names import column_key, label_key

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
# What other annotation tools write: Praat, ELAN, Sonic Visualiser, AviaNZ, JAMS and their like.
_OTHER_SUFFIXES = (".textgrid", ".eaf", ".svl", ".data", ".jams", ".lab", ".json", ".xml", ".mat", ".aup3")
_NAMES_AUDIO = re.compile(rb"\w\.(wav|flac|mp3|m4a|ogg|opus|aiff?)\b", re.IGNORECASE)
_LABELS_IN_NAME = re.compile("selection|birdnet|label|annot", re.IGNORECASE)


class LabelFiles:
    """Sorts files by their use. Logs and pictures are passed over, and labels that cannot be read are an error."""

    def __init__(
        self, files: Iterable[Path], index: AudioIndex, label: str | None, group: str | None
    ) -> None:
        self._index, self._label, self._group = index, label, group
        self.annotations: list[AnnotationFile] = []
        # The tables of files and labels, each with its labels' keys.
        self.listings: dict[AnnotationFile, set[str]] = {}
        self.unread: dict[Path, str] = {}  # with the reason
        for path in files:
            suffix = path.suffix.lower()
            if suffix in TABLE_SUFFIXES:
                self._sort_text(path)
            elif suffix in WORKBOOK_SUFFIXES:
                self.unread[path] = 'a workbook is not read. If it holds labels, save it as "CSV UTF-8"'
            elif suffix in _OTHER_SUFFIXES and self._is_named_as_labels(path):
                self.unread[path] = "this format is not read. If it holds labels, export them as a table"

    def _is_named_as_labels(self, path: Path) -> bool:
        return bool(self._index.named_by(path) or _LABELS_IN_NAME.search(path.name))

    def _sort_text(self, path: Path) -> None:
        expected, is_sheet = self._is_named_as_labels(path), path.suffix.lower() != ".txt"
        try:
            file = AnnotationFile(path, self._label, self._group)
        except PondearError:
            if expected or (is_sheet and path.parent == self._index.root) or _names_audio(path):
                raise
            if is_sheet:
                self.unread[path] = "it cannot be read as a table in UTF-8"
            return
        keys = set(file.table.keys)
        is_timed = not keys.isdisjoint(columns.START) and not keys.isdisjoint(columns.END + columns.DURATION)
        has_files, names_one = not keys.isdisjoint(columns.FILE), bool(self._index.named_by(path))
        has_labels = not keys.isdisjoint([column_key(self._label)] if self._label else columns.LABEL)
        is_results = has_files and "confidence" in keys
        is_annotation = file.is_track or is_results or (is_timed and (names_one or not has_files))
        labels_one_recording = names_one and has_labels and not has_files
        if file.is_selection_table or (expected and is_annotation) or labels_one_recording:
            self.annotations.append(file)
        elif is_results:
            self.unread[path] = "a model's results are read only if they are given as DATA"
        elif has_files and has_labels and (labels := self._listed_labels(file)):
            self.listings[file] = labels
        elif has_files and not has_labels:
            self.unread[path] = "it has no column of labels. If one is, name it with --label"
        elif file.is_track:
            self.unread[path] = "no recording has a name that starts this file's name"
        elif expected or is_sheet or _names_audio(path):
            self.unread[path] = "it is no table of these recordings, nor Raven's, Audacity's or BirdNET's"

    def _listed_labels(self, file: AnnotationFile) -> set[str]:
        """Gives the keys of the labels that a table gives to recordings that are here."""
        file_at, label_at = file.table.find(columns.FILE) or 0, file.label_column() or 0
        rows = {(cells[file_at], cells[label_at]) for _, cells in file.table.rows()}
        return {label_key(label) for name, label in rows if name and self._index.find(name, file.path.parent)}


def _names_audio(path: Path) -> bool:
    """Whether the file mentions a recording, in any encoding that keeps Latin letters."""
    with path.open("rb") as file:
        return _NAMES_AUDIO.search(file.read(1 << 16).replace(b"\0", b"")) is not None
