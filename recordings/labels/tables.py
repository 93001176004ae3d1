"""Reads delimited text as people and spreadsheets save it."""

import csv
import math
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.spreadsheet import from_cell
from pondear.recordings.labels.names import column_key
from pondear.recordings.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, MAX_TABLE_BYTES

_SEPARATORS = "\t;|,"  # a tie goes to the earlier, since commas also stand in numbers and names
_HEADER_SEARCH_LINES = 40
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_MISSING = frozenset(["", "na", "<na>", "n/a", "#n/a", "nan", "null", "\\n"])
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.replace("\u2212", "-")) is not None


def to_number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("\u2212", "-"))


def is_seconds(cell: str) -> bool:
    return is_number(cell) or _CLOCK.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or holds what R, pandas, a database or a spreadsheet writes for that."""
    return cell.lower() in _MISSING


def lines(path: Path) -> Iterator[str]:
    """Yields the lines of a user's text file, which must be UTF-8."""
    if (size := path.stat().st_size) > MAX_TABLE_BYTES:
        raise PondearError(
            f"{path} has {size >> 20:,} MB, and the limit is {MAX_TABLE_BYTES >> 20:,}. Use fewer rows."
        )
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError as error:
        raise PondearError(
            f'{path} is not UTF-8 text. Save it as "CSV UTF-8", or as text in UTF-8.'
        ) from error


def fault(path: Path, line: int, message: str) -> PondearError:
    """Makes the error for a line of a user's file."""
    return PondearError(f"{path}, line {line}: {message}")


def split_line(text: str, separator: str) -> list[str]:
    """Splits one line into trimmed cells. If its quotes do not pair up, they are ordinary letters."""
    reader = csv.reader([text.rstrip(" \n")], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells = next(reader, [])
    except csv.Error:
        cells = text.split(separator)
    return [cell.strip() for cell in cells]


class Numbers:
    """Reads one file's numbers, which may have decimal points or decimal commas, but not both."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._first: dict[str, tuple[int, str]] = {}  # where each decimal mark was first met
        self._doubtful: tuple[int, str] | None = None  # the first comma that may part thousands
        self._certain_comma = False

    def read(self, cell: str, line: int, column: str) -> float:
        value = to_number(cell) if is_number(cell) else math.nan
        if not math.isfinite(value):
            found = f'is "{cell}"' if cell else "is empty"
            raise fault(self._path, line, f"{column} {found}, not a number. Correct it, or delete the row.")
        if "." in cell:
            self._first.setdefault(".", (line, cell))
        elif "," in cell:
            self._first.setdefault(",", (line, cell))
            if _MAYBE_THOUSANDS.fullmatch(cell):
                self._doubtful = self._doubtful or (line, cell)
            else:
                self._certain_comma = True
        return value

    def seconds(self, cell: str, line: int, column: str) -> float:
        """Reads seconds, `m:ss` or `h:mm:ss`."""
        if clock := _CLOCK.fullmatch(cell):
            return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + self.read(clock[3], line, column)
        return self.read(cell, line, column)

    def check(self, separator: str) -> None:
        """Refuses a file in which 1,234 could be either number. Call it after the last row."""
        if len(self._first) == 2:
            (line, cell), (other_line, other) = sorted(self._first.values(), reverse=True)
            raise fault(
                self._path,
                line,
                f'"{cell}" and "{other}" on line {other_line} have different marks. '
                "Use one decimal mark, and no thousands separator.",
            )
        if self._doubtful and not self._certain_comma and separator == ",":
            line, cell = self._doubtful
            raise fault(
                self._path, line, f'the comma in "{cell}" may be decimal or part thousands. Write it without.'
            )


class Table:
    """A header, found below any title by the `known` column keys that it holds, and the rows under it."""

    def __init__(self, path: Path, known: Collection[str]) -> None:
        self.path, self.numbers = path, Numbers(path)
        self.header: list[str] = []
        self.separator, self.header_line, best = ",", 0, (0, 0)
        filled = ((n, text) for n, text in enumerate(lines(path), 1) if text.strip(_SEPARATORS + ' \n"'))
        for line, text in islice(filled, _HEADER_SEARCH_LINES):
            for separator in (each for each in _SEPARATORS if each in text):
                if text.count(separator) > 4 * MAX_COLUMNS:
                    raise self._too_wide(text.count(separator) + 1)
                cells = split_line(text, separator)
                words = [cell for cell in cells if cell and not is_number(cell)]
                keys = {column_key(word) for word in words if len(word) < 200}
                if (score := (len(keys.intersection(known)), len(words))) > best:
                    best, self.separator, self.header_line = score, separator, line
                    self.header = [from_cell(cell) for cell in cells]
        while self.header and not self.header[-1]:
            self.header.pop()
        if len(self.header) > MAX_COLUMNS:
            raise self._too_wide(len(self.header))
        self.keys = [column_key(name) for name in self.header]

    def fault(self, message: str, line: int | None = None) -> PondearError:
        """Makes the error for a line, or else for the header."""
        return fault(self.path, line or self.header_line, message)

    def find(self, keys: Iterable[str]) -> int | None:
        """Returns the index of the first of these columns that the table has."""
        for key in filter(set(self.keys).__contains__, keys):
            if self.keys.count(key) > 1:
                name = self.header[self.keys.index(key)]
                raise self.fault(f'two columns are called "{name}". Rename one.')
            return self.keys.index(key)
        return None

    def require(self, keys: Iterable[str], what: str, fix: str) -> int:
        index = self.find(keys)
        if index is None:
            names = self.header if len(self.header) <= 40 else [*self.header[:10], "...", *self.header[-10:]]
            raise self.fault(f"there is no {what}. The columns are: {', '.join(names)}. {fix}")
        return index

    def chosen(self, name: str, option: str) -> int:
        """Finds the column that the user named with an option."""
        return self.require([column_key(name)], f'column "{name}"', f"Give one of them to {option}.")

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yields each row's line and trimmed cells, but no empty row, comment or repeated header."""
        self._check_size()
        width = len(self.header)
        for line, cells in self._parsed():
            is_comment = cells and cells[0].startswith("#") and not any(cells[1:])
            if is_comment or not any(cells) or cells[:width] == self.header:
                continue
            if any(cells[width:]):
                fix = f"Name every column, and put quotes round any cell that holds {self.separator!r}."
                raise self.fault(f"the row has more cells than the header's {width}. {fix}", line)
            yield line, cells[:width] + [""] * (width - len(cells))
        self.numbers.check(self.separator)

    def _check_size(self) -> None:
        """Refuses too many rows before any is parsed."""
        most = min(MAX_ROWS, MAX_CELLS // max(len(self.header), 1))
        surplus = islice(filter(str.strip, lines(self.path)), most + self.header_line, None)
        if self.path.stat().st_size > most and next(surplus, None):
            raise PondearError(f"{self.path} has more than {most:,} rows, the limit at its width. Use fewer.")

    def _parsed(self) -> Iterator[tuple[int, list[str]]]:
        """Yields the rows below the header, each with the number of its first line."""
        below = islice(lines(self.path), self.header_line, None)
        reader = csv.reader(below, delimiter=self.separator, skipinitialspace=True)
        line, separators = self.header_line + 1, len(self.header) - 1
        try:
            for cells in reader:
                last_line = self.header_line + reader.line_num
                if last_line > line and any(cell.count(self.separator) >= separators for cell in cells):
                    raise csv.Error  # an open quote has swallowed whole rows
                yield line, [from_cell(cell.strip()) if "'" in cell else cell.strip() for cell in cells]
                line = last_line + 1
        except csv.Error as error:
            raise self.fault("a quote is not closed. Close or remove it.", line) from error

    def _too_wide(self, columns: int) -> PondearError:
        return PondearError(
            f"{self.path} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Use fewer features."
        )
