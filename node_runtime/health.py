"""Feeds the core's monitor, which makes the heartbeats, and reads the battery."""

import math
from contextlib import suppress
from ctypes import byref, c_int64
from pathlib import Path

from pondear.node_runtime.link.structs import BlockFigures, MonitorState
from pondear.node_runtime.model.binding import library
from pondear.node_runtime.sources.blocks import PAUSED, Block
from pondear.node_runtime.wire.packets import NO_AUDIO, Flag
from pondear.node_runtime.wire.sender import Health, HeartbeatState

_POWER_SUPPLIES = Path("/sys/class/power_supply")
_MOST = 2**32 - 1
_MOST_MV = 2**16 - 1


class Monitor:
    """Sums up what a node hears into heartbeats. Times are in samples since boot."""

    def __init__(self, rate: int, interval_s: float) -> None:
        self._state = MonitorState()
        library().pondear_monitor_init(byref(self._state), rate, round(1000 * interval_s), c_int64(0))

    def use_rate(self, rate: int) -> None:
        self._state.rate = rate

    def _ms(self, now: int) -> c_int64:
        return c_int64(1000 * now // self._state.rate)

    def hear(self, block: Block) -> None:
        level = block.level
        figures = BlockFigures(
            samples=len(block.samples) // 2,
            clipped=level.clipped,
            lag_ms=min(math.ceil(1000 * block.lag_s), _MOST),
            dropped_ms=min(math.ceil(1000 * block.dropped_s), _MOST),
            level_db=0 if level.silent else max(0, min(round(-level.rms_db), NO_AUDIO)),
            silent=level.silent,
        )
        library().pondear_monitor_hear(byref(self._state), byref(figures))

    def note(self, state: Flag) -> None:
        """Records why no audio is coming."""
        library().pondear_monitor_note(byref(self._state), 0 if state == PAUSED else int(state))

    def due(self, now: int) -> bool:
        return not library().pondear_monitor_wait_ms(byref(self._state), self._ms(now))

    def beat(self, now: int, flags: Flag, queued: int, lost: int, battery_mv: int | None = None) -> Health:
        """Sums up the time since the last heartbeat, and starts afresh."""
        beat = HeartbeatState()
        library().pondear_monitor_beat(byref(self._state), self._ms(now), byref(beat))
        return beat.health()._replace(
            time=now,
            flags=beat.flags | int(flags),
            queued=min(queued, _MOST),
            lost=min(lost, _MOST),
            battery_mv=battery_mv,
        )


def find_battery() -> Path | None:
    """Finds the voltage's file of the first battery that Linux knows, other than a mouse's or a keyboard's."""
    for voltage in sorted(_POWER_SUPPLIES.glob("*/voltage_now")):
        with suppress(OSError):
            described = voltage.with_name("uevent").read_text().split()
            if "POWER_SUPPLY_TYPE=Battery" in described and "POWER_SUPPLY_SCOPE=Device" not in described:
                return voltage
    return None


def read_battery_mv(path: Path | None) -> int | None:
    """Reads a file with a number of volts, millivolts or microvolts. The number's size tells which."""
    if path:
        with suppress(OSError, ValueError), path.open("rb") as file:
            number = float(file.read(64).replace(b",", b"."))
            for millivolts in (number * 1000, number, number / 1000):
                if 500 <= millivolts <= _MOST_MV:
                    return round(millivolts)
    return None


def heartbeat_figures(health: Health) -> dict[str, object]:
    """Gives a heartbeat's figures under the names that the gateway and the payload decoder use."""
    names = "noise_floor", "clipped", "lag_ms", "dropped_s", "queued", "lost", "listened_s", "battery_mv"
    return {"flags": Flag(health.flags).names(), **{name: getattr(health, name) for name in names}}
