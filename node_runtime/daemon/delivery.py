"""Takes the listener's records to their uplink, through the queue, or to standard output and the log."""

import logging
import os
import threading
from pathlib import Path

from pondear.node_runtime.clock import Clock
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Model, load_model
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.storage.models import ModelStore
from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.storage.store import QueueStore
from pondear.node_runtime.uplinks.choice import choose_uplink
from pondear.node_runtime.uplinks.console import Console
from pondear.node_runtime.uplinks.updater import Updater
from pondear.node_runtime.wire.keys import read_node_key
from pondear.node_runtime.wire.sender import DetectedEvent, Health
from pondear.node_runtime.workers import Worker

_CROWDED = 1000  # records in memory at which a file or a pipe is made to wait
_PARTING_S = 2.0  # for the uplink to finish, at the node's exit
_BOARD = Path("/sys/firmware/devicetree/base/serial-number")  # which a clone of the card does not copy
log = logging.getLogger("pondear")


def _updater(settings: NodeSettings, name: str) -> Updater:
    """Makes the updater. A key that cannot be read stops updates, and not the listening."""
    key = None
    try:
        key = read_node_key(settings.update_key) if settings.update_key else None
    except (PondearError, OSError) as error:
        log.warning(f"{error} Until then the node takes no model.")
    return Updater(ModelStore(settings.state_folder(), load_model(settings.model or "").id), name, key)


class Dispatcher:
    """Passes each record to the queue or the console, and runs the uplink in a thread of its own."""

    def __init__(self, settings: NodeSettings, model: Model, clock: Clock) -> None:
        name = settings.node_name()
        self._uplink = uplink = choose_uplink(settings.uplink, name)
        self._stop = threading.Event()
        self._outbox: Outbox | None = None
        self._console: Console | None = None
        self._updater: Updater | None = None
        if uplink and uplink.takes_models:
            self._updater = uplink.updater = _updater(settings, name)
        if settings.keeps_state():
            store = QueueStore(settings.state_folder(), round(settings.queue_mb * 1e6))
            board = _BOARD.read_bytes().hex() if os.access(_BOARD, os.R_OK) else ""
            self._outbox = Outbox(store, clock, name, model, settings.write_interval, board)
        if uplink and (outbox := self._outbox):
            self._sender = Worker(lambda: uplink.run(outbox, self._stop))
        else:
            self._console = Console(model, clock)
            self._sender = self._console.printer
        self._sinks = [sink for sink in (self._outbox, self._console) if sink]

    def add(self, record: DetectedEvent | Health) -> None:
        """Passes a record on, without ever waiting."""
        for sink in self._sinks:
            sink.add(record)

    @property
    def offered(self) -> Model | None:
        """A model from the gateway that has been checked. The listener answers with `use` or `refuse`."""
        return self._updater.offered if self._updater else None

    def use(self, model: Model) -> None:
        """Notes that the listener has changed to the model that was offered."""
        assert self._outbox and self._updater
        self._outbox.use(model)
        self._updater.taken()
        self._outbox.wake()

    def refuse(self, reason: str) -> None:
        assert self._outbox and self._updater
        self._updater.refuse(reason)
        self._outbox.wake()

    def check(self) -> None:
        self._sender.check()
        if self._outbox:
            self._outbox.writer.check()

    @property
    def queued(self) -> int:
        if self._uplink and self._outbox:
            return self._outbox.queued + self._uplink.holding()
        return self._console.waiting if self._console else 0

    @property
    def lost(self) -> int:
        return max(sink.lost for sink in self._sinks)

    @property
    def disk_full(self) -> bool:
        return bool(self._outbox and self._outbox.failing)

    @property
    def worth_waiting_for(self) -> bool:
        """Whether to wait even without progress, as for a slow reader of the output or a radio's duty cycle."""
        return not self._uplink or self._uplink.pausing

    @property
    def crowded(self) -> bool:
        """Whether a file or a pipe should wait. A log that is not the way out, and is failing, holds nothing up."""
        if self._console and (self._console.waiting > _CROWDED or self.disk_full):
            return self._console.waiting > _CROWDED
        return bool(self._outbox and self._outbox.unwritten > _CROWDED)

    def flush(self) -> None:
        if self._outbox:
            self._outbox.flush()

    def close(self) -> None:
        """Ends the delivery. Raises PondearError if records that were to be sent are neither sent nor on disk."""
        if self._console:
            self._console.close()
        if not (outbox := self._outbox):
            return
        outbox.close()
        self._stop.set()
        outbox.wake()
        self._sender.wait(_PARTING_S)
        if self._uplink:
            self._uplink.save(outbox)
        outbox.store.close()
        fix = f"Free some space in {outbox.store.folder}, or raise queue_mb."
        if self._uplink and outbox.unwritten:
            raise PondearError(f"{outbox.unwritten} records were neither sent nor stored. {fix}")
        if unlogged := not self._uplink and outbox.unwritten + outbox.lost:
            log.warning(f"{unlogged} records were only printed, and are lost to the log. {fix}")
        if self._uplink and self.queued:
            log.info(
                f"{self.queued} record(s) wait in {outbox.store.folder}, and will be sent at the next start."
            )
