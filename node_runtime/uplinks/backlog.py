"""What waits for LoRaWAN's scarce airtime: single detections while they fit, and otherwise counts.

Classes take turns, and a class's turn costs the same however often it called. So a rare species is never
crowded out by a common one.
"""

from itertools import pairwise
from typing import Any, NamedTuple

from pondear.node_runtime.wire.packets import MOST_COUNTED

INTERVAL_S = 3600  # a count covers no more, unless even counts exceed the budget


class Kind(NamedTuple):
    model: str
    exact: bool  # whether its times are
    label: int


class Calls(NamedTuple):
    """Detections of one kind. Times are on the steady clock."""

    kind: Kind
    first: float
    last: float
    detections: int = 1
    confidence: float = 0.0  # of a lone detection

    def joined(self, other: "Calls") -> "Calls":
        span = min(self.first, other.first), max(self.last, other.last)
        return Calls(self.kind, *span, self.detections + other.detections)


class Backlog:
    def __init__(self) -> None:
        self._waiting: dict[Kind, list[Calls]] = {}  # in the order of their turns
        self._size = 0

    def __len__(self) -> int:
        """In records."""
        return self._size

    @property
    def detections(self) -> int:
        return sum(calls.detections for waiting in self._waiting.values() for calls in waiting)

    def add(self, calls: Calls) -> None:
        """A kind that is already being counted goes on being counted."""
        waiting = self._waiting.setdefault(calls.kind, [])
        if waiting and waiting[-1].detections > 1 and _within_interval(waiting[-1], calls):
            waiting[-1] = waiting[-1].joined(calls)
        else:
            waiting.append(calls)
            self._size += 1

    def shrink(self, affordable: int, most: int) -> None:
        """Counts by the hour, commonest first, down to `affordable` records; then coarser, to `most`."""
        if self._size <= affordable:
            return
        for waiting in sorted(self._waiting.values(), key=len, reverse=True):
            counted = waiting[:1]
            for calls in waiting[1:]:
                counted[-1:] = (
                    [counted[-1].joined(calls)]
                    if _within_interval(counted[-1], calls)
                    else [counted[-1], calls]
                )
            self._size -= len(waiting) - len(counted)
            waiting[:] = counted
            if self._size <= affordable:
                return
        while self._size > most and len(waiting := max(self._waiting.values(), key=len)) > 1:
            joined = [first.joined(second) for first, second in pairwise(waiting)]
            at = min(range(len(joined)), key=lambda index: joined[index].last - joined[index].first)
            waiting[at : at + 2] = [joined[at]]
            self._size -= 1

    def next_frame(self, room: int) -> list[Calls]:
        """Up to `room` records that can share a packet: the oldest of each kind in turn, and round again."""
        kinds = list(self._waiting)
        queues = [self._waiting[kind] for kind in kinds if kind[:2] == kinds[0][:2]]
        chosen = [waiting[depth] for depth in range(room) for waiting in queues if depth < len(waiting)]
        return [calls._replace(detections=min(calls.detections, MOST_COUNTED)) for calls in chosen[:room]]

    def remove(self, frame: list[Calls]) -> None:
        """Takes out what `next_frame` gave, and sends its kinds to the back."""
        for sent in frame:
            waiting = self._waiting.pop(sent.kind)
            at = next(index for index, calls in enumerate(waiting) if calls[:3] == sent[:3])
            if left := waiting[at].detections - sent.detections:
                waiting[at] = waiting[at]._replace(detections=left)
            else:
                del waiting[at]
                self._size -= 1
            if waiting:
                self._waiting[sent.kind] = waiting

    def dump(self) -> list[Calls]:
        return [calls for waiting in self._waiting.values() for calls in waiting]

    @classmethod
    def load(cls, rows: list[Any], shift: float = 0.0, exact: bool = True) -> "Backlog":
        """From `dump`, or its JSON. `shift` moves the times to another start's steady clock."""
        backlog = cls()
        for (model, was_exact, label), first, last, detections, confidence in rows:
            calls = Calls(
                Kind(model, was_exact and exact, label), first + shift, last + shift, detections, confidence
            )
            backlog._waiting.setdefault(calls.kind, []).append(calls)
        backlog._size = len(rows)
        return backlog


def _within_interval(earlier: Calls, later: Calls) -> bool:
    joined = earlier.joined(later)
    return joined.last - joined.first <= INTERVAL_S and joined.detections <= MOST_COUNTED
