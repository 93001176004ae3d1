"""A state folder: the log's segments within a size limit, and the mark of what has been sent."""

import errno
import fcntl
import os
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.files import replacing
from pondear.node_runtime.storage import segments
from pondear.node_runtime.storage.segments import Key, Run, Segment

_MARK = "sent"
_SEGMENT_BYTES = 1 << 18
_BLOCK_BYTES = 4096


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES


def read_mark(folder: Path) -> tuple[Key, dict[str, Any]]:
    """The first record that is not yet sent, and the uplink's notes. A lost mark only causes repeats."""
    path = folder / _MARK
    mark = segments.decode_line(path.read_bytes(), path) if path.exists() else None
    return ((mark["run"], mark["sequence"]), mark["notes"]) if mark else ((0, 0), {})


class Store:
    """One thread appends. Others may read `segments`, which is replaced and never changed."""

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self.folder, self._limit = folder, limit_bytes
        try:
            folder.mkdir(mode=0o750, parents=True, exist_ok=True)
            self._lock = os.open(folder, os.O_RDONLY)
        except OSError as error:
            raise PondearError(
                f"The state folder {folder} cannot be used ({error.strerror}). Choose another."
            ) from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.segments = segments.list_segments(folder)
            self.mark, self.notes = read_mark(folder)
            if self.segments:
                segments.read_run(self.segments[-1])  # refuses a newer format
        except BlockingIOError:
            self.close()
            raise PondearError(
                f"Another node is using {folder}. Stop it, or choose another state folder."
            ) from None
        except PondearError:
            self.close()
            raise
        for litter in folder.glob(f".*.{_MARK}"):  # of a save that was killed
            with suppress(OSError):
                litter.unlink()
        self.next_run = max([self.mark[0], *(segment.key[0] for segment in self.segments)]) + 1
        self._saved = segments.encode_line(self._described())

    def close(self) -> None:
        os.close(self._lock)

    def append(self, run: Run, sequence: int, lines: bytes) -> None:
        """Makes room by deleting the oldest segments that were sent. Raises OSError if there is none."""
        last = self.segments[-1] if self.segments else None
        if last and last.key[0] == run.number and last.size < min(_SEGMENT_BYTES, self._limit // 8):
            segment = last
        else:
            key = run.number, sequence
            segment, lines = (
                Segment(key, segments.segment_path(self.folder, key), 0),
                segments.encode_run(run) + lines,
            )
        growth = _on_disk(segment.size + len(lines)) - _on_disk(segment.size)
        while growth and sum(_on_disk(old.size) for old in self.segments) + growth > self._limit:
            if not self._delete_a_sent_segment():
                raise OSError(errno.EDQUOT, f"it has reached its limit of {self._limit / 1e6:g} MB")
        while True:
            try:
                grown = segments.append(segment, lines)
                break
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT) or not self._delete_a_sent_segment():
                    raise
        self.segments = [*(self.segments[:-1] if segment.size else self.segments), grown]

    def save_mark(self) -> None:
        """Writes the mark and the notes together, if they changed."""
        line = segments.encode_line(self._described())
        if line != self._saved:
            with replacing(self.folder / _MARK) as partial:
                partial.write_bytes(line)
            os.fsync(self._lock)
            self._saved = line

    def _described(self) -> dict[str, Any]:
        run, sequence = self.mark
        return {"version": segments.VERSION, "run": run, "sequence": sequence, "notes": self.notes}

    def _delete_a_sent_segment(self) -> bool:
        for segment, following in pairwise(self.segments):
            if following.key <= self.mark or not ((run := segments.read_run(segment)) and run.queued):
                segment.path.unlink(missing_ok=True)
                self.segments = [other for other in self.segments if other is not segment]
                return True
        return False
