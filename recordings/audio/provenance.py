"""Names a recording by its content, so that it is known wherever it is copied or mounted."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

_SAMPLE_BYTES = 1 << 14
_PAGE_BYTES, _PAGES = 1 << 12, 64


def content_id(path: Path) -> str:
    """Digests the file's size and three samples of its bytes. Clips store this, so it must never change."""
    size = path.stat().st_size
    return _digest(path, size, (0, size // 2, max(size - _SAMPLE_BYTES, 0)), _SAMPLE_BYTES)


def fingerprint(path: Path, size: int | None = None) -> str:
    """Digests samples from all along a file. Unlike `content_id`, it tells apart files that are mostly silence.

    With a `size`, it is that of a copy which was cut off there.
    """
    size = path.stat().st_size if size is None else size
    return _digest(path, size, range(0, size, max(size // _PAGES, _PAGE_BYTES)), _PAGE_BYTES)


def _digest(path: Path, size: int, positions: Iterable[int], length: int) -> str:
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb", buffering=0) as file:
        for position in positions:
            file.seek(position)
            digest.update(file.read(min(length, size - position)))
    return digest.hexdigest()[:16]
