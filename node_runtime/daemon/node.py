"""The node: hears a source, and hands detections and heartbeats over for delivery."""

import logging
import time
from contextlib import closing

from pondear.node_runtime.clock import Clock
from pondear.node_runtime.daemon.delivery import Dispatcher
from pondear.node_runtime.daemon.systemd import SystemdNotifier
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.health import Monitor, find_battery, read_battery_mv
from pondear.node_runtime.model.binding import Event, Stream
from pondear.node_runtime.model.file import Model, load_model
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.sources.alsa import is_device
from pondear.node_runtime.sources.blocks import Block, BlockStream
from pondear.node_runtime.sources.microphone import Microphone
from pondear.node_runtime.sources.recorded import FileReader, open_recorded
from pondear.node_runtime.storage.clips import ClipKeeper
from pondear.node_runtime.storage.models import current_model
from pondear.node_runtime.wire.packets import Flag
from pondear.node_runtime.wire.sender import DetectedEvent

_POLL_S = 0.01
_SWAP_S = 10.0  # the longest that a new model waits for an event to end
log = logging.getLogger("pondear")


def node_model(settings: NodeSettings) -> Model:
    """Loads the node's model: the one that is configured, or a later one from the gateway."""
    if not settings.model:
        raise PondearError("The node has no model. Give a model file or a shipped model's name.")
    model = load_model(settings.model)
    model.require_front_end()
    return current_model(settings, model) if settings.state_folder().is_dir() else model


class Node:
    """Runs a node. It refuses bad settings at once, and then outlasts faults of the microphone, disk and uplink."""

    def __init__(
        self, settings: NodeSettings, decoder: FileReader | None = None, clock: Clock | None = None
    ) -> None:
        self.stopping = False  # set it, from a signal handler or another thread, to end `run`
        self._settings, self._model = settings, node_model(settings)
        front_end = self._model.require_front_end()
        self._clock = clock or Clock(front_end.rate, settings.clock == "trusted")
        self._live = is_device(settings.source)
        self._source: BlockStream
        self._file = False
        if self._live:
            self._source = Microphone(settings, front_end, self._clock).blocks()
        else:
            self._source, lead_s = open_recorded(settings, front_end, decoder)
            self._clock.origin -= lead_s or 0  # a file is dated as if it had just been heard to its end
            self._file = lead_s is not None
            if not settings.listening_hours().always:
                log.warning(
                    "Hours and duty cycles apply only to a microphone, so all of this source is heard."
                )
        self._stream, self._monitor = Stream(self._model), Monitor(front_end.rate, settings.heartbeat)
        self._supervisor = SystemdNotifier()
        self._position = self._pushed = 0  # the end of the last block, on the node's clock and the stream's
        self._lost = 0
        self._battery = settings.battery or find_battery()
        self._between_events = True
        self._swap_by: float | None = None
        self._clips = ClipKeeper(settings, self._clock) if settings.clips_mb else None
        self._delivery = Dispatcher(settings, self._model, self._clock)

    def run(self) -> None:
        """Listens until it is stopped, or until a file or a pipe has ended and been delivered."""
        self._supervisor.tell("READY=1")
        log.info(f"Node {self._settings.node_name()} runs model {self._model.id}.")
        with closing(self._delivery):
            try:
                self._listen()
            finally:
                self._source.close()
            self._end_audio()
            self._send_heartbeat()
            self._drain()
            self._supervisor.tell("STOPPING=1")

    def _listen(self) -> None:
        while (item := next(self._source, None)) is not None:  # a new model can replace the source
            if isinstance(item, Block):
                self._hear(item)
            elif item:
                self._monitor.note(item)
                if self._live:
                    self._end_audio()
            if self._monitor.due(self._now()):
                self._send_heartbeat()
            if offered := self._delivery.offered:
                self._swap_model(offered)
            self._supervise()
            while not self._live and self._delivery.crowded and not self.stopping:
                self._supervise(_POLL_S)
            if self.stopping:
                return

    def _now(self) -> int:
        return self._position if self._file else self._clock.now()

    def _supervise(self, pause_s: float = 0) -> None:
        if pause_s:
            time.sleep(pause_s)
        self._delivery.check()
        self._supervisor.alive()

    def _hear(self, block: Block) -> None:
        if not block.follows_on:
            self._end_audio()
        count = len(block.samples) // 2
        if not self._live:
            self._clock.reach(block.position + count, may_stall=not self._file)
        self._position = block.position + count
        self._pushed += count
        self._monitor.hear(block)
        if self._clips:
            self._clips.hear(block, self._model)
        events = self._stream.push(block.samples)
        self._between_events = bool(events) or not self._stream.node.gate.length
        self._report(events)

    def _end_audio(self) -> None:
        if self._pushed:
            self._report(self._stream.flush())
            self._pushed, self._between_events = 0, True

    def _swap_model(self, model: Model) -> None:
        """Swaps the model once no call is cut by it. A heartbeat on each side keeps effort with its model."""
        self._swap_by = self._swap_by or time.monotonic() + _SWAP_S
        if not self._between_events and time.monotonic() < self._swap_by:
            return
        self._swap_by = None
        front_end = model.require_front_end()
        new_rate = front_end.rate != self._clock.rate
        if new_rate and not self._live:
            self._delivery.refuse(
                f"The model takes {front_end.rate} Hz, and this node's file or pipe gives {self._clock.rate} Hz."
            )
            return
        self._end_audio()
        self._send_heartbeat()
        if new_rate:
            self._source.close()
            self._clock.rate = front_end.rate
            self._monitor.use_rate(front_end.rate)
            self._source = Microphone(self._settings, front_end, self._clock).blocks()
        self._model, self._stream = model, Stream(model)
        self._delivery.use(model)
        self._send_heartbeat()

    def _report(self, events: list[Event]) -> None:
        for event in events:
            if event.accepted:
                start = max(0, event.start + self._position - self._pushed)
                end = start + event.end - event.start
                detected = DetectedEvent(start, end, event.label, event.confidence)
                self._delivery.add(detected)
                if self._clips:
                    self._clips.offer(detected, self._model)

    def _send_heartbeat(self) -> None:
        delivery = self._delivery
        flags = Flag.DISK_FULL if delivery.disk_full else Flag(0)
        if not self._clock.synchronised():
            flags |= Flag.CLOCK_UNSET
        lost, battery_mv = delivery.lost, read_battery_mv(self._battery)
        delivery.add(self._monitor.beat(self._now(), flags, delivery.queued, lost - self._lost, battery_mv))
        if delivery.lost == lost:  # otherwise the heartbeat was lost too, and the next one must tell
            self._lost = lost

    def _drain(self) -> None:
        """Waits while the uplink makes progress."""
        delivery, left, deadline = self._delivery, None, 0.0
        delivery.flush()
        while delivery.queued and not self.stopping:
            if delivery.queued != left or delivery.worth_waiting_for:
                left, deadline = delivery.queued, time.monotonic() + self._settings.linger
            elif time.monotonic() >= deadline:
                return
            self._supervise(_POLL_S)
