"""Tells systemd that the node is ready, alive or stopping. Outside systemd it does nothing."""

import os
import socket
import time
from contextlib import suppress


class SystemdNotifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        watched = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._interval_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 3e6 if watched else 0
        self._next = 0.0

    def tell(self, state: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
                connection.sendto(state.encode(), socket.MSG_DONTWAIT, self._address)

    def alive(self) -> None:
        if self._interval_s and time.monotonic() >= self._next:
            self._next = time.monotonic() + self._interval_s
            self.tell("WATCHDOG=1")
