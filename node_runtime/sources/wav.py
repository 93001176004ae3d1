"""Reads WAV files without NumPy. The standard library's reader refuses the extensible and float kinds."""

import struct
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pondear.node_runtime.sources.input_stage import Format

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_INTEGERS = {1: "S8", 2: "S16_LE", 3: "S24_3LE", 4: "S32_LE"}
_FLOATS = {4: "f", 8: "d"}
_SIGNED = bytes(byte ^ 0x80 for byte in range(256))
_MAX_CHUNKS = 1000


class Wav(NamedTuple):
    path: Path
    format: Format  # of what `blocks` yields
    start: int
    size: int
    floats: str | None  # the array type of the stored samples, if they are floats

    @property
    def stride(self) -> int:
        return array(self.floats).itemsize * self.format.channels if self.floats else self.format.stride

    @property
    def seconds(self) -> float:
        return self.size / self.stride / self.format.rate

    def blocks(self, frames: int) -> Iterator[bytes]:
        stride, left = self.stride, self.size
        with self.path.open("rb") as file:
            file.seek(self.start)
            while len(data := file.read(min(frames * stride, left))) >= stride:
                left -= len(data)
                yield self._as_integers(data[: len(data) - len(data) % stride])

    def _as_integers(self, data: bytes) -> bytes:
        if self.floats:
            values: array[float] = array(self.floats, data)
            bounded = (0.0 if value != value else max(-1.0, min(value, 1.0)) for value in values)
            return array("i", (round(value * 0x7FFFFFFF) for value in bounded)).tobytes()
        return data.translate(_SIGNED) if self.format.encoding == "S8" else data


def open_wav(path: Path) -> Wav | None:
    """None unless the file is an uncompressed WAV."""
    with path.open("rb") as file:
        head, described = file.read(12), b""
        if head[:4] != b"RIFF" or head[8:] != b"WAVE":
            return None
        for _ in range(_MAX_CHUNKS):
            if len(head := file.read(8)) < 8:
                break
            start, size = file.tell(), int.from_bytes(head[4:], "little")
            if head[:4] == b"data" and len(described) >= 16:
                rest = path.stat().st_size - start  # a recorder that lost power leaves a wrong size, or none
                return _described(path, described, start, min(size, rest) if 0 < size < 0xFFFFFFFF else rest)
            if head[:4] == b"fmt ":
                described = file.read(min(size, 40))
            file.seek(start + size + size % 2)
    return None


def _described(path: Path, chunk: bytes, start: int, size: int) -> Wav | None:
    kind, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", chunk)
    if kind == _EXTENSIBLE:
        kind = int.from_bytes(chunk[24:26], "little")
    width = (bits + 7) // 8 if channels and rate else 0
    if kind == _PCM and width in _INTEGERS:
        return Wav(path, Format(_INTEGERS[width], rate, channels), start, size, None)
    if kind == _FLOAT and width in _FLOATS:
        return Wav(path, Format("S32_LE", rate, channels), start, size, _FLOATS[width])
    return None
