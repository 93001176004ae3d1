"""Reads the marks in a labels.csv, a Raven selection table, Audacity labels or BirdNET's results."""

import csv
import re
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.spreadsheet import from_cell
from pondear.recordings.labels.names import column_key, tidy, whole_number
from pondear.recordings.labels.tables import Numbers, Table, fault, is_number, lines
from pondear.recordings.limits import MAX_ROWS

# Column keys, the preferred first.
FILE = (
    *("file", "filename", "filepath", "path", "beginpath"),
    *("beginfile", "audiofile", "soundfile", "soundfiles", "audio", "recording"),
)
LABEL = (
    *("label", "species", "commonname", "annotation", "class"),
    *("speciescode", "scientificname", "speciesname", "category", "labels"),
)
START = (
    *("begintimes", "start", "starts", "starttime", "starttimes"),
    *("startsec", "startseconds", "begin", "begintime", "onset", "onsets"),
)
END = ("endtimes", "end", "ends", "endtime", "endsec", "endseconds", "stop", "stoptime", "offset", "offsets")
DURATION = ("deltatimes", "duration", "durations")
KNOWN = frozenset([*FILE, *LABEL, *START, *END, "group", "fold", "selection", "confidence"])

_RAVEN_OWN = re.compile(
    r"selection|view|channel|notes?|comments?|(begin|end|delta|low|high|file|peak|avg|max).*|"
)
_OTHER_TIME = re.compile(
    r"(start|begin|end|stop|onset)(time)?(ms|msec|milliseconds|min|minutes|samples?|frames?)"
)
_NO_CALL = "nocall"  # BirdNET's placeholder in a file without detections
_OLD_BIRDNET_LABEL = re.compile(r"(.+, .+), ([01](?:\.\d+)?)")
_AUDACITY_LINE = re.compile(r'[\s"]*-?\d+(?:\.\d+|,\d+(?=[ "]*[\t;]))?(?:[eE][+-]?\d+)?[ "]*([\t;,])')
_MOST_TITLE_LINES = 10


@dataclass(frozen=True, slots=True)
class Mark:
    line: int
    label: str  # empty if the row has none
    file: str | None = None  # as written; None if the annotation file's own name says
    times: tuple[float, float] | None = None  # None for the whole file
    group: str = ""
    fold: str = ""
    confidence: float | None = None  # only a model gives one


def open_table(path: Path, label: str | None, group: str | None) -> Table:
    return Table(path, KNOWN | {column_key(name) for name in (label, group) if name})


def is_audacity(path: Path) -> bool:
    return _track_start(path) is not None


def _track_start(path: Path) -> tuple[int, str] | None:
    """The first label's line and separator, if the file is a label track. An empty track is an empty file."""
    if path.suffix.lower() != ".txt":
        return None
    filled = [
        *islice(((n, text) for n, text in enumerate(lines(path), 1) if text.strip()), _MOST_TITLE_LINES)
    ]
    for line, text in filled:
        if found := _AUDACITY_LINE.match(text):
            return (line, found[1]) if len(_track_cells(text.strip(), found[1])) <= 4 else None
        cells = [cell.strip() for cell in re.split("[\t;,]", text)]
        if KNOWN & set(map(column_key, cells)) or (len(cells) > 2 and is_number(cells[1])):
            return None  # a header or a faulty row, not a title
    return None if filled else (1, "\t")


def is_selection_table(table: Table) -> bool:
    """Whether it is Raven's or BirdNET's."""
    return "begintimes" in table.keys or {"starts", "confidence"} <= set(table.keys)


def read_table(table: Table, label: str | None, group: str | None) -> list[Mark]:
    """Reads any table with a row per file or per span."""
    label_at = _label_column(table, label)
    file_at, offset_at = table.find(FILE), table.find(["fileoffsets"])
    group_at = table.chosen(group, "--group") if group else table.find(["group"])
    fold_at, confidence_at = table.find(["fold"]), table.find(["confidence"])
    selection_at = table.find(["selection"]) if "view" in table.keys else None
    time_columns = _time_columns(table)
    marks: dict[object, Mark] = {}
    scores = []
    for line, cells in table.rows():
        times = _times(table, cells, line, *time_columns) if time_columns else None
        if times and offset_at is not None:  # Raven's times run on across a sequence of files
            offset = table.numbers.seconds(cells[offset_at], line, table.header[offset_at])
            times = offset, round(offset + times[1] - times[0], 9)
        if file_at is not None and not cells[file_at]:
            raise fault(
                table.path, line, f"{table.header[file_at]} is empty. Name the recording, or delete the row."
            )
        mark = Mark(
            line,
            tidy(_cell(cells, label_at)),
            None if file_at is None else cells[file_at],
            times,
            whole_number(_cell(cells, group_at)),
            whole_number(_cell(cells, fold_at)),
        )
        if score := _cell(cells, confidence_at):
            scores.append(confidence := _confidence(score))
            mark = replace(mark, confidence=confidence)
        # Raven repeats a selection for each view, and its label may stand in only one of them.
        key = line if selection_at is None else (cells[selection_at], mark.file, times)
        if key not in marks or not marks[key].label:
            marks[key] = mark
        elif mark.label and mark.label != marks[key].label:
            marks[line] = mark
    if "begintimes" in table.keys and offset_at is None and len({mark.file for mark in marks.values()}) > 1:
        raise fault(
            table.path,
            table.header_line,
            "the table covers several files, so its times run on from one to the next. "
            'Add the measurement "File Offset (s)" in Raven, and save it again.',
        )
    if None in scores:  # a person's grades, such as 1 to 5 or "sure"
        return [replace(mark, confidence=None) for mark in marks.values()]
    return list(marks.values())


def is_placeholder(mark: Mark) -> bool:
    return mark.label == _NO_CALL and mark.confidence is not None


def read_audacity(path: Path, label: str | None) -> list[Mark]:
    """Reads a label track. `label` chooses between BirdNET's scientific and common names."""
    numbers, marks = Numbers(path), []
    first, separator = _track_start(path) or (1, "\t")
    for line, text in islice(enumerate(lines(path), 1), first - 1, None):
        if line > 2 * MAX_ROWS:
            raise PondearError(f"{path} has more than {MAX_ROWS:,} labels, which is the limit. Split it.")
        cells = _track_cells(text, separator)
        if not any(cells) or cells[0].startswith(
            "\\"
        ):  # a backslash starts the frequencies of the label above
            continue
        if len(cells) > 1 and not is_number(cells[1]) and not any(cells[2:]):  # a point label
            cells.insert(1, cells[0])
        start, end, name, score = [*cells, "", "", ""][:4]
        times = _ordered(
            path, line, numbers.read(start, line, "the start"), numbers.read(end, line, "the end")
        )
        if old := _OLD_BIRDNET_LABEL.fullmatch(name):
            name, score = old.groups()
        confidence = _confidence(score)
        if confidence is not None and len(names := re.split("_|, ", name, maxsplit=1)) == 2:
            name = names[0] if label and column_key(label) == "scientificname" else names[1]
        if confidence is None and path.name.endswith(".pondear.labels.txt"):  # what `classify` accepted
            confidence = 1.0
        marks.append(Mark(line, tidy(from_cell(name)), times=times, confidence=confidence))
    numbers.check(separator)
    return marks


def _track_cells(text: str, separator: str) -> list[str]:
    """Audacity puts no quotes round a label, but a spreadsheet that saved the track again may."""
    try:
        cells = next(csv.reader([text], delimiter=separator, strict=True), [])
    except csv.Error:
        cells = text.split(separator)
    return [cell.strip() for cell in cells]


def _cell(cells: list[str], index: int | None) -> str:
    return "" if index is None else cells[index]


def _confidence(cell: str) -> float | None:
    value = float(cell.replace(",", ".").replace("\u2212", "-")) if is_number(cell) else -1
    return value if 0 <= value <= 1 else None


def _label_column(table: Table, label: str | None) -> int | None:
    if is_selection_table(table):
        if next(table.rows(), None) is None:  # nothing was marked, so no column was added
            return None
        added = [index for index, key in enumerate(table.keys) if not _RAVEN_OWN.fullmatch(key)]
        if not label and len(added) == 1 and not any(is_number(cells[added[0]]) for _, cells in table.rows()):
            return added[0]
    if label:
        return table.chosen(label, "--label")
    present = [table.keys.index(key) for key in LABEL if key in table.keys]
    for index in present if len(present) > 1 else []:  # Raven adds an Annotation column, used or not
        if any(cells[index] for _, cells in table.rows()):
            return table.find([table.keys[index]])
    return table.require(LABEL, "column of labels", "Name it with --label COLUMN.")


def _time_columns(table: Table) -> tuple[int, int] | None:
    """The start's column, and the end's or the duration's."""
    if table.find(START) is None and table.find(END) is None:
        for name, key in zip(table.header, table.keys, strict=True):
            if _OTHER_TIME.fullmatch(key):
                raise fault(
                    table.path,
                    table.header_line,
                    f'"{name}" is not in seconds. Give start and end in seconds.',
                )
        return None
    fix = "Give both start and end, in seconds."
    return table.require(START, "start column", fix), table.require(END + DURATION, "end column", fix)


def _times(
    table: Table, cells: list[str], line: int, start_at: int, end_at: int
) -> tuple[float, float] | None:
    if not cells[start_at] and not cells[end_at]:
        return None
    start, end = (table.numbers.seconds(cells[at], line, table.header[at]) for at in (start_at, end_at))
    return _ordered(table.path, line, start, start + end if table.keys[end_at] in DURATION else end)


def _ordered(path: Path, line: int, start: float, end: float) -> tuple[float, float]:
    if end < max(start, 0):
        raise fault(
            path, line, f"the span from {start:g} to {end:g} s ends before it or the file starts. Correct it."
        )
    return max(start, 0), end
