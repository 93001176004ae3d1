"""Reads any recording as mono int16 at a chosen rate, in constant memory."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from pondear.node_runtime.model.front_end import missing_band
from pondear.recordings.audio.containers import AudioInfo, UnreadableAudio, probe
from pondear.recordings.audio.decoder import Block, decode
from pondear.recordings.audio.levels import Floats, Mixer, fit_to_int16, to_float, to_int16

__all__ = ["AudioInfo", "UnreadableAudio", "missing_band", "probe", "read", "stream"]


def stream(
    path: Path,
    rate: int,
    *,
    channel: int | None = None,
    start: float = 0.0,
    end: float | None = None,
    notes: list[str] | None = None,
    high_hz: float = 0,
) -> Iterator[NDArray[np.int16]]:
    """Yields contiguous blocks of the audio between `start` and `end` seconds.

    `channel` counts from 1; without it the channels are mixed. 16-bit mono at `rate` passes bit for bit.
    Damage, and a source that cannot hold sound up to `high_hz`, are described in `notes`.
    Raises `UnreadableAudio` if the file gives nothing.
    """
    path, notes = Path(path), [] if notes is None else notes
    if high_hz and (note := missing_band(probe(path).rate, high_hz)):
        notes.append(note)
    yield from convert(decode(path, channel, start, end, notes), rate)


def convert(blocks: Iterator[Block], rate: int) -> Iterator[NDArray[np.int16]]:
    """Turns decoded blocks into mono int16 at `rate`."""

    def is_ready(block: Block) -> bool:
        return block.rate == rate and block.samples.shape[1] == 1 and block.samples.dtype == np.int16

    first = next(blocks, None)
    if first is None:
        return
    source = chain([first], blocks)
    if first.samples.itemsize > 2:
        yield from fit_to_int16(_resampled(source, rate), rate)
        return
    for ready, run in groupby(source, is_ready):
        if ready:
            yield from (np.ascontiguousarray(block.samples[:, 0]) for block in run)
        else:
            yield from (to_int16(block) for block in _resampled(run, rate) if len(block))


def read(
    path: Path,
    rate: int,
    *,
    channel: int | None = None,
    start: float = 0.0,
    end: float | None = None,
    notes: list[str] | None = None,
) -> NDArray[np.int16]:
    """What `stream` yields, as one array."""
    blocks = stream(path, rate, channel=channel, start=start, end=end, notes=notes)
    return np.concatenate([np.zeros(0, np.int16), *blocks])


def _resampled(blocks: Iterable[Block], rate: int) -> Iterator[Floats]:
    mixer = Mixer()
    for source_rate, run in groupby(blocks, lambda block: block.rate):  # joined MP3s can change rate
        mono = (mixer.mix(to_float(block.samples)) for block in run)
        if source_rate == rate:
            yield from mono
            continue
        resampler = soxr.ResampleStream(source_rate, rate, 1, dtype="float32")
        yield from (resampler.resample_chunk(block) for block in mono)
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
