"""Works out what the columns of a table of labels mean. One that is not understood is named, or refused."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from pondear.recordings.labels.tables import Table, fault, is_missing, is_number, is_seconds, to_number

Rows = Sequence[tuple[int, list[str]]]


def _in_seconds(*stems: str) -> tuple[str, ...]:
    """Each way to call a column of times: `start`, `call_start`, `Start time (sec)`."""
    return tuple(
        f"{thing}{stem}{time}{unit}"
        for thing in ("", "time", "t", "call", "event", "segment", "label", "annotation")
        for stem in stems
        for time in ("", "time")
        for unit in ("s", "", "sec", "secs", "second", "seconds", "insec", "inseconds")
    )


def _bound(name: str) -> tuple[str, ...]:
    stems = (f"t{name}", f"time{name}", f"{name}t", f"{name}time", f"x{name}")
    return tuple(f"{stem}{unit}" for stem in stems for unit in ("", "s", "sec", "seconds"))


# Column keys, the preferred first.
FILE = (
    *("file", "filename", "filepath", "path", "beginpath"),
    *("beginfile", "audiofile", "soundfile", "soundfiles", "audio", "recording"),
)
LABEL = (
    *("label", "species", "commonname", "annotation", "class"),
    *("speciescode", "scientificname", "speciesname", "category", "labels"),
)
START = ("begintimes", *_in_seconds("start", "begin", "onset"), *_bound("min"))
END = ("endtimes", *_in_seconds("end", "stop", "offset", "finish"), *_bound("max"))
DURATION = ("deltatimes", *_in_seconds("duration", "length", "dur"))
SITE = ("site", "sitename", "siteid", "pond", "location", "station")
KNOWN = frozenset([*FILE, *LABEL, *START, *END, "group", "fold", "selection", "confidence"])
VERDICT = ("correct", "valid", "validation", "truepositive", "present", "presence", "keep", "include")
YES = ("yes", "y", "true", "t", "1", "1.0", "x", "correct", "valid", "present")
NO = ("no", "n", "false", "f", "0", "0.0", "incorrect", "wrong", "invalid", "absent")

_PAIRS = (("from", "to"), ("froms", "tos"), ("t0", "t1"), ("t1", "t2"))  # times only if both are there
_SCORES = ("score", "probability", "prob", "conf", "confidencescore", "confidencepercent", "confidencepct")
RAVEN_OWN = re.compile(
    r"selection|view|channel|notes?|comments?|(begin|end|delta|low|high|file|peak|avg|max).*|"
)
_OTHER_UNIT = re.compile(
    r"(time|t)?(start|begin|end|stop|onset|tmin|tmax)(time)?(in)?"
    r"(ms|msec|milliseconds|mins?|minutes|h|hours|samples?|frames?|index|idx)"
)
_NOT_A_TIME = re.compile(
    r"freq|hz|^f(min|max|lo|hi)|^(min|max|lo|hi|low|high)f$|lat|lon|elev|^alt|temp|humid|rate|^sr$|db$|id$"
    r"|year|month|day|size|bytes|channel|bits|count|rating|^[xy]$|easting|northing|^$|unnamed"
)
_MOST_GRADE = 10


def time_columns(table: Table) -> tuple[int, int] | None:
    """The start's column, and the end's or the duration's."""
    start, end = table.find(START), table.find(END)
    if start is None and end is None:
        for pair in _PAIRS:
            first, second = (table.find([key]) for key in pair)
            if first is not None and second is not None:
                return first, second
        for name, key in zip(table.header, table.keys, strict=True):
            if _OTHER_UNIT.fullmatch(key):
                message = f'"{name}" is not in seconds. Give start and end in seconds.'
                raise fault(table.path, table.header_line, message)
        return None
    fix = "Give both start and end, in seconds."
    return table.require(START, "start column", fix), table.require(END + DURATION, "end column", fix)


def refuse_hidden_times(table: Table, rows: Rows, unused: Collection[int], file_at: int | None) -> None:
    """Two columns side by side that rise as a start and an end do would label whole files if they were dropped."""
    repeats = file_at is None or len({cells[file_at] for _, cells in rows}) < len(rows)
    for one, other in pairwise(range(len(table.keys))):
        if not all(at in unused and not _NOT_A_TIME.search(table.keys[at]) for at in (one, other)):
            continue
        pairs = [(cells[one], cells[other]) for _, cells in rows if not is_missing(cells[one])]
        if not pairs or not all(is_seconds(start) and is_seconds(end) for start, end in pairs):
            continue
        times = [[_rough_seconds(cell) for cell in pair] for pair in pairs]
        rises = all(0 <= start < end for start, end in times)
        lasts = all(start >= 0 and end > 0 for start, end in times) and table.keys[other] in DURATION
        # Whole numbers on one row for each file are more often counts or codes, unless their names hint at time.
        hinted = re.search("time|sec|start|begin|from|pos|^t.?$", table.keys[one])
        if (rises or lasts) and (repeats or hinted or any(value % 1 for pair in times for value in pair)):
            raise fault(
                table.path,
                table.header_line,
                f'"{table.header[one]}" and "{table.header[other]}" may be times. If they are, call them '
                "start and end (or duration), in seconds. If not, remove one of them.",
            )


def _rough_seconds(cell: str) -> float:
    return sum(to_number(part) * 60**power for power, part in enumerate(reversed(cell.split(":"))))


def confidence_column(table: Table, rows: Rows) -> int | None:
    """A column such as Score counts only if it holds fractions from 0 to 1."""
    if (at := table.find(["confidence"])) is not None:
        return at
    if (at := table.find(_SCORES)) is None or table.keys[at].startswith("conf"):
        return at
    values = [to_number(cells[at]) for _, cells in rows if is_number(cells[at])]
    return at if any(value % 1 for value in values) and all(0 <= value <= 1 for value in values) else None


def read_confidences(path: Path, cells: Mapping[int, str], from_model: bool) -> dict[int, float]:
    """A model's confidence on each line that has a cell, from 0 to 1, or NaN where it is missing.

    It is empty if the cells are a person's grades, such as 1 to 5 or "sure".
    """
    given = {line: cell.removesuffix("%").strip() for line, cell in cells.items() if not is_missing(cell)}
    values = {line: to_number(cell) for line, cell in given.items() if is_number(cell)}
    has_sign = {line for line, cell in cells.items() if cell.endswith("%")}
    above_one = [line for line, value in values.items() if value > 1 and line not in has_sign]
    is_grades = above_one and all(value.is_integer() and value <= _MOST_GRADE for value in values.values())
    if not from_model and (is_grades or 2 * len(values) <= len(given)):
        return {}
    in_percent = len(above_one) > sum(0 < value < 1 for value in values.values())
    confidences = {line: math.nan for line, cell in cells.items() if cell}
    for line in given:
        confidences[line] = values.get(line, -1) / (100 if in_percent or line in has_sign else 1)
        if not 0 <= confidences[line] <= 1:
            message = f'the confidence is "{cells[line]}". Give all from 0 to 1, or all as percentages.'
            raise fault(path, line, message)
    return confidences


def verdict_column(table: Table, rows: Rows) -> int | None:
    """A column in which a person says yes or no to each row."""
    at = table.find(VERDICT)
    answers = set() if at is None else {cells[at].lower() for _, cells in rows if not is_missing(cells[at])}
    return at if answers and answers <= {*YES, *NO} else None
