"""The serial uplink: checksummed frames over a cable or a transparent radio."""

import select

from serial import Serial

from pondear.node_runtime.uplinks.acknowledged import Acknowledged
from pondear.node_runtime.wire.frames import FrameReader, SerialFrame, encode_frame
from pondear.node_runtime.wire.ports import parse_port


class SerialLink(Acknowledged):
    def __init__(self, url: str, node: str) -> None:
        super().__init__(node)
        self._port, self._reader = parse_port(url), FrameReader()
        self._line = Serial()  # closed until `open`
        self.name = f"the serial port {self._port.device}"
        # A frame takes under a second, and fits a radio's buffer.
        self.batch = max(1, min(self._port.baud // 600, 16))
        self.part_bytes = max(16, min(self._port.baud // 40, 200))

    def open(self) -> None:
        self._line = self._port.open(timeout=0)

    def close(self) -> None:
        self._line.close()

    def send(self, node: str, payload: bytes) -> None:
        self._line.write(encode_frame(node, payload))

    def receive(self, seconds: float) -> list[SerialFrame]:
        select.select([self._line], [], [], seconds)
        return self._reader.feed(self._line.read(4096))
