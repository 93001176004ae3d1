"""Finds a typical call of a species. A model holds no audio, so it comes from the user's own recordings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from pondear.gateway.review.checked import CheckedClips
from pondear.gateway.review.items import Evidence
from pondear.gateway.review.media import Excerpt, excerpt_around, loudest_excerpt, whole_clip
from pondear.node_runtime.errors import PondearError
from pondear.recordings.labels.dataset import load
from pondear.recordings.labels.names import label_key
from pondear.recordings.labels.records import AudioSet, Recording

MOST = 8  # for one species


class Example(NamedTuple):
    origin: str  # in words, so that the listener knows how far to trust it
    path: Path
    span: tuple[float, float] | None = None  # a marked call
    is_clip: bool = True

    def excerpt(self) -> Excerpt:
        if self.span:
            return excerpt_around(self.path, *self.span)
        return whole_clip(self.path) if self.is_clip else loudest_excerpt(self.path)


def _labelled(data: Sequence[Path]) -> dict[str, list[Example]]:
    """By the key of each species. Recordings of that species alone come first."""
    found = load(data)
    if not isinstance(found, AudioSet):
        raise PondearError("--examples takes labelled recordings, and this is a table of features.")
    examples = defaultdict(list)
    for recording in sorted(found.recordings, key=lambda each: (each.model_labelled, len(set(each.labels)))):
        for label in set(recording.labels):
            examples[label_key(label)].append(_example(recording, label))
    return examples


def _example(recording: Recording, label: str) -> Example:
    span = next(((span.start, span.end) for span in recording.spans if span.label == label), None)
    origin = f"{'Model-labelled, from' if recording.model_labelled else 'From'} your {recording.path.name}"
    return Example(origin, recording.path, span, is_clip=False)


class Examples:
    """From labelled recordings if there are any, then from checked clips, and then from the model's best."""

    def __init__(self, data: Sequence[Path], checked: CheckedClips, evidence: Evidence) -> None:
        self._labelled = _labelled(data) if data else {}
        self._checked, self._evidence = checked, evidence

    def of(self, species: str, besides: Path | None) -> Iterator[Example]:
        """`besides` is the clip in question, which is no example for itself."""
        found = chain(
            self._labelled.get(label_key(species), ()),
            (Example("A clip that you confirmed", file) for file in self._checked.examples(species)),
            (
                Example("The model's best clip; nobody has checked it", file)
                for file in self._evidence.best_clips(species)
            ),
        )
        return islice((each for each in found if each.path != besides and each.path.is_file()), MOST)
