"""Writes CSV, and keeps its text from being run as a formula when it is opened in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

CsvRows = Iterator[Sequence[object]]
# Apostrophes already in front are matched too, so that `from_cell` can undo `to_cell` for any text.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def to_cell(text: str) -> str:
    """Puts an apostrophe before text that starts as a formula does. Not for numbers: it would mark -1."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    """Returns the text that `to_cell` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def as_csv(rows: CsvRows) -> Iterator[str]:
    """Yields the text of a table in pieces, none of them empty."""
    while some := list(islice(rows, 1000)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(some)
        yield text.getvalue()
