"""The LoRaWAN uplink. Frames are unconfirmed, so each is sent at most once, and the log keeps everything."""

import logging
import re
import threading
from contextlib import closing

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.uplinks.airtime import REGIONS, Allowance, airtime_s
from pondear.node_runtime.uplinks.base import Uplink
from pondear.node_runtime.uplinks.modems import MODEMS, Modem, NotJoined, Radio, Refused, TooLong
from pondear.node_runtime.uplinks.schedule import Frame, Schedule
from pondear.node_runtime.wire.ports import parse_port
from pondear.node_runtime.wire.sender import Health, Sender
from pondear.node_runtime.wire.urls import number_option, read_secret
from pondear.node_runtime.workers import Backoff

_OPTIONS = ("region", "sf", "sub_band", "budget", "join_eui", "dev_eui", "key_file")
_JOIN_BYTES = 10  # a join request is as long as an uplink with this payload
_IDLE_S = 60.0
log = logging.getLogger("pondear")


def _hex(text: str | None, digits: int, what: str) -> str | None:
    if text is None:
        return None
    if not re.fullmatch(f"[0-9A-F]{{{digits}}}", bare := re.sub(r"0X|[\s:,{}-]", "", text.upper())):
        raise PondearError(f"The {what} is not {digits} hex digits. Copy it again from the network server.")
    return bare


def parse_radio(url: str, baud: int) -> Radio:
    port = parse_port(url, baud, _OPTIONS)
    options = port.options
    if (region := options.get("region", "").upper()) not in REGIONS:
        raise PondearError(
            f"The law decides a radio's band. Add ?region= to the URL, with {', '.join(REGIONS)}."
        )
    slowest = max(REGIONS[region].rates)
    key = read_secret(options["key_file"], "key_file") if "key_file" in options else None
    radio = Radio(
        port,
        region,
        spreading_factor=int(number_option(options, "sf", 9, 7, slowest)),
        sub_band=int(number_option(options, "sub_band", 2, 1, 8)),
        budget_s=number_option(options, "budget", 30, 1, 86400),
        join_eui=_hex(options.get("join_eui"), 16, "join_eui"),
        dev_eui=_hex(options.get("dev_eui"), 16, "dev_eui"),
        key=_hex(key, 32, "key in key_file"),
    )
    if (least := airtime_s(11, slowest) / Allowance(1, 1, 0).size_s) > radio.budget_s:
        raise PondearError(
            f"A daily budget of {radio.budget_s:g} s allows no join. Choose {least + 1:.0f} or more."
        )
    return radio


class LoRaWAN(Uplink):
    def __init__(self, kind: str, url: str) -> None:
        self._kind = MODEMS[kind]
        self.radio = parse_radio(url, self._kind.baud)
        self._slowest = max(REGIONS[self.radio.region].rates)
        self._modem: Modem | None = None
        self._joined = False
        self._holding = 0
        self._backoff = Backoff(2, 3600)

    def holding(self) -> int:
        return self._holding

    def save(self, outbox: Outbox) -> None:
        """Only the schedule saves the mark, since its backlog must be saved with it."""

    def run(self, outbox: Outbox, stop: threading.Event) -> None:
        schedule = Schedule(self.radio, outbox)
        try:
            while not stop.is_set():
                try:
                    outbox.wait(min(self.step(schedule, outbox.clock.steady()), _IDLE_S))
                except Refused as refusal:
                    stop.wait(max(self._backoff.failed(refusal), min(refusal.wait_s, 86400)))
                except (PondearError, OSError) as error:
                    self.close()
                    lost = f"The modem on {self.radio.port.device} was lost. Check its plug."
                    stop.wait(
                        min(self._backoff.failed(lost if isinstance(error, OSError) else error), _IDLE_S)
                    )
        finally:
            schedule.save()
            self.close()

    def step(self, schedule: Schedule, now: float) -> float:
        """Joins or sends, if it may. Returns the seconds until there may be more to do."""
        self._holding += 1  # so that it never looks done while records move to the backlog
        self.pausing = False
        schedule.gather()
        self._holding = schedule.waiting
        if not (frame := schedule.next_frame()):
            return _IDLE_S
        self._holding += not frame.calls
        if not self._modem:
            self._modem = self._kind(self.radio)
            self._modem.set_up()
            self._fix_data_rate(self._modem, schedule)
        # Only EU868 lets a device choose the rate of its joins.
        joining = schedule.spreading_factor if self.radio.region == "EU868" else self._slowest
        airtime = frame.airtime if self._joined else airtime_s(_JOIN_BYTES, joining)
        if wait_s := schedule.allowance.wait_s(airtime, now):
            self.pausing = self._joined and now + wait_s <= schedule.allowance.quiet_until + 1
            return wait_s
        if self._joined:
            self._send(self._modem, schedule, frame, now)
            return 0.0
        schedule.allowance.spend(airtime, now)
        schedule.save()
        self._modem.join()
        self._joined = True
        log.info(f"Joined the LoRaWAN network in {self.radio.region}.")
        self._fix_data_rate(self._modem, schedule)  # a join can change it
        return 0.0

    def _fix_data_rate(self, modem: Modem, schedule: Schedule) -> None:
        if not modem.fix_data_rate() and schedule.spreading_factor != self._slowest:
            log.warning(f"The modem's data rate cannot be set, so airtime is booked at SF{self._slowest}.")
            schedule.use(self._slowest)

    def _send(self, modem: Modem, schedule: Schedule, frame: Frame, now: float) -> None:
        before = schedule.describe()
        payload = schedule.take(frame)
        schedule.save()  # first, so that a crash leaves a gap, which shows, and not a double
        try:
            modem.send(payload)
        except (PondearError, OSError) as error:
            schedule.restore(before)
            self._joined = not isinstance(error, NotJoined)
            if isinstance(error, TooLong):
                schedule.allowance.spend(airtime_s(15, schedule.spreading_factor), now)
                schedule.room = max(1, len(frame.calls) // 2)
            schedule.save()
            raise
        schedule.use(schedule.spreading_factor)
        self._backoff.succeeded("The modem is sending again.")

    def close(self) -> None:
        if self._modem:
            self._modem.close()
        self._modem, self._joined = None, False

    def check(self, sender: Sender, health: Health) -> str:
        """Joins, which proves both directions. A record would break the numbering, so none is sent."""
        with closing(self._kind(self.radio)) as modem:
            modem.set_up()
            device = f"DevEUI {modem.dev_eui() or 'unknown'}"
            try:
                modem.join()
            except Refused as refusal:
                raise PondearError(f"{refusal} The modem has {device}.") from None
        frames = int(
            Allowance(self.radio.budget_s, 1, 0).refill * 86400 / airtime_s(11, self.radio.spreading_factor)
        )
        return (
            f"joined in {self.radio.region} with {device}; the budget allows {frames} one-record frames a day"
        )
