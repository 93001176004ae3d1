"""Real parts, and what each draws. Nothing here was measured by us on hardware."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError

BATTERY_MAH = 2500.0  # a pair of AA cells, roughly
XIAO = "xiao"  # not in BOARDS: xiao/simulate.py runs its exported firmware
BLOCK_SAMPLES = 64  # in each of the firmware's two audio buffers
HEADROOM = 1.25  # over the lowest clock, for flash wait states and interrupts, which are not emulated
MAX_BLOCK = 16384

# An ICS-43434 I2S microphone, by the highest rate of each mode (InvenSense DS-000069).
_I2S_MA = {18_750: 0.23, 51_600: 0.49}
_PDM_MA = 0.65  # as in the nRF52840's source below


class Load(NamedTuple):
    """What a recording asks of the node."""

    microphone_rate: int
    cycles_per_second: float
    lowest_clock_mhz: float  # at which the slowest block is done before the next is full


@dataclass(frozen=True)
class Board:
    name: str
    chip: str
    ram_kb: int
    flash_kb: int
    clocks_mhz: range | tuple[int, ...]
    running_ua_per_mhz: float
    waiting_ua_per_mhz: float  # between blocks; deep sleep would stop the audio clock
    base_ma: float  # drawn at any clock while it listens
    asleep_ma: float  # between listening times, with a timer running
    source: str
    target: str | None = None  # the export that writes firmware for it
    caveat: str = ""  # what a reader of its figures must know
    pdm: bool = False  # its microphone is PDM, with 16-bit samples, and not I2S
    ring: bool = False  # its firmware queues many blocks, so that only the mean load counts
    battery_factor: float = 1.0  # the battery's current over these figures, where a converter lies between

    def needed_mhz(self, load: Load) -> float:
        return load.cycles_per_second / 1e6 if self.ring else load.lowest_clock_mhz

    def clock_mhz(self, load: Load | None) -> int:
        """Returns the lowest of its clocks that keeps up with some headroom, or else the highest."""
        wanted = HEADROOM * self.needed_mhz(load) if load else math.inf
        return next((mhz for mhz in self.clocks_mhz if mhz >= wanted), self.clocks_mhz[-1])

    def processor_ma(self, mhz: float, cycles_per_second: float) -> float:
        busy_mhz = min(cycles_per_second / 1e6, mhz)
        return (
            self.base_ma
            + (busy_mhz * self.running_ua_per_mhz + (mhz - busy_mhz) * self.waiting_ua_per_mhz) / 1000
        )

    def microphone_ma(self, rate: int) -> float:
        if self.pdm:
            return _PDM_MA
        return next((ma for top, ma in _I2S_MA.items() if rate <= top), max(_I2S_MA.values()))


BOARDS = {
    board.name: board
    for board in (
        Board(
            *("nrf52840", "cortex-m4", 256, 1024, (64,)),
            running_ua_per_mhz=52,
            waiting_ua_per_mhz=0,
            base_ma=1.85,
            asleep_ma=0.00316,
            pdm=True,
            caveat="They are not an Arduino sketch's, which adds its core and up to 32 KB of queued audio to the "
            "RAM, and does not sleep.",
            source="Nordic's product specification, second-hand. The base is one user's 2.5 mA for a "
            "listening nRF52832, less its 0.65 mA microphone (Nordic DevZone, question 105386).",
        ),
        Board(
            *("stm32l476", "cortex-m4", 128, 1024, range(1, 81)),
            running_ua_per_mhz=100,
            waiting_ua_per_mhz=37,
            base_ma=0,
            asleep_ma=0.0014,
            source="ST's STM32L4 power training, second-hand: Run from 100 and Sleep 37 uA/MHz, and Stop 2. "
            "The audio peripheral's own current is left out.",
        ),
        Board(
            *("stm32wle5", "cortex-m4", 64, 256, range(1, 49)),
            running_ua_per_mhz=72,
            waiting_ua_per_mhz=72,
            base_ma=0,
            asleep_ma=0.00107,
            caveat="No export drives its own radio: the estimate is for a separate modem.",
            source="ST DS13105: under 72 uA/MHz, here charged for waiting too, and Stop 2. "
            "The audio peripheral's own current is left out.",
        ),
        Board(
            *("rp2040", "cortex-m0plus", 264, 2048, (12, 32, 64, 128)),  # as in export/templates/pico
            running_ua_per_mhz=180,
            waiting_ua_per_mhz=180,
            base_ma=1.5,
            asleep_ma=1.5,
            ring=True,
            target="pico",
            battery_factor=5 / 2.6,
            source="a Pico board on USB: 1.5 mA in a timed sleep, as measured for MicroPython, and 20 to 25 mA at "
            "125 MHz, here charged for waiting too. Its converter takes the same power from two AA cells at 2.6 V.",
        ),
    )
}


def find_board(name: str) -> Board:
    name = "rp2040" if name.lower() == "pico" else name
    if name.lower() not in BOARDS:
        raise PondearError(f"There is no board {name!r}. Choose from {XIAO}, {', '.join(BOARDS)}.")
    return BOARDS[name.lower()]
