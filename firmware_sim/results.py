"""The parts of a simulation's result that every board has."""

import statistics
from collections.abc import Sequence
from typing import Any

from pondear.node_runtime.model.binding import Event
from pondear.node_runtime.model.file import Model


def detections(model: Model, events: Sequence[Event]) -> list[dict[str, Any]]:
    rate = model.require_front_end().rate
    return [
        {
            "start": event.start / rate,
            "end": event.end / rate,
            "label": model.labels[event.label],
            "confidence": round(event.confidence, 3),
        }
        for event in events
        if event.accepted
    ]


def latencies(delays_ms: Sequence[float]) -> dict[str, float | None]:
    if not delays_ms:
        return {"latency_ms": None, "worst_latency_ms": None}
    return {"latency_ms": round(statistics.mean(delays_ms), 3), "worst_latency_ms": round(max(delays_ms), 3)}
