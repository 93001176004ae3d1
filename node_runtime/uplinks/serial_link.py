"""The serial uplink: checksummed frames over a cable or a transparent radio."""

import select
from typing import TYPE_CHECKING

from pondear.node_runtime.uplinks.acknowledged import Acknowledged
from pondear.node_runtime.wire.frames import FrameReader, encode_frame
from pondear.node_runtime.wire.ports import parse_port

if TYPE_CHECKING:
    from serial import Serial


class SerialLink(Acknowledged):
    _line: "Serial"

    def __init__(self, url: str, node: str) -> None:
        self._port, self._node, self._reader = parse_port(url), node, FrameReader()
        self._open = False
        self.name = f"the serial port {self._port.device}"
        self.batch = max(
            1, min(self._port.baud // 600, 16)
        )  # a frame takes under a second, and fits a radio's buffer

    def open(self) -> None:
        self._line, self._open = self._port.open(timeout=0), True

    def close(self) -> None:
        if self._open:
            self._line.close()
        self._open = False

    def send(self, packet: bytes) -> None:
        self._line.write(encode_frame(self._node, packet))

    def receive(self, seconds: float) -> list[bytes]:
        select.select([self._line], [], [], seconds)
        return [
            frame.payload for frame in self._reader.feed(self._line.read(4096)) if frame.node == self._node
        ]
