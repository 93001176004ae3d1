"""Lists the chunks of a WAV file, for what the decoder does not tell: GUANO text and the promised length."""

import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

_MAX_CHUNKS = 64
_MAX_TEXT_BYTES = 1 << 16
# Programs that write to a pipe cannot know the length, and give one near 2 or 4 GB.
_PLACEHOLDER_SIZES = (range(0x7FFF_0000, 0x8000_0001), range(0xFFFF_0000, 1 << 32))


def _chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Yields each chunk's name and size, with the file at the start of its content."""
    head = file.read(12)
    if head[:4] != b"RIFF" or head[8:] != b"WAVE":
        return
    while len(header := file.read(8)) == 8:
        name, size = struct.unpack("<4sI", header)
        following = file.tell() + size + size % 2
        yield name, size
        file.seek(following)


def chunk_text(path: Path, wanted: bytes) -> str:
    """The text of the first chunk of that name, or nothing."""
    with path.open("rb") as file:
        for name, size in islice(_chunks(file), _MAX_CHUNKS):
            if name == wanted:
                return file.read(min(size, _MAX_TEXT_BYTES)).decode(errors="replace")
    return ""


def is_cut_off(path: Path) -> bool:
    """Whether the header promises more audio than the file holds."""
    with path.open("rb") as file:
        for name, size in islice(_chunks(file), _MAX_CHUNKS):
            if name == b"data" and not any(size in sizes for sizes in _PLACEHOLDER_SIZES):
                return file.tell() + size > path.stat().st_size
    return False
