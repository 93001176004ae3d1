"""Decodes with PyAV, and keeps what a damaged file holds at its true time."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.sources.chunks import TAG
from pondear.recordings.audio.containers import Demuxer, opened
from pondear.recordings.audio.source import (
    BLOCK_SAMPLES,
    COPY_AGAIN,
    AudioDamage,
    DecodedBlock,
    UnreadableAudio,
)

_JITTER_SECONDS = 0.2  # timestamps of lossy formats are this rough; FLAC's are exact
_LONGEST_GAP_SECONDS = 600  # a longer leap is more likely a damaged timestamp
_MP3_BYTES_PER_SECOND = 400_000 // 8  # more than any frame takes


class _Break(IntEnum):
    NONE = 0
    DAMAGE = 1  # the timestamps tell how much is missing
    HOLE = 2  # nothing does


class _Unbroken(NamedTuple):
    """Frames that follow each other without a break."""

    block: DecodedBlock
    time: float | None  # by the file's timestamps
    follows: _Break


def decode(path: Path, start: float, end: float | None, damage: AudioDamage) -> Iterator[DecodedBlock]:
    """Yields the audio from `start` to `end` seconds, and records `damage` in that time."""
    with opened(path, start) as source:
        now = 0.0 if source.at_start else None
        for block, time, follows in _unbroken(source):
            if now is None:  # the first frames after a seek may fail, as they lean on earlier ones
                now, follows = time or 0.0, _Break.NONE
            gap = time - now if follows and time is not None else 0.0
            if follows and start <= now:
                damage.add(now)
            if damage.moved_at is None and (follows == _Break.HOLE or gap > _LONGEST_GAP_SECONDS):
                damage.moved_at = now
            silence = _silence(block, gap if gap <= _LONGEST_GAP_SECONDS else 0)  # keeps the later times true
            for samples in chain(silence, [block.samples]):
                position = round(now * block.rate)
                now += len(samples) / block.rate
                first = max(round(start * block.rate) - position, 0)
                last = None if end is None else max(round(end * block.rate) - position, 0)
                if len(part := samples[first:last]):
                    yield replace(block, samples=part)
            if end is not None and now >= end:
                return
    if source.at_start and not now:
        raise UnreadableAudio(path, f"none of its audio can be decoded. {COPY_AGAIN}")
    if not now:
        return
    is_short = (source.stated_seconds or 0) - now > _JITTER_SECONDS + damage.parts
    if is_short and damage.moved_at is None:
        damage.cut_at = now
    elif source.ends_in_damage:
        damage.add(now)


def _silence(like: DecodedBlock, seconds: float) -> Iterator[NDArray[Any]]:
    count, level = round(seconds * like.rate), 128 if like.samples.dtype == np.uint8 else 0
    for done in range(0, count, BLOCK_SAMPLES):
        yield np.full((min(count - done, BLOCK_SAMPLES), like.samples.shape[1]), level, like.samples.dtype)


def _frames(source: Demuxer) -> Iterator[av.AudioFrame | _Break]:
    """Decodes the packets one by one, so that a damaged one does not end the file."""
    # The timestamps of MP3 and raw AAC only count the frames that were found. An MP3 frame that fails is
    # still one frame, but the AAC reader skips any amount of damage without a sign.
    failure = _Break.DAMAGE if source.has_true_times and source.format != "aac" else _Break.HOLE
    for packet in chain(source.packets, [None]):
        if packet is not None and source.format == "mp3" and _hides_hole(packet, source.tick):
            yield _Break.HOLE
        try:
            yield from source.stream.decode(packet)
        except av.FFmpegError:
            yield failure


def _hides_hole(packet: "av.Packet[Any]", tick: float) -> bool:
    """Whether an MP3 packet is too large for one frame. The surplus is a hole, unless it is a joined file's tag."""
    largest = (packet.duration or 0) * tick * _MP3_BYTES_PER_SECOND
    return 0 < largest < packet.size and not TAG.search(bytes(packet), 0, 4096)


def _unbroken(source: Demuxer) -> Iterator[_Unbroken]:
    """Gathers frames in the library's own queue, since an array for each small frame is slow."""
    slack = 0.001 if source.format == "flac" else _JITTER_SECONDS
    codec = source.codec.codec
    lossy = codec.lossy and not codec.lossless
    queue, run_time, follows = av.AudioFifo(), None, _Break.NONE
    expected, lost = np.inf, _Break.NONE

    def drained() -> Iterator[_Unbroken]:
        if frame := queue.read():
            yield _Unbroken(DecodedBlock(_samples(frame), frame.rate, lossy), run_time, follows)

    for frame in _frames(source):
        if isinstance(frame, _Break):
            lost = max(lost, frame)
            continue
        stamp = frame.pts if source.has_true_times else None
        time = None if stamp is None else (stamp - source.origin) * source.tick
        if time is not None:
            if time > expected + slack:  # some containers drop a damaged part unannounced
                lost = max(lost, _Break.DAMAGE)
            expected = time + frame.samples / frame.rate
        frame.pts = None  # or the queue would refuse a gap
        if not lost and 0 < queue.samples < BLOCK_SAMPLES and _joined(queue, frame):
            continue
        yield from drained()
        queue, run_time, follows, lost = av.AudioFifo(), time, lost, _Break.NONE
        queue.write(frame)
    yield from drained()
    source.ends_in_damage = bool(lost)


def _samples(frame: av.AudioFrame) -> NDArray[Any]:
    """Gives a frame's samples as [time, channel]."""
    samples = frame.to_ndarray()
    return samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)


def _joined(queue: av.AudioFifo, frame: av.AudioFrame) -> bool:
    try:
        queue.write(frame)
    except ValueError:  # MP3s that were joined can change rate or channels
        return False
    return True
