"""The tag in a clip that says where it was cut from. It survives moving and renaming the clip."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

CLIPS_MARKER = ".pondear-clips"  # an empty file in a folder of clips
_TAG = re.compile(r"pondear clip v1 source=([0-9a-f]{16}) call=(\d+\.\d+)-(\d+\.\d+)")
_SAMPLE_BYTES = 1 << 14


def content_id(path: Path) -> str:
    """Names a file by its size and three samples of its bytes: quick, and the same wherever it is copied."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for position in (0, size // 2, max(size - _SAMPLE_BYTES, 0)):
            file.seek(position)
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class ClipTag:
    source: str  # the `content_id` of the recording
    start: float  # of the call, in seconds into the clip
    end: float

    def __str__(self) -> str:
        return f"pondear clip v1 source={self.source} call={self.start:.4f}-{self.end:.4f}"


def clip_tag(comment: str) -> ClipTag | None:
    found = _TAG.match(comment)
    return ClipTag(found[1], float(found[2]), float(found[3])) if found else None
