"""Reads AIFF, CAF, AU and compressed WAV with libsndfile. FFmpeg refuses or misreads a dozen of their kinds."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import soundfile

from pondear.node_runtime.sources.chunks import Chunks
from pondear.recordings.audio.mended import au_is_cut_off, mended, mended_au
from pondear.recordings.audio.source import BLOCK_SAMPLES, RECOPY, AudioInfo, Block, Damage, UnreadableAudio

_WIDE = ("PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ALAC_20", "ALAC_24", "ALAC_32")


@contextmanager
def _opened(path: Path, chunks: Chunks | None) -> Iterator[Any]:
    """A file without chunks is an AU."""
    with ExitStack() as stack:
        file = stack.enter_context((mended(path, chunks) if chunks else mended_au(path)) or path.open("rb"))
        yield stack.enter_context(soundfile.SoundFile(file, "r"))


def probe(path: Path, chunks: Chunks | None) -> AudioInfo | None:
    """None if the library does not know the encoding, or finds no audio."""
    try:
        with _opened(path, chunks) as file:
            if file.frames and not file.subtype.startswith("MPEG"):  # whose holes it would not report
                return AudioInfo(file.samplerate, file.channels, file.frames / file.samplerate)
    except soundfile.LibsndfileError:
        pass
    return None


def decode(
    path: Path, chunks: Chunks | None, start: float, end: float | None, damage: Damage
) -> Iterator[Block]:
    try:
        with _opened(path, chunks) as file:
            rate, kind = file.samplerate, "float32" if file.subtype in _WIDE else "int16"
            first = min(round(start * rate), file.frames)
            last = file.frames if end is None else min(round(end * rate), file.frames)
            now = file.seek(first) if 0 < first < file.frames and file.seekable() else 0
            while max(now, first) < last:
                samples = file.read(min(BLOCK_SAMPLES, last - now), kind, always_2d=True)
                if not len(samples):
                    break
                if len(part := samples[max(first - now, 0) :]):
                    yield Block(part, rate)
                now += len(samples)
            if last == file.frames and (chunks.cut_off if chunks else au_is_cut_off(path)):
                damage.cut_at = last / rate
    except soundfile.LibsndfileError as error:
        raise UnreadableAudio(path, f"its audio cannot be decoded. {RECOPY}") from error
