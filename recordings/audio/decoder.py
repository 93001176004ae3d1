"""Decodes a recording in blocks at its own rate, and keeps what a damaged file holds at its true time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.clip_tag import clip_tag
from pondear.recordings.audio import riff
from pondear.recordings.audio.containers import Source, UnreadableAudio, opened_before

_BLOCK_SAMPLES = 1 << 16
_JITTER_SECONDS = 0.2  # timestamps of lossy formats are this rough; FLAC's are exact
_LONGEST_GAP_SECONDS = 60


@dataclass(frozen=True)
class Block:
    samples: NDArray[Any]  # [time, channel], in the decoder's own type
    rate: int


class _Run(NamedTuple):
    """Frames that follow each other without a break."""

    block: Block
    time: float | None  # by the file's timestamps
    follows_damage: bool


def decode(
    path: Path, channel: int | None, start: float, end: float | None, notes: list[str]
) -> Iterator[Block]:
    """Yields the audio from `start` to `end` seconds. Damage is added to `notes`."""
    damaged: list[float] = []
    with opened_before(path, start) as source:
        if clip_tag(source.comment):  # its channel was chosen when it was cut
            channel = None
        now = 0.0 if source.at_start else None
        for block, time, follows_damage in _runs(source):
            samples, rate = _choose(block.samples, channel, path), block.rate
            if now is None:  # the first frames after a seek may fail, as they lean on earlier ones
                now, follows_damage = time or 0.0, False
            if follows_damage and start <= now:
                damaged.append(now)
            if follows_damage and time is not None and 0 < time - now <= _LONGEST_GAP_SECONDS:
                samples = np.pad(
                    samples, ((round((time - now) * rate), 0), (0, 0))
                )  # keeps the later times true
            position = round(now * rate)
            now += len(samples) / rate
            first = max(round(start * rate) - position, 0)
            last = None if end is None else max(round(end * rate) - position, 0)
            if len(part := samples[first:last]):
                yield Block(part, rate)
            if end is not None and now >= end:
                break
        else:
            if source.at_start and not now:
                raise UnreadableAudio(
                    path, "none of its audio can be decoded. Copy it again, or leave it out."
                )
            missing = (source.stated_seconds or 0) - (now or np.inf)
            if now and (missing > _JITTER_SECONDS + len(damaged) or riff.is_cut_off(path)):
                notes.append(f"it is cut off; the {now:.1f} s that it holds were read")
                damaged = [time for time in damaged if time < now]
    if damaged:
        notes.append(f"it has {len(damaged)} damaged part(s), from {damaged[0]:.1f} s; the rest was read")


def held_seconds(path: Path, stated: float, channel: int | None) -> float:
    """The stated length if the end can be decoded, or else what a file that is cut off holds."""
    if any(decode(path, channel, max(stated - _JITTER_SECONDS, 0), None, [])):
        return stated
    return sum(len(block.samples) / block.rate for block in decode(path, channel, 0, None, []))


def _choose(samples: NDArray[Any], channel: int | None, path: Path) -> NDArray[Any]:
    if channel is None or not len(samples):
        return samples
    if not 1 <= channel <= samples.shape[1]:
        raise UnreadableAudio(path, f"it has no channel {channel}. Choose from 1 to {samples.shape[1]}.")
    return samples[:, channel - 1 : channel]


def _frames(source: Source) -> Iterator[av.AudioFrame | None]:
    """Packets are decoded one by one, so that a damaged one, given as None, does not end the file."""
    for packet in chain(source.packets, [None]):
        try:
            yield from source.stream.decode(packet)
        except av.FFmpegError:
            yield None


def _runs(source: Source) -> Iterator[_Run]:
    """Gathers frames in the library's own queue, since an array for each small frame is slow."""
    slack = 0.001 if source.format == "flac" else _JITTER_SECONDS
    queue, run_time, follows_damage = av.AudioFifo(), None, False
    expected, lost = np.inf, False

    def drained() -> Iterator[_Run]:
        if frame := queue.read():
            samples = frame.to_ndarray()
            samples = samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
            yield _Run(Block(samples, frame.rate), run_time, follows_damage)

    for frame in _frames(source):
        if frame is None:
            lost = True
            continue
        stamp = frame.pts if source.has_true_times else None
        time = None if stamp is None else (stamp - source.origin) * source.tick
        if time is not None:  # some containers drop a damaged part unannounced
            lost, expected = lost or time > expected + slack, time + frame.samples / frame.rate
        frame.pts = None  # or the queue would refuse a gap
        if not lost and 0 < queue.samples < _BLOCK_SAMPLES and _joined(queue, frame):
            continue
        yield from drained()
        queue, run_time, follows_damage, lost = av.AudioFifo(), time, lost, False
        queue.write(frame)
    yield from drained()
    if lost:
        yield _Run(Block(np.zeros((0, 1), np.int16), 1), None, True)


def _joined(queue: av.AudioFifo, frame: av.AudioFrame) -> bool:
    try:
        queue.write(frame)
    except ValueError:  # MP3s that were joined can change rate or channels
        return False
    return True
