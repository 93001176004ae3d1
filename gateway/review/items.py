"""What the page shows, whether it comes from a survey or from a folder of clips."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

NO = ""  # as what was heard: not the model's species, and no other is named


class Pile(StrEnum):
    TO_CHECK = "to check"
    PRESENT = "present"  # by the rule, and not yet by ear
    CHECKED = "checked"


class Entry(NamedTuple):
    """An item's place in the queues."""

    pile: Pile
    rank: float  # the lowest comes first
    label: str
    site: str


class Clip(NamedTuple):
    key: str
    confidence: float | None
    time: str
    heard: str | None  # a species, NO or background; None until it has a verdict


class Item(NamedTuple):
    """One question: a presence with its best clips, or a single clip."""

    label: str
    place: str
    status: str
    clips: list[Clip]


class Evidence(Protocol):
    """Its methods raise KeyError for an item or a clip that it does not have."""

    entries: dict[str, Entry]  # by the key of each item
    species: list[str]

    def item(self, key: str) -> Item: ...

    def audio(self, key: str, clip: str) -> Path: ...

    def judge(self, key: str, clip: str, heard: str) -> None: ...

    def withdraw(self, key: str) -> None:
        """Forgets the item's verdicts."""

    def best_clips(self, label: str) -> Iterator[Path]:
        """Those of which the model is surest, and which nobody has checked."""

    def problems(self) -> list[str]: ...
