"""The node's time: samples since its start, on a clock that never jumps, and how that relates to the date."""

import ctypes
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

_KERNEL_ID = Path("/proc/sys/kernel/random/boot_id")
_TIMESYNCD = Path("/run/systemd/timesync/synchronized")
_TIME_ERROR = 5  # adjtimex's answer while nothing disciplines the clock
_JITTER_S = 2.0
_PLAUSIBLE = 1.7e9  # November 2023: an earlier date was never set


class Stamp(NamedTuple):
    """What is needed to date a sample later, perhaps after a reboot."""

    kernel: str  # names one run of the steady clock
    origin: float  # the steady time of sample 0
    offset: float  # Unix time less steady time
    synchronised: bool  # whether `offset` can be trusted


class Clock:
    """A steady clock and the date. A `trusted` date is taken as right without a time server."""

    def __init__(self, rate: int, trusted: bool = False) -> None:
        self.rate, self._trusted = rate, trusted
        self.kernel = _KERNEL_ID.read_text("ascii").strip() if _KERNEL_ID.exists() else os.urandom(16).hex()
        self.origin = self.steady()
        self._network_offset: float | None = None

    def steady(self) -> float:
        """Returns the seconds since the machine started."""
        if sys.platform == "linux":
            return time.clock_gettime(time.CLOCK_BOOTTIME)  # it runs on through a suspend
        return time.monotonic()

    def wall(self) -> float:
        if self._network_offset is None or self._trusted:
            return self._system_time()
        return self.steady() + self._network_offset

    def set_from_network(self, unix_s: float) -> None:
        """Takes the date from a LoRaWAN network, for as long as the system's own clock is not set."""
        self._network_offset = unix_s - self.steady()

    def now(self) -> int:
        return round((self.steady() - self.origin) * self.rate)

    def reach(self, position: int, may_stall: bool = True) -> None:
        """Moves the node's time to a position in a file or a pipe, which may outrun real time, or stall."""
        origin = self.steady() - position / self.rate
        if origin < self.origin or (may_stall and origin > self.origin + _JITTER_S):
            self.origin = origin

    def synchronised(self) -> bool:
        """Whether the date is known. Once set, the clock stays trusted: it drifts by only seconds a day."""
        self._trusted = self._trusted or self._disciplined()
        return (self._trusted or self._network_offset is not None) and self.wall() > _PLAUSIBLE

    def stamp(self) -> Stamp:
        synchronised = self.synchronised()  # first, in case the clock is being set just now
        return Stamp(self.kernel, round(self.origin, 3), round(self.wall() - self.steady(), 3), synchronised)

    def carry(self, stamp: Stamp, last: float) -> tuple[float, bool]:
        """Returns the shift from the steady times of `stamp` to ours, and whether it is exact.

        If it is not, the machine is taken to have restarted right after `last`, the latest such time known.
        """
        if stamp.kernel == self.kernel:
            return 0.0, True
        if stamp.synchronised and (ours := self.stamp()).synchronised:
            return stamp.offset - ours.offset, True
        return -last, False

    def _system_time(self) -> float:
        return time.time()

    def _disciplined(self) -> bool:
        if sys.platform != "linux":  # a laptop, which keeps its own time
            return True
        state = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512))  # with no modes, it only reads
        return _TIMESYNCD.exists() or 0 <= state < _TIME_ERROR
