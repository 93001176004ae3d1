"""An SD card: a real folder, whose writes can be cut off, refused or damaged."""

import errno
import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from pondear.node_runtime.storage.segments import BLOCK_BYTES


class PowerCut(BaseException):
    pass


def _blocks(size: int) -> int:
    return -(-size // BLOCK_BYTES)


class Card:
    def __init__(self, folder: Path, rng: random.Random) -> None:
        folder.mkdir(exist_ok=True)
        self.folder, self._rng = folder, rng
        self.writes_left: int | None = None  # until the power fails in the middle of one
        self.capacity: int | None = None  # blocks
        self.read_only = False
        self.settle()

    def settle(self) -> None:
        """Takes all that is in the folder now as safely stored."""
        self._stored = {path: path.read_bytes() for path in self.folder.iterdir()}

    def used(self) -> int:
        return sum(_blocks(path.stat().st_size) for path in self.folder.iterdir())

    def step(self) -> None:
        if self.writes_left is not None:
            self.writes_left -= 1
            if self.writes_left < 0:
                self.writes_left = None
                raise PowerCut

    def sync(self, path: Path) -> None:
        old, new = self._stored.get(path, b""), path.read_bytes()
        if self.read_only:
            path.write_bytes(old)
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))
        if (
            self.capacity is not None
            and _blocks(len(new)) > _blocks(len(old))
            and self.used() > self.capacity
        ):
            path.write_bytes(new[: _blocks(len(old)) * BLOCK_BYTES])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        try:
            self.step()
        except PowerCut:
            start = next(
                (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(old)
            )
            cut = self._rng.randint(start, max(start, len(new.rstrip(b"\n"))))
            unfilled = bytes(max(0, len(new) - max(cut, len(old)))) * self._rng.randint(0, 1)
            path.write_bytes(new[:cut] + old[cut:] + unfilled)
            raise
        self._stored[path] = new

    def damage(self) -> tuple[Path, range] | None:
        """Changes a byte or a stretch of one file. A third of the time that is in its first line."""
        rng, files = self._rng, sorted(path for path in self.folder.iterdir() if path.stat().st_size)
        if not files:
            return None
        path = rng.choice(files)
        content = bytearray(path.read_bytes())
        reach = len(content.partition(b"\n")[0]) + 1 if rng.random() < 1 / 3 else len(content)
        start = rng.randrange(min(reach, len(content)))
        hit = range(start, min(len(content), start + rng.choice([1, 1, 4, 64])))
        for at in hit:
            content[at] = rng.choice([0, ord("\n"), ord("7"), rng.randrange(256)])
        path.write_bytes(content)
        self.settle()
        return path, hit


@contextmanager
def intercepted(cards: dict[Path, Card]) -> Iterator[None]:
    """Sends the syncs and renames in these folders to their cards. Nothing waits for a real disk."""
    replace = os.replace

    def sync(descriptor: int) -> None:
        path = Path(f"/proc/self/fd/{descriptor}").readlink()
        if path in cards:
            cards[path].step()
        elif path.parent in cards:
            cards[path.parent].sync(path)

    def rename(source: Path, target: Path) -> None:
        if card := cards.get(Path(target).parent):
            card.step()
        replace(source, target)

    with patch("os.fsync", sync), patch("os.replace", rename):
        yield
