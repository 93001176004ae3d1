"""Decides what LoRaWAN sends and when, and remembers that across restarts."""

import math
import os
from typing import Any, NamedTuple

from pondear.node_runtime.clock import Stamp
from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.uplinks.airtime import REGIONS, Allowance, airtime_s
from pondear.node_runtime.uplinks.backlog import Backlog, Calls, Kind
from pondear.node_runtime.uplinks.modems import Radio
from pondear.node_runtime.wire.packets import DEAF, NO_AUDIO, SHORT_HEADER_BYTES, SHORT_RECORD_BYTES
from pondear.node_runtime.wire.sender import DetectedEvent, Health, Sender, Tally

_NOTE = "lorawan"
_HEARTBEAT_SHARE = 0.15  # of the airtime
_RAREST_HEARTBEAT_S = 8 * 3600  # the short form can announce no more than nine hours
_LONGEST_DELAY_S = 6 * 3600  # counts are merged until they can all be sent in this time
_MOST_RECORDS = 500
_NOW = 1 << 40  # the short form holds only ages, so any time in milliseconds will do for now


class Frame(NamedTuple):
    calls: list[Calls]  # empty for a heartbeat
    airtime: float


def _merged(old: Health, new: Health) -> Health:
    summed = {
        name: min(getattr(old, name) + getattr(new, name), 1 << 31)
        for name in ("clipped", "dropped_s", "lost")
    }
    floor_db = old.floor_db if new.floor_db == NO_AUDIO else new.floor_db
    return new._replace(
        lag_ms=max(old.lag_ms, new.lag_ms), flags=old.flags | new.flags, floor_db=floor_db, **summed
    )


class Schedule:
    def __init__(self, radio: Radio, outbox: Outbox) -> None:
        self._outbox, self._clock, self._region = outbox, outbox.clock, REGIONS[radio.region]
        self.allowance = Allowance(radio.budget_s, self._region.duty_cycle, self._clock.steady())
        self.use(radio.spreading_factor)
        self.backlog, self._boot, self._sequence = Backlog(), os.urandom(1)[0], 0
        self._health: Health | None = None
        self._beat_at, self._was_deaf, self._is_deaf = -math.inf, False, False
        if note := outbox.store.notes.get(_NOTE):
            self.restore(note)

    def use(self, spreading_factor: int) -> None:
        self.spreading_factor = spreading_factor
        self.room = (self._region.rates[spreading_factor][1] - SHORT_HEADER_BYTES) // SHORT_RECORD_BYTES
        while self.room > 1 and self._airtime(self.room) > self.allowance.size_s:
            self.room -= 1

    @property
    def waiting(self) -> int:
        return self.backlog.detections

    def _airtime(self, records: int) -> float:
        return airtime_s(SHORT_HEADER_BYTES + SHORT_RECORD_BYTES * records, self.spreading_factor)

    def _records_for(self, seconds: float) -> int:
        """How many records this much airtime carries: at least a frame's worth."""
        return min(self.room * max(1, int(seconds / self._airtime(self.room))), _MOST_RECORDS)

    def gather(self) -> None:
        """Moves what is in the queue to the backlog."""
        affordable = self._records_for(self.allowance.available_s(self._clock.steady()))
        most = self._records_for(self.allowance.refill * _LONGEST_DELAY_S)
        while entries := self._outbox.peek(100):
            for entry in entries:
                if isinstance(record := entry.record, Health):
                    self._health = _merged(self._health, record) if self._health else record
                    self._is_deaf = bool(record.flags & DEAF)
                    continue
                origin, exact = self._outbox.origin(entry)
                start = origin + record.start / entry.run.rate
                self.backlog.add(
                    Calls(Kind(entry.run.model, exact, record.label), start, start, 1, record.confidence)
                )
            self._outbox.settle(len(entries))
            self.backlog.shrink(affordable, max(most, affordable))

    def _heartbeat_s(self) -> float:
        return min(self._airtime(1) / (self.allowance.refill * _HEARTBEAT_SHARE), _RAREST_HEARTBEAT_S)

    def next_frame(self) -> Frame | None:
        """A heartbeat that is due goes first. It is due sooner when the node goes deaf or hears again."""
        interval_s = self._heartbeat_s() / (1 if self._is_deaf == self._was_deaf else 4)
        if self._health and self._clock.steady() >= self._beat_at + interval_s:
            return Frame([], self._airtime(1))
        calls = self.backlog.next_frame(self.room)
        return Frame(calls, self._airtime(len(calls))) if calls else None

    def take(self, frame: Frame) -> bytes:
        """Packs a frame, and books it as sent."""
        now = self._clock.steady()

        def when(time: float) -> int:
            return max(0, _NOW - round((now - time) * 1000))

        records: list[DetectedEvent | Health | Tally]
        model, exact = frame.calls[0].kind[:2] if frame.calls else (self._outbox.run.model, True)
        if self._health and not frame.calls:
            interval_s = round(self._heartbeat_s()) + self._health.interval_s
            records = [self._health._replace(queued=min(self.waiting, 1 << 31), interval_s=interval_s)]
            self._was_deaf = bool(self._health.flags & DEAF)
            self._health, self._beat_at = None, now
        elif all(calls.detections == 1 and calls.confidence for calls in frame.calls):
            records = [
                DetectedEvent(when(c.first), when(c.first), c.kind.label, c.confidence) for c in frame.calls
            ]
        else:
            records = [Tally(when(c.first), when(c.last), c.detections, c.kind.label) for c in frame.calls]
        payload = Sender(model, 1000, self._boot, self._sequence).pack(records, _NOW, short=True, exact=exact)
        self._sequence += len(records)
        self.backlog.remove(frame.calls)
        self.allowance.spend(frame.airtime, now)
        return payload

    def describe(self) -> dict[str, Any]:
        return {
            "stamp": self._clock.stamp(),
            "at": self._clock.steady(),
            "numbering": (self._boot, self._sequence),
            "times": (self.allowance.full_at, self.allowance.quiet_until, max(self._beat_at, -1e9)),
            "health": (self._health, self._was_deaf, self._is_deaf),
            "backlog": self.backlog.dump(),
        }

    def restore(self, note: dict[str, Any]) -> None:
        """If the time that the node was off is unknown, it is taken as none, which can only save airtime."""
        shift, exact = self._clock.carry(Stamp(*note["stamp"]), note["at"])
        self._boot, self._sequence = note["numbering"]
        self.allowance.full_at, self.allowance.quiet_until, self._beat_at = (
            at + shift for at in note["times"]
        )
        health, self._was_deaf, self._is_deaf = note["health"]
        self._health = Health(*health) if health else None
        self.backlog = Backlog.load(note["backlog"], shift, exact)

    def save(self) -> None:
        """In one write with the queue's mark, so that no detection is counted twice or passed over."""
        self._outbox.store.notes[_NOTE] = self.describe()
        self._outbox.save_mark()
