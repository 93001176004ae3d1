"""Serial frames: a node's name and a packet, with a checksum, between SLIP's delimiters."""

import ctypes
import re
import zlib
from typing import NamedTuple

from pondear.node_runtime.model.binding import library
from pondear.node_runtime.wire.packets import MAX_PACKET_BYTES

NODE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,31}")  # safe in a topic, a file name and a spreadsheet

_END = b"\xc0"
_LONGEST = 2 * (33 + MAX_PACKET_BYTES + 4)
_PUT = ctypes.CFUNCTYPE(None, ctypes.c_uint8)


class SerialFrame(NamedTuple):
    node: str  # may be empty
    payload: bytes  # a packet or an acknowledgement


def encode_frame(node: str, payload: bytes) -> bytes:
    frame, size = bytearray(), ctypes.c_size_t(len(payload))
    library().pondear_send_frame(node.encode("ascii"), payload, size, _PUT(frame.append))
    return bytes(frame)


def _parse(escaped: bytes) -> SerialFrame | None:
    content = escaped.replace(b"\xdb\xdc", _END).replace(b"\xdb\xdd", b"\xdb")
    name, _, payload = content[:-4].partition(b"\0")
    node = name.decode("latin-1")
    intact = zlib.crc32(content[:-4]).to_bytes(4, "big") == content[-4:] and len(escaped) <= _LONGEST
    is_named = not node or NODE_NAME.fullmatch(node)
    return SerialFrame(node, payload) if intact and payload and is_named else None


class FrameReader:
    """Finds the intact frames in a stream that may hold noise, text and frames that were cut off."""

    def __init__(self) -> None:
        self.damaged = 0  # stretches between delimiters that were no frame
        self._rest = b""

    def feed(self, data: bytes) -> list[SerialFrame]:
        *whole, rest = (self._rest + data).split(_END)
        self._rest = rest[: _LONGEST + 1]
        parsed = [_parse(part) for part in whole if part]
        self.damaged += parsed.count(None)
        return [frame for frame in parsed if frame]
