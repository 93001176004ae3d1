"""Decodes any recording with PyAV, in blocks at the file's own rate, and keeps what a damaged file holds."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from pondear.node_runtime.errors import PondearError
from pondear.recordings import riff
from pondear.recordings.limits import MAX_HOURS, MAX_RATE, MIN_RATE

_BLOCK_SAMPLES = 1 << 16
_SEEK_LEAD_SECONDS = 1.0  # lossy decoders need earlier frames to settle
_LONGEST_GAP_SECONDS = 60
_OPTIONS = {
    # Playlists are left out: they would make the decoder open other files and addresses.
    "format_whitelist": "wav,w64,aiff,au,caf,flac,mp3,ogg,mov,aac,matroska,asf,wv,amr,ape",
    "max_size": str(1 << 17),  # bytes in a WAV packet: larger ones cost less Python
    "max_probe_packets": "1",  # or 32 packets of each WAV are searched for surround-sound streams
}
_PROPRIETARY = (".wac", ".w4v")


class UnreadableAudio(PondearError):
    """One recording cannot be used. A batch names it and carries on."""

    def __init__(self, path: Path, why: str) -> None:
        super().__init__(path, why)
        self.path, self.why = path, why

    def __str__(self) -> str:
        return f"{self.path}: {self.why}"


@dataclass(frozen=True)
class AudioInfo:
    rate: int
    channels: int
    seconds: float
    comment: str = ""


@dataclass(frozen=True)
class Block:
    samples: NDArray[Any]  # [time, channel], in the decoder's own type
    rate: int


def probe(path: Path) -> AudioInfo:
    """Reads the header. Only a file whose header gives no length is read through, without decoding."""
    with _opened(path) as (container, packets):
        stream = container.streams.audio[0]
        seconds = _stated_seconds(container)
        if seconds is None:
            seconds = float(sum(packet.duration or 0 for packet in packets) * (stream.time_base or 0))
        return AudioInfo(stream.rate, stream.channels, seconds, container.metadata.get("comment", ""))


def decode(path: Path, start: float, end: float | None, notes: list[str]) -> Iterator[Block]:
    """Yields the audio from `start` to `end` seconds. Damage is added to `notes`."""
    pending: list[NDArray[Any]] = []
    count = rate = 0
    for samples, new_rate in _frames(path, start, end, notes):
        if pending and (
            count >= _BLOCK_SAMPLES
            or (new_rate, samples.shape[1], samples.dtype) != (rate, pending[0].shape[1], pending[0].dtype)
        ):
            yield Block(np.concatenate(pending), rate)
            pending, count = [], 0
        pending.append(samples)
        count, rate = count + len(samples), new_rate
    if pending:
        yield Block(np.concatenate(pending), rate)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, Iterator[av.Packet[Any]]]]:
    """Opens a file that holds some audio, and gives it with its packets."""
    if not path.is_file():
        raise UnreadableAudio(path, "there is no such file. Check the name.")
    if path.suffix.lower() in _PROPRIETARY:
        raise UnreadableAudio(
            path, "this is Wildlife Acoustics' own format. Convert it to WAV with Kaleidoscope."
        )
    # A recorder that loses power leaves a length of zero in the header, with the audio behind it.
    for extra in ({}, {"ignore_length": "1"}):
        try:
            container = av.open(f"file:{path}", container_options=_OPTIONS | extra, metadata_errors="replace")
        except (av.FFmpegError, UnicodeError) as error:
            why = "it is not audio, or its header is damaged" if path.stat().st_size else "it is empty"
            why = "it may not be read" if isinstance(error, PermissionError) else why
            raise UnreadableAudio(path, f"{why}. Copy it again, or leave it out.") from error
        with container:
            _check(path, container)
            packets = _packets(container)
            if first := next(packets, None):
                yield container, chain([first], packets)
                return
    raise UnreadableAudio(path, "it has a header but no audio. Copy it again, or leave it out.")


def _check(path: Path, container: InputContainer) -> None:
    if not container.streams.audio or not container.streams.audio[0].codec_context:
        raise UnreadableAudio(path, "it holds no sound in a known encoding. Save it as WAV or FLAC.")
    stream = container.streams.audio[0]
    if not stream.rate or not stream.channels:
        raise UnreadableAudio(
            path, "it is not audio, or its header is damaged. Copy it again, or leave it out."
        )
    if not MIN_RATE <= stream.rate <= MAX_RATE:
        raise UnreadableAudio(
            path, f"its rate of {stream.rate:,} Hz is outside {MIN_RATE:,} to {MAX_RATE:,}. Resample it."
        )
    if (hours := (_stated_seconds(container) or 0) / 3600) > MAX_HOURS:
        raise UnreadableAudio(path, f"it lasts {hours:,.0f} hours, and the limit is {MAX_HOURS}. Split it.")


def _stated_seconds(container: InputContainer) -> float | None:
    stream = container.streams.audio[0]
    # Raw AAC, and an MP3 with no encoder's header (so no delay), have only a guess from the first bit rate.
    guessed = container.format.name == "aac" or (container.format.name == "mp3" and not stream.start_time)
    if guessed or not stream.duration or not stream.time_base:
        return None
    return float(stream.duration * stream.time_base)


def _packets(container: InputContainer) -> Iterator[av.Packet[Any]]:
    """The packets up to the end, or to where the container breaks off."""
    try:
        yield from (packet for packet in container.demux(container.streams.audio[0]) if packet.size)
    except av.FFmpegError:
        return


def _frames(
    path: Path, start: float, end: float | None, notes: list[str]
) -> Iterator[tuple[NDArray[Any], int]]:
    """Yields each decoded frame's part between the two times, with its rate."""
    with _opened(path) as (container, packets):
        stream = container.streams.audio[0]
        tick, origin = float(stream.time_base or 0), stream.start_time or 0
        now: float | None = 0.0
        if start > _SEEK_LEAD_SECONDS:
            try:
                container.seek(origin + int((start - _SEEK_LEAD_SECONDS) / tick), stream=stream)
            except av.FFmpegError:  # past the end of a file that is cut off
                return
            packets, now = _packets(container), None
        lost, damaged_at = False, []
        exact_times = container.format.name == "flac"  # whose parser drops a damaged frame unannounced
        for packet in chain(packets, [None]):
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                lost = now is not None
                continue
            for frame in frames:
                samples, rate = _array(frame), frame.rate
                stamp = None if frame.pts is None else (frame.pts - origin) * tick
                now = (stamp or 0.0) if now is None else now
                gap = round((stamp - now) * rate) if stamp is not None and (lost or exact_times) else 0
                if (lost or gap > 0) and now >= start:
                    damaged_at.append(now)
                if 0 < gap <= _LONGEST_GAP_SECONDS * rate:  # silence keeps the later times true
                    samples = np.pad(samples, ((gap, 0), (0, 0)))
                lost, position = False, round(now * rate)
                now += len(samples) / rate
                first = max(round(start * rate) - position, 0)
                last = None if end is None else max(round(end * rate) - position, 0)
                if len(part := samples[first:last]):
                    yield part, rate
            if end is not None and now is not None and now >= end:
                break
        else:
            if now == 0:
                raise UnreadableAudio(
                    path, "none of its audio can be decoded. Copy it again, or leave it out."
                )
            if now is not None and (now < (_stated_seconds(container) or 0) - 0.2 or riff.is_cut_off(path)):
                notes.append(f"it is cut off; the {now:.1f} s that it holds were read")
            elif lost:
                damaged_at.append(now or 0.0)
        if damaged_at:
            notes.append(
                f"it is damaged in {len(damaged_at)} place(s), first at {damaged_at[0]:.1f} s; the rest was read"
            )


def _array(frame: av.AudioFrame) -> NDArray[Any]:
    samples = frame.to_ndarray()
    return samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
