"""What every source gives the listener."""

from collections.abc import Generator
from typing import NamedTuple

from pondear.node_runtime.sources.input_stage import BlockLevel
from pondear.node_runtime.wire.packets import Flag

PATIENCE_S = 5.0  # a source that gives nothing for this long has stalled


class Block(NamedTuple):
    samples: bytes  # mono int16 at the model's rate
    position: int  # when the first was captured, in samples since boot
    level: BlockLevel
    lag_s: float = 0.0  # how long it waited to be analysed
    dropped_s: float = 0.0  # audio that is missing just before it
    follows_on: bool = True  # False after a break


# A source yields at least once a second, so that heartbeats go on. A Flag says why it has no audio.
BlockStream = Generator[Block | Flag, None, None]
WAITING = Flag(0)
PAUSED = Flag(1 << 8)  # by the duty cycle; no heartbeat has this flag
