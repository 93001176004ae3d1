"""Runs core/link/ from Python. Times are in milliseconds on a steady clock."""

from ctypes import byref, c_int64, c_uint32

from pondear.node_runtime.link.structs import Calls, Job, LoRaWANState, Output, RadioConfig, Write
from pondear.node_runtime.model.binding import library
from pondear.node_runtime.wire.sender import Health, HeartbeatState


class Uart:
    """Collects what the core writes."""

    def __init__(self) -> None:
        self._written = written = bytearray()
        self.output = byref(Output(Write(lambda _, byte: written.append(byte))))

    def take(self) -> bytes:
        data = bytes(self._written)
        self._written.clear()
        return data


def payload_in(command: bytes) -> bytes:
    """Returns the payload of either modem's command to send a frame."""
    return bytes.fromhex(command.decode().replace('"', ":").strip(":\r\n").rpartition(":")[2])


class Transmitter:
    """`pondear_lorawan`: the backlog, the allowance and the talk with the modem."""

    def __init__(self, radio: RadioConfig, boot: int, capacity: int, now_ms: int) -> None:
        self.state, self.calls = LoRaWANState(), (Calls * capacity)()
        self._radio, self._uart = radio, Uart()
        library().pondear_lorawan_init(
            byref(self.state), byref(radio), boot, self.calls, capacity, c_int64(now_ms)
        )

    @property
    def job(self) -> Job:
        return Job(self.state.modem.job)

    @property
    def detections(self) -> int:
        return int(library().pondear_backlog_detections(byref(self.state.backlog)))

    def resume(self, shift_ms: int, exact: bool, now_ms: int) -> None:
        times = c_int64(shift_ms), exact, c_int64(now_ms)
        library().pondear_lorawan_resume(byref(self.state), byref(self._radio), self.calls, *times)

    def restarted(self, now_ms: int) -> "Transmitter":
        """Returns a copy, as it would be after a restart now."""
        copy = Transmitter(self._radio, 0, len(self.calls), now_ms)
        copy.state = LoRaWANState.from_buffer_copy(self.state)
        copy.calls = type(self.calls).from_buffer_copy(self.calls)
        copy.resume(0, True, now_ms)
        return copy

    def add(self, calls: Calls, now_ms: int) -> bool:
        return bool(library().pondear_lorawan_add(byref(self.state), byref(calls), c_int64(now_ms)))

    def add_heartbeat(self, health: Health, model: int, now_ms: int) -> bool:
        arguments = byref(HeartbeatState.of(health)), c_uint32(model), c_int64(now_ms)
        return bool(library().pondear_lorawan_add_heartbeat(byref(self.state), *arguments))

    def step(self, now_ms: int) -> bytes:
        library().pondear_lorawan_step(byref(self.state), c_int64(now_ms), self._uart.output)
        return self._uart.take()

    def receive(self, data: bytes, now_ms: int) -> None:
        for byte in data:
            library().pondear_lorawan_receive(byref(self.state), byte, c_int64(now_ms))

    def abandon(self, written: bool, now_ms: int) -> None:
        library().pondear_lorawan_abandon(byref(self.state), written, c_int64(now_ms))
