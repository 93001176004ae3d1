"""The headings that a table of labels may have, and the columns of times, confidences and verdicts."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from pondear.recordings.labels.tables import (
    Numbers,
    Table,
    fault,
    is_missing,
    is_number,
    is_seconds,
    to_number,
)

NumberedRows = Sequence[tuple[int, list[str]]]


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
    *("begintimes", "starts", "start", "startsec", "startseconds", "starttime", "starttimes", "starttimesec"),
    *("begin", "begintime", "onset", "onsets", "tmin"),
)
END = (
    *("endtimes", "ends", "end", "endsec", "endseconds", "endtime", "endtimesec"),
    *("stop", "stoptime", "offset", "offsets", "tmax"),
)
DURATION = ("deltatimes", "duration", "durations", "durationsec", "length")
CONFIDENCE = ("confidence", "conf", "probability", "prob", "score")
SITE = ("site", "sitename", "siteid", "pond", "location", "station")
KNOWN = frozenset([*FILE, *LABEL, *START, *END, "group", "fold", "selection", "confidence"])
VERDICT = ("correct", "valid", "validation", "truepositive", "present", "presence", "keep", "include")
YES = ("yes", "y", "true", "t", "1", "1.0", "x", "correct", "valid", "present")
NO = ("no", "n", "false", "f", "0", "0.0", "incorrect", "wrong", "invalid", "absent")

RAVEN_OWN = re.compile(
    r"selection|view|channel|notes?|comments?|(begin|end|delta|low|high|file|peak|avg|max).*|"
)
_NOT_A_TIME = re.compile(
    r"freq|hz|^f(min|max)|lat|lon|east|north|^[xy]?$|id$|year|month|day|rate|temp|elev|db$|unnamed"
)
_TIME_WORD = re.compile("time|sec|start|begin|from|pos|^t.?$")
_MOST_GRADE = 10


def time_columns(table: Table) -> tuple[int, int] | None:
    """Finds the start's column, and the end's or the duration's."""
    if table.find(START) is None and table.find(END) is None:
        return None
    fix = "Give both start and end, in seconds."
    return table.require(START, "start column", fix), table.require(END + DURATION, "end column", fix)


def refuse_unnamed_times(
    table: Table, rows: NumberedRows, unused: Collection[int], files_repeat: bool
) -> None:
    """Asks about two unknown columns that could be a start and an end, since without them a row labels its file."""
    for one, other in pairwise(range(len(table.keys))):
        if not all(at in unused and not _NOT_A_TIME.search(table.keys[at]) for at in (one, other)):
            continue
        pairs = [(cells[one], cells[other]) for _, cells in rows if not is_missing(cells[one])]
        if pairs and all(is_seconds(cell) for pair in pairs for cell in pair):
            times = [[Numbers(table.path).seconds(cell, 0, "") for cell in pair] for pair in pairs]
            rises = table.keys[other] in DURATION or all(0 <= start < end for start, end in times)
            # Whole numbers on one row for each file are more often counts or codes.
            has_fractions = any(value % 1 for pair in times for value in pair)
            if rises and (files_repeat or has_fractions or _TIME_WORD.search(table.keys[one])):
                raise table.fault(
                    f'"{table.header[one]}" and "{table.header[other]}" may be times. If they are, call them '
                    "start and end (or duration), in seconds. If not, remove one of them."
                )


def read_confidences(path: Path, cells: Mapping[int, str], from_model: bool) -> dict[int, float]:
    """Reads a model's confidence from each line that has a cell, as 0 to 1, or NaN where it is missing.

    The result is empty if the cells are a person's grades, such as 1 to 5 or "sure".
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


def verdict_column(table: Table, rows: NumberedRows) -> int | None:
    """Finds the column in which a person says yes or no to each row."""
    at = table.find(VERDICT)
    answers = set() if at is None else {cells[at].lower() for _, cells in rows if not is_missing(cells[at])}
    return at if answers and answers <= {*YES, *NO} else None
