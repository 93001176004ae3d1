"""Delivery over a two-way link: a record leaves the queue only when the gateway has stored it."""

import threading
import time
from abc import abstractmethod
from contextlib import suppress

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.storage.segments import Entry
from pondear.node_runtime.uplinks.base import Uplink
from pondear.node_runtime.wire.packets import PacketError, decode, decode_ack
from pondear.node_runtime.wire.sender import Health, Sender
from pondear.node_runtime.workers import Backoff

ANSWER_S = 2.0  # the first wait for an acknowledgement
CHECK_S = 6.0
_LONGEST_WAIT_S = 60.0
_IDLE_S = 15.0  # well within MQTT's keep-alive
_SAVE_S = 600.0  # a mark that is out of date only causes repeats


def pack(outbox: Outbox, entries: list[Entry]) -> bytes:
    """With the ages as they are now."""
    first, last = entries[0], entries[-1]
    run, (origin, exact), stamp = first.run, outbox.origin(last), outbox.history.stamp(last)
    now = max(round((outbox.clock.steady() - origin) * run.rate), *(entry.record[0] for entry in entries))
    epoch = stamp.origin + stamp.offset if stamp.synchronised else None
    sender = Sender(run.model, run.rate, run.boot, first.sequence)
    return sender.pack([entry.record for entry in entries], now, exact=exact, epoch=epoch)


class Acknowledged(Uplink):
    """A link's methods raise PondearError or OSError when it is down."""

    name: str
    batch: int  # the most records in a packet

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Also when it is not open."""

    @abstractmethod
    def send(self, packet: bytes) -> None: ...

    @abstractmethod
    def receive(self, seconds: float) -> list[bytes]:
        """Waits no longer than about `seconds` for answers."""

    def run(self, outbox: Outbox, stop: threading.Event) -> None:
        outage = Backoff(0.25, _LONGEST_WAIT_S)
        while not stop.is_set():
            try:
                self.open()
                self._deliver(outbox, stop, outage)
            except (PondearError, OSError) as error:
                self.close()
                stop.wait(outage.failed(self._explained(error)))
        self.close()

    def check(self, sender: Sender, health: Health) -> str:
        packet = sender.pack([health], health.time)
        sent = decode(packet)
        try:
            self.open()
            for _ in range(2):
                self.send(packet)
                if self._stored(sent.boot, sent.sequence, CHECK_S / 2, threading.Event()):
                    return f"the gateway stored a heartbeat sent through {self.name}"
        except OSError as error:
            raise PondearError(self._explained(error)) from None
        finally:
            self.close()
        raise PondearError(self._unanswered())

    def _deliver(self, outbox: Outbox, stop: threading.Event, outage: Backoff) -> None:
        silence, patience_s, saved = Backoff(2 * ANSWER_S, _LONGEST_WAIT_S), ANSWER_S, time.monotonic()
        while not stop.is_set():
            if time.monotonic() - saved > _SAVE_S:
                outbox.save_mark()
                saved = time.monotonic()
            if not (entries := outbox.peek(self.batch)):
                outbox.wait(_IDLE_S)
                self.receive(0)
                continue
            self.send(pack(outbox, entries))
            if stored := self._stored(entries[0].run.boot, entries[0].sequence, patience_s, stop):
                outbox.settle(min(stored, len(entries)))
                outage.succeeded(f"{self.name[0].upper()}{self.name[1:]} works again.")
                silence.succeeded("The gateway answers again.")
                patience_s = ANSWER_S
            elif not stop.is_set():
                patience_s = silence.failed(self._unanswered())

    def _stored(self, boot: int, sequence: int, seconds: float, stop: threading.Event) -> int:
        """How many records from `sequence` on the gateway confirms within the time."""
        deadline = time.monotonic() + seconds
        while not stop.is_set() and (left := deadline - time.monotonic()) > 0:
            for answer in self.receive(min(left, 0.5)):
                with suppress(PacketError):
                    ack = decode_ack(answer)
                    if ack.boot == boot and ack.sequence <= sequence < ack.sequence + ack.records:
                        return ack.sequence + ack.records - sequence
        return 0

    def _explained(self, error: Exception) -> str:
        if isinstance(error, PondearError):
            return str(error)
        return f"The link through {self.name} broke ({error}). Check its cable or its network."

    def _unanswered(self) -> str:
        return f"No gateway answers through {self.name}. Start `pondear gateway` on the same link."
