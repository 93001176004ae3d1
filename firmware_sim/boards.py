"""Real parts, and estimates of what a node on each would draw. Nothing here was measured on hardware."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.link.radio import airtime_s

BATTERY_MAH = 2500.0  # a pair of AA cells, roughly
BLOCK_SAMPLES = 64  # in each of the firmware's two audio buffers
HEADROOM = 1.25  # over the lowest clock, for flash wait states and interrupts, which are not emulated

# An ICS-43434 I2S microphone, by the highest rate of each mode (InvenSense DS-000069).
MICROPHONE_MA = {18_750: 0.23, 51_600: 0.49}

# An SX1262 at +14 dBm (a measurement in The Things Network's forum, thread 51031).
TRANSMIT_MA = 45.0
DETECTION_AIRTIME_S = airtime_s(11, 9)  # one short packet at a middling range
AUDIO_BYTE_AIRTIME_S = airtime_s(242, 7) / 242  # the fullest packets at the fastest rate


class Load(NamedTuple):
    """What a recording asks of the node."""

    rate: int
    cycles_per_second: float
    lowest_clock_mhz: float
    packets_per_second: float


@dataclass(frozen=True)
class Board:
    name: str
    chip: str
    ram_kb: int
    flash_kb: int
    top_mhz: int
    lowest_mhz: int
    running_ua_per_mhz: float
    waiting_ua_per_mhz: float  # between blocks; deep sleep would stop the audio clock
    base_ma: float  # drawn at any clock
    source: str

    def clock_mhz(self, load: Load | None) -> int:
        """The lowest whole clock that keeps up with some headroom, within the part's range."""
        wanted = math.ceil(HEADROOM * load.lowest_clock_mhz) if load else self.top_mhz
        return max(self.lowest_mhz, min(wanted, self.top_mhz))

    def processor_ma(self, mhz: float, cycles_per_second: float) -> float:
        busy_mhz = min(cycles_per_second / 1e6, mhz)
        return (
            self.base_ma
            + (busy_mhz * self.running_ua_per_mhz + (mhz - busy_mhz) * self.waiting_ua_per_mhz) / 1000
        )


BOARDS = {
    board.name: board
    for board in (
        Board(
            *("nrf52840", "cortex-m4", 256, 1024, 64, 64),
            running_ua_per_mhz=52,
            waiting_ua_per_mhz=0,
            base_ma=1.85,
            source="Nordic's product specification, second-hand. The base is one user's 2.5 mA for a "
            "listening nRF52832, less its 0.65 mA microphone (Nordic DevZone, question 105386).",
        ),
        Board(
            *("stm32l476", "cortex-m4", 128, 1024, 80, 1),
            running_ua_per_mhz=100,
            waiting_ua_per_mhz=37,
            base_ma=0,
            source="ST's STM32L4 power training, second-hand: Run from 100 and Sleep 37 uA/MHz. "
            "The audio peripheral's own current is left out.",
        ),
        Board(
            *("stm32wle5", "cortex-m4", 64, 256, 48, 1),
            running_ua_per_mhz=72,
            waiting_ua_per_mhz=72,
            base_ma=0,
            source="ST DS13105: under 72 uA/MHz, here charged for waiting too. "
            "The audio peripheral's own current is left out.",
        ),
        Board(
            *("rp2040", "cortex-m0plus", 264, 2048, 125, 1),
            running_ua_per_mhz=180,
            waiting_ua_per_mhz=180,
            base_ma=1.2,
            source="20 to 25 mA at 125 MHz, unconfirmed, here charged for waiting too. The base is a "
            "Pico board asleep, measured at 0.9 to 1.5 mA for MicroPython. The flash is the Pico's.",
        ),
    )
}


def find_board(name: str) -> Board:
    if name.lower() not in BOARDS:
        raise PondearError(f"There is no board {name!r}. Choose from {', '.join(BOARDS)}.")
    return BOARDS[name.lower()]


def estimate(
    board: Board, ram_bytes: int, flash_bytes: int, load: Load | None, battery_mah: float
) -> dict[str, Any]:
    """Whether the node fits and, if it listens, its mean current when it sends labels or audio."""
    problems = [
        f"it needs {needed:,.0f} {unit}, and the part has {present:,}"
        for needed, present, unit in (
            (ram_bytes, board.ram_kb * 1024, "bytes of RAM"),
            (flash_bytes, board.flash_kb * 1024, "bytes of flash"),
            (math.ceil(load.lowest_clock_mhz) if load else 0, board.top_mhz, "MHz"),
        )
        if needed > present
    ]
    result = {"name": board.name, "fits": not problems, "problems": problems, "source": board.source}
    if load is None:
        return result
    microphone_ma = next(
        (ma for top, ma in MICROPHONE_MA.items() if load.rate <= top), max(MICROPHONE_MA.values())
    )

    def budget(processor_ma: float, airtime_share: float) -> dict[str, float]:
        parts = {
            "microphone_ma": microphone_ma,
            "processor_ma": processor_ma,
            "radio_ma": TRANSMIT_MA * airtime_share,
        }
        mean_ma = sum(parts.values())
        return parts | {
            "mean_ma": mean_ma,
            "battery_days": battery_mah / mean_ma / 24,
            "airtime_share": airtime_share,
        }

    return result | {
        "battery_mah": battery_mah,
        "sending_labels": budget(
            board.processor_ma(board.clock_mhz(load), load.cycles_per_second),
            load.packets_per_second * DETECTION_AIRTIME_S,
        ),
        "sending_audio": budget(
            board.processor_ma(board.lowest_mhz, 0), 2 * load.rate * AUDIO_BYTE_AIRTIME_S
        ),
    }
