"""Changes cells in a user's table, and keeps the form in which it was saved."""

import codecs
import csv
import io
from collections.abc import Mapping, Sequence

from pondear.node_runtime.files import replacing
from pondear.node_runtime.spreadsheet import to_cell
from pondear.recordings.labels.tables import Table

NEW_ROW = 0  # in place of a line's number
# A line's number, and its new cells by column. With None for those, its row is deleted.
Edit = tuple[int, Mapping[int, str | float] | None]


def edit_table(table: Table, edits: Sequence[Edit]) -> None:
    """Rewrites the file with these edits, in its own separator and line ends. The other lines stay as they are."""
    content, separator = table.path.read_bytes(), table.separator
    old = content.decode("utf-8-sig")
    ending, decimal = "\r\n" if "\r\n" in old else "\n", "," if separator == ";" else "."
    lines = io.StringIO(old if old.endswith(("\n", "\r")) else old + ending, newline="").readlines()

    def line_of(row: list[str], cells: Mapping[int, str | float]) -> str:
        row += [""] * (max(len(table.header), max(cells, default=0) + 1) - len(row))
        for at, value in cells.items():
            row[at] = to_cell(value) if isinstance(value, str) else str(round(value, 6)).replace(".", decimal)
        csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending).writerow(row)
        return text.getvalue()

    for line, cells in edits:
        if line == NEW_ROW:
            lines.append(line_of([], cells or {}))
            continue
        reader = csv.reader(lines[line - 1 :], delimiter=separator, skipinitialspace=True)
        row, length = next(reader), reader.line_num  # a cell may hold line breaks
        changed = "" if cells is None else line_of(row, cells)
        lines[line - 1 : line - 1 + length] = [changed] + [""] * (length - 1)
    text = "".join(lines)
    # Without a byte-order mark, Excel garbles accents.
    has_mark = content.startswith(codecs.BOM_UTF8) or (old.isascii() and not text.isascii())
    with replacing(table.path) as partial:
        partial.write_bytes(text.encode("utf-8-sig" if has_mark else "utf-8"))
