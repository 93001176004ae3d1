"""Runs a microcontroller's whole link from Python. Times are in milliseconds on a steady clock."""

from ctypes import byref, c_int64, c_uint32

from pondear.node_runtime.link.binding import Uart
from pondear.node_runtime.link.structs import LINK_RECORDS, BlockFigures, Calls, LinkConfig, LinkState
from pondear.node_runtime.model.binding import Event, configure, library
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.structs import CERTAIN, EventState
from pondear.node_runtime.wire.sender import DetectedEvent


class Link:
    """Wraps `pondear_link`, which decides when a microcontroller listens and what it sends."""

    def __init__(
        self,
        config: LinkConfig,
        model: Model | None,
        boot: int = 1,
        now_ms: int = 0,
        records: int = LINK_RECORDS,
    ) -> None:
        self.state, self.calls = LinkState(), (Calls * records)()
        self._config, self._model = byref(config), byref(configure(model)) if model else None
        self._core, self._link, self._uart = library(), byref(self.state), Uart()
        self._core.pondear_link_init(
            self._link, self._config, self._model, c_uint32(boot), self.calls, records, c_int64(now_ms)
        )

    @property
    def listening(self) -> bool:
        return bool(self.state.listening)

    @property
    def waiting(self) -> int:
        """The number of detections that are not yet sent."""
        return int(self._core.pondear_backlog_detections(byref(self.state.lorawan.backlog)))

    def resume(self, boot: int, now_ms: int, off_ms: int = -1) -> None:
        times = c_int64(now_ms), c_int64(off_ms)
        self._core.pondear_link_resume(
            self._link, self._config, self._model, c_uint32(boot), self.calls, *times
        )

    def step(self, now_ms: int) -> tuple[bytes, int]:
        """Does what is due. Returns what it wrote, and the milliseconds until it is needed again."""
        wait_ms = self._core.pondear_link_step(self._link, c_int64(now_ms), self._uart.output)
        return self._uart.take(), wait_ms

    def receive(self, data: bytes, now_ms: int) -> None:
        for byte in data:
            self._core.pondear_link_receive(self._link, byte, c_int64(now_ms))

    def hear(self, samples: int, level_db: int = 60, **figures: int) -> None:
        """Tells the link of a block of audio. `figures` are the other members of `pondear_block`."""
        self._core.pondear_link_hear(self._link, byref(BlockFigures(samples, level_db=level_db, **figures)))

    def fault(self, flag: int) -> None:
        self._core.pondear_link_fault(self._link, int(flag))

    def event(self, event: Event | DetectedEvent, origin_ms: int, now_ms: int) -> bytes:
        """Gives the link an event, and returns what it wrote."""
        state = EventState(
            start=event.start,
            end=event.end,
            label=event.label,
            confidence=round(event.confidence * CERTAIN),
            accepted=isinstance(event, DetectedEvent) or event.accepted,
        )
        times = c_int64(origin_ms), c_int64(now_ms)
        self._core.pondear_link_event(self._link, byref(state), *times, self._uart.output)
        return self._uart.take()

    def set_time(self, unix_s: int, now_ms: int) -> None:
        self._core.pondear_link_set_time(self._link, c_uint32(unix_s), c_int64(now_ms))
