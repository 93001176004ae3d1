"""The nRF52840's peripherals that the firmware uses, from Nordic's register descriptions.

They keep the time for which each is on. Tasks and events are 1 in their registers, as on the chip.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pondear.firmware_sim.machine import ChipFault

CLOCK, UARTE, SAADC, RNG, WDT, RTC, PDM, NVMC = (
    0x4000_0000 + 0x1000 * number for number in (0, 2, 7, 13, 16, 17, 29, 30)
)
GPIO, NVIC_ENABLE = 0x5000_0000, 0xE000_E100
ENABLE, INTEN, INTENSET, INTENCLR = 0x500, 0x300, 0x304, 0x308
RESET_REASONS, BY_PIN, BY_WATCHDOG = CLOCK + 0x400, 1, 2
RTC_HZ, RTC_COUNTS = 32768, 1 << 24
WORD_WRITE_S, PAGE_ERASE_S, CRYSTAL_START_S, CONVERSION_S = 41e-6, 0.085, 0.4e-3, 42e-6
MICROPHONE_SUPPLY, SENSOR_SUPPLY, PORT_TX = 42, 40, 43
LIGHTS = {26: "red", 30: "green", 6: "blue"}
_CHIP_SELECT, _CHIP_CLOCK, _CHIP_DATA, _POWER_DOWN = 25, 21, 20, 0xB9
_RELOAD = 0x6E524635

# Takes a first sample's number and a count, and returns what the microphone hears, at 16 kHz and a gain of 0 dB.
Sound = Callable[[int, int], NDArray[Any]]


class Modem(Protocol):
    @property
    def next_at(self) -> float: ...
    def feed(self, data: bytes, now_s: float) -> None: ...
    def read(self, now_s: float) -> bytes: ...


class Bus(Protocol):
    """What the peripherals need of the processor."""

    @property
    def now_s(self) -> float: ...
    def stall(self, seconds: float) -> None: ...
    def read(self, address: int, count: int) -> bytes: ...
    def write(self, address: int, data: bytes) -> None: ...


class Peripherals:
    def __init__(self, bus: Bus, sound: Sound, modem: Modem | None) -> None:
        self.bus, self.sound, self.modem = bus, sound, modem
        self.supply_mv = 3000
        self.microphone_works = True
        self.sent = bytearray()
        self.turns: list[tuple[float, list[NDArray[np.int16]]]] = []  # when the PDM started, and its blocks
        self._on_s: dict[str, float] = defaultdict(float)
        self._on_since = {"flash chip": 0.0}
        self._random = np.random.default_rng(0)
        self._command = 0  # the bits that the flash chip has been sent
        self._tasks: dict[int, Callable[[int], None]] = {
            CLOCK: self._start_crystal,
            CLOCK + 0x004: lambda _: self._switch("crystal", False),
            CLOCK + 0x008: lambda _: self._signal(CLOCK + 0x104),
            UARTE: self._start_receiving,
            UARTE + 0x004: self._stop_receiving,
            UARTE + 0x008: self._transmit,
            UARTE + 0x00C: lambda _: self._signal(UARTE + 0x158),
            UARTE + ENABLE: lambda value: self._switch("uart", value == 8),
            SAADC: lambda _: self._signal(SAADC + 0x100),
            SAADC + 0x004: self._convert,
            SAADC + 0x008: lambda _: self._signal(SAADC + 0x114),
            SAADC + ENABLE: lambda value: self._switch("adc", bool(value)),
            RNG: lambda _: self._switch("rng", True),
            RNG + 0x004: lambda _: self._switch("rng", False),
            WDT: lambda _: self._feed(_RELOAD),
            WDT + 0x600: self._feed,
            RTC: self._start_counter,
            RTC + 0x540: self._set_alarm,
            PDM: self._start_sampling,
            PDM + 0x004: self._stop_sampling,
            PDM + ENABLE: lambda value: self._switch("pdm", bool(value)),
            NVMC + 0x504: lambda mode: self._use_flash(WORD_WRITE_S * (mode == 1)),
            NVMC + 0x508: self._erase,
        }
        self.reset(0)

    def reset(self, reasons: int) -> None:
        self.registers: dict[int, int] = defaultdict(int, {RESET_REASONS: reasons, NVMC + 0x400: 1})
        self.levels: dict[int, bool] = {}  # of the pins that are driven
        self._outputs: dict[int, bool] = defaultdict(bool)
        self._counting_since = self._alarm_s = self._block_ends_s = self._sent_s = self.watchdog_due_s = (
            math.inf
        )
        self._receiving: list[int] = []  # the addresses that the DMA has yet to fill
        self._unread = b""
        for name in self._on_since.keys() - {"flash chip"}:
            self._switch(name, False)

    @property
    def on(self) -> set[str]:
        return set(self._on_since)

    @property
    def on_s(self) -> Counter[str]:
        """The seconds for which each part has been on."""
        return Counter(self._on_s) + Counter(
            {name: self.bus.now_s - since for name, since in self._on_since.items()}
        )

    def _switch(self, name: str, on: bool) -> None:
        if on:
            self._on_since.setdefault(name, self.bus.now_s)
        elif name in self._on_since:
            self._on_s[name] += self.bus.now_s - self._on_since.pop(name)

    def _signal(self, event: int) -> None:
        self.registers[event] = 1

    def load(self, address: int) -> int:
        if address == RTC + 0x504:
            return self._ticks() % RTC_COUNTS
        if address == UARTE + 0x120:
            return self.bus.now_s >= self._sent_s
        if address in (RNG + 0x100, RNG + 0x508):
            return int(self._random.integers(256)) if address & 8 else "rng" in self._on_since
        return self.registers[address]

    def store(self, address: int, value: int) -> None:
        offset = address & 0xFFF
        if address - offset == GPIO:
            self._store_pins(offset, value)
        elif offset == INTENSET:
            self.registers[address - offset + INTEN] |= value
        elif offset == INTENCLR:
            self.registers[address - offset + INTEN] &= ~value
        elif address == NVIC_ENABLE:  # a 0 in it changes nothing
            self.registers[address] |= value
        else:
            self.registers[address] = self.registers[address] & ~value if address == RESET_REASONS else value
        if task := self._tasks.get(address):
            task(value)

    def interrupt(self) -> int | None:
        """Returns the number of a peripheral that has an event whose interrupt is enabled."""
        for base, events in ((RTC, (16,)), (PDM, (0, 2)), (UARTE, (2, 4)), (CLOCK, (7,))):
            enabled = self.registers[base + INTEN]
            if any(enabled >> bit & 1 and self.registers[base + 0x100 + 4 * bit] for bit in events):
                return base >> 12 & 63
        return None

    @property
    def next_s(self) -> float:
        """The time of the next event."""
        return min(self._alarm_s, self._block_ends_s, self.modem.next_at if self.modem else math.inf)

    def raise_event(self) -> None:
        """Raises the next event: an alarm, the end of a block, or a modem's reply. Its time must have come."""
        if self.next_s == self._alarm_s:
            self._alarm_s += RTC_COUNTS / RTC_HZ
            self._signal(RTC + 0x140)
        elif self.next_s == self._block_ends_s:
            self._end_block()
        elif self.modem:
            said = self.modem.read(self.modem.next_at)
            self._unread += said if self._receiving else b""
            self._receive()

    def plug_in(self) -> None:
        self.registers[CLOCK + 0x438] = 1
        self._signal(CLOCK + 0x11C)

    def _store_pins(self, offset: int, value: int) -> None:
        second = offset >= 0x800
        offset -= 0x300 * second
        pin = 32 * second + (value.bit_length() - 1 if offset < 0x700 else (offset - 0x700) // 4)
        before = self.levels.get(pin)
        if offset < 0x700:
            self._outputs[pin] = offset == 0x508
        if value & 1 if offset >= 0x700 else pin in self.levels:
            self.levels[pin] = self._outputs[pin]
        else:
            self.levels.pop(pin, None)
        level = self.levels.get(pin)
        if pin in (MICROPHONE_SUPPLY, SENSOR_SUPPLY):
            self._switch("microphone" if pin == MICROPHONE_SUPPLY else "sensor", bool(level))
        elif pin in LIGHTS:
            self._switch(LIGHTS[pin], level is False)
        elif pin == _CHIP_CLOCK and level and not before and self.levels.get(_CHIP_SELECT) is False:
            self._command = self._command << 1 | self.levels[_CHIP_DATA]
        elif pin == _CHIP_SELECT and level != before:
            if level and self._command == 1 << 8 | _POWER_DOWN:
                self._switch("flash chip", False)
            self._command = 1

    def _start_crystal(self, _: int) -> None:
        self._switch("crystal", True)
        self.bus.stall(CRYSTAL_START_S)
        self._signal(CLOCK + 0x100)

    def _ticks(self) -> int:
        return int(max(self.bus.now_s - self._counting_since, 0) * RTC_HZ)

    def _start_counter(self, _: int) -> None:
        self._counting_since = self.bus.now_s

    def _set_alarm(self, count: int) -> None:
        """Sets the RTC's alarm. A count under two ticks away is not met until the counter has wrapped."""
        ticks = self._ticks()
        self._alarm_s = self._counting_since + (ticks + (count - ticks - 2) % RTC_COUNTS + 2) / RTC_HZ

    def _feed(self, value: int) -> None:
        if value == _RELOAD and self.registers[WDT]:
            self.watchdog_due_s = self.bus.now_s + (self.registers[WDT + 0x504] + 1) / RTC_HZ

    def _start_sampling(self, _: int) -> None:
        divisor = {0x0840_0000: 31, 0x0A00_0000: 25}.get(self.registers[PDM + 0x504], 32)
        rate = 32e6 / divisor / (80 if self.registers[PDM + 0x520] else 64)
        if rate != 16000 or not {"pdm", "crystal"} <= self.on:
            raise ChipFault(f"The PDM was started at {rate} Hz, with only these on: {', '.join(self.on)}.")
        self.turns.append((self.bus.now_s, []))
        if self.microphone_works:
            self._block_ends_s = self.bus.now_s
            self._begin_block()

    def _begin_block(self) -> None:
        self._block = self.registers[PDM + 0x560], self.registers[PDM + 0x564]
        self._block_ends_s += self._block[1] / 16000
        self._signal(PDM + 0x100)

    def _end_block(self) -> None:
        (address, count), (began_s, blocks) = self._block, self.turns[-1]
        gain = 10 ** ((self.registers[PDM + 0x518] - 40) / 40) * ("microphone" in self._on_since)
        heard = self.sound(round(began_s * 16000) + count * len(blocks), count) * gain
        blocks.append(heard.round().clip(-32768, 32767).astype("<i2"))
        self.bus.write(address, blocks[-1].tobytes())
        self._signal(PDM + 0x108)
        self._begin_block()

    def _stop_sampling(self, _: int) -> None:
        self._block_ends_s = math.inf
        self._signal(PDM + 0x104)

    def _convert(self, _: int) -> None:
        input_mv = self.supply_mv if self.registers[SAADC + 0x510] == 9 else 0
        self.bus.stall(CONVERSION_S)
        self.bus.write(self.registers[SAADC + 0x62C], round(input_mv * 4096 / 3600).to_bytes(2, "little"))
        self._signal(SAADC + 0x104)

    def _use_flash(self, seconds: float) -> None:
        self.bus.stall(seconds)
        self._on_s["flash"] += seconds

    def _erase(self, page: int) -> None:
        if self.registers[NVMC + 0x504] == 2:
            self.bus.write(page, b"\xff" * 4096)
            self._use_flash(PAGE_ERASE_S)

    def _transmit(self, _: int) -> None:
        data = self.bus.read(self.registers[UARTE + 0x544], self.registers[UARTE + 0x548])
        baud = self.registers[UARTE + 0x524] * 16e6 / 2**32
        self._sent_s = self.bus.now_s + 10 * len(data) / baud
        if "uart" in self._on_since:
            self.sent += data
            if self.modem:
                self.modem.feed(data, self._sent_s)

    def _start_receiving(self, _: int) -> None:
        start = self.registers[UARTE + 0x534]
        self._receiving = list(range(start, start + self.registers[UARTE + 0x538]))
        self._receive()

    def _receive(self) -> None:
        count = min(len(self._unread), len(self._receiving))
        if not count:
            return
        self.bus.write(self._receiving[0], self._unread[:count])
        self._unread, self._receiving = self._unread[count:], self._receiving[count:]
        self._signal(UARTE + 0x108)
        if not self._receiving:
            self._signal(UARTE + 0x110)

    def _stop_receiving(self, _: int) -> None:
        self._receiving, self._unread = [], b""
        self._signal(UARTE + 0x110)
        self._signal(UARTE + 0x144)
