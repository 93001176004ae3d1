"""Sums up a class's detections at one site on one night, in a size that does not grow with their number."""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from pondear.node_runtime.model.structs import CERTAIN

MINUTE_S = 60
KEPT_MINUTES = 8
_BRIDGED = 1.05  # detections' lengths: models miss the odd window of a dense chorus, which is no pause
_HEAD = struct.Struct("<5I4d")
_MINUTE = struct.Struct("<3Bd")


class Minute(NamedTuple):
    """The detections within 60 s of a first one. False labels come in bursts, so they count as one."""

    best: int  # its three highest confidences, in 255ths; 0 where it has fewer
    second: int
    third: int
    time: float  # of the best

    @property
    def rank(self) -> tuple[int, float]:
        return self.best + self.second + self.third, -self.time

    def including(self, confidence: int, time: float) -> "Minute":
        best, second, third, when = self
        if confidence > best:
            return Minute(confidence, best, second, time)
        if confidence > second:
            return Minute(best, confidence, second, when)
        return Minute(best, second, max(confidence, third), when)


@dataclass(slots=True)
class Evidence:
    singles: int = 0  # detections that came with a confidence
    minutes: int = 0  # in which they lie
    untimed: int = 0  # those of them that came without a duration
    counted: int = 0  # detections that came within LoRaWAN counts
    counted_minutes: int = 0  # the most separate minutes in which those can lie
    heard_s: float = 0.0  # the time that the singles cover, with overlaps counted once
    latest: float = 0.0  # when the last single began
    reach: float = 0.0  # when the last of them ended
    opened: float = 0.0  # when the last minute began
    kept: list[Minute] = field(default_factory=list)  # the strongest minutes, and then the last

    @property
    def detections(self) -> int:
        return self.singles + self.counted

    def strongest(self) -> list[Minute]:
        return sorted(self.kept, key=lambda minute: minute.rank, reverse=True)[:KEPT_MINUTES]

    def add(self, time: float, duration: float | None, confidence: float) -> None:
        """Adds a detection. They must come in order of time."""
        level = round(confidence * CERTAIN)
        if self.kept and time < self.opened + MINUTE_S:
            if level > self.kept[-1].third:
                self.kept[-1] = self.kept[-1].including(level, time)
        else:
            if len(self.kept) > KEPT_MINUTES:
                self.kept = self.strongest()
            self.kept.append(Minute(level, 0, 0, time))
            self.minutes += 1
            self.opened = time
        self.singles += 1
        self.latest = time
        if duration is None:
            self.untimed += 1
        elif time + duration > self.reach:
            in_one_bout = time - self.reach <= _BRIDGED * duration
            self.heard_s += time + duration - (self.reach if in_one_bout else time)
            self.reach = time + duration

    def add_count(self, detections: int, seconds: float) -> None:
        self.counted += detections
        self.counted_minutes += min(detections, 1 + int(seconds // MINUTE_S))

    def only_counts(self) -> "Evidence":
        return Evidence(counted=self.counted, counted_minutes=self.counted_minutes)

    def pack(self) -> bytes:
        counts = self.singles, self.minutes, self.untimed, self.counted, self.counted_minutes
        head = _HEAD.pack(*counts, self.heard_s, self.latest, self.reach, self.opened)
        return head + b"".join(_MINUTE.pack(*minute) for minute in self.kept)


def unpack(summary: bytes) -> Evidence:
    evidence = Evidence(*_HEAD.unpack_from(summary))
    evidence.kept = list(map(Minute._make, _MINUTE.iter_unpack(summary[_HEAD.size :])))
    return evidence


def merged(one: Evidence, other: Evidence) -> Evidence:
    """Joins one species' evidence from two models or two links. The result can be judged, but not added to."""
    apart = [new for new in other.kept if all(abs(new.time - old.time) >= MINUTE_S for old in one.kept)]
    return Evidence(
        singles=one.singles + other.singles,
        minutes=one.minutes + other.minutes - (len(other.kept) - len(apart)),
        untimed=one.untimed + other.untimed,
        counted=one.counted + other.counted,
        counted_minutes=one.counted_minutes + other.counted_minutes,
        heard_s=one.heard_s + other.heard_s,
        kept=one.kept + apart,
    )
