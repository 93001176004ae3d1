"""Feeds an emulated chip its audio. hooks/dma.c does the work for each block."""

import ctypes
from collections.abc import Iterable, Iterator
from ctypes import CFUNCTYPE, Structure, c_char_p, c_uint32, c_uint64, c_void_p

from unicorn.unicorn_py3.unicorn import uclib

from pondear.firmware_sim.machine import Machine
from pondear.node_runtime.model.binding import library

ADDRESS = 0x4000_1000  # of its one register, as in firmware/board.h
_REFILL = CFUNCTYPE(None)


class _Port(Structure):
    _fields_ = (
        ("bytes", c_char_p),
        ("left", c_uint64),
        ("refill", _REFILL),
        *((name, c_void_p) for name in ("write_memory", "clock")),
        *((name, c_uint64) for name in ("began", "worst_cycles", "samples")),
        *((name, c_uint32) for name in ("block_bytes", "sample_bytes", "address")),
    )


def _whole_blocks(pieces: Iterable[bytes], block_bytes: int) -> Iterator[bytes]:
    """Yields the same bytes, cut so that only the last block can be short."""
    rest = b""
    for piece in pieces:
        data = rest + piece
        whole = len(data) - len(data) % block_bytes
        rest = data[whole:]
        if whole:
            yield data[:whole]
    if rest:
        yield rest


class Dma:
    def __init__(self, machine: Machine, pieces: Iterable[bytes], block: int, sample_bytes: int) -> None:
        self.ended = False
        self._machine, self._pieces = machine, _whole_blocks(pieces, block * sample_bytes)
        self._port = _Port(
            refill=_REFILL(self._refill),
            write_memory=ctypes.cast(uclib.uc_mem_write, c_void_p),
            clock=machine.clock_address,
            block_bytes=block * sample_bytes,
            sample_bytes=sample_bytes,
        )
        machine.attach_native(ADDRESS, library().dma_read, library().dma_write, self._port)

    def _refill(self) -> None:
        try:
            self._piece = next(self._pieces, b"")
        except Exception as error:  # it cannot pass through the emulator's C
            self._piece = b""
            self._machine.stop(error)
        self._port.bytes, self._port.left = self._piece, len(self._piece)
        self.ended = not self._piece

    @property
    def samples(self) -> int:
        """How many it has delivered."""
        return int(self._port.samples)

    @property
    def block_cycles(self) -> int:
        """The cycles since the last block came."""
        return self._machine.clock - int(self._port.began)

    @property
    def worst_block_cycles(self) -> int:
        return int(self._port.worst_cycles)
