"""A simulated node for the demonstration: the real core hears recordings, and its packets go straight in."""

import os
from collections.abc import Iterable

from pondear.gateway.receivers.links import Deliver, Receiver
from pondear.node_runtime.health import Monitor
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.sources.blocks import Block
from pondear.node_runtime.sources.recorded import measured, played
from pondear.node_runtime.wire.packets import Flag
from pondear.node_runtime.wire.sender import DetectedEvent, Health, Sender

_HEARTBEAT_S = 20  # by the clock


class SimulatedNode(Receiver):
    """Plays blocks of mono int16 at `speed` times real time."""

    two_way = False

    def __init__(
        self, name: str, model: Model, sound: Iterable[bytes], speed: float, deliver: Deliver
    ) -> None:
        super().__init__(name, deliver)
        self._model, self._sound, self._speed = model, sound, speed
        self._rate = model.require_front_end().rate
        self._sender = Sender(model.id, self._rate, int.from_bytes(os.urandom(4)))
        self._position = 0  # in samples

    def _listen(self) -> None:
        rate, stream = self._rate, Stream(self._model)
        monitor = Monitor(rate, _HEARTBEAT_S * self._speed)
        self._receiving()
        for block in played(measured(self._sound, rate), rate, self._speed):
            if self._stopping.is_set():
                return
            if not isinstance(block, Block):
                continue
            monitor.hear(block)
            self._position = block.position + len(block.samples) // 2
            for event in stream.push(block.samples):
                if event.accepted:
                    self._send(DetectedEvent(event.start, event.end, event.label, event.confidence))
            if monitor.due(self._position):
                self._send(monitor.beat(self._position, Flag(0), queued=0, lost=0))
        self._stopping.wait()

    def _send(self, record: DetectedEvent | Health) -> None:
        self._accept(self.title, "simulated", self._sender.pack([record], self._position), lambda _: None)
