"""The folder's labels.csv, which is the user's to edit. Rows are added in its own layout, and the rest is kept."""

from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from pondear.node_runtime.files import replacing
from pondear.recordings.labels import columns
from pondear.recordings.labels.credits import attribution_columns
from pondear.recordings.labels.editing import NEW_ROW, edit_table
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
    with replacing(path) as partial:  # with a byte-order mark, which Excel needs
        partial.write_text(",".join(LabelRow._fields) + "\n", "utf-8-sig", newline="")


def add_row(path: Path, row: LabelRow) -> None:
    """Appends a row. The header is read afresh, since the user may edit the table during a run."""
    table = Table(path, columns.KNOWN)
    if lacking := [name for name, at in zip(row._fields, _places(table), strict=True) if at is None]:
        edit_table(table, [(table.header_line, dict(enumerate(lacking, len(table.header))))])
        table = Table(path, columns.KNOWN)
    # Reversed, since a column of names can be the labels too.
    pairs = zip(reversed(_places(table)), reversed(row), strict=True)
    edit_table(table, [(NEW_ROW, {at: cell for at, cell in pairs if at is not None})])


def remove_rows(path: Path, key: str, label: str) -> None:
    unwanted = [line for line, row in read_rows(path).items() if (row.key, row.label) == (key, label)]
    edit_table(Table(path, columns.KNOWN), [(line, None) for line in unwanted])


def _places(table: Table) -> list[int | None]:
    fix = "Name it, or collect into another folder."
    file_at = table.require(columns.FILE, 'column "file"', fix)
    label_at = table.require(columns.LABEL, 'column "label"', fix)
    return [file_at, label_at, table.find(["group"]), *attribution_columns(table)]
