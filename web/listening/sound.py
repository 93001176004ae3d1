"""Turns a stretch of a recording into a WAV that every browser plays.

A clip that pondear cut needs only the standard library, so a gateway on a Pi can serve it.
"""

import io
import wave
from pathlib import Path
from typing import NamedTuple

from pondear.node_runtime.clip_tag import LEAD_SECONDS, TAIL_SECONDS, clip_tag
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.sources.wav import open_wav

LONGEST_S = 20  # that is played
_LOWEST_RATE, _HIGHEST_RATE = 8000, 48_000
_SEARCHED_S, _TYPICAL_S = 60, 5  # of a recording without marks, for its loudest seconds
_SEARCH_RATE = 16_000


class Playback(NamedTuple):
    samples: bytes  # mono, 16-bit
    rate: int
    call: tuple[float, float] | None = None  # in seconds from the start

    def wav(self) -> bytes:
        content = io.BytesIO()
        with wave.open(content, "wb") as file:
            file.setparams((1, 2, self.rate, 0, "NONE", ""))
            file.writeframes(self.samples)
        return content.getvalue()


def whole_clip(path: Path) -> Playback:
    """Reads the start of any audio file, with its call if pondear cut it."""
    wav = open_wav(path)
    if not (wav and (tag := clip_tag(wav.chunks.info(b"ICMT")))):
        return _decoded(path, 0, LONGEST_S)
    rate = wav.format.rate
    if wav.frames and wav.format == ("S16_LE", rate, 1) and _LOWEST_RATE <= rate <= _HIGHEST_RATE:
        return Playback(next(wav.stored(LONGEST_S * rate)), rate, (tag.start, tag.end))
    return _decoded(path, 0, LONGEST_S)._replace(call=(tag.start, tag.end))


def around(path: Path, start: float, end: float) -> Playback:
    """Reads a marked call, with a little before and after it."""
    first = max(start - LEAD_SECONDS, 0)
    excerpt = _decoded(path, first, min(end + TAIL_SECONDS - first, LONGEST_S))
    return excerpt._replace(call=(start - first, end - first))


def loudest(path: Path) -> Playback:
    """Reads the loudest seconds, by the differences between samples, in which wind counts for little."""
    import numpy as np

    from pondear.recordings.audio import reader

    power = np.diff(reader.read(path, _SEARCH_RATE, end=_SEARCHED_S).astype(np.float32)) ** 2
    seconds = power[: len(power) - len(power) % _SEARCH_RATE].reshape(-1, _SEARCH_RATE).sum(axis=1)
    if len(seconds) <= _TYPICAL_S:
        return _decoded(path, 0, _TYPICAL_S + 1)
    return _decoded(path, int(np.convolve(seconds, np.ones(_TYPICAL_S), "valid").argmax()), _TYPICAL_S)


def _decoded(path: Path, start: float, seconds: float) -> Playback:
    try:
        from pondear.recordings.audio import reader
    except ImportError:
        raise PondearError(
            f"This gateway cannot play {path.name}. Use `pondear review` on a laptop."
        ) from None

    rate = min(max(reader.probe(path).rate, _LOWEST_RATE), _HIGHEST_RATE)
    samples = reader.read(path, rate, start=start, end=start + seconds)
    if not len(samples):
        raise reader.UnreadableAudio(path, "it holds no audio there.")
    return Playback(samples.tobytes(), rate)
