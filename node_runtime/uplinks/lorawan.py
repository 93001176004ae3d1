"""The LoRaWAN uplink. The core decides what is sent and talks to the modem; this adds the port and the disk.

Frames are unconfirmed, so each is sent at most once, and the log keeps everything. A gateway knows a frame only by
its modem, and counts do not name their detections. So a modem sends only what was heard while it was the node's:
anything older would come twice, once the log has been imported.
"""

import logging
import math
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress

from serial import Serial

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.link.binding import Transmitter, payload_in
from pondear.node_runtime.link.radio import Radio, parse_radio
from pondear.node_runtime.link.structs import FILLING_MS, Calls, Job, LoRaWANState, Outcome
from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.storage.segments import UNKNOWN_DEVICE, QueueEntry
from pondear.node_runtime.uplinks import lorawan_note
from pondear.node_runtime.uplinks.base import Uplink
from pondear.node_runtime.wire.sender import Health, Sender
from pondear.node_runtime.workers import Backoff

_RECORDS = 400
_IDLE_S = 60.0
_POLL_S = 0.02  # while the modem may speak
_LONGEST_REPLY = 256  # of those that give the DevEUI
_CHECK_WAITS_MS = 60_000  # the longest duty cycle that `check` waits out
_DEV_EUI = re.compile(rb"(?:DevEui, |DEVEUI=|^)((?:[0-9A-F]{2}:?){8})\r", re.IGNORECASE | re.MULTILINE)
log = logging.getLogger("pondear")


def _explain(radio: Radio, transmitter: Transmitter, command: bytes) -> str:
    """Describes the modem's fault, without a command's argument or the reply, since either may be the key."""
    name, port = command.decode().strip().partition("=")[0], radio.port
    return {
        Outcome.SILENT: f"The modem on {port.device} does not answer {name}. "
        f"Check its wiring, its kind, and its baud rate (the node uses {port.baud}).",
        Outcome.REJECTED: f"The modem rejects {name}. Check its firmware and its band.",
        Outcome.JOIN_FAILED: f"The modem cannot join the network in {radio.region}. Check the antenna, the "
        "region, the sub-band, that a gateway is in range, and that the EUIs, the key and the LoRaWAN version "
        "match the network server's.",
        Outcome.BUSY: "The modem is busy.",
        Outcome.DUTY_CYCLE: "The modem is keeping to its duty cycle.",
        Outcome.NOT_JOINED: "The modem has left the network.",
        Outcome.TOO_LONG: "The payload is too long for the modem just now.",
        Outcome.REFUSED: "The modem did not send. It may have found no free channel.",
    }[Outcome(transmitter.state.fault)]


def _device_in(said: bytes) -> str | None:
    """Finds the DevEUI in a reply. A modem that was never given one has zeros, which count as none."""
    found = [digits.decode().replace(":", "").upper() for digits in _DEV_EUI.findall(said)]
    return found[-1] if found and found[-1].strip("0") else None


def _lost(radio: Radio) -> str:
    return f"The modem on {radio.port.device} was lost. Check its plug."


class Session:
    """Drives the modem for one run of the node. It reads the outbox's clock, and never waits."""

    def __init__(self, radio: Radio, outbox: Outbox, open_line: Callable[[], Serial]) -> None:
        self._radio, self._outbox, self._clock, self._open_line = radio, outbox, outbox.clock, open_line
        self._line: Serial | None = None
        self._command = b""  # the last that was written
        self._reply = b""  # to it, if it concerns the DevEUI
        self._backoff = Backoff(2, _IDLE_S)
        self._paused_until_ms = now_ms = self._now_ms()
        self.transmitter = Transmitter(radio.config, os.urandom(1)[0], _RECORDS, now_ms)
        self._held: deque[Calls] = deque()
        note = outbox.resume_once()
        if note:
            self._held += lorawan_note.restore(self.transmitter, note, outbox.run.model, self._clock)
        elif outbox.passed_over:  # what it has spent is unknown
            self.transmitter.state.allowance.full_ms = now_ms + FILLING_MS
        if not lorawan_note.had_modem(note) and not outbox.passed_over and (self._held or outbox.has_older):
            outbox.pass_over()
            self._leave_in_log("The node had no working modem before this start")
        self._saved_revision = self.transmitter.state.revision
        outbox.send_as((note or {}).get("device", UNKNOWN_DEVICE))

    def _leave_in_log(self, cause: str) -> None:
        """Gives up sending what waits for airtime."""
        log.warning(
            f"{cause}, so what it heard until now is not sent. Collect the log, and give it to "
            "`pondear gateway import`."
        )
        self._outbox.store.keep_unsent()
        self._held.clear()
        state = self.transmitter.state
        state.backlog.used = state.unreported_s = state.beat.listened_s = 0
        state.revision += 1

    def _now_ms(self) -> int:
        return math.floor(1000 * self._clock.steady())

    @property
    def holding(self) -> int:
        beating = bool(self.transmitter.state.beat_due_ms <= self._now_ms())
        return self.transmitter.detections + sum(calls.detections for calls in self._held) + beating

    @property
    def pausing(self) -> bool:
        """Whether it works, and is only waiting for the modem or for the end of a duty cycle's quiet."""
        state = self.transmitter.state
        soon = self.transmitter.job != Job.NONE or state.next_ms <= state.allowance.quiet_ms
        return bool(state.joined and not state.fault and soon and self._paused_until_ms <= self._now_ms())

    def step(self) -> float:
        """Does what is due. Returns the seconds until there is more, unless a record or a reply comes first."""
        now_ms = self._now_ms()
        self._gather(now_ms)
        if now_ms >= self._paused_until_ms:
            try:
                self._talk(now_ms)
            except (PondearError, OSError) as error:
                self._close_line()
                self.transmitter.abandon(True, now_ms)
                self._pause(_lost(self._radio) if isinstance(error, OSError) else str(error), now_ms)
        return max(0, max(self.transmitter.state.next_ms, self._paused_until_ms) - now_ms) / 1000

    def close(self) -> None:
        with suppress(OSError):  # the state that was saved last is still whole
            self._save()
        self._close_line()

    def _close_line(self) -> None:
        if self._line:
            self._line.close()
        self._line = None

    def _pause(self, fault: str, now_ms: int) -> None:
        self._paused_until_ms = now_ms + round(1000 * self._backoff.failed(fault))

    def _gather(self, now_ms: int) -> None:
        """Moves what is in the queue to the backlog."""
        while self._held and self.transmitter.add(self._held[0], now_ms):
            self._held.popleft()
        while entries := self._outbox.peek(100):
            taken = 0
            while taken < len(entries) and self._take(entries[taken], now_ms):
                taken += 1
            if not taken:
                return
            self._outbox.settle(taken)

    def _take(self, entry: QueueEntry, now_ms: int) -> bool:
        record, run = entry.record, entry.run
        if run.device not in ("", UNKNOWN_DEVICE, self._outbox.run.device):
            return True
        if isinstance(record, Health):
            return self.transmitter.add_heartbeat(record, lorawan_note.model_number(run.model), now_ms)
        origin, exact = self._outbox.origin(entry)
        start = origin + record.start / run.rate
        calls = lorawan_note.to_calls(run.model, exact, record.label, start, start, 1, record.confidence)
        return self.transmitter.add(calls, now_ms)

    def _talk(self, now_ms: int) -> None:
        transmitter, state = self.transmitter, self.transmitter.state
        before = LoRaWANState.from_buffer_copy(state)
        if self._line:
            self._hear(self._line.read(4096), now_ms)
        command = transmitter.step(now_ms)
        if state.modem.time_offset_ms != before.modem.time_offset_ms:
            self._clock.set_from_network((now_ms + state.modem.time_offset_ms) / 1000)
        self._report(before)
        if state.revision != self._saved_revision and not self._saved_before(command, now_ms):
            return
        if command:
            self._line = self._line or self._open_line()
            self._command, self._reply = command, b""
            self._line.write(command)

    def _hear(self, data: bytes, now_ms: int) -> None:
        self.transmitter.receive(data, now_ms)
        if data and b"DEVEUI" in self._command.upper():
            self._reply = (self._reply + data)[:_LONGEST_REPLY]
            if device := _device_in(self._reply):
                self._use_device(device)

    def _use_device(self, device: str) -> None:
        """Puts a new modem's DevEUI in the log, without which its frames could not be matched with the log."""
        earlier = self._outbox.run.device
        if device == earlier:
            return
        self._outbox.send_as(device)
        is_logged = self._outbox.log_device()
        if earlier != UNKNOWN_DEVICE:
            self._leave_in_log(f"The node has another modem, with the DevEUI {device}")
        elif not is_logged:
            self._leave_in_log("The log has no room to name the modem")

    def _saved_before(self, command: bytes, now_ms: int) -> bool:
        """Saves, and returns whether the command may follow. A crash then leaves a gap, and not a double."""
        job = self.transmitter.job
        try:
            self._save(payload_in(command) if command and job == Job.SEND else b"")
        except OSError as error:
            if command and job in (Job.SEND, Job.JOIN):
                self.transmitter.abandon(False, now_ms)
                folder = self._outbox.store.folder
                self._pause(f"Nothing is sent while {folder} cannot be written ({error.strerror}).", now_ms)
                return False
        return True

    def _save(self, frame: bytes = b"") -> None:
        """Saves the backlog in one write with the queue's mark, so that no detection is doubled or passed over."""
        self._saved_revision = self.transmitter.state.revision
        note = lorawan_note.make_note(self.transmitter, self._held, self._clock)
        self._outbox.commit(note | {"device": self._outbox.run.device}, frame)

    def _report(self, before: LoRaWANState) -> None:
        state = self.transmitter.state
        if state.fault and state.retry_ms != before.retry_ms:
            self._backoff.failed(_explain(self._radio, self.transmitter, self._command))
        elif before.booked_records and state.modem.job != Job.SEND and not state.fault:
            self._backoff.succeeded("The modem is sending again.")
        if state.joined and not before.joined:
            log.info(f"Joined the LoRaWAN network in {self._radio.region}.")
        elif before.joined and not state.joined and not state.fault:
            log.warning("The LoRaWAN network has stopped answering, so the node joins again.")
        if state.spreading_factor > before.spreading_factor:
            log.warning(
                f"The modem's data rate cannot be set, so airtime is booked at SF{state.spreading_factor}."
            )


class LoRaWAN(Uplink):
    def __init__(self, modem: str, url: str) -> None:
        self.radio = parse_radio(modem, url)
        self._holding = 1  # until it has read what the last start left

    def holding(self) -> int:
        return self._holding

    def save(self, outbox: Outbox) -> None:
        """Does nothing: the session saves the mark, since its backlog must be saved with it."""

    def _open_line(self) -> Serial:
        return self.radio.port.open(timeout=0)

    def run(self, outbox: Outbox, stop: threading.Event) -> None:
        with closing(Session(self.radio, outbox, self._open_line)) as session:
            while not stop.is_set():
                self._holding += outbox.queued > 0  # or it would look done while records move to the backlog
                wait_s = session.step()
                self._holding, self.pausing = session.holding, session.pausing
                outbox.wait(min(wait_s, _IDLE_S if session.transmitter.job == Job.NONE else _POLL_S))

    def check(self, sender: Sender, health: Health) -> str:
        """Joins, which proves both directions. A record would break the numbering, so none is sent."""
        transmitter, began = Transmitter(self.radio.config, 0, 1, 0), time.monotonic()
        transmitter.add_heartbeat(health, 0, 0)
        try:
            with closing(self._open_line()) as line:
                said, command = _try_to_join(transmitter, line)
        except OSError:
            raise PondearError(_lost(self.radio)) from None
        found = _device_in(said)
        device = f"DevEUI {found or UNKNOWN_DEVICE}"
        if not transmitter.state.joined:
            advice = f" The modem has {device}." if found else ""
            if transmitter.state.fault == Outcome.DUTY_CYCLE:
                wait_s = transmitter.state.retry_ms / 1000 - (time.monotonic() - began)
                advice = f" Try again in {math.ceil(wait_s)} s.{advice}"
            raise PondearError(_explain(self.radio, transmitter, command) + advice)
        return (
            f"joined in {self.radio.region} with {device}; "
            f"the budget allows {self.radio.frames_a_day} one-record frames a day"
        )


def _try_to_join(transmitter: Transmitter, line: Serial) -> tuple[bytes, bytes]:
    """Talks until the modem has joined or met a fault. Returns all that it said, and the last command."""
    state, began = transmitter.state, time.monotonic()
    said, command, retry_ms = b"", b"", 0
    while True:
        now_ms = round(1000 * (time.monotonic() - began))
        said += (data := line.read(4096))
        transmitter.receive(data, now_ms)
        following = transmitter.step(now_ms)
        if state.joined:
            return said, command
        if state.retry_ms != retry_ms:
            if retry_ms or state.fault != Outcome.DUTY_CYCLE or state.retry_ms > now_ms + _CHECK_WAITS_MS:
                return said, command
            retry_ms = state.retry_ms
        if following:
            line.write(command := following)
        time.sleep(_POLL_S)
