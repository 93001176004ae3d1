"""A node made of the real queue, uplinks and updater. It has no threads, and makes up its detections."""

import math
import random
import runpy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from card import Card, PowerCut
from world import BROKER, RATE, BrokerClient, MachineClock, SerialLine, World

from pondear.node_runtime.link.radio import parse_radio
from pondear.node_runtime.link.structs import Job
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.storage.models import ModelStore, current_model
from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.storage.store import QueueStore
from pondear.node_runtime.uplinks.acknowledged import Acknowledged
from pondear.node_runtime.uplinks.lorawan import Session
from pondear.node_runtime.uplinks.mqtt import Mqtt
from pondear.node_runtime.uplinks.serial_link import SerialLink
from pondear.node_runtime.uplinks.updater import Updater
from pondear.node_runtime.wire.keys import Key
from pondear.node_runtime.wire.mqtt import Broker
from pondear.node_runtime.wire.ports import Port
from pondear.node_runtime.wire.sender import DetectedEvent, Health

LIMIT_BYTES = 100_000  # small, so that files are deleted
_NEVER = threading.Event()
_MOCKS = runpy.run_path(str(Path(__file__).parents[2] / "tests" / "node_runtime" / "modems.py"))


class Made(NamedTuple):
    """The truth about a detection."""

    node: str
    time: float
    label: str
    confidence: int  # in 255ths
    model: str


class _Outbox(Outbox):
    def _keep_writing(self) -> None:
        """The history calls `write`."""


class Pi:
    def __init__(self, world: World, card: Card, name: str, kind: str, model: Model, key: Key | None) -> None:
        self.world, self.card, self.name, self.kind, self.configured, self.key = (
            world,
            card,
            name,
            kind,
            model,
            key,
        )
        self.board = f"{world.rng.getrandbits(64):016X}"
        self.rtc_error_s: float | None = None  # None if it has no clock with a battery
        self.clock = MachineClock(world, 0, True)
        self.outbox: Outbox | None = None
        self.model = model
        self.made: dict[tuple[int, int], Made] = {}  # by boot and sequence
        self.installed: list[float] = []  # when each order that it has taken was given
        self._written: set[tuple[int, int]] = set()
        self.cable = world.cable() if kind == "serial" else None
        self._link: Acknowledged | None = None
        self._session: Session | None = None
        self.modem = world.rng.choice(list(_MOCKS["MODEMS"].values()))(date=world.rng.choice([0, None]))
        self.modem.eui = self.board
        self._budget_s = world.rng.choice([30, 600])  # the first makes counts

    @contextmanager
    def _powered(self) -> Iterator[None]:
        try:
            yield
        except PowerCut:
            self.cut_power()

    def kill(self) -> None:
        if self.outbox:
            self.outbox.store.close()
        if self._link:
            self._link.close()
        self.outbox = self._link = self._session = None
        self.card.settle()

    def cut_power(self) -> None:
        self.kill()
        self.modem.reboot()
        self.world.now += self.world.rng.choice([1, 60, 7200])
        if self.rtc_error_s is None:
            self.clock = MachineClock(self.world, self.world.rng.uniform(-1e6, 1e4), False)
        else:
            self.clock = MachineClock(self.world, self.rtc_error_s, True)

    def start(self) -> None:
        self.model = current_model(NodeSettings(state=self.card.folder), self.configured)
        self.clock.origin, self._sequence = self.clock.steady(), 0
        store = QueueStore(self.card.folder, LIMIT_BYTES)
        try:
            self.outbox = _Outbox(store, self.clock, self.name, self.model, 0, self.board)
        except PowerCut:
            store.close()
            raise
        if self.kind == "lorawan":
            scheme, true_time = self.modem.scheme, SimpleNamespace(steady=lambda: self.world.now)
            radio = parse_radio(scheme, f"{scheme}:///dev/tty?region=EU868&budget={self._budget_s}")
            self.modem.read(math.inf)  # opening a port empties it
            self._session = Session(radio, self.outbox, lambda: _MOCKS["Line"](self.modem, true_time))
        elif self.kind != "none":
            self._link = self._open_link()

    def _open_link(self) -> Acknowledged:
        link: Acknowledged
        with patch.object(Acknowledged, "now", lambda _: 0):
            if self.cable:
                link = SerialLink("serial:///dev/tty", self.name)
                with patch.object(Port, "open", lambda *_, **__: SerialLine(self.world, *self.cable)):
                    link.open()
            else:
                with patch.object(Broker, "client", lambda _: BrokerClient(self.world)):
                    link = Mqtt(BROKER, self.name)
                link.open()
        link.now = lambda: self.world.now + self.world.waited_s
        link.updater = Updater(ModelStore(self.card.folder, self.configured.id), self.name, self.key)
        return link

    def live(self, rng: random.Random, calls: int, steps: int) -> None:
        """Starts if it is not running, hears some calls, writes them, and works its uplink."""
        with self._powered():
            if not self.outbox:
                self.start()
            assert self.outbox
            self._change_model(self.outbox)
            for _ in range(calls):
                self._hear(self.outbox, rng)
            self._add(self.outbox, Health(self.clock.now(), interval_s=600, listened_s=60))
            self._write(self.outbox)
            if self._session and steps:
                self._transmit(self._session, steps)
                self.outbox.write()
            for _ in range(steps):
                if not self._link or not self._link.step(self.outbox, _NEVER):
                    break

    def _transmit(self, session: Session, steps: int) -> None:
        """Time passes while it waits for the modem, and with many steps also while it waits for airtime."""
        world, modem = self.world, self.modem
        for turn in count():
            wait_s = session.step()
            while modem.uplinks:
                world.on_air(modem.eui, modem.uplinks.pop(0)[1])
                world.run_gateway()
            if session.transmitter.job == Job.NONE and (
                not session.holding or wait_s > 10 * steps or turn > 12 * steps
            ):
                return
            world.now += max(0.002, min(wait_s, modem.next_at - world.now))

    def _write(self, outbox: Outbox) -> None:
        while waiting := list(outbox._unwritten):
            outbox.write()
            for entry in waiting[: len(waiting) - outbox.unwritten]:
                if isinstance(entry.record, DetectedEvent):
                    self._written.add((entry.run.boot, entry.sequence))
            if outbox.failing:
                return

    def take_written(self) -> set[tuple[int, int]]:
        written, self._written = self._written, set()
        return written

    def _add(self, outbox: Outbox, record: DetectedEvent | Health) -> None:
        outbox.add(record)
        self._sequence += 1

    def _hear(self, outbox: Outbox, rng: random.Random) -> None:
        start, label, confidence = (
            self.clock.now(),
            rng.randrange(len(self.model.labels)),
            rng.randint(100, 255),
        )
        truth = Made(self.name, self.world.now, self.model.labels[label], confidence, self.model.id)
        self.made[outbox.run.boot, self._sequence] = truth
        self.world.now += rng.uniform(0.5, 20)
        self._add(outbox, DetectedEvent(start, start + RATE // 4, label, confidence / 255))

    def _change_model(self, outbox: Outbox) -> None:
        updater = self._link.updater if self._link else None
        if updater and updater.offered and updater._order:
            self.model = updater.offered
            self.installed.append(self.world.ordered[updater._order.offer.serial])
            outbox.use(self.model)
            updater.taken()
