"""Serial ports, from a URL such as serial:///dev/ttyUSB0?baud=9600."""

import errno
import os
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.wire.urls import number_option, split_url

if TYPE_CHECKING:
    from serial import Serial

_FIXES = {
    errno.ENOENT: "Plug it in, and look for its name in /dev/serial/by-id.",
    errno.EACCES: "Add this user to the group dialout.",
    errno.EAGAIN: "Stop the other program that has it open.",
}


class Port(NamedTuple):
    device: str
    baud: int
    options: dict[str, str]

    def open(self, timeout: float) -> "Serial":
        """Reads wait up to `timeout` seconds. Once it is open, a lost port raises OSError."""
        from serial import Serial

        try:
            return Serial(self.device, self.baud, timeout=timeout, write_timeout=10, exclusive=True)
        except Exception as error:  # pyserial lets through termios's own errors, which are no OSError
            number = getattr(error, "errno", None) or 0
            cause = os.strerror(number) if number else error
            fix = _FIXES.get(number, "Check its name and its baud rate.")
            raise PondearError(f"The serial port {self.device} cannot be opened ({cause}). {fix}") from None


def parse_port(url: str, baud: int = 115200, known: Collection[str] = ()) -> Port:
    """Reads a serial port's URL. `baud` is the default, and `known` the other options that it may have."""
    parts, options = split_url(url, ("baud", *known))
    root = "/" if parts.netloc and parts.path else ""  # serial://dev/ttyUSB0 lacks a slash
    device = unquote(root + parts.netloc + parts.path)
    if not device:
        raise PondearError(f"The URL names no port. Write it as {parts.scheme}:///dev/ttyUSB0.")
    return Port(device, int(number_option(options, "baud", baud, 300, 4_000_000)), options)
