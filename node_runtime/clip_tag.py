"""A clip: a WAV whose comment says where it was cut from, in a folder that is named after its label."""

import re
import struct
from typing import NamedTuple
from urllib.parse import quote, unquote

from pondear.node_runtime.files import RESERVED_NAME

CLIPS_MARKER = ".pondear-clips"  # a file in a folder of clips
CHECKED = "checked"  # the folder among clips that holds those which a person has judged
LEAD_SECONDS = 1.5  # before the call: it gives the gate a noise floor, and the ear a context
TAIL_SECONDS = 0.5
_TAG = re.compile(r"pondear clip v1 source=([0-9a-f]{16}) call=(\d+\.\d+)-(\d+\.\d+)(?: site=(\S+))?")
# What some file system forbids, what would hide the folder, the escape character itself,
# and what gives a folder's name another meaning: `a,b` and `-a`.
_UNSAFE = re.compile(rf'[\x00-\x1f<>:"/\\|?*%,]|^[-.~$@ ]|[. ]$|^(?={RESERVED_NAME}).', re.IGNORECASE)


class ClipTag(NamedTuple):
    source: str  # 16 hex digits, equal for clips that must share a group: a recording's `content_id`
    start: float  # of the call, in seconds into the clip
    end: float
    site: str = ""

    def __str__(self) -> str:
        site = f" site={quote(self.site, errors='replace')}" if self.site else ""
        return f"pondear clip v1 source={self.source} call={self.start:.4f}-{self.end:.4f}{site}"


def clip_tag(comment: str) -> ClipTag | None:
    found = _TAG.match(comment)
    return ClipTag(found[1], float(found[2]), float(found[3]), unquote(found[4] or "")) if found else None


def folder_name(label: str) -> str:
    """Makes a label the name of one visible folder on any system. `urllib.parse.unquote` gives it back."""
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", label)


def clip_bytes(samples: bytes, rate: int, tag: ClipTag) -> bytes:
    """Makes the WAV file for mono, 16-bit little-endian samples."""

    def chunk(name: bytes, content: bytes) -> bytes:
        return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)

    described = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, rate, 2 * rate, 2, 16))
    comment = chunk(b"LIST", b"INFO" + chunk(b"ICMT", f"{tag}\0".encode()))
    head = b"WAVE" + described + comment + b"data" + struct.pack("<I", len(samples))
    return b"RIFF" + struct.pack("<I", len(head) + len(samples)) + head + samples
