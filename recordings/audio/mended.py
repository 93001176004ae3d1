"""Shows a library a file as it should have been: with the true size of its audio, and no filler after that.

Libraries believe a size that is out of date, and FFmpeg takes trailing zeros for millions of empty chunks.
"""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pondear.node_runtime.sources.chunks import Chunks

AU_MAGIC = (b".snd", b"dns.")


class Mended(io.RawIOBase):
    """The file up to `end`, with each of `patches` in place of the bytes at its offset."""

    def __init__(self, path: Path, end: int, patches: Mapping[int, bytes]) -> None:
        self._file, self._end, self._at = path.open("rb"), end, 0
        self._bytes = {at + index: byte for at, patch in patches.items() for index, byte in enumerate(patch)}

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)[: max(self._end - self._at, 0)]
        self._file.seek(min(self._at, self._end))
        count = self._file.readinto(view)
        for place, byte in self._bytes.items():
            if self._at <= place < self._at + count:
                view[place - self._at] = byte
        self._at += count
        return count

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._at = min(max(offset + (0, self._at, self._end)[whence], 0), 1 << 62)
        return self._at

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()


def mended(path: Path, chunks: Chunks) -> Mended | None:
    """None if the file is in order."""
    if chunks.stated == chunks.size and chunks.followed_by not in (bytes(8), b"\xff" * 8):
        return None
    dialect, end = chunks.dialect, chunks.start + chunks.size

    def field(size: int) -> bytes:
        return min(size, (1 << 8 * dialect.size_bytes) - 1).to_bytes(dialect.size_bytes, dialect.order)

    patches = {chunks.start - dialect.size_bytes: field(chunks.size + dialect.counted)}
    if dialect.size_bytes == 4:  # the size of the whole file follows its first four letters
        patches[4] = field(end - 8)
    return Mended(path, end, patches)


def mended_au(path: Path) -> Mended:
    """Nothing follows an AU file's audio, so its size may as well be "unknown"."""
    return Mended(path, path.stat().st_size, {8: b"\xff" * 4})


def au_is_cut_off(path: Path) -> bool:
    with path.open("rb") as file:
        magic, start, size = (file.read(4) for _ in range(3))
    order: Literal["big", "little"] = "big" if magic == AU_MAGIC[0] else "little"
    return (
        size != b"\xff" * 4
        and int.from_bytes(start, order) + int.from_bytes(size, order) > path.stat().st_size
    )
