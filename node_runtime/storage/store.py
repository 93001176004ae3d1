"""A state folder: the log's segments within a size limit, and the mark of what has been sent."""

import errno
import fcntl
import os
import threading
from itertools import pairwise
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.storage import segments
from pondear.node_runtime.storage.lines import encode_line
from pondear.node_runtime.storage.marks import Mark, read_mark, write_mark
from pondear.node_runtime.storage.segments import BLOCK_BYTES, QueueRun, RecordKey, Segment

NOBODY = ("", "")  # the owner of a mark that was lost
_SEGMENT_BYTES = 1 << 18


def _on_disk(size: int) -> int:
    return -(-size // BLOCK_BYTES) * BLOCK_BYTES


def check_folder(folder: Path) -> None:
    """Raises PondearError if a state folder is damaged, or of a newer format. The node may be running."""
    read_mark(folder)
    if folder.is_dir() and (report := segments.damage_report(segments.list_segments(folder))):
        raise PondearError(report)


class QueueStore:
    """Locks a state folder. One thread appends; others may read `segments`, which is replaced, never changed."""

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
            self._load_mark()
        except BlockingIOError:
            self.close()
            raise PondearError(
                f"Another node is using {folder}. Stop it, or choose another state folder."
            ) from None
        except PondearError:
            self.close()
            raise
        self.next_run = max([self.mark[0], *(segment.key[0] for segment in self.segments)]) + 1
        self._appending: QueueRun | None = None  # the run of the last segment, if that is ours
        self._saving = threading.Lock()

    def _load_mark(self) -> None:
        newest = segments.read_run(self.segments[-1]) if self.segments else None  # refuses a newer format
        stored = read_mark(self.folder) or Mark(0, 0, {}, NOBODY if newest else None)
        self.mark: RecordKey = stored.run, stored.sequence
        self.notes, self.owner, self._saves = stored.notes, stored.owner, stored.saves
        self.kept = {segment.key for segment in self.segments if list(segment.key) in stored.kept}
        if self.owner is None and newest:  # format 1, whose mark passed over runs that had no uplink
            at_mark = next((old for old in reversed(self.segments) if old.key <= self.mark), self.segments[0])
            self.owner = segments.read_run(at_mark).node, ""
            passed = (segment for segment in self.segments if segment.key < self.mark)
            self.kept = {segment.key for segment in passed if not segments.read_run(segment).queued}
        self._saved = b""

    def close(self) -> None:
        os.close(self._lock)

    def append(self, run: QueueRun, sequence: int, lines: bytes) -> None:
        """Appends lines to the log. It deletes the oldest sent segments for room, or else raises OSError."""
        if run == self._appending and self.segments[-1].size < min(_SEGMENT_BYTES, self._limit // 8):
            segment = self.segments[-1]
        else:
            key = run.number, sequence
            segment = Segment(key, segments.segment_path(self.folder, key), 0)
        try:
            grown = self._append(segment, segments.with_description(segment, run, lines))
        except OSError:  # somebody may be deleting files that they have collected
            if not segment.path.exists():
                self._appending = None
            self.segments = [old for old in self.segments if old.path.exists()]
            raise
        self.segments = [*(old for old in self.segments if old.key != grown.key), grown]
        self._appending = run

    def _append(self, segment: Segment, data: bytes) -> Segment:
        growth = _on_disk(segment.size + len(data)) - _on_disk(segment.size)
        while growth and sum(_on_disk(old.size) for old in self.segments) + growth > self._limit:
            if not self._delete_a_sent_segment():
                raise OSError(errno.EDQUOT, f"it has reached its limit of {self._limit / 1e6:g} MB")
        while True:
            try:
                return segments.append(segment, data)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT) or not self._delete_a_sent_segment():
                    raise

    def save_mark(self) -> None:
        """Writes the mark and the notes together, if they changed."""
        with self._saving:
            mark = Mark(*self.mark, self.notes, self.owner, sorted(self.kept))
            if (described := encode_line(mark)) != self._saved:
                self._saves += 1
                self._saved = b""  # after a failure, either copy may hold either mark
                write_mark(self.folder, mark._replace(saves=self._saves))
                self._saved = described

    def pass_over(self) -> None:
        """Moves the mark behind all earlier runs, and keeps what they may not have sent."""
        self.keep_unsent()
        self.mark = self.next_run, 0

    def keep_unsent(self) -> None:
        """Keeps the earlier runs' files from being deleted, from that of the last LoRaWAN frame on."""
        for segment in reversed(self.segments):
            if segment.key[0] < self.next_run:
                self.kept.add(segment.key)
                if segments.has_frames(segment):
                    break

    def _delete_a_sent_segment(self) -> bool:
        for segment, following in pairwise(self.segments):
            if following.key <= self.mark and segment.key not in self.kept:
                segment.path.unlink(missing_ok=True)
                self.segments = [other for other in self.segments if other is not segment]
                return True
        return False
