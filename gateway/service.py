"""The running gateway: receivers, one writer that acknowledges what is on the disk, and the dashboard."""

import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path
from typing import Self

from pondear.gateway.dashboard.app import Dashboard
from pondear.gateway.database import file as database
from pondear.gateway.database.clocks import correction_of
from pondear.gateway.database.store import Arrival, store
from pondear.gateway.database.zone import choose_zone
from pondear.gateway.receivers.links import Answer, receiver
from pondear.gateway.updates import Dispatcher
from pondear.node_runtime.model.file import Model, load_model, shipped_models
from pondear.node_runtime.wire.frames import NODE_NAME
from pondear.node_runtime.wire.orders import encode_message
from pondear.node_runtime.wire.packets import acknowledge
from pondear.survey import labels
from pondear.survey.schema import transaction

log = logging.getLogger(__name__)

_MOST_WAITING = 20_000  # packets; beyond that the receivers wait
_MOST_AT_ONCE = 2_000
_ORDERS_S = 0.5  # between looks for new orders


def _clock_problem(correction_s: float) -> str:
    amount = timedelta(seconds=round(abs(correction_s)))
    return (
        f"The gateway's clock is {'behind' if correction_s > 0 else 'ahead of'} the nodes' by {amount}, "
        "so records are dated by theirs. Set this machine's clock."
    )


class Gateway:
    """Runs for the length of a `with` block.

    `sources` are URLs. `models` give labels to packets, and are remembered, as are the shipped ones. The
    dashboard is at `.url`; a `port` of 0 takes a free one. `notice` is shown on every page. Beyond loopback,
    the dashboard needs a `password`.
    """

    def __init__(
        self,
        path: Path | str,
        sources: Iterable[str] = (),
        models: Iterable[Model | Path | str] = (),
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        timezone: str | None = None,
        notice: str = "",
        password: str | None = None,
    ) -> None:
        self.path = Path(path)
        self.stored = 0  # records that were new
        self.url = ""
        self._waiting: queue.Queue[Arrival | Answer] = queue.Queue(_MOST_WAITING)
        self.receivers = [receiver(url, self._waiting.put) for url in dict.fromkeys(sources)]
        self._models = [load_model(model) for model in (*models, *shipped_models())]
        self._address, self._timezone, self._notice = (host, port), timezone, notice
        self._password = password
        self._problem: str | None = None
        self._routes: dict[str, Callable[[bytes], object]] = {}  # the link on which each node last sent
        self._correction_s = 0.0
        self._unknown: set[str] = set()
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            dashboard = stack.enter_context(
                Dashboard(
                    self.path,
                    *self._address,
                    password=self._password,
                    problems=self.problems,
                    notice=self._notice,
                    receiving=bool(self.receivers),
                )
            )
            self._db = stack.enter_context(database.opened(self.path, writing=True))
            with transaction(self._db):
                choose_zone(self._db, self._timezone)
                labels.add_models(self._db, self._models)
            self._dispatcher, self._orders_at = Dispatcher(self._db), 0.0
            self.url = dashboard.url
            dashboard.start()
            self._writer = threading.Thread(target=self._write, daemon=True)
            self._writer.start()
            stack.callback(self._writer.join)
            stack.callback(self._stopping.set)
            for source in self.receivers:
                source.start()
                stack.callback(source.stop)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def wait(self) -> None:
        """Blocks until interrupted. It raises if the writer dies, so that a supervisor can start afresh."""
        while self._writer.is_alive():
            self._stopping.wait(0.5)
        raise RuntimeError("The gateway's writer has stopped.")

    def problems(self) -> list[str]:
        found = [self._problem] if self._problem else []
        if self._correction_s:
            found.append(_clock_problem(self._correction_s))
        for source in self.receivers:
            if source.problem:
                found.append(f"{source.title}: {source.problem}")
            if source.refused > 1:  # one is usual: a port is opened in the middle of a frame
                found.append(f"{source.title}: {source.refused:,} unreadable messages. {source.refusal}")
        return found

    def _write(self) -> None:
        """Whatever comes during one commit goes into the next, so a slow disk does not limit the rate."""
        batch: list[Arrival | Answer] = []
        while batch or not (self._stopping.is_set() and self._waiting.empty()):
            with suppress(queue.Empty):
                while len(batch) < _MOST_AT_ONCE:
                    batch.append(self._waiting.get(block=not batch, timeout=0.05))
            if self._commit(batch):
                batch = []
            elif self._stopping.wait(1):
                return

    def _commit(self, batch: list[Arrival | Answer]) -> bool:
        try:
            if arrivals := [item for item in batch if isinstance(item, Arrival)]:
                self.stored += store(self._db, arrivals)
                self._acknowledge(arrivals)
                self._warn(arrivals)
            self._dispatch([item for item in batch if isinstance(item, Answer)])
        except sqlite3.DatabaseError as error:
            problem = (
                f"{self.path} cannot be written ({error}). Free some space, or close what has it locked."
            )
            if problem != self._problem:
                log.warning("%s Trying again.", problem)
            self._problem = problem
            return False
        self._problem = None
        return True

    def _acknowledge(self, arrivals: list[Arrival]) -> None:
        for arrival in arrivals:
            if arrival.reply:
                arrival.reply(acknowledge(arrival.packet))
        for name, arrival in {arrival.address: arrival for arrival in arrivals}.items():
            if arrival.reply:
                self._routes[name] = arrival.reply
                self._dispatcher.heard(name, arrival.packet.model)

    def _warn(self, arrivals: list[Arrival]) -> None:
        correction_s = correction_of(self._db)
        if correction_s and not self._correction_s:
            log.warning(_clock_problem(correction_s))
        self._correction_s = correction_s
        for model, name in {arrival.packet.model: arrival.name for arrival in arrivals}.items():
            if model not in self._unknown and not labels.labels_of(self._db, model):
                self._unknown.add(model)
                log.warning(
                    "%r runs the unknown model %s. Its detections are kept: name its file to label them.",
                    name,
                    model,
                )

    def _dispatch(self, answers: list[Answer]) -> None:
        """A node that has not sent since the gateway started is offered its model on every link."""
        now = time.monotonic()
        for node, message, reply in answers:
            if response := self._dispatcher.answer(node, message, now):
                reply(encode_message(response))
        if now < self._orders_at:
            return
        self._orders_at = now + _ORDERS_S
        links = [source for source in self.receivers if source.two_way and not source.problem]
        for node, offer in self._dispatcher.due(now) if links else ():
            if node in self._routes:
                self._routes[node](encode_message(offer))
            elif NODE_NAME.fullmatch(node):  # one without a name of its own has its port's
                for link in links:
                    link.send(node, encode_message(offer))
