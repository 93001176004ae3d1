"""Finds the audio and the other chunks in a WAV or RF64 file, whatever its sizes say.

A recorder that dies leaves a size that is zero or out of date, and a WAV's size wraps at 4 GiB. So a size is
believed only if what follows the audio is the end of the file, further chunks, a tag, or nothing but filler.
"""

import os
import re
from typing import BinaryIO, NamedTuple

_MOST_CHUNKS = 1000
_MOST_KEPT_BYTES = 1 << 16  # of each chunk's content
_STRAY_BYTES = 256  # less than this after the audio is not taken for more audio
_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
TAG = re.compile(rb"ID3[\2-\4]\0|TAG[ -~\0]{5}|APETAGEX")  # what music players append to any file
_TRAILER = re.compile(TAG.pattern + rb"|LIST|guan|wamd|id3 |iXML|bext|RIFF")  # known even if it is cut off
# Programs that write to a pipe cannot know the length, and give one near 2 or 4 GB.
_PLACEHOLDERS = (range(0x7F00_0000, 0x8000_0101), range(0xFFFF_0000, 1 << 32), range(1 << 62, 1 << 64))


class Chunks(NamedTuple):
    contents: dict[bytes, bytes]  # of the first chunk of each name but `data`. A list has its kind's name.
    start: int  # of the audio
    size: int  # that the file really holds
    stated: int | None  # what the header says, unless that is a placeholder
    followed_by: bytes  # the first bytes after the audio

    @property
    def cut_off(self) -> bool:
        return self.stated is not None and self.stated > self.size

    def text(self, name: bytes) -> str:
        return self.contents.get(name, b"").decode(errors="replace")

    def info(self, name: bytes) -> str:
        """Returns a text of the INFO list, such as the comment, ICMT."""
        info, at = self.contents.get(b"INFO", b""), 0
        while at + 8 <= len(info):
            end = at + 8 + int.from_bytes(info[at + 4 : at + 8], "little")
            if info[at : at + 4] == name:
                return info[at + 8 : end].partition(b"\0")[0].decode(errors="replace")
            at = end + (end % 2 and info[end : end + 1] == b"\0")
        return ""


def read_chunks(file: BinaryIO) -> Chunks | None:
    """Reads a file's chunks. Gives None unless it is a WAV or RF64 with a chunk of audio."""
    return _Walker(file).read() if file.read(4) in (b"RIFF", b"RF64", b"BW64") else None


class _Walker:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._length = file, file.seek(0, os.SEEK_END)
        self._contents: dict[bytes, bytes] = {}

    def read(self) -> Chunks | None:
        at = self._keep_chunks(12)
        name, stated = self._header(at)
        if name != b"data":
            return None
        if stated == 0xFFFF_FFFF and b"ds64" in self._contents:
            stated = int.from_bytes(self._contents[b"ds64"][8:16], "little")
        start = at + 8
        size = self._true_size(start, stated)
        self._keep_chunks(self._padded(start + size))
        promised = None if size != stated and any(stated in sizes for sizes in _PLACEHOLDERS) else stated
        return Chunks(self._contents, start, size, promised, self._bytes(start + size, 8))

    def _bytes(self, at: int, count: int) -> bytes:
        self._file.seek(min(at, self._length))
        return self._file.read(count)

    def _header(self, at: int) -> tuple[bytes, int]:
        """Reads a chunk's name and the size of its content. The name is empty past the end of the file."""
        header = self._bytes(at, 8)
        return header[:4] if len(header) == 8 else b"", int.from_bytes(header[4:], "little")

    def _padded(self, end: int) -> int:
        """Finds where the next chunk starts. Some writers leave out the padding."""
        return end + 1 if end % 2 and not _NAME.fullmatch(self._bytes(end, 4)) else end

    def _keep_chunks(self, at: int) -> int:
        """Goes on to the audio or the end, and returns that place."""
        for _ in range(_MOST_CHUNKS):
            name, size = self._header(at)
            if name in (b"", b"data"):
                break
            content = self._file.read(min(size, _MOST_KEPT_BYTES))
            if name == b"LIST":
                name, content = content[:4], content[4:]
            self._contents.setdefault(name, content)
            at = self._padded(at + 8 + size)
        return at

    def _true_size(self, start: int, stated: int) -> int:
        rest = self._length - start
        for size in reversed(range(stated, rest + 1, 1 << 32)):
            if not self._is_audio(start + size):
                return size
        return rest

    def _is_audio(self, at: int) -> bool:
        """Whether the bytes from here on are samples."""
        for _ in range(_MOST_CHUNKS):
            if self._length - at < _STRAY_BYTES:
                return False
            at = self._padded(at)
            if _TRAILER.match(self._bytes(at, 8)):
                return False
            name, size = self._header(at)
            end = at + 8 + size
            if not _NAME.fullmatch(name) or end > self._length:
                return not self._is_filler(at)
            at = end
        return False

    def _is_filler(self, at: int) -> bool:
        """Whether the rest is zeros or erased flash, as in room that a recorder reserved and did not use."""
        filler = (b"\xff" if self._bytes(at, 1) == b"\xff" else b"\0") * (1 << 16)
        self._file.seek(at)
        while block := self._file.read(len(filler)):
            if not filler.startswith(block):
                return False
        return True
