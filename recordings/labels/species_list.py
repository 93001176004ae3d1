"""Reads a list of species: a name a line, or a table with columns of names."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError, Reporter, some_of
from pondear.node_runtime.model.names import NameMatcher, name_key
from pondear.recordings.audio.discovery import check_exists
from pondear.recordings.labels.names import column_key, tidy
from pondear.recordings.labels.tables import fault, is_missing, lines

_HEADING = re.compile(
    r"(species|taxon)?(common|english|scientific|sci|latin|vernacular)?(species|label|taxon|taxa)?(name)?s?"
)
_BULLET = re.compile(r"^([-*\u2022]|\d+[.)])\s+")
_COMMENT = re.compile(r'^[\s"]*#\s*(?![\s,;|]|N/A)|\s#\s')
_SCIENTIFIC = re.compile(r"[A-Z][a-z]+ (?!\w*(frog|toad))[a-z]{3,}( [a-z]{3,})?")
_BIRDNET = re.compile(r"([A-Z][a-z]+(?: [a-z-]+)+)_(.+)")
_MOST_LINES = 100_000
_MOST_CELLS = 1000
_MOST_COMPARED = 2000  # unknown names that are searched for slips; a longer list was not typed


class ListedNames(NamedTuple):
    line: int
    names: list[str]
    is_one_species: bool  # the names are known to be those of one species, the scientific one first


def read_list(path: Path) -> list[ListedNames]:
    """Reads the names on each line. Under a header, only the columns of names are read."""
    rows = list(_rows(path))
    for at, (_, header) in enumerate(rows):
        if columns := _name_columns(header):
            below = [(line, cells + [""] * len(header)) for line, cells in rows[at + 1 :] if cells != header]
            if sum(map(bool, header)) > 1:
                named = [(line, _row_names(cells, columns)) for line, cells in below]
                return [ListedNames(line, names, True) for line, names in named if names]
            rows = [row for row in rows[at + 1 :] if row[1] != header]
            break
    return [_without_header(line, [cell for cell in cells if _is_name(cell)]) for line, cells in rows]


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yields each line's number and cells, under any usual separator. Comments and empty lines are left out."""
    check_exists(path)
    if path.is_dir() or path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise PondearError(f'{path} is not a text file. Give a name a line, or save a sheet as "CSV UTF-8".')
    for line, whole in enumerate(lines(path), 1):
        if line > _MOST_LINES:
            raise PondearError(f"{path} has more than {_MOST_LINES:,} lines. Give a list of species.")
        text = _BULLET.sub("", _COMMENT.split(whole[: csv.field_size_limit()], maxsplit=1)[0].strip(" \n"))
        unquoted = re.sub(r'"[^"]*"|\([^()]*\)', "", text)
        separator = next((mark for mark in "\t;|," if mark in unquoted), "\t")
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
        if len(cells) > _MOST_CELLS:
            raise fault(path, line, f"there are more than {_MOST_CELLS:,} cells. Give a name a line.")
        cells = ["" if is_missing(cell) else cell for cell in map(tidy, cells)]
        if any(map(_is_name, cells)) and text != "sep=;":
            yield line, cells


def _is_name(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def _name_columns(header: list[str]) -> list[tuple[int, ...]]:
    """Finds the columns that hold a name, the scientific one first. A genus and a species hold one between them."""
    keys = [column_key(cell) for cell in header]
    named = [at for at, key in enumerate(keys) if len(key) > 3 and _HEADING.fullmatch(key)]
    named.sort(key=lambda at: re.search("sci|latin", keys[at]) is None)
    if "genus" in keys and "species" in keys:
        pair = keys.index("genus"), keys.index("species")
        return [pair, *((at,) for at in named if at not in pair)]
    return [(at,) for at in named]


def _row_names(cells: list[str], columns: list[tuple[int, ...]]) -> list[str]:
    parts = [[cells[at] for at in column] for column in columns]
    names = [" ".join(part) if part[-1].islower() else part[-1] for part in parts]  # an epithet is lower case
    return list(dict.fromkeys(filter(_is_name, names)))


def _without_header(line: int, names: list[str]) -> ListedNames:
    if len(names) == 1 and (both := _BIRDNET.fullmatch(names[0])):
        return ListedNames(line, list(both.groups()), True)
    return ListedNames(line, names, len(names) == 1)


def read_species(path: Path, matcher: NameMatcher, report: Reporter) -> list[str]:
    """Lists the model's labels that the file names. A name that may mean a class that is left out stops the run."""
    chosen: set[str] = set()
    unmatched: list[ListedNames] = []
    listed = read_list(path)
    for row in listed:
        labels = {name: matcher.find(name) for name in row.names}
        found = set(filter(None, labels.values()))
        if not found and len(row.names) == 2 and (label := matcher.find(", ".join(row.names))):  # Frog, Wood
            chosen.add(label)
            continue
        chosen |= found
        others = [name for name, label in labels.items() if not label]
        is_described = found and (row.is_one_species or (len(found) == 1 and len(listed) > 1))
        if others and not is_described:
            unmatched.append(row._replace(names=others))
    for row in unmatched[:_MOST_COMPARED]:
        _refuse_doubt(path, row, matcher, chosen)
    if not chosen:
        raise PondearError(f"{path} names none of the model's species. It has: {', '.join(matcher.labels)}.")
    lacking = [name for row in unmatched for name in (row.names[:1] if row.is_one_species else row.names)]
    if lacking := list({name_key(name): name for name in lacking}.values()):
        quoted = [f'"{name}"' for name in lacking]
        report(f"{path}: the model has no {some_of(quoted)}.")
    return [label for label in matcher.labels if label in chosen]


def _refuse_doubt(path: Path, row: ListedNames, matcher: NameMatcher, chosen: set[str]) -> None:
    """Refuses a name that is like a class which the list leaves out, unless a scientific name rules that out."""
    suggested = {name: matcher.suggest(name) for name in row.names}
    is_other = any(_SCIENTIFIC.fullmatch(name) and not close for name, close in suggested.items())
    for name, close in suggested.items():
        left_out = [label for label in close if label not in chosen]
        if left_out := [label for label in left_out if not (is_other and matcher.has_scientific_name(label))]:
            either = " or ".join(f'"{label}"' for label in left_out)
            fix = f"Write {either} if you mean that, or else delete the name."
            raise fault(path, row.line, f'the model has no "{name}". {fix}')
