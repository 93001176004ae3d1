"""The core's own frames of each event: the denoised level of each band, which pooling otherwise sums up."""

import ctypes
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.binding import Event, Stream
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.train.features import extraction
from pondear.train.features.corpus import Corpus
from pondear.train.fit.folds import Indices


class Runs(NamedTuple):
    """The frames of many events, end to end."""

    levels: NDArray[np.uint8]  # [frames, bands]
    first: Indices  # of each event
    length: Indices

    @classmethod
    def of(cls, events: Sequence[NDArray[np.uint8]], bands: int) -> "Runs":
        length = np.array([len(event) for event in events], np.intp)
        return cls(
            np.concatenate([np.zeros((0, bands), np.uint8), *events]), length.cumsum() - length, length
        )


class Frames(NamedTuple):
    """In the order of a feature_set's `heard`, and of its `examples` that are not synthetic."""

    heard: Runs
    examples: Runs


def listen(front_end: FrontEnd, blocks: Iterable[NDArray[np.int16]]) -> extraction.Events:
    """As `extraction.listen`, but an event's features are its frames, [frames, bands].

    The core keeps only its latest frame, so it is given one hop at a time.
    """
    stream, hop, bands = Stream(front_end), front_end.hop, front_end.bands
    node, events, runs = stream.node, list[Event](), []
    held: list[tuple[int, bytes]] = []  # each frame's first sample, and its levels

    def close(event: Event) -> None:
        inside = [levels for start, levels in held if event.start <= start <= event.end - front_end.frame]
        runs.append(np.frombuffer(b"".join(inside) or bytes(bands), np.uint8).reshape(-1, bands))
        events.append(event)
        held.clear()

    for block in blocks:
        for first in range(0, len(block), hop):
            count, clock = node.frames, node.clock
            closed = stream.push(block[first : first + hop])
            if node.frames != count:
                held.append((clock, ctypes.string_at(node.denoiser.level, bands)))
            for event in closed:
                close(event)
    for event in stream.flush():
        close(event)
    features: NDArray[Any] = np.fromiter(runs, object, len(runs))
    return extraction.Events(features, np.array([(e.start, e.end) for e in events], np.int64).reshape(-1, 2))


def hear_frames(corpus: Corpus, front_end: FrontEnd) -> Frames:
    """Hears the corpus again, with the same augmented copies as the trainer made."""
    extractions = corpus.extractions(front_end, "Reading frames", listen)
    return Frames(
        Runs.of([run for each in extractions for run in each.events.features], front_end.bands),
        Runs.of([run for each in extractions for run in each.lessons.features], front_end.bands),
    )
