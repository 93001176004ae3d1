"""An emulated XIAO, which takes the UF2 files that a real one does."""

import unicorn
from unicorn import arm_const

from pondear.export.flash_records import XIAO
from pondear.firmware_sim.chips import CHIPS
from pondear.firmware_sim.image import RAM_BYTES, RAM_START, Image
from pondear.firmware_sim.machine import PAINT, ChipFault, Machine
from pondear.firmware_sim.xiao.peripherals import (
    BY_PIN,
    BY_WATCHDOG,
    GPIO,
    NVIC_ENABLE,
    Modem,
    Peripherals,
    Sound,
)
from pondear.recordings.flash_log import uf2
from pondear.recordings.flash_log.records import END_ADDRESS, PAGE_BYTES

CLOCK_HZ = 64e6
STACK = range(0x2000_2000, 0x2000_4000)  # as in link.ld
_START_S = 0.25  # from a reset until the slow crystal runs
_RETURN = XIAO.firmware_address - 4  # handlers return to here, where there is no code
_VTOR, _DEVICE_ID = 0xE000_ED08, 0x1000_0060
_WINDOWS = {0x4000_0000: 0x8_0000, GPIO: 0x1000, 0xE000_E000: 0x1000}


class Xiao(Machine):
    """Runs a node.uf2 for stretches of time. Interrupts are served when the firmware next sleeps, in their order."""

    def __init__(
        self, node_uf2: bytes, sound: Sound, modem: Modem | None = None, serial_number: int = 1
    ) -> None:
        flash = uf2.image(uf2.decode(node_uf2), 0, END_ADDRESS)
        super().__init__(Image(CHIPS["cortex-m4"], flash[: XIAO.settings_address], {}, {}, 0))
        self.write(0, flash)
        self._emulator.mem_protect(
            XIAO.settings_address, END_ADDRESS - XIAO.settings_address, unicorn.UC_PROT_ALL
        )
        self._emulator.mem_map(_DEVICE_ID & -PAGE_BYTES, PAGE_BYTES, unicorn.UC_PROT_READ)
        self.write(_DEVICE_ID, serial_number.to_bytes(8, "little"))
        self.peripherals = Peripherals(self, sound, modem)
        for base, size in _WINDOWS.items():
            self.attach(base, self.peripherals.load, self.peripherals.store, size)
        self.idle_s = 0.0  # for which the processor ran no instructions
        self.listening_cycles = 0  # that it ran while the microphone was on
        self.watchdog_resets = 0
        self._reset(0)

    @property
    def now_s(self) -> float:
        return self.idle_s + self.clock / CLOCK_HZ

    @property
    def stack_bytes(self) -> int:
        return len(self.read(STACK.start, len(STACK)).lstrip(PAINT))

    def stall(self, seconds: float) -> None:
        self.idle_s += seconds

    def _reset(self, reasons: int) -> None:
        """Resets the chip, and starts the firmware by its vector table, as the bootloader does."""
        self.peripherals.reset(reasons)
        self.stall(_START_S)
        self._emulator.reg_write(arm_const.UC_ARM_REG_SP, self.word(XIAO.firmware_address))
        self._resume_at: int = self.word(XIAO.firmware_address + 4)
        self._asleep = False

    def press_reset(self) -> None:
        self._reset(BY_PIN)

    def change_batteries(self) -> None:
        self.write(RAM_START, PAINT * RAM_BYTES)
        self._reset(0)

    def hang(self) -> None:
        """Stops the processor until the watchdog resets it."""
        self.stall(max(self.peripherals.watchdog_due_s - self.now_s, 0))
        self.watchdog_resets += 1
        self._reset(BY_WATCHDOG)

    def copy_to_drive(self, data: bytes) -> None:
        for address, payload in uf2.decode(data).items():
            self.write(address, payload)
        self.press_reset()

    def current_uf2(self) -> bytes:
        return uf2.encode({PAGE_BYTES: self.read(PAGE_BYTES, END_ADDRESS - PAGE_BYTES)}, XIAO.family)

    def watch(self, start: int) -> list[float]:
        """Returns a list that gains the time whenever the function at this address is called."""
        times: list[float] = []
        self._emulator.hook_add(
            unicorn.UC_HOOK_CODE, lambda *_: times.append(self.now_s), begin=start, end=start
        )
        return times

    def _run_from(self, address: int) -> None:
        """Runs until the firmware sleeps, or a handler returns."""
        before = self.clock
        self._execute(address | 1, _RETURN)
        self.listening_cycles += (self.clock - before) * ("microphone" in self.peripherals.on)

    def _serve_interrupts(self) -> None:
        emulator, registers = self._emulator, self.peripherals.registers
        while (number := self.peripherals.interrupt()) is not None:
            if not registers[NVIC_ENABLE] >> number & 1:
                raise ChipFault(f"Interrupt {number} is enabled in its peripheral only.")
            context = emulator.context_save()
            emulator.reg_write(arm_const.UC_ARM_REG_SP, emulator.reg_read(arm_const.UC_ARM_REG_SP) - 32 & ~7)
            emulator.reg_write(arm_const.UC_ARM_REG_LR, _RETURN | 1)
            self._run_from(self.word(registers[_VTOR] + 4 * (16 + number)))
            emulator.context_restore(context)
            self._asleep = False

    def run_for(self, seconds: float) -> None:
        end_s, peripherals = self.now_s + seconds, self.peripherals
        while self.now_s < end_s:
            if not self._asleep:
                self._run_from(self._resume_at)
                self._resume_at, self._asleep = self._emulator.reg_read(arm_const.UC_ARM_REG_PC), True
            self._serve_interrupts()
            if self._asleep:
                self.stall(
                    max(min(peripherals.next_s, peripherals.watchdog_due_s, end_s) - self.now_s, 0) + 1e-9
                )
            if self.now_s >= peripherals.watchdog_due_s:
                self.hang()
            while peripherals.next_s <= self.now_s:
                peripherals.raise_event()
                self._serve_interrupts()
