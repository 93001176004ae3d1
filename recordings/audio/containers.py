"""Opens a recording with PyAV: its header, and its packets from any time on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from pondear.recordings.audio.header import parse_header
from pondear.recordings.audio.source import COPY_AGAIN, AudioInfo, UnreadableAudio, check_limits

_SEEK_LEAD_SECONDS = 1.0  # lossy decoders need earlier frames to settle
# Playlists are left out: they would make the library open other files and addresses.
_OPTIONS = {"format_whitelist": "wav,w64,aiff,au,caf,flac,mp3,ogg,mov,aac,matroska,asf,wv,amr,ape"}


class Demuxer:
    """An open file's audio stream, and the packets that are still to be decoded."""

    def __init__(self, container: InputContainer) -> None:
        self.container, self.stream = container, container.streams.audio[0]
        self.codec = self.stream.codec_context
        self.format = container.format.name
        self.tags = {name.lower(): text for name, text in (self.stream.metadata | container.metadata).items()}
        self.tick = float(self.stream.time_base or 0)  # seconds in a unit of a timestamp
        self.origin = self.stream.start_time or 0  # the timestamp of the file's first sample
        self.packets = self.demux()
        self.at_start, self.ends_in_damage = True, False
        # Times in a compressed WAV are worked out from its byte rate, which is seldom true.
        self.has_true_times = self.format != "wav" or self.codec.name.startswith("pcm")
        # Raw AAC, and an MP3 with no encoder's header (so no delay), state only a guess.
        guessed = self.format == "aac" or (self.format == "mp3" and not self.origin)
        ticks = 0 if guessed else self.stream.duration
        self.stated_seconds = float(ticks * (self.stream.time_base or 0)) if ticks else None

    def seek(self, seconds: float) -> None:
        self.at_start = False
        try:
            self.container.seek(self.origin + int(seconds / self.tick), stream=self.stream)
            self.packets = self.demux()
        except av.FFmpegError:  # past the end of a file that is cut off
            self.packets = iter(())

    def demux(self) -> Iterator[av.Packet[Any]]:
        """Yields the packets up to the end, or to where the container breaks off."""
        try:
            yield from (packet for packet in self.container.demux(self.stream) if packet.size)
        except av.FFmpegError:
            return


def probe(path: Path) -> AudioInfo:
    with opened(path) as source:
        stream, seconds = source.stream, source.stated_seconds
        if seconds is None:
            seconds = float(sum(packet.duration or 0 for packet in source.packets) * (stream.time_base or 0))
        comment, header = source.tags.get("comment", ""), parse_header({}, source.tags)
        return AudioInfo(source.codec.sample_rate, source.codec.channels, seconds, comment, header)


@contextmanager
def opened(path: Path, start: float = 0) -> Iterator[Demuxer]:
    """Opens a file that holds some audio, at a packet shortly before `start` seconds."""
    try:
        container = av.open(f"file:{path}", container_options=_OPTIONS)
    except av.FFmpegError as error:
        why = "it is not audio, or its header is damaged" if path.stat().st_size else "it is empty"
        raise UnreadableAudio(path, f"{why}. {COPY_AGAIN}") from error
    with container:
        if not container.streams.audio or not container.streams.audio[0].codec_context:
            raise UnreadableAudio(path, "it holds no sound in a known encoding. Save it as WAV or FLAC.")
        source = Demuxer(container)
        if not source.codec.sample_rate or not source.codec.channels:
            raise UnreadableAudio(path, f"it is not audio, or its header is damaged. {COPY_AGAIN}")
        check_limits(path, source.codec.sample_rate, source.stated_seconds or 0)
        if (first := next(source.packets, None)) is None:
            raise UnreadableAudio(path, f"it has a header but no audio. {COPY_AGAIN}")
        source.packets = chain([first], source.packets)
        if start > _SEEK_LEAD_SECONDS and source.has_true_times:
            source.seek(start - _SEEK_LEAD_SECONDS)
        yield source
