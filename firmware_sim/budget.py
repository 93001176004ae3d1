"""Whether a node fits a board, and what it would draw there. The currents are estimates."""

import math
from typing import Any

from pondear.firmware_sim.boards import BLOCK_SAMPLES, HEADROOM, MAX_BLOCK, Board, Load
from pondear.firmware_sim.season import DAY_S, FAIR_USE_S, Day, SeasonPlan
from pondear.node_runtime.link.radio import airtime_s

# Common modules have only the amplifier for +22 dBm, which takes this much at the +14 dBm of most regions and at the
# full power that the others allow (Semtech's LoRa Basics Modem, ral_sx126x_bsp.c).
TRANSMIT_MA = 89.0
FULL_POWER_MA = 118.0
FULL_POWER_REGIONS = ("US915", "AU915")
# After a frame the modem waits up to 6 s for a downlink. All of that, and a second of commands, is charged as
# receiving, at what one user measured for a RAK3172 (RAKwireless forum, thread 7754).
AWAKE_S, AWAKE_MA = 7.0, 8.4
MODEM_ASLEEP_MA = 0.05  # assumed, for a carrier board with no LED or USB bridge. The modules take a few uA.


def fit(
    board: Board, ram_bytes: int, flash_bytes: int, load: Load | None, block: int = BLOCK_SAMPLES
) -> dict[str, Any]:
    """Checks that the board has the RAM, flash and speed for a node. Each problem comes with its remedy."""
    fewer_bytes = "Give a shorter --block, or train with a shorter --frame"
    limits = [
        (ram_bytes, board.ram_kb * 1024, "bytes of RAM", fewer_bytes),
        (flash_bytes, board.flash_kb * 1024, "bytes of flash", "Train with fewer classes or features"),
    ]
    if load:
        needed_mhz = math.ceil(board.needed_mhz(load))
        limits.append((needed_mhz, board.clocks_mhz[-1], "MHz", _speed_remedy(board, load, block)))
    problems = [
        f"it needs {needed:,} {unit}, and the part has {present:,}. {remedy}"
        for needed, present, unit, remedy in limits
        if needed > present
    ]
    return {
        "name": board.name,
        "fits": not problems,
        "problems": problems,
        "firmware": board.target,
        "source": board.source,
    }


def _speed_remedy(board: Board, load: Load, block: int) -> str:
    """Advises a longer block, which spreads the slowest block's work, unless the mean load is itself too high."""
    spare_mhz = board.clocks_mhz[-1] / HEADROOM - load.cycles_per_second / 1e6
    if spare_mhz > 0 and not board.ring:
        longer = block * 2 ** max(1, math.ceil(math.log2(max(load.lowest_clock_mhz / spare_mhz, 1))))
        if longer <= MAX_BLOCK:
            return f"Give --block {longer}, which takes more RAM and a slower clock"
    return "Train with a lower --rate or a longer --hop, or give a --microphone-rate equal to the model's"


def _transmit_ma(plan: SeasonPlan) -> float:
    return FULL_POWER_MA if plan.region in FULL_POWER_REGIONS else TRANSMIT_MA


def radio_ma(plan: SeasonPlan, day: Day) -> float:
    """Returns the modem's mean current."""
    return (day.airtime_s * _transmit_ma(plan) + day.frames * AWAKE_S * AWAKE_MA) / DAY_S + MODEM_ASLEEP_MA


def _currents(board: Board, battery_mah: float, **parts_ma: float) -> dict[str, float]:
    drawn = {name: ma * board.battery_factor for name, ma in parts_ma.items()}
    mean_ma = sum(drawn.values())
    return drawn | {"mean_ma": mean_ma, "battery_days": battery_mah / mean_ma / 24}


def day_budget(board: Board, load: Load, plan: SeasonPlan, day: Day, battery_mah: float) -> dict[str, Any]:
    share = day.listened_s / DAY_S
    listening_ma = board.processor_ma(board.clock_mhz(load), load.cycles_per_second)
    currents = _currents(
        board,
        battery_mah,
        microphone_ma=share * board.microphone_ma(load.microphone_rate),
        processor_ma=share * listening_ma + (1 - share) * board.asleep_ma,
        radio_ma=radio_ma(plan, day),
    )
    return {
        **plan._asdict(),
        "minutes_listened_per_day": day.listened_s / 60,
        "detections_per_day": day.detections,
        "frames_per_day": day.frames,
        "airtime_s_per_day": day.airtime_s,
        "airtime_budget_s": FAIR_USE_S,
        "busiest_hour_s": day.busiest_hour_s,
        "airtime_share": day.airtime_s / DAY_S,
        **currents,
    }


def audio_budget(board: Board, load: Load, plan: SeasonPlan, battery_mah: float) -> dict[str, float]:
    """Estimates, for comparison, the cost of sending all the 16-bit audio in full packets at the fastest rate."""
    share = 2 * load.microphone_rate * airtime_s(242, 7) / 242
    currents = _currents(
        board,
        battery_mah,
        microphone_ma=board.microphone_ma(load.microphone_rate),
        processor_ma=board.processor_ma(board.clocks_mhz[0], 0),
        radio_ma=share * _transmit_ma(plan),
    )
    return currents | {"airtime_share": share}
