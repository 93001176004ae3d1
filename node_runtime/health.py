"""Gathers the figures of a heartbeat, which tell a deaf node from a quiet night."""

import math
from collections import Counter
from itertools import accumulate

from pondear.node_runtime.sources.blocks import Block
from pondear.node_runtime.wire.packets import DEAF, NO_AUDIO, Flag
from pondear.node_runtime.wire.sender import Health

_FIRST_S = 10  # the first heartbeat comes early, for whoever is setting the node up
_SOONEST_S = 60  # after another, when the node goes deaf or hears again
_SILENT_S = 5
_QUIET_SHARE = 0.1  # the noise floor is the level that this share of the audio stays under
_MOST = 2**32 - 1


class Monitor:
    """Times are in samples since boot."""

    def __init__(self, rate: int, interval_s: float) -> None:
        self._rate, self._interval_s = rate, interval_s
        self._began = False
        self._last = round((min(_FIRST_S, interval_s) - interval_s) * rate)
        self._state = self._reported = Flag(0)
        self._unchanged = 0
        self._clear()

    def _clear(self) -> None:
        self._levels: Counter[int] = Counter()
        self._flags, self._clipped, self._lag_s, self._dropped_s = self._state, 0, 0.0, 0.0

    def hear(self, block: Block) -> None:
        count = len(block.samples) // 2
        self._clipped += block.level.clipped
        self._lag_s = max(self._lag_s, block.lag_s)
        self._dropped_s += block.dropped_s
        if block.level.silent:
            self._unchanged += count
            if self._unchanged >= _SILENT_S * self._rate:
                self.note(Flag.SILENT)
        else:
            self._levels[min(round(-block.level.rms_db), NO_AUDIO - 1)] += count
            self._state, self._unchanged = Flag(0), 0

    def note(self, state: Flag) -> None:
        """Records why no audio is coming."""
        self._state = state
        self._flags |= state

    def due(self, now: int) -> bool:
        self._last = min(self._last, now)  # a pipe's time steps back after a stall
        changed = bool(self._state & DEAF) != bool(self._reported & DEAF)
        since_s = (now - self._last) / self._rate
        return since_s >= self._interval_s or (changed and since_s >= _SOONEST_S and self._began)

    def beat(self, now: int, flags: Flag, queued: int, lost: int) -> Health:
        """Sums up the time since the last heartbeat, and starts afresh."""
        levels = sorted(self._levels, reverse=True)
        below = zip(levels, accumulate(self._levels[level] for level in levels), strict=True)
        enough = _QUIET_SHARE * self._levels.total()
        floor_db = next((level for level, count in below if count >= enough), NO_AUDIO)
        flags |= self._flags | (Flag.SILENT if self._unchanged and not levels and not self._flags else 0)
        figures = self._clipped, self._lag_s * 1000, self._dropped_s, queued, lost, self._interval_s
        self._last, self._reported, self._began = now, flags, True
        self._clear()
        return Health._make(
            [now, *(min(math.ceil(figure), _MOST) for figure in figures), int(flags), floor_db, None, None]
        )


def describe(health: Health) -> dict[str, object]:
    """A heartbeat under the names that the gateway and the payload decoder use."""
    floor = None if health.floor_db == NO_AUDIO else -health.floor_db
    figures = {name: getattr(health, name) for name in ("clipped", "lag_ms", "dropped_s", "queued", "lost")}
    return {"flags": Flag(health.flags).names(), "noise_floor": floor, **figures}
