"""Reads the list of species that are expected in a region: a name a line, or a table with a column of them."""

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.recordings.audio.discovery import check_exists
from pondear.recordings.labels.names import column_key, name_key
from pondear.recordings.labels.tables import fault, lines

_SEPARATOR = re.compile(r"[,;|\t]")
_HEADER = re.compile(r"(common|english|scientific|latin)?(species|label|class|taxon)?(name)?s?")
_MISSPELT = 0.92  # as alike as this, a name is a slip of the keyboard and not another species
_MOST_NAMED = 10
_MOST_LINES = 100_000


def read_species(path: Path, labels: Sequence[str], report: Callable[[str], None]) -> list[str]:
    """The model's labels that the file names, whatever their case and punctuation."""
    check_exists(path)
    known = {_key(label): label for label in labels}
    chosen: set[str] = set()
    others: dict[str, int] = {}  # names that the model lacks, and their lines
    for line, text in enumerate(lines(path), 1):
        if line > _MOST_LINES:
            raise PondearError(f"{path} has more than {_MOST_LINES:,} lines. Give a list of species.")
        if text.lstrip().startswith("#"):
            continue
        cells = [cell.strip().strip('"') for cell in _SEPARATOR.split(text)]
        halves = text.split("_", 1)  # BirdNET's lists have the scientific name, and then the common one
        keys = {_key(cell) for cell in (text, *cells)} & known.keys() or {*map(_key, halves)} & known.keys()
        chosen |= {label for label in labels if _key(label) in keys}
        names = [cell for cell in cells if any(map(str.isalpha, cell)) and _key(cell) not in known]
        is_header = any(_HEADER.fullmatch(_key(name)) for name in names)
        if len(keys) != 1 and not is_header:  # beside one species, the other cells only describe it
            others |= dict.fromkeys(names, line)
    unlisted = [key for key, label in known.items() if label not in chosen]
    for name, line in others.items():
        if close := get_close_matches(_key(name), unlisted, 1, _MISSPELT):
            raise fault(
                path, line, f'the model has no "{name}". Write "{known[close[0]]}", or delete the line.'
            )
    if not chosen:
        raise PondearError(f"{path} names none of the model's species. It has: {', '.join(labels)}.")
    if others:
        named = ", ".join(f'"{name}"' for name in list(others)[:_MOST_NAMED])
        more = f" and {len(others) - _MOST_NAMED:,} more" if len(others) > _MOST_NAMED else ""
        report(f"{path}: the model has no {named}{more}.")
    return [label for label in labels if label in chosen]


def _key(name: str) -> str:
    return column_key(name) or name_key(name)
