"""Opens any recording with PyAV: its header, and its packets from any time on."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from pondear.node_runtime.errors import PondearError
from pondear.recordings.audio import riff
from pondear.recordings.limits import MAX_HOURS, MAX_RATE, MIN_RATE

_SEEK_LEAD_SECONDS = 1.0  # lossy decoders need earlier frames to settle
_INDEX_FROM_SECONDS = 600  # nearer the start, the library's own search is quick
_INDEX_STEP_PACKETS = 100
_OPTIONS = {
    # Playlists are left out: they would make the library open other files and addresses.
    "format_whitelist": "wav,w64,aiff,au,caf,flac,mp3,ogg,mov,aac,matroska,asf,wv,amr,ape",
    "max_probe_packets": "1",  # or 32 packets of each WAV are searched for surround-sound streams
}
_PROPRIETARY = (".wac", ".w4v")
_RECOPY = "Copy it again, or leave it out."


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


class Source:
    """An open file's audio stream, and the packets that are still to be decoded."""

    def __init__(self, container: InputContainer) -> None:
        self.container, self.stream = container, container.streams.audio[0]
        self.format, self.comment = container.format.name, container.metadata.get("comment", "")
        self.tick = float(self.stream.time_base or 0)  # seconds in a unit of a timestamp
        self.origin = self.stream.start_time or 0  # the timestamp of the file's first sample
        self.packets = self.demux()
        self.at_start = True
        # Times in a compressed WAV are worked out from its byte rate, which is seldom true.
        self.has_true_times = self.format != "wav" or self.stream.codec_context.name.startswith("pcm")
        # Raw AAC, and an MP3 with no encoder's header (so no delay), state only a guess.
        guessed = self.format == "aac" or (self.format == "mp3" and not self.origin)
        ticks = 0 if guessed else self.stream.duration
        self.stated_seconds = float(ticks * (self.stream.time_base or 0)) if ticks else None

    def demux(self) -> Iterator[av.Packet[Any]]:
        """The packets up to the end, or to where the container breaks off."""
        try:
            yield from (packet for packet in self.container.demux(self.stream) if packet.size)
        except av.FFmpegError:
            return


def probe(path: Path) -> AudioInfo:
    """Reads the header. Only a file whose header gives no true length is read through, without decoding."""
    path = Path(path)
    with _opened(path, {}) as source:
        stream, seconds = source.stream, source.stated_seconds
        if seconds is None or riff.is_cut_off(path):
            seconds = float(sum(packet.duration or 0 for packet in source.packets) * (stream.time_base or 0))
        return AudioInfo(stream.rate, stream.channels, seconds, source.comment)


@contextmanager
def opened_before(path: Path, start: float) -> Iterator[Source]:
    """Opens a file at a packet shortly before `start` seconds."""
    target = start - _SEEK_LEAD_SECONDS
    with _opened(path, {}) as source:
        if target <= 0 or not source.has_true_times:
            yield source
            return
        stamp = source.origin + int(target / source.tick)
        if source.format not in ("mp3", "aac") or target < _INDEX_FROM_SECONDS:
            try:
                source.container.seek(stamp, stream=source.stream)
                source.packets = source.demux()
            except av.FFmpegError:  # past the end of a file that is cut off
                source.packets = iter(())
            source.at_start = False
            yield source
            return
    stamps, places = _index(path, path.stat().st_mtime_ns)
    entry = (
        min(bisect_right(stamps, stamp), len(stamps) - 1) - 1
    )  # never the last, which may hold too little to open
    if entry <= 0:
        with _opened(path, {}) as source:
            yield source
        return
    with _opened(path, {"skip_initial_bytes": str(places[entry])}, source.format) as later:
        later.origin, later.at_start, later.stated_seconds = (
            source.origin - stamps[entry],
            False,
            source.stated_seconds,
        )
        yield later


@lru_cache(maxsize=8)
def _index(path: Path, changed_ns: int) -> tuple[list[int], list[int]]:
    """Timestamps and their places in a stream with no index, which each seek would read from its start."""
    with _opened(path, {}) as source:
        packets = islice(source.packets, 0, None, _INDEX_STEP_PACKETS)
        entries = [
            (packet.pts, packet.pos)
            for packet in packets
            if packet.pts is not None and packet.pos is not None
        ]
    return [stamp for stamp, _ in entries], [place for _, place in entries]


@contextmanager
def _opened(path: Path, options: dict[str, str], format: str | None = None) -> Iterator[Source]:
    """Opens a file that holds some audio."""
    if not path.exists():
        raise UnreadableAudio(path, "there is no such file. Check the name.")
    if not path.is_file():
        raise UnreadableAudio(
            path, "it is a pipe, a device or a folder that cannot be read. Give an ordinary file."
        )
    if path.suffix.lower() in _PROPRIETARY:
        raise UnreadableAudio(
            path, "this is Wildlife Acoustics' own format. Convert it to WAV with Kaleidoscope."
        )
    # Each WAV packet costs some Python, and each byte of the first is searched. This balances the two.
    options = options | {"max_size": str(min(4096 + 16 * math.isqrt(path.stat().st_size), 1 << 17))}
    # A recorder that loses power leaves a length of zero in the header, with the audio behind it.
    for extra in ({}, {"ignore_length": "1"}):
        try:
            container = av.open(
                f"file:{path}",
                format=format,
                container_options=_OPTIONS | options | extra,
                metadata_errors="replace",
            )
        except PermissionError as error:
            raise UnreadableAudio(path, "it may not be read. Check its permissions.") from error
        except av.FFmpegError as error:
            why = "it is not audio, or its header is damaged" if path.stat().st_size else "it is empty"
            raise UnreadableAudio(path, f"{why}. {_RECOPY}") from error
        with container:
            source = _checked(path, container)
            if first := next(source.packets, None):
                source.packets = chain([first], source.packets)
                yield source
                return
    raise UnreadableAudio(path, f"it has a header but no audio. {_RECOPY}")


def _checked(path: Path, container: InputContainer) -> Source:
    if not container.streams.audio or not container.streams.audio[0].codec_context:
        raise UnreadableAudio(path, "it holds no sound in a known encoding. Save it as WAV or FLAC.")
    source = Source(container)
    rate = source.stream.rate
    if not rate or not source.stream.channels:
        raise UnreadableAudio(path, f"it is not audio, or its header is damaged. {_RECOPY}")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise UnreadableAudio(
            path, f"its rate, {rate:,} Hz, is outside {MIN_RATE:,} to {MAX_RATE:,}. Resample it."
        )
    if (hours := (source.stated_seconds or 0) / 3600) > MAX_HOURS:
        raise UnreadableAudio(path, f"it lasts {hours:,.0f} hours, and the limit is {MAX_HOURS}. Split it.")
    return source
