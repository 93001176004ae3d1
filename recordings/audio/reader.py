"""Reads any recording as mono int16 at a chosen rate, in constant memory."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.front_end import missing_band
from pondear.recordings.audio.channels import one_channel
from pondear.recordings.audio.decimation import RATIOS, decimated
from pondear.recordings.audio.decoder import Decoder
from pondear.recordings.audio.levels import (
    Clipping,
    Floats,
    GainLimit,
    fit_to_int16,
    large_offset,
    to_float,
    to_int16,
)
from pondear.recordings.audio.source import AudioInfo, DecodedBlock, UnreadableAudio

__all__ = ["AudioInfo", "UnreadableAudio", "missing_band", "probe", "read", "stream"]

_LARGE_BYTES = 1 << 23


def probe(path: Path) -> AudioInfo:
    return Decoder(path).info


def stream(
    path: Path,
    rate: int,
    *,
    channel: int | None = None,
    start: float = 0.0,
    end: float | None = None,
    notes: list[str] | None = None,
    high_hz: float = 0,
    note_clipping: bool = False,
) -> Iterator[NDArray[np.int16]]:
    """Yields contiguous blocks of the audio between `start` and `end` seconds.

    `channel` counts from 1; without it, the one with the calls is taken. 16-bit mono at `rate` passes
    bit for bit. Damage, and a source that cannot hold sound up to `high_hz`, are described in `notes`.
    Raises `UnreadableAudio` if the file gives nothing.
    """
    decoder, notes = Decoder(path), [] if notes is None else notes
    if high_hz and (note := missing_band(decoder.info.rate, high_hz)):
        notes.append(note)
    blocks, clipping = decoder.blocks(channel, start, end), Clipping()
    yield from convert(clipping.watch(blocks) if note_clipping else blocks, rate)
    notes += decoder.notes()
    if clipping.share:
        notes.append(f"{clipping.share:.1%} of its samples are clipped")


def convert(blocks: Iterator[DecodedBlock], rate: int) -> Iterator[NDArray[np.int16]]:
    """Turns decoded blocks into mono int16 at `rate`."""
    first = next(blocks, None)
    if first is None:
        return
    # Once it has seen a large array freed, glibc stops handing each block's memory back to the system.
    np.empty(_LARGE_BYTES, np.uint8)
    source = chain([first], blocks)
    if first.samples.itemsize > 2:
        limit = GainLimit(first.lossy)
        yield from fit_to_int16(_resampled(source, rate, limit), rate, limit)
        return
    for (source_rate, _, kind), run in groupby(source, _layout):
        ratio = source_rate / rate
        if kind != np.int16 or ratio not in (1, *RATIOS):
            yield from (to_int16(block) for block in _resampled(run, rate) if len(block))
            continue
        mono = one_channel((block.samples for block in run), source_rate)
        yield from map(np.ascontiguousarray, mono) if ratio == 1 else decimated(mono, ratio)


def _layout(block: DecodedBlock) -> tuple[int, int, np.dtype[Any]]:
    """Returns the rate, channels and sample type, which can change within joined MP3s."""
    return block.rate, block.samples.shape[1], block.samples.dtype


def read(
    path: Path,
    rate: int,
    *,
    channel: int | None = None,
    start: float = 0.0,
    end: float | None = None,
    notes: list[str] | None = None,
) -> NDArray[np.int16]:
    """Returns what `stream` yields, as one array."""
    blocks = stream(path, rate, channel=channel, start=start, end=end, notes=notes)
    return np.concatenate([np.zeros(0, np.int16), *blocks])


def _resampled(blocks: Iterable[DecodedBlock], rate: int, limit: GainLimit | None = None) -> Iterator[Floats]:
    for (source_rate, _, _), run in groupby(blocks, _layout):
        mono: Iterator[Floats] = map(to_float, one_channel((block.samples for block in run), source_rate))
        if limit:
            mono = limit.watch(mono)
        yield from mono if source_rate == rate else _at_rate(mono, source_rate, rate)


def _at_rate(blocks: Iterator[Floats], source_rate: int, rate: int) -> Iterator[Floats]:
    import soxr

    first = next(blocks)
    source: Iterable[Floats] = chain([first], blocks)
    # The resampler takes all before and after the audio for zero, so an offset would click at both ends.
    if offset := large_offset(first):
        source = (block - offset for block in source)
    resampler = soxr.ResampleStream(source_rate, rate, 1, dtype="float32")
    for block in source:
        resampled = resampler.resample_chunk(block)
        yield resampled + offset if offset else resampled
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True) + offset
