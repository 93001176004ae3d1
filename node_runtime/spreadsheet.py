"""Keeps text from being run as a formula when a CSV file is opened in a spreadsheet."""

import re

# Apostrophes already in front are matched too, so that `from_cell` can undo `to_cell` for any text.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def to_cell(text: str) -> str:
    """Puts an apostrophe before text that starts as a formula does. Not for numbers: it would mark -1."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    """The text that `to_cell` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
