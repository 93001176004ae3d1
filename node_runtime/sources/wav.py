"""Reads uncompressed WAV without NumPy. The standard library's reader refuses the extensible and float kinds."""

import re
import struct
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pondear.node_runtime.sources.chunks import Chunks, read_chunks
from pondear.node_runtime.sources.input_stage import Format

MAX_FLOAT = 2.0**32  # some programs store integer samples as floats, unscaled; anything larger is damage

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_INTEGERS = {1: "S8", 2: "S16_LE", 3: "S24_3LE", 4: "S32_LE"}
_FLOATS = {4: "f", 8: "d"}
_SIGNED = bytes(byte ^ 0x80 for byte in range(256))
_TIME_EXPANSION = re.compile(r"^TE *: *([1-9]\d{0,2})(?:\.0+)?[\s\0]*$", re.MULTILINE)
_HIGHEST_TRUE_RATE = 1_000_000


class Wav(NamedTuple):
    path: Path
    format: Format  # of what `blocks` yields, at the true rate
    chunks: Chunks
    width: int  # bytes that a stored sample takes up
    floats: bool
    expansion: int  # how many times slower than life other programs play it

    @property
    def stride(self) -> int:
        return self.width * self.format.channels

    @property
    def frames(self) -> int:
        return self.chunks.size // self.stride

    @property
    def seconds(self) -> float:
        return self.frames / self.format.rate

    def stored(self, frames: int, first: int = 0, last: int | None = None) -> Iterator[bytes]:
        """Yields blocks of whole frames from `first` up to `last`, as they are stored."""
        stride = self.stride
        left = ((self.frames if last is None else min(last, self.frames)) - first) * stride
        with self.path.open("rb") as file:
            file.seek(self.chunks.start + first * stride)
            while left > 0 and len(data := file.read(min(frames * stride, left))) >= stride:
                left -= len(data)
                yield data[: len(data) - len(data) % stride]

    def blocks(self, frames: int) -> Iterator[bytes]:
        """Yields blocks in `format`. Floats that pass full scale are scaled to fit."""
        if not self.floats:
            for data in self.stored(frames):
                yield data.translate(_SIGNED) if self.width == 1 else data
            return
        peak = max((max(map(abs, values)) for values in self._floats(frames)), default=0)
        scale = 0x7FFFFFFF / max(peak, 1)
        for values in self._floats(frames):
            yield array("i", (round(value * scale) for value in values)).tobytes()

    def _floats(self, frames: int) -> Iterator[list[float]]:
        for data in self.stored(frames):
            values: array[float] = array(_FLOATS[self.width], data)
            yield [value if abs(value) <= MAX_FLOAT else 0.0 for value in values]


def open_wav(path: Path) -> Wav | None:
    """Reads a file's header. Gives None unless it is an uncompressed WAV or RF64."""
    with path.open("rb") as file:
        chunks = read_chunks(file)
        return chunks and wav_of(path, file, chunks)


def wav_of(path: Path, file: BinaryIO, chunks: Chunks) -> Wav | None:
    described = chunks.contents.get(b"fmt ", b"")
    if len(described) < 16:
        return None
    kind, channels, rate, _, stride, bits = struct.unpack_from("<HHIIHH", described)
    extensible = kind == _EXTENSIBLE and len(described) >= 28
    valid_bits = bits
    if extensible:
        valid_bits, _, kind = struct.unpack_from("<HII", described, 18)
    if not channels or not rate:
        return None
    width = 4 if bits > 16 and stride == 4 * channels else (bits + 7) // 8
    expansion = time_expansion(chunks, rate)
    rate *= expansion
    if kind == _FLOAT and width in _FLOATS:
        return Wav(path, Format("S32_LE", rate, channels), chunks, width, True, expansion)
    if kind != _PCM or width not in _INTEGERS:
        return None
    in_low_bytes = width == 4 and valid_bits <= 24 and _in_low_bytes(file, chunks, extensible)
    encoding = "S24_LE" if in_low_bytes else _INTEGERS[width]
    return Wav(path, Format(encoding, rate, channels), chunks, width, False, expansion)


def time_expansion(chunks: Chunks, rate: int) -> int:
    """Reads how many times slower than life the header's `rate` plays the file, from GUANO's field TE."""
    found = _TIME_EXPANSION.search(chunks.text(b"guan"))
    # A header that already has the true rate would give one that no recorder has.
    return int(found[1]) if found and int(found[1]) * rate <= _HIGHEST_TRUE_RATE else 1


def _in_low_bytes(file: BinaryIO, chunks: Chunks, extensible: bool) -> bool:
    """Whether 24 bits lie at the bottom of their 4-byte words, as arecord writes them, and not at the top."""
    words = b""
    for part in range(16):
        at = chunks.size * part // 64 * 4
        file.seek(chunks.start + at)
        words += file.read(min(4096, (chunks.size - at) // 4 * 4))
    low, third, top = set(words[0::4]), set(words[2::4]), set(words[3::4])
    if extensible:  # at the top, a negative sample would show in the top byte
        return top == {0} and 0xFF in third
    return low != {0} or top == {0}
