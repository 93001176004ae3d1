"""A live device. One thread captures and times the audio, and reopens the device whenever it fails."""

import logging
import threading
from collections import deque
from contextlib import closing
from typing import NamedTuple

from pondear.node_runtime.clock import Clock
from pondear.node_runtime.link.structs import Turn
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.sources import alsa
from pondear.node_runtime.sources.blocks import PATIENCE_S, PAUSED, WAITING, Block, BlockStream
from pondear.node_runtime.sources.input_stage import InputStage
from pondear.node_runtime.sources.recorded import warn_of_missing_band
from pondear.node_runtime.wire.packets import Flag
from pondear.node_runtime.workers import Backoff, Worker

BACKLOG_S = 10.0  # audio that may wait for analysis
SILENCE_S = 10.0  # of unchanging samples, after which the device is reopened
_SLEW = 0.002  # how far a device's rate may be from its nominal one
_SLACK_S = 1.0  # how far a block's arrival may be from its expected time
_HOURS_CHECK_S = 10.0
log = logging.getLogger("pondear")


class Timing(NamedTuple):
    end: float  # the steady time at which the block's last sample was captured
    dropped_s: float


def time_block(previous_end: float, seconds: float, arrival: float, drained: bool, overran: bool) -> Timing:
    """Times a block by counting samples, with a small correction towards its arrival to cancel drift."""
    end = previous_end + seconds
    late = arrival - end
    if drained and late > (0 if overran else _SLACK_S):
        return Timing(arrival, late)
    return Timing(end + max(-_SLEW * seconds, min(late, _SLEW * seconds)), 0.0)


class Microphone:
    def __init__(self, settings: NodeSettings, front_end: FrontEnd, clock: Clock) -> None:
        self._settings, self._front_end, self._clock = settings, front_end, clock
        self._hours = settings.listening_hours()
        self._changed, self._stop = threading.Condition(), threading.Event()
        self._blocks: deque[Block] = deque()
        self._state, self._taken_at = WAITING, clock.steady()
        self._capture: alsa.Capture | None = None
        self._backoff = Backoff(0.5, 30)
        self._announced = ""

    def blocks(self) -> BlockStream:
        worker = Worker(self._keep_capturing)
        try:
            while True:
                worker.check()
                yield self._next()
        finally:
            self._stop.set()
            if capture := self._capture:
                capture.interrupt()
            worker.wait(1)

    def _next(self) -> Block | Flag:
        with self._changed:
            if not self._blocks:
                self._changed.wait(0.5)
            if not self._blocks:
                overdue = self._clock.steady() - self._taken_at > PATIENCE_S
                return self._state or (Flag.STALLED if overdue else WAITING)
            block, self._taken_at = self._blocks.popleft(), self._clock.steady()
        waited = self._clock.now() - block.position - len(block.samples) // 2
        return block._replace(lag_s=max(0, waited / self._clock.rate))

    def _offer(self, block: Block) -> None:
        """Queues a block. If analysis is far behind it drops the backlog, as one break cuts fewer calls than many."""
        with self._changed:
            if len(self._blocks) * alsa.BLOCK_S >= BACKLOG_S:
                dropped_s = sum(alsa.BLOCK_S + old.dropped_s for old in self._blocks)
                block = block._replace(dropped_s=block.dropped_s + dropped_s, follows_on=False)
                self._blocks.clear()
            self._blocks.append(block)
            self._changed.notify()

    def _turn(self) -> tuple[Turn, float]:
        """Returns what to do now, and the seconds until that is reviewed. The clock may be set at any time."""
        clock = self._clock
        date = clock.wall() if not self._hours.always and clock.synchronised() else None
        turn, holds_s = self._hours.turn(date, clock.steady() - clock.origin)
        return turn, min(holds_s, _HOURS_CHECK_S)

    def _keep_capturing(self) -> None:
        while not self._stop.is_set():
            turn, holds_s = self._turn()
            if turn != Turn.LISTEN:
                if turn == Turn.REST and self._state != Flag.RESTING:
                    log.info("Resting until the next listening hours.")
                    self._announced = ""
                self._state = Flag.RESTING if turn == Turn.REST else PAUSED
                self._stop.wait(holds_s)
                continue
            if self._state in (Flag.RESTING, PAUSED):
                self._taken_at = self._clock.steady()
                self._state = WAITING
            try:
                device = alsa.find_device(self._settings.source)
                format = alsa.choose_format(device, self._settings, self._clock.rate)
                with closing(alsa.Capture(device, format)) as self._capture:
                    self._listen(self._capture)
            except alsa.DeviceError as error:
                if not self._stop.is_set():
                    self._state, self._announced = error.flag, ""
                    wait_s = self._backoff.failed(error)
                    if error.flag != Flag.SILENT:  # a microphone that mutes itself in quiet must miss no call
                        self._stop.wait(wait_s)

    def _listen(self, capture: alsa.Capture) -> None:
        """Captures until the listening hours end, or the duty cycle pauses."""
        clock, settings = self._clock, self._settings
        data, arrival = capture.read(), clock.steady()
        stage = InputStage(capture.format, clock.rate, settings.channel, settings.gain)
        timed, first = Timing(arrival, 0.0), True
        changed = review = arrival
        while not self._stop.is_set():
            samples, level = stage.convert(data)
            position = max(0, round((timed.end - clock.origin) * clock.rate) - len(samples) // 2)
            follows_on = not first and not timed.dropped_s
            self._offer(Block(samples, position, level, dropped_s=timed.dropped_s, follows_on=follows_on))
            if not level.silent:
                changed, self._state = arrival, WAITING
                if self._announced != (news := f"Listening to {capture.device}: {capture.format}."):
                    log.info(news)
                    warn_of_missing_band(capture.format.rate, self._front_end)
                    self._announced = news
            elif arrival - changed > SILENCE_S:
                raise silence(capture.device)
            if arrival >= review:
                if changed == arrival and not first:
                    self._backoff.succeeded()
                turn, holds_s = self._turn()
                if turn != Turn.LISTEN:
                    return
                review = arrival + holds_s
            if (early := timed.end - arrival - _SLACK_S) > 0:  # a virtual device has no clock of its own
                self._stop.wait(early)
            seconds = len(data := capture.read()) / capture.format.stride / capture.format.rate
            arrival, drained, first = clock.steady(), capture.drained(), False
            timed = time_block(timed.end, seconds, arrival, drained, capture.overran)
            capture.overran &= not drained


def silence(device: str) -> alsa.DeviceError:
    return alsa.DeviceError(
        f"The microphone {device} gives samples that never change. "
        "Check its wiring and the channel, and unmute it in alsamixer.",
        Flag.SILENT,
    )
