"""The queue between the listener and the uplink. Neither the disk nor the uplink ever holds up `add`."""

import logging
import os
import threading
import time
import zlib
from bisect import bisect_left
from collections import deque
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from pondear.node_runtime.clock import Clock
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.storage import segments
from pondear.node_runtime.storage.history import RunClocks
from pondear.node_runtime.storage.segments import QueueEntry, QueueRun, Segment, SentFrame
from pondear.node_runtime.storage.store import QueueStore
from pondear.node_runtime.wire.sender import DetectedEvent, Health
from pondear.node_runtime.workers import Backoff, Worker

MEMORY_RECORDS = 5000  # wait for the disk, or stand in for a full one; beyond that, new records are lost
_WRITE_RECORDS = 500
_NOTE = "lorawan"
log = logging.getLogger("pondear")


def new_boot_id() -> int:
    return int.from_bytes(os.urandom(4), "big")


class Outbox:
    """Queues records on the disk, from its own thread. The listener calls `add`; one uplink, `peek` and `settle`."""

    def __init__(
        self, store: QueueStore, clock: Clock, node: str, model: Model, interval_s: float, board: str = ""
    ) -> None:
        """Starts a new run in a store. `board` tells this machine from another with a clone of its card."""
        self.store, self.clock, self._interval_s = store, clock, interval_s
        self.run = QueueRun(
            store.next_run, new_boot_id(), node, model.id, model.labels, clock.rate, clock.kernel
        )
        self.history = RunClocks([old for old in store.segments if old.key[0] >= store.mark[0]], clock)
        self.failing = False  # whether the last write failed
        self.passed_over = False  # whether `resume_once` gave up what earlier runs left unsent
        self.lost = 0
        self.queued = sum(self._unsent(last) for last in self.history.last_entries)
        self._owner = node, board
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._logged_device = ""  # of the run that was last written
        self._to_write, self._to_send = threading.Condition(self._lock), threading.Event()
        self._unwritten: list[QueueEntry] = []
        self._frames: deque[SentFrame] = deque(maxlen=_WRITE_RECORDS)
        self._sequence, self._stamp = 0, clock.stamp()
        self._closing = self._hurry = False
        self._ready: deque[QueueEntry] = deque()
        self._wanted = store.mark  # the first record that is not yet in `_ready`
        self._place = (store.mark[0], 0), 0  # the key of the segment, and the offset, to read on from
        self._damaged: Path | None = None  # the file in which damage was last met
        self._after_damage = False
        self._trouble = Backoff(1, 60)
        store.owner = store.owner or self._owner
        self.save_mark()  # reserves its space on the disk while there is some
        self.writer = Worker(self._keep_writing)

    def _unsent(self, last: QueueEntry) -> int:
        run, sequence = self.store.mark
        return max(0, last.sequence + 1 - (sequence if last.run.number == run else 0))

    @property
    def unwritten(self) -> int:
        return len(self._unwritten)

    @property
    def has_older(self) -> bool:
        """Whether records of earlier runs are unsent."""
        return any(map(self._unsent, self.history.last_entries))

    def add(self, record: DetectedEvent | Health) -> None:
        """Queues a record. One that is lost still takes a number, so the gateway sees the gap."""
        with self._lock:
            if len(self._unwritten) < MEMORY_RECORDS:
                self._unwritten.append(QueueEntry(self.run, self._sequence, record, self._stamp))
                self.queued += 1
            else:
                self.lost += 1
            self._sequence += 1
            if len(self._unwritten) in (1, _WRITE_RECORDS):
                self._to_write.notify()
            if self.failing:
                self.wake()

    def use(self, model: Model) -> None:
        """Marks the records from now on as made by another model, at the clock's present rate."""
        with self._lock:
            self.run = self.run._replace(model=model.id, labels=model.labels, rate=self.clock.rate)

    def send_as(self, device: str) -> None:
        """Notes the LoRaWAN device in the log, since a gateway knows the node only by that."""
        with self._lock:
            if device != self.run.device:
                self.run = self.run._replace(device=device)

    def log_device(self) -> bool:
        """Writes until the log names the present device. Returns False if it leaves records under another."""
        while self._logged_device != self.run.device:
            self.write(even_nothing=True)
            if self.failing:
                return not self._logged_device
        return True

    def flush(self) -> None:
        """Asks the writing thread to write all that waits, without delay."""
        with self._lock:
            self._hurry = True
            self._to_write.notify()

    def close(self) -> None:
        """Tries a last time to write what waits."""
        with self._lock:
            self._closing = True
            self._to_write.notify()
        self.writer.wait(None)

    def wait(self, seconds: float) -> None:
        """Waits until there may be more to send, `wake` is called, or the time is up."""
        self._to_send.wait(seconds)
        self._to_send.clear()

    def wake(self) -> None:
        self._to_send.set()

    def peek(self, most: int) -> list[QueueEntry]:
        """Returns the oldest unsent entries that can share a packet: one run, model and kind, in sequence."""
        if len(self._ready) < most:
            self._load(most)
        if not self._ready:
            return []
        first, batch = self._ready[0], []
        for sequence, entry in enumerate(islice(self._ready, most), first.sequence):
            if (entry.sequence, entry.run, type(entry.record)) != (sequence, first.run, type(first.record)):
                break
            batch.append(entry)
        return batch

    def settle(self, count: int) -> None:
        """Marks the oldest entries as sent. They stay in the log until their room is needed."""
        for _ in range(count):
            run, sequence = self._ready.popleft().key
        with self._lock:
            self.store.mark = mark = run, sequence + 1
            self.queued = max(0, self.queued - count)
            del self._unwritten[: bisect_left(self._unwritten, mark, key=lambda entry: entry.key)]

    def save_mark(self) -> None:
        try:
            self.store.save_mark()
        except OSError as error:
            log.debug(f"The mark of what was sent cannot be saved ({error}).")

    def resume_once(self) -> Any:
        """Returns the last committed note of an uplink that must never send twice, or None.

        If the mark was lost, or the card comes from another node, the earlier runs may have been sent already.
        They are then passed over, and stay in the log.
        """
        name, board = self.store.owner or self._owner
        if name == self._owner[0] and board in ("", self._owner[1]):
            self.store.owner = self._owner
            return self.store.notes.get(_NOTE)
        cause = f"The queue was made by the node {name}, or on another board" if name else "The mark was lost"
        log.warning(
            f"{cause}, so the older records in {self.store.folder} may have been sent, and are not sent again. "
            "Collect the log, and give it to `pondear gateway import`."
        )
        self.store.owner, self.store.notes, self.passed_over = self._owner, {}, True
        self.pass_over()
        return None

    def pass_over(self) -> None:
        """Leaves what earlier runs have not sent in the log. Call it before anything is sent."""
        self.store.pass_over()
        with self._lock:
            self._wanted, self.queued = self.store.mark, self._sequence - self.lost
        self._ready.clear()

    def commit(self, note: Any, frame: bytes = b"") -> None:
        """Saves such an uplink's state with the mark. If it raises OSError, `frame` must not be sent."""
        self.store.notes = {_NOTE: note}
        self.store.save_mark()
        if frame:
            second = round(self.clock.steady() - self.clock.origin, 1)
            with self._lock:
                self._frames.append(SentFrame(zlib.crc32(frame), second))
                self._to_write.notify()

    def origin(self, entry: QueueEntry) -> tuple[float, bool]:
        """Returns when the entry's run began on the steady clock, and whether that is exact."""
        if entry.run.number != self.run.number:
            return self.history.origin(entry)
        return min(self.clock.origin, entry.stamp.origin), True  # they differ only for a file or a pipe

    def _load(self, most: int) -> None:
        with self._lock:  # in this order, so that an entry which is being written is in one of the two
            in_memory = self._unwritten[:] if self.failing else []
            on_disk, added = self.store.segments, self._sequence
        start = bisect_left(on_disk, self._place[0], key=lambda segment: segment.key)
        for index in range(start, len(on_disk)):
            if index + 1 < len(on_disk) and on_disk[index + 1].key <= self._wanted:
                continue
            if self._read(on_disk[index], most):
                return
        self._take(in_memory)
        with self._lock:
            if not self._ready and added == self._sequence and on_disk is self.store.segments:
                self.queued = len(self._unwritten)  # damaged and lost records were counted too

    def _read(self, segment: Segment, most: int) -> bool:
        """Reads on in a segment. Returns whether that gave enough."""
        offset = self._place[1] if segment.key == self._place[0] else 0
        if offset < segment.size:
            for batch in segments.read_batches(segment, segments.read_run(segment), offset):
                self._place = segment.key, batch.following
                if batch.damaged:
                    self._report_damage(segment.path)
                self._take(batch.entries)
                if len(self._ready) >= most:
                    return True
        self._place = segment.key, segment.size
        return False

    def _report_damage(self, path: Path) -> None:
        if path != self._damaged:
            log.warning(f"{path} has a damaged line. The others are sent. The card may be failing.")
        self._damaged, self._after_damage = path, True

    def _take(self, entries: list[QueueEntry]) -> None:
        if fresh := [entry for entry in entries if entry.key >= self._wanted]:
            if self._after_damage:
                run, sequence = fresh[0].key
                with self._lock:
                    self.lost += sequence - (self._wanted[1] if run == self._wanted[0] else 0)
            self._after_damage = False
            self._ready.extend(fresh)
            self._wanted = fresh[-1].run.number, fresh[-1].sequence + 1

    def _keep_writing(self) -> None:
        """Writes until the queue closes. A lone record is written at once, and in a chorus records share a write."""
        earliest = 0.0
        while True:
            with self._lock:
                self._to_write.wait_for(lambda: self._unwritten or self._frames or self._closing)
                self._to_write.wait_for(self._urgent, earliest - time.monotonic())
                closing = self._closing
                self._hurry &= len(self._unwritten) > _WRITE_RECORDS and not self.failing
            earliest = time.monotonic() + self.write()
            if closing and (self.failing or not (self._unwritten or self._frames)):
                return

    def _urgent(self) -> bool:
        return self._closing or self._hurry or (len(self._unwritten) >= _WRITE_RECORDS and not self.failing)

    def write(self, even_nothing: bool = False) -> float:
        """Makes one write of what waits. Returns the seconds until the next."""
        with self._writing:
            return self._write(even_nothing)

    def _write(self, even_nothing: bool) -> float:
        with self._lock:
            waiting, frames = self._unwritten[:_WRITE_RECORDS], list(self._frames)
            run, first = (waiting[0].run, waiting[0].sequence) if waiting else (self.run, self._sequence)
        entries = list(takewhile(lambda entry: entry.run is run, waiting))
        if not (entries or frames or even_nothing):
            return 0
        self._stamp = self.clock.stamp()
        try:
            lines = segments.encode_frames(frames) + segments.encode_entries(entries, self._stamp)
            self.store.append(run, first, lines)
        except OSError as error:
            self.failing = True
            self.wake()
            return self._trouble.failed(
                f"The queue in {self.store.folder} cannot be written ({error.strerror}), so up to "
                f"{MEMORY_RECORDS} records wait in memory, and further ones are lost. Free some space, "
                "restore the uplink, or collect the log and delete its files."
            )
        self._logged_device = run.device
        self._trouble.succeeded("The queue is being written again.")
        with self._lock:
            self.failing = False
            beyond = entries[-1].sequence + 1 if entries else 0
            del self._unwritten[: bisect_left(self._unwritten, beyond, key=lambda entry: entry.sequence)]
            for _ in frames:
                self._frames.popleft()
            self.wake()
        return self._interval_s if len(entries) == len(waiting) else 0
