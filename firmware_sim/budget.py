"""Whether a node fits a board, and what it would draw there. The currents are estimates."""

import math
from typing import Any

from pondear.firmware_sim.boards import Board, Load
from pondear.firmware_sim.season import DAY_S, FAIR_USE_S, Day, Plan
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


def fit(board: Board, ram_bytes: int, flash_bytes: int, load: Load | None) -> dict[str, Any]:
    problems = [
        f"it needs {needed:,.0f} {unit}, and the part has {present:,}"
        for needed, present, unit in (
            (ram_bytes, board.ram_kb * 1024, "bytes of RAM"),
            (flash_bytes, board.flash_kb * 1024, "bytes of flash"),
            (math.ceil(board.needed_mhz(load)) if load else 0, board.clocks_mhz[-1], "MHz"),
        )
        if needed > present
    ]
    return {"name": board.name, "fits": not problems, "problems": problems, "source": board.source}


def _transmit_ma(plan: Plan) -> float:
    return FULL_POWER_MA if plan.region in FULL_POWER_REGIONS else TRANSMIT_MA


def _currents(board: Board, battery_mah: float, **parts_ma: float) -> dict[str, float]:
    drawn = {name: ma * board.battery_factor for name, ma in parts_ma.items()}
    mean_ma = sum(drawn.values())
    return drawn | {"mean_ma": mean_ma, "battery_days": battery_mah / mean_ma / 24}


def day_budget(board: Board, load: Load, plan: Plan, day: Day, battery_mah: float) -> dict[str, Any]:
    share = day.listened_s / DAY_S
    listening_ma = board.processor_ma(board.clock_mhz(load), load.cycles_per_second)
    radio_mas = day.airtime_s * _transmit_ma(plan) + day.frames * AWAKE_S * AWAKE_MA
    currents = _currents(
        board,
        battery_mah,
        microphone_ma=share * board.microphone_ma(load.microphone_rate),
        processor_ma=share * listening_ma + (1 - share) * board.asleep_ma,
        radio_ma=radio_mas / DAY_S + MODEM_ASLEEP_MA,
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


def audio_budget(board: Board, load: Load, plan: Plan, battery_mah: float) -> dict[str, float]:
    """For comparison: all of the 16-bit audio, in the fullest packets at the fastest rate."""
    share = 2 * load.microphone_rate * airtime_s(242, 7) / 242
    currents = _currents(
        board,
        battery_mah,
        microphone_ma=board.microphone_ma(load.microphone_rate),
        processor_ma=board.processor_ma(board.clocks_mhz[0], 0),
        radio_ma=share * _transmit_ma(plan),
    )
    return currents | {"airtime_share": share}
