"""The core's own frames of each event: the denoised level of each band, which pooling otherwise sums up."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.binding import Event, Frame, Stream
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.results.events import Events
from pondear.train.features.corpus import Corpus
from pondear.train.features.settings import Settings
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
    """The frames of a feature set's `events`, and of its `examples` that are not synthetic, in their order."""

    events: Runs
    examples: Runs


def listen(front_end: FrontEnd, blocks: Iterable[NDArray[np.int16]]) -> Events:
    """Finds events as `find_events` does, but gives each one's frames, [frames, bands], as its features."""
    frames: list[Frame] = []
    stream, events, runs = Stream(front_end, frames), list[Event](), []

    def collect(closed: list[Event]) -> None:
        for event in closed:
            last_start = event.end - front_end.frame
            count = bisect_right(frames, last_start, key=lambda frame: frame.start)
            levels = b"".join(frame.levels for frame in frames[:count] if frame.start >= event.start)
            runs.append(
                np.frombuffer(levels or bytes(front_end.bands), np.uint8).reshape(-1, front_end.bands)
            )
            events.append(event)
            del frames[:count]

    for block in blocks:
        collect(stream.push(block))
    collect(stream.flush())
    features: NDArray[Any] = np.fromiter(runs, object, len(runs))
    spans = np.array([(event.start, event.end) for event in events], np.int64).reshape(-1, 2)
    return Events(spans, features, audible=np.ones(len(spans), bool))


def extract_frames(corpus: Corpus, settings: Settings) -> Frames:
    """Reads the corpus again, with the same augmented copies as the trainer made."""
    extractions = corpus.extractions(settings, "Reading frames", listen)
    bands = settings.front_end.bands
    return Frames(
        Runs.of([run for each in extractions for run in each.events.features], bands),
        Runs.of([run for each in extractions for run in each.examples.features], bands),
    )
