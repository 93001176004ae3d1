"""What the listening desk needs of its clips, be they a season's or a folder's."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from pondear.survey.verdicts import Chosen, Finding
from pondear.web.selection import Choice, Query


class Question(NamedTuple):
    """Is the species `label` in the clip with this key? With an empty label: what is in it?"""

    clip: str
    label: str
    note: str = ""  # why it is asked

    @property
    def id(self) -> str:
        return f"{self.clip} {self.label}"


class Queue(NamedTuple):
    """An order in which to ask. Its functions run within a request, so they can read `current.selection()`."""

    title: str
    purpose: str  # a sentence for the listener
    questions: Callable[[], Iterable[Question]]  # the open ones, best first; only a few are taken at a time
    left: Callable[[], int] | None = None  # a queue with a count gets a button above the desk
    chosen: Chosen = Chosen.BROWSED  # kept with each verdict, so that a fair sample can be told from others
    stays: bool = False  # whether Yes and No stay on the clip, until all its species have been named
    is_slow: bool = False  # whether the page goes on to a prepared clip, and only then asks for more
    is_occasional: bool = False  # whether its button is hidden while it is empty


class ClipContext(NamedTuple):
    """What is shown around a clip."""

    place: str
    about: str
    detected: Sequence[str] = ()  # other species that the model names in it
    alternatives: Sequence[tuple[str, str]] = ()  # the key and the time of each clip of the same presence
    links: Sequence[tuple[str, str]] = ()  # words and addresses


class SavedVerdict(NamedTuple):
    """One verdict that has not been undone."""

    id: int
    made: float | None  # None for one from pondear 0.2.0
    person: str
    question: Question
    finding: Finding


class ClipSource(Protocol):
    """Gives the desk its clips and takes its verdicts. A key that it does not have raises `UnknownClip`."""

    queues: Mapping[str, Queue]  # by their names in the address; the first is the usual one

    def choose(self, query: Query) -> Choice: ...

    def context(self, question: Question) -> ClipContext: ...

    def audio(self, question: Question) -> Path: ...

    def finding(self, clip: str) -> Finding | None:
        """Adds up the verdicts on a clip."""

    def verdicts_on(self, clip: str) -> list[SavedVerdict]:
        """Lists the verdicts on a clip that stand, the oldest first."""

    def last_verdict(self, person: str) -> SavedVerdict | None: ...

    def judge(self, question: Question, finding: Finding, person: str, chosen: Chosen) -> None: ...

    def undo(self, verdict: SavedVerdict, person: str) -> None: ...

    def confirmed_clips(self, label: str) -> Iterable[Question]: ...

    def best_clips(self, label: str) -> Iterable[Question]:
        """Lists those of which the model is surest, and which nobody has checked."""


class UnknownClip(LookupError):
    """The clip was withdrawn or moved after the page was opened."""


def is_answered(finding: Finding | None, label: str) -> bool:
    return bool(finding and (finding.complete or label in finding.named or not label))
