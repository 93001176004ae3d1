"""The running gateway: receivers, one writer that acknowledges what is on the disk, and the dashboard."""

import logging
import queue
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from pondear.gateway.dashboard.app import Dashboard
from pondear.gateway.database import file as database
from pondear.gateway.database.store import Arrival
from pondear.gateway.database.zone import choose_zone
from pondear.gateway.intake import Intake
from pondear.gateway.receivers.links import Answer, receiver
from pondear.node_runtime.clock import Clock
from pondear.node_runtime.model.file import Model, load_model, shipped_models
from pondear.survey import labels
from pondear.survey.schema import transaction

log = logging.getLogger(__name__)

_MOST_WAITING = 20_000  # packets; beyond that the receivers wait
_MOST_AT_ONCE = 2_000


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
        self.url = ""
        self._waiting: queue.Queue[Arrival | Answer] = queue.Queue(_MOST_WAITING)
        self.receivers = [receiver(url, self._waiting.put) for url in dict.fromkeys(sources)]
        self._models = [load_model(model) for model in (*models, *shipped_models())]
        self._address, self._timezone, self._notice = (host, port), timezone, notice
        self._password = password
        self._problem: str | None = None
        self._intake: Intake | None = None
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
            self._intake = Intake(self._db, self.receivers, Clock(1))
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

    @property
    def stored(self) -> int:
        """How many of the records that came were new."""
        return self._intake.stored if self._intake else 0

    def wait(self) -> None:
        """Blocks until interrupted. It raises if the writer dies, so that a supervisor can start afresh."""
        while self._writer.is_alive():
            self._stopping.wait(0.5)
        raise RuntimeError("The gateway's writer has stopped.")

    def problems(self) -> list[str]:
        found = [self._problem] if self._problem else []
        if self._intake and self._intake.clock_problem:
            found.append(self._intake.clock_problem)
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
        assert self._intake
        try:
            self._intake.take(batch)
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
