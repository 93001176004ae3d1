"""What the daemon needs of an uplink."""

import threading
from abc import ABC, abstractmethod

from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.uplinks.updater import Updater
from pondear.node_runtime.wire.sender import Health, Sender


class Uplink(ABC):
    pausing = False  # it works, but must keep quiet for a short while
    takes_models = False  # if so, it passes the gateway's orders to `updater`
    updater: Updater | None = None

    @abstractmethod
    def run(self, outbox: Outbox, stop: threading.Event) -> None:
        """Sends until stopped, and outlasts every fault of the link."""

    @abstractmethod
    def check(self, sender: Sender, health: Health) -> str:
        """Tries the link once. Returns what worked, or raises PondearError with the cause and the fix."""

    def holding(self) -> int:
        """Counts the detections that it has taken from the queue and not yet sent."""
        return 0

    def save(self, outbox: Outbox) -> None:
        """Records how far it got, at the node's exit. `run` may still be waiting for the link."""
        outbox.save_mark()
