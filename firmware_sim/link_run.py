"""Runs days of a node's real link code in a moment, with a modem and a network that never fail."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from pondear.firmware_sim.link import Link
from pondear.node_runtime.link.binding import payload_in
from pondear.node_runtime.link.structs import LINK_RECORDS, Job, LinkConfig
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.wire.sender import DetectedEvent

_LONGEST_STEP_MS = 60_000

Heard = tuple[float, int, float]  # a detection's start in seconds, its class and its confidence


class Transmission(NamedTuple):
    time_s: float
    payload: bytes  # empty for a join
    airtime_s: float  # as it was booked


@dataclass
class LinkRun:
    frames: list[Transmission] = field(default_factory=list)
    listened_s: float = 0.0
    heard: int = 0  # the detections that fell in that time
    waiting: int = 0  # those that were not sent by the end
    lost: int = 0  # those that found no room


def _reply(command: bytes, job: Job) -> bytes:
    """Answers a command as a Wio-E5 would."""
    if job == Job.JOIN:
        return b"+JOIN: Network joined\r\n+JOIN: Done\r\n"
    if job == Job.SEND:
        return b"+MSGHEX: Link 20, 1\r\n+MSGHEX: Done\r\n"
    return b"+%s: OK\r\n" % command.strip().partition(b"=")[0].removeprefix(b"AT+")


def run_link(
    config: LinkConfig, model: Model, detections: Iterable[Heard], seconds: float, start_unix: int
) -> LinkRun:
    """Runs a link for `seconds`, with its clock set. Its modem must be a Wio-E5: a RAK3172 sends the same frames."""
    records = max(LINK_RECORDS, len(model.labels) + 8)  # PONDEAR_RECORDS_FOR
    link, rate = Link(config, model, records=records), model.require_front_end().rate
    link.set_time(start_unix, 0)
    coming = deque(sorted((round(1000 * at), label, confidence) for at, label, confidence in detections))
    result, lorawan = LinkRun(), link.state.lorawan
    now_ms, end_ms, listened_ms = 0, round(1000 * seconds), 0
    while now_ms < end_ms:
        command, wait_ms = link.step(now_ms)
        if command:
            job = Job(lorawan.modem.job)
            if job in (Job.JOIN, Job.SEND):
                payload = payload_in(command) if job == Job.SEND else b""
                result.frames.append(Transmission(now_ms / 1000, payload, lorawan.booked_us / 1e6))
            link.receive(_reply(command, job), now_ms)
            continue
        next_ms = min(now_ms + wait_ms, now_ms + _LONGEST_STEP_MS, end_ms)
        if not link.listening:
            while coming and coming[0][0] < next_ms:
                coming.popleft()
        elif coming and coming[0][0] <= now_ms:
            start_ms, label, confidence = coming.popleft()
            lost = link.state.lost
            link.event(DetectedEvent(0, 0, label, confidence), start_ms, now_ms)
            result.heard += 1
            result.lost += link.state.lost - lost
            continue
        else:
            next_ms = min(next_ms, coming[0][0]) if coming else next_ms
            link.hear(next_ms * rate // 1000 - now_ms * rate // 1000)
            listened_ms += next_ms - now_ms
        now_ms = next_ms
    result.listened_s, result.waiting = listened_ms / 1000, link.waiting
    return result
