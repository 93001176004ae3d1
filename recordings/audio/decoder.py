"""Opens a recording, and decodes it in blocks at its own rate.

Plain WAV is read directly, its relatives with libsndfile, and the rest with PyAV. Each library is loaded only
when a file needs it, since that takes longer than classifying a clip.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.clip_tag import clip_tag
from pondear.node_runtime.sources.chunks import Chunks, read_chunks
from pondear.node_runtime.sources.wav import Wav, time_expansion, wav_of
from pondear.recordings.audio import triggered
from pondear.recordings.audio.header import parse_header
from pondear.recordings.audio.source import (
    BLOCK_SAMPLES,
    COPY_AGAIN,
    AudioDamage,
    AudioInfo,
    DecodedBlock,
    UnreadableAudio,
    check_limits,
)

_PROPRIETARY = (".wac", ".w4v")
_SNDFILE_MAGIC = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"caff", b".snd", b"dns.")
_END_SECONDS = 0.2  # lossy formats state their length this roughly


class Decoder:
    """One recording. Raises `UnreadableAudio`, at once or while decoding, if it gives nothing."""

    def __init__(self, path: Path) -> None:
        self.path, self.damage = Path(path), AudioDamage()
        self._magic, self._chunks, self._wav = _headers(self.path)

    @cached_property
    def info(self) -> AudioInfo:
        """Reads the rate, length and header. A file whose header gives no true length is read through, undecoded."""
        chunks, wav = self._chunks, self._wav
        if wav:
            if not wav.frames:
                raise UnreadableAudio(self.path, f"it has a header but no audio. {COPY_AGAIN}")
            frames = sum(part.samples for part in triggered.parts(wav)) if self._has_gaps else wav.frames
            rate = wav.format.rate
            info = AudioInfo(rate, wav.format.channels, frames / rate, expansion=wav.expansion)
        else:
            info = self._sndfile_info or self._container_info()
            slower = time_expansion(chunks, info.rate) if chunks else 1
            info = replace(info, rate=info.rate * slower, seconds=info.seconds / slower, expansion=slower)
        if chunks:
            tags = {"comment": info.comment or chunks.info(b"ICMT"), "artist": chunks.info(b"IART")}
            info = replace(info, comment=tags["comment"], header=parse_header(chunks.contents, tags))
        info = replace(info, triggered=triggered.is_triggered(self.path, info.comment))
        check_limits(self.path, info.rate, info.seconds)
        return info

    def blocks(
        self, channel: int | None, start: float = 0.0, end: float | None = None
    ) -> Iterator[DecodedBlock]:
        """Yields the audio from `start` to `end` seconds: one channel, counting from 1, or all."""
        blocks = self._from_wav(self._wav, start, end) if self._wav else self._from_library(start, end)
        if channel is None or clip_tag(self.info.comment):  # a clip's channel was chosen when it was cut
            return blocks
        return (replace(block, samples=_choose(block.samples, channel, self.path)) for block in blocks)

    def notes(self) -> list[str]:
        """Lists what the user should know of the file, and of the part that has been decoded."""
        notes, chunks = self.damage.notes(), self._chunks
        if chunks is None:
            return notes
        if chunks.stated and chunks.stated < chunks.size:
            rest = "all of it was read" if self._wav else "the rest was not read; repair its header"
            notes.append(f"it holds more than its header says, and {rest}")
        if chunks.followed_by.lstrip(b"\0").startswith(b"RIFF"):
            notes.append("another WAV file follows its end, and was not read; split the two")
        if (slower := self.info.expansion) > 1:
            notes.append(f"it is time-expanded {slower} times, and was read at its true rate")
        return notes

    def held_seconds(self, channel: int | None) -> float:
        """Returns the stated length if the audio does end there, or else the length that the file holds."""

        def seconds_from(start: float) -> float:
            return sum(len(block.samples) / block.rate for block in self.blocks(channel, start))

        stated = self.info.seconds
        tail = seconds_from(max(stated - _END_SECONDS, 0))
        return stated if 0 < tail < 3 * _END_SECONDS else seconds_from(0)

    @cached_property
    def _has_gaps(self) -> bool:
        wav = self._wav
        if not wav or (wav.width, wav.format.channels) != (2, 1):
            return False
        return triggered.is_triggered(self.path, wav.chunks.info(b"ICMT"))

    @cached_property
    def _sndfile_info(self) -> AudioInfo | None:
        if self._magic not in _SNDFILE_MAGIC:
            return None
        from pondear.recordings.audio import sndfile

        return sndfile.probe(self.path)

    def _container_info(self) -> AudioInfo:
        from pondear.recordings.audio import containers

        return containers.probe(self.path)

    def _from_wav(self, wav: Wav, start: float, end: float | None) -> Iterator[DecodedBlock]:
        rate, channels = self.info.rate, self.info.channels
        last = None if end is None else round(end * rate)
        stored = partial(triggered.expanded, wav) if self._has_gaps else wav.stored
        for data in stored(max(2 * BLOCK_SAMPLES // channels, 1), round(start * rate), last):
            yield DecodedBlock(_samples(wav, data).reshape(-1, channels), rate)
        if wav.chunks.cut_off and (last is None or last > self.info.seconds * rate):
            self.damage.cut_at = self.info.seconds

    def _from_library(self, start: float, end: float | None) -> Iterator[DecodedBlock]:
        if self._sndfile_info:
            from pondear.recordings.audio.sndfile import decode
        else:
            from pondear.recordings.audio.frames import decode
        slower = self.info.expansion if self._chunks else 1
        for block in decode(self.path, start * slower, end and end * slower, self.damage):
            yield replace(block, rate=block.rate * slower)


def _headers(path: Path) -> tuple[bytes, Chunks | None, Wav | None]:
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
    try:
        with path.open("rb") as file:
            magic, chunks = file.peek()[:4], read_chunks(file)
            return magic, chunks, chunks and wav_of(path, file, chunks)
    except PermissionError as error:
        raise UnreadableAudio(path, "it may not be read. Check its permissions.") from error
    except OSError as error:
        raise UnreadableAudio(path, f"{error.strerror}. Check the card or disk.") from error


def _samples(wav: Wav, data: bytes) -> NDArray[Any]:
    if wav.floats:
        return np.frombuffer(data, f"<f{wav.width}")
    if wav.width == 3:  # words that overlap by a byte, whose top one is shifted out
        words: NDArray[np.int32] = np.ndarray(len(data) // 3, "<i4", data + b"\0", strides=3)
        return words << 8
    samples = np.frombuffer(data, "u1" if wav.width == 1 else f"<i{wav.width}")
    return samples << 8 if wav.format.encoding == "S24_LE" else samples


def _choose(samples: NDArray[Any], channel: int, path: Path) -> NDArray[Any]:
    if not 1 <= channel <= samples.shape[1]:
        raise UnreadableAudio(path, f"it has no channel {channel}. Choose from 1 to {samples.shape[1]}.")
    return samples[:, channel - 1 : channel]
