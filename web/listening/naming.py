"""Reads the species' names that a listener types."""

import re
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import BACKGROUND
from pondear.node_runtime.model.names import name_key
from pondear.recordings.labels.names import tidy
from pondear.web.selection import Choice

_SEPARATORS = re.compile(r"[,;+]")
_LONGEST_NAME = 60  # bytes, as it becomes a folder's
_MOST_NAMES, _MOST_CANDIDATES = 20, 6


class NameMatch(NamedTuple):
    """What one typed name is taken for. With no `label`, the listener must choose, or add it as new."""

    typed: str
    label: str | None
    name: str | None
    candidates: list[dict[str, str]]


def match_names(text: str, chosen: Choice) -> list[NameMatch]:
    """Splits a text at its commas, unless it is one species' name as a whole."""
    is_one = text.strip() in (*chosen.all_species, *map(chosen.name, chosen.all_species))
    parts = [text] if is_one else _SEPARATORS.split(text)[:_MOST_NAMES]
    return [_match_name(part.strip(), chosen) for part in parts if part.strip()]


def _match_name(typed: str, chosen: Choice) -> NameMatch:
    """Matches a typed name to a species. A part of a name is enough if only one species has it."""
    matcher, key = chosen.matcher, name_key(typed)
    found = matcher.matches(typed) or [
        label for label in chosen.all_species if any(key in name_key(name) for name in matcher.names(label))
    ]
    if len(found) == 1:
        return NameMatch(typed, found[0], chosen.name(found[0]), [])
    labels = (found or matcher.suggest(typed))[:_MOST_CANDIDATES]
    return NameMatch(typed, None, None, [{"label": label, "name": chosen.name(label)} for label in labels])


def new_label(typed: str, chosen: Choice) -> str:
    """Makes the label of a species that the listener adds."""
    name = tidy(typed)
    if not (name.isprintable() and 0 < len(name.encode()) <= _LONGEST_NAME) or _SEPARATORS.search(name):
        raise PondearError(f"Give the species a name of up to {_LONGEST_NAME} letters, with no comma.")
    if name_key(name) == BACKGROUND:
        raise PondearError("Background is no species. Answer “Nothing calls”.")
    return chosen.matcher.find(name) or name
