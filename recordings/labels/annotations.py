"""Reads the marks in a labels.csv, a Raven selection table, Audacity labels or BirdNET's results."""

import math
import re
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.spreadsheet import from_cell
from pondear.recordings.labels import columns
from pondear.recordings.labels.columns import DURATION, FILE, KNOWN, LABEL, RAVEN_OWN, SITE, NumberedRows
from pondear.recordings.labels.credits import Attribution, attribution_columns
from pondear.recordings.labels.names import column_key, tidy, without_decimals
from pondear.recordings.labels.tables import Numbers, Table, fault, is_missing, is_number, lines, split_line
from pondear.recordings.limits import MAX_ROWS

_MODEL_NAME = re.compile(r"birdnet|\.pondear\.", re.IGNORECASE)
_HARMLESS = re.compile(r"(common|scientific)name|speciescode|notes?|comments?|time|unnamed\d*|")
_OLD_BIRDNET_LABEL = re.compile(r"(.+, .+), ([01](?:\.\d+)?)")
_MOST_TITLE_LINES = 10


@dataclass(frozen=True, slots=True)
class Annotation:
    """One row of an annotation file: a label for a span of a recording, or for all of it."""

    source: Path  # the annotation file
    line: int
    label: str  # empty if the row has none
    file: str | None = None  # as written; None if the annotation file's own name says
    times: tuple[float, float] | None = None  # None for the whole file
    group: str = ""
    fold: str = ""
    site: str = ""
    confidence: float | None = None  # only a model gives one; NaN if it is missing
    rejected: bool = False  # by a person
    as_played: bool = False  # the times are a player's, which knows nothing of time expansion
    attribution: Attribution | None = None  # its species' names and its credit

    def fault(self, message: str) -> PondearError:
        return fault(self.source, self.line, message)


class AnnotationFile:
    """A text file that may hold marks, as a table or an Audacity label track. `label` and `group` name columns."""

    def __init__(self, path: Path, label: str | None = None, group: str | None = None) -> None:
        self.path, self._label, self._group = path, label, group
        self.table = Table(path, KNOWN | {column_key(name) for name in (label, group) if name})
        self.is_named_as_results = _MODEL_NAME.search(path.name) is not None
        keys = set(self.table.keys)
        is_ravens, is_birdnets = "begintimes" in keys, {"starts", "confidence"} <= keys
        self.is_selection_table = is_ravens or is_birdnets
        self._track_start = None if self.is_selection_table else _track_start(path)
        self.is_track = self._track_start is not None
        self.notes: list[str] = []  # on choices made in reading it

    def marks(self) -> list[Annotation]:
        return self._read_track(*self._track_start) if self._track_start else self._read_table()

    def label_column(self) -> int | None:
        table = self.table
        if self.is_selection_table and next(table.rows(), None) is None:  # nothing was marked, so it has none
            return None
        if self._label:
            return table.chosen(self._label, "--label")
        added = [at for at, key in enumerate(table.keys) if not RAVEN_OWN.fullmatch(key)]
        is_only = self.is_selection_table and len(added) == 1
        if is_only and not any(is_number(cells[added[0]]) for _, cells in table.rows()):
            return added[0]
        present = [table.keys.index(key) for key in LABEL if key in table.keys]
        for at in present if len(present) > 1 else []:  # Raven adds an Annotation column, used or not
            if any(_cell(cells, at) for _, cells in table.rows()):
                return table.find([table.keys[at]])
        return table.require(LABEL, "column of labels", "Name it with --label COLUMN.")

    def _read_table(self) -> list[Annotation]:
        """Reads any table with a row for each file or each span."""
        table, rows = self.table, list(self.table.rows())
        label_at, file_at, offset_at = self.label_column(), table.find(FILE), table.find(["fileoffsets"])
        group_at = table.chosen(self._group, "--group") if self._group else table.find(["group"])
        fold_at, site_at = table.find(["fold"]), table.find(SITE)
        selection_at = table.find(["selection"]) if "view" in table.keys else None
        time_columns, attribution_at = columns.time_columns(table), attribution_columns(table)
        verdict_at, confidence_at = columns.verdict_column(table, rows), table.find(columns.CONFIDENCE)
        confidences = {} if confidence_at is None else self._confidences(rows, confidence_at)
        used = {label_at, file_at, offset_at, group_at, fold_at, site_at, verdict_at}
        used |= {*attribution_at, *(time_columns or ()), confidence_at if confidences else None}
        unused = [at for at in range(len(table.keys)) if at not in used]
        if not time_columns:
            files_repeat = file_at is None or len({cells[file_at] for _, cells in rows}) < len(rows)
            columns.refuse_unnamed_times(table, rows, unused, files_repeat)
        self._note_unused(rows, unused)
        has_attribution = any(at is not None for at in attribution_at)
        marks: dict[object, Annotation] = {}
        for line, cells in rows:
            times = _times(table, cells, line, *time_columns) if time_columns else None
            if times and offset_at is not None:  # Raven's times run on across a sequence of files
                offset = table.numbers.seconds(cells[offset_at], line, table.header[offset_at])
                times = offset, round(offset + times[1] - times[0], 9)
            if file_at is not None and not cells[file_at]:
                raise table.fault(
                    f"{table.header[file_at]} is empty. Name the recording, or delete the row.", line
                )
            verdict = _cell(cells, verdict_at).lower()
            source = Attribution(*(_cell(cells, at) for at in attribution_at)) if has_attribution else None
            mark = Annotation(
                self.path,
                line,
                _cell(cells, label_at),
                None if file_at is None else cells[file_at],
                times,
                group=without_decimals(_cell(cells, group_at)),
                fold=without_decimals(_cell(cells, fold_at)),
                site=_cell(cells, site_at),
                confidence=None if verdict in columns.YES else confidences.get(line),
                rejected=verdict in columns.NO,
                as_played=self.is_selection_table,
                attribution=source,
            )
            # Raven repeats a selection for each view, and its label may stand in only one of them.
            key = line if selection_at is None else (cells[selection_at], mark.file, times)
            if key not in marks or not marks[key].label:
                marks[key] = mark
            elif mark.label and mark.label != marks[key].label:
                marks[line] = mark
        table.numbers.check(table.separator)
        has_several_files = len({mark.file for mark in marks.values()}) > 1
        if has_several_files and "begintimes" in table.keys and offset_at is None:
            raise table.fault(
                "the table covers several files, so its times run on from one to the next. "
                'Add the measurement "File Offset (s)" in Raven, and save it again.'
            )
        if group_at is not None and not all(mark.group for mark in marks.values()):
            self.notes.append(f'where "{table.header[group_at]}" is missing, a recording is its own group')
        return list(marks.values())

    def _confidences(self, rows: NumberedRows, at: int) -> dict[int, float]:
        keys = set(self.table.keys)
        is_birdnets = "commonname" in keys and not keys.isdisjoint(["scientificname", "speciescode"])
        cells = {line: cells[at] for line, cells in rows}
        found = columns.read_confidences(self.path, cells, is_birdnets or self.is_named_as_results)
        if found and len(found) < len(rows):
            # A row that a person adds has an empty cell, but nobody adds rows to BirdNET's CSV.
            if is_birdnets and "view" not in keys:
                return dict.fromkeys(cells, math.nan) | found
            self.notes.append("rows with an empty confidence are taken as a person's")
        return found

    def _note_unused(self, rows: NumberedRows, unused: list[int]) -> None:
        keys = self.table.keys
        names = [
            self.table.header[at]
            for at in unused
            if not (_HARMLESS.fullmatch(keys[at]) or ("begintimes" in keys and RAVEN_OWN.fullmatch(keys[at])))
            and any(_cell(cells, at) for _, cells in rows)
        ]
        if names:
            self.notes.append(f"these columns are not used: {', '.join(names)}")

    def _read_track(self, first_line: int, separator: str) -> list[Annotation]:
        """Reads a label track. In BirdNET's, a label has two names and a confidence."""
        path, numbers, marks, scores = self.path, Numbers(self.path), [], {}
        for line, text in islice(enumerate(lines(path), 1), first_line - 1, None):
            if line > 2 * MAX_ROWS:
                raise PondearError(f"{path} has more than {MAX_ROWS:,} labels, which is the limit. Split it.")
            cells = split_line(text, separator)
            if not any(cells) or cells[0].startswith("\\"):  # a backslash starts the frequencies of a label
                continue
            if len(cells) > 1 and not is_number(cells[1]) and not any(cells[2:]):  # a point label
                cells.insert(1, cells[0])
            start, end, name, scores[line] = [*cells, "", "", ""][:4]
            seconds = numbers.read(start, line, "the start"), numbers.read(end, line, "the end")
            times = _ordered(path, line, *seconds)
            if old := _OLD_BIRDNET_LABEL.fullmatch(name):
                name, scores[line] = old.groups()
            label = "" if is_missing(name) else tidy(from_cell(name))
            marks.append(Annotation(path, line, label, times=times, as_played=True))
        numbers.check(separator)
        confidences = columns.read_confidences(path, scores, self.is_named_as_results)
        which = 0 if column_key(self._label or "") == "scientificname" else -1
        for at, mark in enumerate(marks):
            if mark.line in confidences:
                names = re.split("_|, ", mark.label, maxsplit=1)
                marks[at] = replace(mark, label=names[which], confidence=confidences[mark.line])
        return marks


def _track_start(path: Path) -> tuple[int, str] | None:
    """Finds the first label's line and separator, if the file is a label track. An empty file is an empty track."""
    if path.suffix.lower() != ".txt":
        return None
    numbered = ((line, text.strip()) for line, text in enumerate(lines(path), 1) if text.strip())
    opening = list(islice(numbered, _MOST_TITLE_LINES))
    for line, text in opening:
        separator = next((mark for mark in "\t;" if mark in text), ",")
        cells = [cell for cell in split_line(text, separator) if cell]
        if len(cells) > 4 or KNOWN & set(map(column_key, cells[:2])):
            return None  # a table
        # A row with a slip in one of its times is not passed over as a title.
        if len(cells) > 1 and (is_number(cells[0]) or (len(cells) > 2 and re.match(r"-?\d", cells[1]))):
            return line, separator
    return None if opening else (1, "\t")


def _cell(cells: list[str], at: int | None) -> str:
    return "" if at is None or is_missing(cells[at]) else tidy(cells[at])


def _times(
    table: Table, cells: list[str], line: int, start_at: int, end_at: int
) -> tuple[float, float] | None:
    if is_missing(cells[start_at]) and is_missing(cells[end_at]):
        return None
    start, end = (table.numbers.seconds(cells[at], line, table.header[at]) for at in (start_at, end_at))
    return _ordered(table.path, line, start, start + end if table.keys[end_at] in DURATION else end)


def _ordered(path: Path, line: int, start: float, end: float) -> tuple[float, float]:
    if end < max(start, 0):
        raise fault(
            path, line, f"the span from {start:g} to {end:g} s ends before it or the file starts. Correct it."
        )
    return max(start, 0), end
