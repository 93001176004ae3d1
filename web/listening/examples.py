"""Finds a typical call of a species. A model holds no audio, so it comes from the user's own recordings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.names import name_key
from pondear.web.listening import sound
from pondear.web.listening.source import ClipSource, Question, UnknownClip

_MOST = 8  # for one species
_MOST_TRIED = 20  # clips of each kind, most of which may lie on cards that are away


class TypicalCall(NamedTuple):
    origin: str  # in words, so that the listener knows how far to trust it
    path: Path
    span: tuple[float, float] | None = None  # a marked call
    is_clip: bool = True

    def excerpt(self) -> sound.Playback:
        if self.span:
            return sound.around(self.path, *self.span)
        return sound.whole_clip(self.path) if self.is_clip else sound.loudest(self.path)


def _labelled(data: Sequence[Path]) -> dict[str, list[TypicalCall]]:
    """Sorts labelled recordings by the key of each species. Those of that species alone come first."""
    from pondear.recordings.labels.dataset import load
    from pondear.recordings.labels.records import AudioSet

    found = load(data)
    if not isinstance(found, AudioSet):
        raise PondearError("--examples takes labelled recordings, and this is a table of features.")
    examples = defaultdict(list)
    for recording in sorted(found.recordings, key=lambda each: (each.model_labelled, len(set(each.labels)))):
        origin = (
            f"{'Model-labelled, from' if recording.model_labelled else 'From'} your {recording.path.name}"
        )
        for label in set(recording.labels):
            span = next(((span.start, span.end) for span in recording.spans if span.label == label), None)
            examples[name_key(label)].append(TypicalCall(origin, recording.path, span, is_clip=False))
    return examples


class TypicalCalls:
    """Offers typical calls: from labelled recordings, then from confirmed clips, and then from the model's best."""

    def __init__(self, data: Sequence[Path] = ()) -> None:
        self._labelled = _labelled(data) if data else {}

    def numbered(
        self, source: ClipSource, asked: Question, number: int, first: Iterable[TypicalCall] = ()
    ) -> TypicalCall | None:
        """Returns the example with this number, going round from `first`. The question's own clip is left out."""
        some = list(islice(chain(first, self._all(source, asked)), number % _MOST + 1))
        return some[number % _MOST % len(some)] if some else None

    def _all(self, source: ClipSource, asked: Question) -> Iterator[TypicalCall]:
        yield from (each for each in self._labelled.get(name_key(asked.label), ()) if each.path.is_file())
        for origin, find in (
            ("A clip that was confirmed by ear", source.confirmed_clips),
            ("The model's best clip; nobody has checked it", source.best_clips),
        ):
            for other in islice(find(asked.label), _MOST_TRIED):
                if other.clip != asked.clip:
                    with suppress(PondearError, UnknownClip):
                        yield TypicalCall(origin, source.audio(other))
