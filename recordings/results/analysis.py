"""The first pass of `classify` and `survey`: from files to their events, on this machine or a cluster."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.audio import reader
from pondear.recordings.audio.decoder import Decoder
from pondear.recordings.audio.header import Header
from pondear.recordings.audio.levels import in_windows
from pondear.recordings.parallel import prefetched, progress, run_all, worth_sharing
from pondear.recordings.results.effort import Interval
from pondear.recordings.results.events import Events, blank_events, find_events

T = TypeVar("T")

_LONG_SECONDS = 120  # from here on, it pays to decode on a second thread
_WINDOW_SECONDS = 10  # the core is given this much at a time
_DEAD_RANGE = 4  # samples that stay within so few steps for a second carry no signal
_DEAD_SECONDS = 5
_BATCH_SECONDS = 1.0  # a commit waits for the disk, so quick files share one
_SKETCH_MS = 4 * np.arange(768) + np.arange(768) ** 2 // 10  # close together at first, for short files


@dataclass(frozen=True)
class Analysis:
    """What one recording holds. It depends on the file's bytes, the front end and the channel."""

    file: str
    seconds: float = 0.0
    header: Header = field(default_factory=Header)
    events: Events = field(default_factory=partial(blank_events, 0, 0))
    silences: tuple[Interval, ...] = ()  # where the microphone gave no signal
    moved_at: float | None = None  # from here on, a hole in the file has made times early
    expansion: int = 1  # other programs play the file so many times slower
    notes: tuple[str, ...] = ()
    error: str | None = None  # why the file could not be read
    sketch: bytes = b""  # int16 samples at fixed times, by which the same sound is known in another format


def analyse_files(
    front_end: FrontEnd,
    files: Sequence[str],
    channel: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Analysis]:
    """Finds each file's events, and shows the progress. A file that cannot be read gives an `error`.

    The results come as they are ready, so that a long file holds back no other's.
    """
    shared = worth_sharing(files)
    work = partial(_analyse, front_end, Path.cwd(), channel, not (jobs or shared or scheduler))
    finished = run_all(work, files, scheduler=scheduler, jobs=jobs or (None if shared else 1), ordered=False)
    return progress(finished, "Listening", len(files))


def _analyse(
    front_end: FrontEnd, folder: Path, channel: int | None, two_threads: bool, file: str
) -> Analysis:
    """Analyses `file`, which is relative to `folder`, since a worker may have been started elsewhere."""
    rate, monitor = front_end.rate, _Monitor(front_end.rate)
    try:
        decoder = Decoder(folder / file)
        info = decoder.info
        blocks = in_windows(reader.convert(decoder.blocks(channel), rate), _WINDOW_SECONDS * rate)
        if two_threads and info.seconds > _LONG_SECONDS:
            blocks = prefetched(blocks)
        events = find_events(front_end, monitor.watch(blocks))
    except reader.UnreadableAudio as error:
        return Analysis(file, error=error.why)
    except OSError as error:
        return Analysis(file, error=f"{error.strerror}. Check the card or disk.")
    notes = *decoder.notes(), *filter(None, [reader.missing_band(info.rate, front_end.high_hz)])
    dead = () if info.triggered else monitor.silences()
    seconds, moved_at = monitor.samples / rate, decoder.damage.moved_at
    sketch = bytes(monitor.sketch)
    return Analysis(file, seconds, info.header, events, dead, moved_at, info.expansion, notes, None, sketch)


class _Monitor:
    """Counts the samples, takes their sketch, and finds to the second where the microphone gave no signal."""

    def __init__(self, rate: int) -> None:
        self._rate, self.samples = rate, 0
        self.sketch, self._sketched = bytearray(), _SKETCH_MS * rate // 1000
        self._runs: list[list[int]] = []  # first sample, and end

    def watch(self, blocks: Iterable[NDArray[np.int16]]) -> Iterator[NDArray[np.int16]]:
        for block in blocks:
            starts, end = np.arange(0, len(block), self._rate), self.samples + len(block)
            ranges = np.maximum.reduceat(block, starts).astype(np.int32) - np.minimum.reduceat(block, starts)
            for start in (self.samples + starts[ranges <= _DEAD_RANGE]).tolist():
                if not self._runs or self._runs[-1][1] != start:
                    self._runs.append([start, start])
                self._runs[-1][1] = min(start + self._rate, end)
            due = self._sketched[(self.samples <= self._sketched) & (self._sketched < end)]
            self.sketch += block[due - self.samples].astype("<i2").tobytes()
            self.samples = end
            yield block

    def silences(self) -> tuple[Interval, ...]:
        rate, least = self._rate, min(_DEAD_SECONDS * self._rate, self.samples)
        return tuple((start / rate, end / rate) for start, end in self._runs if end - start >= least)


def in_batches(items: Iterable[T]) -> Iterator[list[T]]:
    """Yields the first item at once, and then what has gathered each second. Ctrl-C loses none."""
    batch: list[T] = []
    due = 0.0
    try:
        for item in items:
            batch.append(item)
            if time.monotonic() >= due:
                yield batch
                batch, due = [], time.monotonic() + _BATCH_SECONDS
    except KeyboardInterrupt:
        yield batch
        raise
    yield batch
