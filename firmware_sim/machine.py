"""An emulated chip that counts its instructions, cycles and stack."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, POINTER, Structure, byref, c_uint16, c_uint32, c_uint64, c_void_p
from functools import cache
from typing import Any

import capstone
import unicorn
from unicorn.unicorn_py3.unicorn import uclib

from pondear.firmware_sim.chips import Chip, Instruction
from pondear.firmware_sim.image import FLASH_BYTES, RAM_BYTES, RAM_START, SHARED, Image
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.binding import library

PAINT = b"\xa5"
_UNTYPED: Any = unicorn
_ANALYSE = CFUNCTYPE(None, c_uint32, c_uint32)


class ChipFault(PondearError):
    """The firmware did something that would stop the real chip."""


class _Block(Structure):
    _fields_ = (
        *((name, c_uint16) for name in ("bytes", "instructions", "cycles", "stage", "moves_stack")),
        ("runs", c_uint64),
    )


class _Counter(Structure):
    _fields_ = (
        ("blocks", POINTER(_Block)),
        ("analyse", _ANALYSE),
        ("read_register", c_void_p),
        ("instructions", POINTER(c_uint64)),
        ("cycles", POINTER(c_uint64)),
        ("clock", c_uint64),
        *((name, c_uint32) for name in ("flash_bytes", "stack_pointer", "taken_cycles")),
        *((name, c_uint32) for name in ("next", "stage", "lowest_stack", "stack_moved")),
    )


def _map_page(_emulator: object, address: int, _access: int, entry: Any, _data: object) -> bool:
    """Lets only the flash hold code. The emulator checks each store to a page that might, which is slow."""
    entry.paddr = address
    entry.perms = (
        unicorn.UC_PROT_ALL if address < FLASH_BYTES else unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
    )
    return True


def _moves_stack(mnemonic: str, operands: str) -> bool:
    return mnemonic.startswith("push") or operands.startswith("sp") or ("sp" in operands and "!" in operands)


@cache
def _disassemble(chip: Chip, code: bytes) -> list[Instruction]:
    if chip.is_arm:
        disassembler = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
    else:
        disassembler = capstone.Cs(capstone.CS_ARCH_RISCV, capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC)
    return [line[2:] for line in disassembler.disasm_lite(code, 0)]


class Machine:
    """Runs an image once, from reset to `halt`."""

    def __init__(self, image: Image) -> None:
        self.image, chip = image, image.chip
        self._stages = [SHARED, *image.stages]
        self._error: Exception | None = None
        self._emulator = emulator = _UNTYPED.Uc(chip.architecture, chip.mode)
        emulator.ctl_set_cpu_model(chip.model)
        emulator.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)
        emulator.hook_add(unicorn.UC_HOOK_TLB_FILL, _map_page)
        emulator.mem_map(0, FLASH_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        emulator.mem_write(0, image.flash)
        emulator.mem_map(RAM_START, RAM_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        emulator.mem_write(RAM_START, PAINT * RAM_BYTES)
        self._counter = _Counter(
            blocks=(_Block * (len(image.flash) // 2 + 1))(),
            analyse=_ANALYSE(self._analyse),
            read_register=ctypes.cast(uclib.uc_reg_read, c_void_p),
            instructions=(c_uint64 * len(self._stages))(),
            cycles=(c_uint64 * len(self._stages))(),
            flash_bytes=len(image.flash),
            stack_pointer=chip.stack_pointer,
            taken_cycles=chip.taken_cycles,
            lowest_stack=RAM_START + RAM_BYTES,
        )
        hook = unicorn.UC_HOOK_BLOCK, ctypes.cast(library().count_block, c_void_p), byref(self._counter)
        everywhere = c_uint64(1), c_uint64(0)  # to unicorn, a range that ends before it begins
        uclib.uc_hook_add(emulator._uch, byref(ctypes.c_size_t()), *hook, *everywhere)

    def attach(
        self, base: int, read: Callable[[int], int], write: Callable[[int, int], None], size: int = 4096
    ) -> None:
        """Connects peripherals, whose two functions take a register's address. Their errors end the run."""

        def on_read(_emulator: object, offset: int, *_: object) -> int:
            return read(base + offset)

        def on_write(_emulator: object, offset: int, _size: int, value: int, _data: object) -> None:
            write(base + offset, value)

        self._emulator.mmio_map(base, size, on_read, None, on_write, None)

    def attach_native(self, address: int, read: Any, write: Any, state: Structure) -> None:
        """Connects a peripheral whose two functions are in the folder `hooks`. The caller keeps its state alive."""
        read, write = ctypes.cast(read, c_void_p), ctypes.cast(write, c_void_p)
        uclib.uc_mmio_map(self._emulator._uch, address, 4096, read, byref(state), write, byref(state))

    def run(self) -> None:
        image, entry = self.image, 0
        if image.chip.is_arm:
            self._emulator.reg_write(image.chip.stack_pointer, self.word(0))
            entry = self.word(4)
        with ThreadPoolExecutor(1) as worker:  # leaves this thread free to hear Ctrl-C
            try:
                worker.submit(self._execute, entry, image.symbols["halt"].start).result()
            finally:
                self._emulator.emu_stop()

    def _execute(self, start: int, end: int) -> None:
        try:
            self._emulator.emu_start(start, end)
        except _UNTYPED.UcError as error:
            self._error = self._error or self._fault(str(error))
        if self._error:
            raise self._error

    def read(self, address: int, count: int) -> bytes:
        return bytes(self._emulator.mem_read(address, count))

    def write(self, address: int, data: bytes) -> None:
        self._emulator.mem_write(address, data)

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little")

    def calls(self, function: str) -> int:
        found = self.image.symbols.get(function)
        return int(self._counter.blocks[found.start // 2].runs) if found else 0

    @property
    def clock(self) -> int:
        """The estimated cycles so far."""
        return int(self._counter.clock)

    @property
    def clock_address(self) -> int:
        return ctypes.addressof(self._counter) + _Counter.clock.offset

    @property
    def instructions(self) -> dict[str, int]:
        return {stage: self._counter.instructions[i] for i, stage in enumerate(self._stages)}

    @property
    def cycles(self) -> dict[str, int]:
        return {stage: self._counter.cycles[i] for i, stage in enumerate(self._stages)}

    @property
    def stack_bytes(self) -> int:
        """The deepest stack. Its pointer is read between blocks, and paint shows what one block pushed."""
        free = self.read(RAM_START + self.image.static_bytes, RAM_BYTES - self.image.static_bytes)
        return max(len(free.lstrip(PAINT)), RAM_START + RAM_BYTES - int(self._counter.lowest_stack))

    def _analyse(self, address: int, size: int) -> None:
        """Tells the counter what a straight run of code costs, when it is first entered."""
        chip, block = self.image.chip, self._counter.blocks[address // 2]
        code = _disassemble(chip, self.read(address, size))
        block.bytes, block.instructions, block.cycles = size, len(code), chip.cycles(code)
        block.moves_stack = any(_moves_stack(*instruction) for instruction in code)
        spans = enumerate(self.image.stages.values(), start=1)
        block.stage = next((stage for stage, span in spans if address in span), 0)
        for mnemonic, _ in code:
            if mnemonic.startswith(chip.lacks):
                self.stop(self._fault(f"it has no instruction {mnemonic}"))

    def _fault(self, cause: str) -> ChipFault:
        return ChipFault(f"The {self.image.chip.name} faulted near address {self._counter.next:#x}: {cause}")

    def stop(self, error: Exception) -> None:
        """Ends the run, which then raises the error."""
        self._error = error
        self._emulator.emu_stop()
