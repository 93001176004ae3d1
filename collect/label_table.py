"""The folder's labels.csv, which is the user's to edit. Rows are added in its own layout, and the rest is kept."""

import csv
import io
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from pondear.node_runtime.files import replacing
from pondear.node_runtime.spreadsheet import to_cell
from pondear.recordings.labels import columns
from pondear.recordings.labels.credits import attribution_columns
from pondear.recordings.labels.names import tidy
from pondear.recordings.labels.tables import Table


class LabelRow(NamedTuple):
    file: str
    label: str
    group: str
    scientific_name: str
    common_name: str
    licence: str
    credit: str
    url: str

    @property
    def key(self) -> str:
        """The name of its file, which stays the same when that is moved or converted."""
        return _stem(self.file)


@cache
def _stem(file: str) -> str:
    return PureWindowsPath(file).stem  # which takes either slash


def read_rows(path: Path) -> dict[int, LabelRow]:
    """Reads the rows, each under the number of its line."""
    table = Table(path, columns.KNOWN)
    places = _places(table)
    return {
        line: LabelRow(*("" if at is None else tidy(cells[at]) for at in places))
        for line, cells in table.rows()
    }


def create(path: Path) -> None:
    _rewrite(path, [",".join(LabelRow._fields).encode("utf-8-sig"), b"\n"])  # Excel needs the byte-order mark


def add_row(path: Path, row: LabelRow) -> None:
    """Appends a row. The header is read afresh, since the user may edit the table during a run."""
    table = Table(path, columns.KNOWN)
    if lacking := [name for name, at in zip(row._fields, _places(table), strict=True) if at is None]:
        _add_columns(table, lacking)
        table = Table(path, columns.KNOWN)
    # Reversed, since a column of names can be the labels too.
    cells = dict(zip(reversed(_places(table)), reversed(row), strict=True))
    content, added = path.read_bytes(), io.StringIO()
    ending = "\r\n" if b"\r\n" in content else "\n"
    added.write("" if content.endswith((b"\n", b"\r")) else ending)
    writer = csv.writer(added, delimiter=table.separator, lineterminator=ending)
    writer.writerow(to_cell(cells.get(at, "")) for at in range(len(table.header)))
    _rewrite(path, [content, added.getvalue().encode()])  # a row that was cut short would invent a class


def remove_rows(path: Path, key: str, label: str) -> None:
    unwanted = {line for line, row in read_rows(path).items() if (row.key, row.label) == (key, label)}
    lines = path.read_bytes().splitlines(keepends=True)
    _rewrite(path, (text for line, text in enumerate(lines, 1) if line not in unwanted))


def _add_columns(table: Table, names: list[str]) -> None:
    lines = table.path.read_bytes().splitlines(keepends=True)
    header = lines[table.header_line - 1].decode()
    widened = table.separator.join([header.rstrip(f"{table.separator}\r\n"), *names])
    lines[table.header_line - 1] = (widened + header[len(header.rstrip("\r\n")) :]).encode()
    _rewrite(table.path, lines)


def _rewrite(path: Path, lines: Iterable[bytes]) -> None:
    with replacing(path) as partial:
        partial.write_bytes(b"".join(lines))


def _places(table: Table) -> list[int | None]:
    fix = "Name it, or collect into another folder."
    file_at = table.require(columns.FILE, 'column "file"', fix)
    label_at = table.require(columns.LABEL, 'column "label"', fix)
    return [file_at, label_at, table.find(["group"]), *attribution_columns(table)]
