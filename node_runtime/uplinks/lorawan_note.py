"""What LoRaWAN remembers across restarts, as JSON beside the queue's mark. Its times are steady seconds.

The core's own bytes would not survive an upgrade, or a card's move to another kind of Pi.
"""

import math
from collections.abc import Iterable
from typing import Any

from pondear.node_runtime.clock import Clock, Stamp
from pondear.node_runtime.link.binding import Transmitter
from pondear.node_runtime.link.structs import TICK_MS, Calls
from pondear.node_runtime.model.structs import CERTAIN
from pondear.node_runtime.storage.segments import UNKNOWN_DEVICE
from pondear.node_runtime.wire.sender import Health, HeartbeatState

_MOST_IN_A_RECORD = 2**16 - 1
_OLDEST_TICK = -(2**31)


def model_number(model_id: str) -> int:
    return int(model_id[:8], 16)


def to_calls(
    model_id: str, exact: bool, label: int, first_s: float, last_s: float, detections: int, confidence: float
) -> Calls:
    first, last = (max(round(1000 * at) // TICK_MS, _OLDEST_TICK) for at in (first_s, last_s))
    level = round(confidence * CERTAIN)
    return Calls(model_number(model_id), first, last, detections, 0, label, level, not exact)


def _row(calls: Calls) -> list[Any]:
    kind = f"{calls.model:08x}", not calls.inexact, calls.label
    times = calls.first * TICK_MS / 1000, calls.last * TICK_MS / 1000
    return [kind, *times, calls.detections, round(calls.confidence / CERTAIN, 3)]


def make_note(transmitter: Transmitter, held: Iterable[Calls], clock: Clock) -> dict[str, Any]:
    """Makes the note. A frame that is with the modem counts as sent. `held` did not fit into the backlog."""
    now_s = clock.steady()
    settled = transmitter.restarted(math.floor(1000 * now_s))
    state = settled.state
    return {
        "stamp": clock.stamp(),
        "at": now_s,
        "numbering": (state.boot, state.sequence),
        "times": [
            ms / 1000 for ms in (state.allowance.full_ms, state.allowance.quiet_ms, state.beat_sent_ms)
        ],
        "health": (state.beat.health() if state.beat_waits else None, state.sent_state, state.state),
        "unreported_s": state.unreported_s,
        "backlog": [_row(calls) for calls in (*settled.calls[: state.backlog.used], *held)],
    }


def had_modem(note: dict[str, Any] | None) -> bool:
    """Whether a modem has ever given its DevEUI or taken a frame. Format 1 did not note the first."""
    return note is not None and (note.get("device") != UNKNOWN_DEVICE or note["numbering"][1] > 0)


def restore(transmitter: Transmitter, note: dict[str, Any], model_id: str, clock: Clock) -> list[Calls]:
    """Restores a transmitter from a note. Returns the records that waited, for the caller to add.

    If the time that the node was off is unknown, it is taken as none, which can only save airtime.
    """
    shift_s, exact = clock.carry(Stamp(*note["stamp"]), note["at"])
    state = transmitter.state
    state.boot, state.sequence = note["numbering"]
    times_ms = (round(1000 * at) for at in note["times"])
    state.allowance.full_ms, state.allowance.quiet_ms, state.beat_sent_ms = times_ms
    health, state.sent_state, state.state = note["health"]
    if health:
        state.beat, state.beat_waits = HeartbeatState.of(Health(*health)), True
    state.beat_model, state.unreported_s = model_number(model_id), note.get("unreported_s", 0)
    transmitter.resume(round(1000 * shift_s), exact, math.floor(1000 * clock.steady()))

    waiting = []
    for (model, was_exact, label), first_s, last_s, detections, confidence in note["backlog"]:
        kind, span = (model, was_exact and exact, label), (first_s + shift_s, last_s + shift_s)
        for left in range(detections, 0, -_MOST_IN_A_RECORD):
            waiting.append(to_calls(*kind, *span, min(left, _MOST_IN_A_RECORD), confidence))
    return waiting
