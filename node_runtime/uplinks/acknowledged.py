"""Delivery over a two-way link: a record leaves the queue only when the gateway has stored it."""

import math
import threading
import time
from abc import abstractmethod
from contextlib import suppress

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.storage.segments import QueueEntry
from pondear.node_runtime.uplinks.base import Uplink
from pondear.node_runtime.wire.frames import SerialFrame
from pondear.node_runtime.wire.orders import Message, decode_message, encode_message, is_message
from pondear.node_runtime.wire.packets import Ack, PacketError, decode, decode_ack
from pondear.node_runtime.wire.sender import Health, Sender
from pondear.node_runtime.workers import Backoff

ANSWER_S = 2.0  # the first wait for an acknowledgement
CHECK_S = 6.0
_RECONNECT_S = 0.25  # the first wait after the link breaks
_LONGEST_WAIT_S = 60.0
_IDLE_S = 2.0  # how long the offer of a model may go unnoticed
_UPDATING_S = 3.0  # after a message about a model, more are awaited for this long
_SAVE_S = 600.0  # a mark that is out of date only causes repeats


def pack(outbox: Outbox, entries: list[QueueEntry]) -> bytes:
    """Packs entries with their present ages. In an exact packet, epoch plus uptime is the node's date."""
    first, last = entries[0], entries[-1]
    run, (origin, exact), stamp = first.run, outbox.origin(last), outbox.history.stamp(last)
    now = max(round((outbox.clock.steady() - origin) * run.rate), *(entry.record[0] for entry in entries))
    if exact:
        epoch = outbox.clock.wall() - now / run.rate if outbox.clock.synchronised() else None
    else:
        epoch = stamp.origin + stamp.offset if stamp.synchronised else None
    sender = Sender(run.model, run.rate, run.boot, first.sequence)
    return sender.pack([entry.record for entry in entries], now, exact=exact, epoch=epoch)


class Acknowledged(Uplink):
    """Sends records until they are acknowledged. A link that is down raises PondearError or OSError."""

    takes_models = True
    name: str
    batch: int  # the most records in a packet
    part_bytes: int  # the most of a model in a message

    def __init__(self, node: str) -> None:
        self.node = node
        self._outage = Backoff(_RECONNECT_S, _LONGEST_WAIT_S)
        self._silence = Backoff(2 * ANSWER_S, _LONGEST_WAIT_S)
        self._timeout_s, self._saved_at, self._updating_until = ANSWER_S, self.now(), -math.inf

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Closes the link, if it is open."""

    @abstractmethod
    def send(self, node: str, payload: bytes) -> None:
        """Sends under a node's name, which is another than ours if the card was renamed or cloned."""

    @abstractmethod
    def receive(self, seconds: float) -> list[SerialFrame]:
        """Waits no longer than about `seconds` for answers."""

    def now(self) -> float:
        return time.monotonic()

    def run(self, outbox: Outbox, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self.open()
                self._timeout_s = ANSWER_S
                while not stop.is_set():
                    if not self.step(outbox, stop):
                        outbox.wait(_IDLE_S)
            except (PondearError, OSError) as error:
                self.close()
                self._install_model()
                stop.wait(self._outage.failed(self._explained(error)))
        self._install_model()
        self.close()

    def step(self, outbox: Outbox, stop: threading.Event) -> bool:
        """Sends a packet and waits for its answer, or attends to a model. Returns False if there is neither."""
        if self.now() - self._saved_at > _SAVE_S:
            outbox.save_mark()
            self._saved_at = self.now()
        if not (entries := outbox.peek(self.batch)):
            self._acknowledgements(0.05 if self.now() < self._updating_until else 0)
            return self.now() < self._updating_until
        first, node = entries[0], entries[0].run.node or self.node
        self.send(node, pack(outbox, entries))
        if stored := self._stored(node, first.run.boot, first.sequence, self._timeout_s, stop):
            outbox.settle(min(stored, len(entries)))
            self._outage.succeeded(f"{self.name[0].upper()}{self.name[1:]} works again.")
            self._silence.succeeded("The gateway answers again.")
            self._timeout_s = ANSWER_S
        elif not stop.is_set():
            self._timeout_s = self._silence.failed(self._unanswered(node))
        return True

    def check(self, sender: Sender, health: Health) -> str:
        packet = sender.pack([health], health.time)
        sent = decode(packet)
        try:
            self.open()
            for _ in range(2):
                self.send(self.node, packet)
                if self._stored(self.node, sent.boot, sent.sequence, CHECK_S / 2, threading.Event()):
                    return f"the gateway stored a heartbeat sent through {self.name}"
        except OSError as error:
            raise PondearError(self._explained(error)) from None
        finally:
            self.close()
        raise PondearError(self._unanswered(self.node))

    def _stored(self, node: str, boot: int, sequence: int, seconds: float, stop: threading.Event) -> int:
        """Waits for an acknowledgement, and returns how many records from `sequence` on it confirms."""
        deadline = self.now() + seconds
        while not stop.is_set() and (left := deadline - self.now()) > 0:
            for ack in self._acknowledgements(min(left, 0.5), node):
                if ack.boot == boot and ack.sequence <= sequence < ack.sequence + ack.records:
                    return ack.sequence + ack.records - sequence
        return 0

    def _acknowledgements(self, seconds: float, sender: str = "") -> list[Ack]:
        """Waits for acknowledgements to the name `sender`, and answers messages about a model on the way."""
        acks = []
        for node, payload in self.receive(seconds):
            with suppress(PacketError):
                if self.updater and node == self.node and is_message(payload):
                    self._tell(self.updater.hear(decode_message(payload), self.part_bytes))
                elif node == sender:
                    acks.append(decode_ack(payload))
        if self.updater:
            self._tell(self.updater.news())
        return acks

    def _tell(self, message: Message | None) -> None:
        if message:
            self._updating_until = self.now() + _UPDATING_S
            self.send(self.node, encode_message(message))

    def _install_model(self) -> None:
        """Installs a model that the listener has taken, even if the gateway cannot be told just now."""
        if self.updater:
            self.updater.news()

    def _explained(self, error: Exception) -> str:
        if isinstance(error, PondearError):
            return str(error)
        return f"The link through {self.name} broke ({error}). Check its cable or its network."

    def _unanswered(self, node: str) -> str:
        fix = "Start `pondear gateway` on the same link."
        if node != self.node:
            fix += (
                f" The oldest records were made as {node}, so a broker must let this node use that name too."
            )
        return f"No gateway answers through {self.name}. {fix}"
