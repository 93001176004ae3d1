"""Decides when two labels, groups or column names are the same, however they were typed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import BACKGROUND, MAX_CLASSES

_INVISIBLE = re.compile("[\\x00-\\x08\\x0e-\\x1b\\x7f\\u200b\\ufeff]")
_WORD_JOINER = re.compile(r"(?<=[^\W\d_]{2})[-_'\u2019](?=[^\W\d_])")
_SEPARATOR = re.compile(r"[,;|]")
_NOT_A_SPECIES = re.compile(
    r"noise|other|silence|ambient|none|nothing|nocalls?|negatives?|empty|backgroundnoise|backgrounds"
)
_DOUBT = re.compile(r".*\?|\?.*|unknown|unk|unsure|unidentified|maybe.*")


@lru_cache(4096)
def tidy(text: str) -> str:
    """Makes spaces single, drops what is invisible, and composes accents, which macOS stores apart."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", text).split()))


@lru_cache(4096)
def without_decimals(name: str) -> str:
    """Reads a name such as 1.0, as a program may have saved it, as 1."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", name)


def text_key(text: str) -> str:
    """Gives a key that is equal for names that differ only in case or spacing."""
    return tidy(text).replace(" ", "").casefold()


def label_key(text: str) -> str:
    """Gives a key that is equal for `Fowler's Toad`, `fowlers-toad` and `fowlers_toad`."""
    return _WORD_JOINER.sub("", text_key(text))


@lru_cache(4096)
def column_key(text: str) -> str:
    """Gives a key that is equal for `Begin Time (s)`, `begin_time_s` and `Begin.Time..s.`."""
    return "".join(filter(str.isalnum, text_key(text)))


def spellings(names: Iterable[str], key: Callable[[str], str] = text_key) -> dict[str, str]:
    """Maps each name to the commonest way in which it is written."""
    counts = Counter(names)
    tidied: Counter[str] = Counter()
    for name, count in counts.items():
        tidied[tidy(name)] += count
    chosen = {key(name): name for name in sorted(tidied, key=lambda name: (tidied[name], name))}
    return {name: chosen[key(name)] for name in counts}


def split_label(text: str, alone: Collection[str], is_folder: bool) -> list[str]:
    """Splits a folder's name or a cell into labels. `alone` has the keys of those that stand alone elsewhere.

    `a,b` is two, as in BirdNET. "Frog, Green" is one, unless its parts are classes.
    """
    parts = [part.strip() for part in (text.split(",") if is_folder else _SEPARATOR.split(text))]
    known = [label_key(part.removeprefix("-")) in alone for part in parts]
    is_prose = re.search(r"[,;|] ", text) is not None
    is_list = not is_prose or all(known) or (any(known) and (is_folder or "," not in text))
    return parts if is_list and len(parts) > 1 and all(parts) else [text]


def class_advice(classes: Iterable[str]) -> list[str]:
    """Writes a note for each name that may not be meant as a class."""
    notes = []
    for name in classes:
        if _NOT_A_SPECIES.fullmatch(column_key(name)):
            notes.append(
                f'"{name}" is a class, which a node would transmit. If it stands for the absence of the '
                f'others, call it "{BACKGROUND}".'
            )
        elif _DOUBT.fullmatch(text_key(name)):
            notes.append(f'"{name}" is a class of its own. If it marks doubt, leave its label empty.')
    return notes


def class_names(labels: Iterable[str], notes: list[str]) -> dict[str, str]:
    """Maps each label to its class, and notes those that were joined."""
    classes = {
        label: BACKGROUND if text_key(name) == BACKGROUND else name
        for label, name in spellings(labels, label_key).items()
    }
    if (count := len(set(classes.values()))) > MAX_CLASSES:
        raise PondearError(
            f"The data has {count:,} classes, and the limit is {MAX_CLASSES}. "
            "Check that --label names the right column, or leave out the rarest classes."
        )
    joined = sorted({(tidy(label), name) for label, name in classes.items() if tidy(label) != name})
    notes.extend(f'"{label}" is read as "{name}".' for label, name in joined)
    return classes
