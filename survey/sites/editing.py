"""Writes cells into sites.csv, and keeps the form in which its user saved it."""

import csv
import io
from collections.abc import Sequence

from pondear.node_runtime.spreadsheet import to_cell
from pondear.recordings.labels.tables import Table
from pondear.survey.sites.rows import COLUMNS

RowCells = dict[str, str | float]  # by column


def edited(table: Table | None, changes: Sequence[tuple[int, RowCells]]) -> bytes:
    """Gives the file with these cells on these lines, in its own separator, order of columns and line ends.

    Cells for line 0 make a new row.
    """
    old = table.path.read_bytes().decode() if table else ",".join(COLUMNS) + "\n"
    lines = io.StringIO(old, newline="").readlines()
    separator, ending = table.separator if table else ",", "\r\n" if "\r\n" in old else "\n"
    columns = {name: table.find(keys) if table else at for at, (name, keys) in enumerate(COLUMNS.items())}
    width, decimal = len(table.header) if table else len(COLUMNS), "," if separator == ";" else "."

    def written(value: str | float) -> str:
        return to_cell(value) if isinstance(value, str) else str(round(value, 6)).replace(".", decimal)

    def line_of(row: list[str], cells: RowCells) -> str:
        row += [""] * (width - len(row))
        for name, value in cells.items():
            if (at := columns[name]) is not None:
                row[at] = written(value)
        csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending).writerow(row)
        return text.getvalue()

    for line, cells in changes:
        if line:
            reader = csv.reader(lines[line - 1 :], delimiter=separator, skipinitialspace=True)
            changed = line_of(next(reader), cells)
            lines[line - 1 : line - 1 + reader.line_num] = [changed] + [""] * (reader.line_num - 1)
    lines.append("" if "".join(lines).endswith(("\n", "\r")) else ending)
    text = "".join([*lines, *(line_of([], cells) for line, cells in changes if not line)])
    needs_mark = old.isascii() and not text.isascii()  # without it, Excel garbles accents
    return text.encode("utf-8-sig" if needs_mark else "utf-8")
