"""Reads tables of ready-made features, and keeps identifiers out of them."""

import math
import re
from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import MAX_INPUTS
from pondear.recordings.labels.columns import LABEL
from pondear.recordings.labels.grouping import check_folds, group_folds, joined_groups
from pondear.recordings.labels.names import class_names, column_key, spellings, without_decimals
from pondear.recordings.labels.records import FeatureTable
from pondear.recordings.labels.tables import Table, is_missing, is_number

_SAMPLE_ROWS = 1000
_GROUP = ("group", "recording", "file", "filename")
_IDENTIFIER = re.compile(
    r"(record|recording|rec|file|clip|site|group|individual|speaker|subject|sample|row|index|selection)"
    r"(id|no|num|number)?|id|no|unnamed\d*|"
)
_ID_WORD = re.compile(r"(^|[^A-Za-z])[Ii][Dd]($|[^A-Za-z])|[a-z]I[Dd]$")


def read_features(tables: Sequence[Table], label: str | None, group: str | None) -> FeatureTable:
    """Joins tables that have the same feature columns. Identical rows share a group and a fold."""
    parts = [_read(table, label, group) for table in tables]
    keys = [[column_key(name) for name in part.columns] for part in parts]
    for table, own in zip(tables, keys, strict=True):
        if sorted(own) != sorted(keys[0]):
            raise PondearError(
                f"{table.path} and {tables[0].path} have different features. Give them the same columns."
            )
    values = np.concatenate(
        [
            part.values if own == keys[0] else part.values[:, [own.index(key) for key in keys[0]]]
            for part, own in zip(parts, keys, strict=True)
        ]
    )
    notes = [note for part in parts for note in part.notes]
    labels = [name for part in parts for name in part.labels]
    classes = class_names(labels, notes)
    groups = _unify_spellings([name for part in parts for name in part.groups])
    groups = [name or f"row {row}" for row, name in enumerate(groups, 1)]
    folds = _unify_spellings([fold for part in parts for fold in part.folds or [""] * len(part.labels)])
    if any(folds) and not all(folds):
        raise PondearError("Only some of the tables have a fold column. Give one to all, or to none.")
    check_folds(zip(groups, folds, strict=True))
    firsts = _first_copies(values)
    links = [(row, first) for row, first in enumerate(firsts) if row != first]
    if links:
        notes.append(f"{len(links):,} row(s) repeat another's features, so they share its group.")
    groups = joined_groups(groups, links)
    folds = [fold or "" for fold in group_folds(groups, folds, notes)]
    return FeatureTable(
        parts[0].columns,
        values,
        tuple(classes[name] for name in labels),
        tuple(groups),
        tuple(folds) if any(folds) else None,
        tuple(notes),
    )


def _unify_spellings(names: list[str]) -> list[str]:
    chosen = {name: without_decimals(spelling) for name, spelling in spellings(names).items()}
    return [chosen[name] for name in names]


def _first_copies(values: NDArray[np.float64]) -> list[int]:
    """Finds for each row the first that equals it. Rows of zeros, and coarse features, are equal by chance."""
    seen: dict[bytes, int] = {}
    firsts = [
        seen.setdefault(row.tobytes(), index) if row.any() else index for index, row in enumerate(values)
    ]
    possible_rows = math.prod(len(np.unique(column)) for column in values.T[:64])
    return firsts if possible_rows > 10 * len(seen) else list(range(len(values)))


def _read(table: Table, label: str | None, group: str | None) -> FeatureTable:
    fix = "Name it with --label COLUMN."
    label_at = table.chosen(label, "--label") if label else table.require(LABEL, "column of labels", fix)
    group_at = table.chosen(group, "--group") if group else table.find(_GROUP)
    fold_at = table.find(["fold"])
    roles = [at for at in (label_at, group_at, fold_at) if at is not None]
    sample = [cells for _, cells in islice(table.rows(), _SAMPLE_ROWS)]
    if not sample:
        raise PondearError(f"{table.path} has no rows below its header. Check that it was saved whole.")
    others = [at for at in range(len(table.header)) if at not in roles]
    named_ids = [
        at for at in others if _is_identifier(table.header[at]) and any(cells[at] for cells in sample)
    ]
    numeric = [at for at in others if at not in named_ids and _is_numeric([cells[at] for cells in sample])]
    if not numeric:
        raise PondearError(
            f"{table.path} has neither a file column nor columns of numbers. Its columns are: "
            f'{", ".join(table.header[:20])}. Call the column of recordings "file".'
        )
    if len(numeric) > MAX_INPUTS:
        raise PondearError(
            f"{table.path} has {len(numeric):,} features, and the limit is {MAX_INPUTS:,}. Use fewer."
        )
    text: dict[int, list[str]] = {at: [] for at in roles + named_ids}
    rows = []
    for line, cells in table.rows():
        for at, column in text.items():
            if is_missing(cells[at]) and at in roles:
                raise table.fault(
                    f"{table.header[at]} is {cells[at] or 'empty'}. Fill it in, or delete the row.", line
                )
            column.append(cells[at])
        rows.append(np.array([table.numbers.read(cells[at], line, table.header[at]) for at in numeric]))
    values = np.stack(rows)
    counters = {numeric[index]: [f"{v:.0f}" for v in values[:, index]] for index in _counters(values)}
    ids = {at: text[at] for at in named_ids} | counters
    notes = []
    if not label:
        notes.append(
            f'{table.path}: the labels are in "{table.header[label_at]}". --label names another column.'
        )
    unused = [table.header[at] or "(no name)" for at in others if at not in numeric or at in counters]
    if unused:
        notes.append(f"{table.path}: text and identifiers are not features: {', '.join(unused)}.")
    groups = text[group_at] if group_at is not None else _default_groups(table, ids, notes)
    kept = [index for index, at in enumerate(numeric) if at not in counters]
    return FeatureTable(
        tuple(table.header[numeric[index]] for index in kept),
        values[:, kept],
        tuple(text[label_at]),
        tuple(groups or [""] * len(rows)),
        None if fold_at is None else tuple(text[fold_at]),
        tuple(notes),
    )


def _is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(column_key(name)) or _ID_WORD.search(name))


def _is_numeric(cells: list[str]) -> bool:
    """Whether most cells are numbers. A column with slips still counts, so that they are reported."""
    filled = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_number, filled)) > len(filled)


def _counters(values: NDArray[np.float64]) -> list[int]:
    """Finds the columns of whole numbers that only count up through a table of measurements."""
    whole = (values == np.rint(values)).all(axis=0)
    if whole.all() or len(values) < 20:
        return []
    steps = np.diff(values[:, whole], axis=0)
    counting = (steps >= 0).all(axis=0) & ((steps > 0).sum(axis=0) >= 2)
    return [int(index) for index in np.flatnonzero(whole)[counting]]


def _default_groups(table: Table, ids: dict[int, list[str]], notes: list[str]) -> list[str] | None:
    """Takes the groups from an identifier that rows share, which names their recording."""
    shared = {table.header[at]: column for at, column in ids.items() if 1 < len(set(column)) < len(column)}
    if len(shared) > 1:
        raise PondearError(
            f"{table.path}: any of {', '.join(shared)} could name a row's recording. Choose with --group."
        )
    for name, column in shared.items():
        notes.append(f'{table.path}: rows with the same "{name}" form a group. --group names another column.')
        return column
    notes.append(
        f"{table.path}: each row is its own group. If rows share a recording, scores flatter: use --group."
    )
    return None
