"""The running gateway: its receivers, and one writer that acknowledges what is on the disk."""

import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from pondear.database import file as database
from pondear.database.intake import set_nodes_zone
from pondear.database.models import add_models
from pondear.database.settings import setting, transaction
from pondear.gateway.receivers.choice import receiver
from pondear.gateway.receivers.links import Delivery
from pondear.gateway.sites_watch import SitesWatch
from pondear.gateway.writer import Writer
from pondear.node_runtime.clock import Clock
from pondear.node_runtime.model.file import Model, load_model, shipped_models
from pondear.node_runtime.workers import Backoff
from pondear.survey.sites.file import SITES

log = logging.getLogger(__name__)

_MOST_WAITING = 20_000  # packets; beyond that the receivers wait
_MOST_AT_ONCE = 2_000
_RETRY_S = 1.0  # after the database could not be written


class GatewayService:
    """Receives and stores for the length of a `with` block. `api.Gateway` adds the dashboard."""

    def __init__(
        self,
        path: Path | str,
        sources: Iterable[str] = (),
        models: Iterable[Model | Path | str] = (),
        *,
        timezone: str | None = None,
    ) -> None:
        self.path = Path(path)
        self._waiting: queue.Queue[Delivery] = queue.Queue(_MOST_WAITING)
        self.deliver = self._waiting.put
        self.receivers = [receiver(url, self.deliver) for url in dict.fromkeys(sources)]
        self._models = [load_model(model) for model in (*models, *shipped_models())]
        self._timezone = timezone
        self._storing = Backoff(_RETRY_S, _RETRY_S, "Trying again.")
        self._writer: Writer | None = None
        self._sites: SitesWatch | None = None
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._db = stack.enter_context(database.opened(self.path, writing=True))
            with transaction(self._db):
                set_nodes_zone(self._db, self._nodes_zone())
                add_models(self._db, self._models)
            self._writer = Writer(self._db, self.receivers, Clock(1))
            sites = self.path.with_name(SITES)
            if self.receivers or sites.exists():  # a backup that is only looked at keeps its sites
                self._sites = SitesWatch(self._db, sites)
                self._sites.look(time.monotonic())
            self._thread = threading.Thread(target=self._write, args=(self._writer,), daemon=True)
            self._thread.start()
            stack.callback(self._thread.join)
            stack.callback(self._stopping.set)
            for source in self.receivers:
                source.start()
                stack.callback(source.stop)
            self._stack = stack.pop_all()
        return self

    def _nodes_zone(self) -> str | None:
        """Returns the zone that was given, unless this only looks at a survey."""
        if self._timezone and not self.receivers and setting(self._db, "model"):
            log.warning(f"A survey's zones are in its {SITES}, so --timezone changes nothing here.")
            return None
        return self._timezone

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    @property
    def stored(self) -> int:
        """How many of the records that came were new."""
        return self._writer.stored if self._writer else 0

    def wait(self) -> None:
        """Blocks until interrupted. It raises if the writer dies, so that a supervisor can start afresh."""
        while self._thread.is_alive():
            self._stopping.wait(0.5)
        raise RuntimeError("The gateway's writer has stopped.")

    def link_down(self) -> bool:
        """Whether the gateway itself cannot receive or store, so that silent nodes may well be healthy."""
        return bool(self._storing.fault) or any(source.problem for source in self.receivers)

    def problems(self) -> list[str]:
        """Lists the gateway's own faults, the worst first."""
        found = [self._storing.fault]
        found += [f"{source.title}: {source.problem}" for source in self.receivers if source.problem]
        found += [part.problem for part in (self._writer, self._sites) if part]
        found += [f"{source.title}: {text}" for source in self.receivers for text in source.warnings()]
        return [problem for problem in found if problem]

    def _write(self, writer: Writer) -> None:
        """Stores what waits. Whatever comes during one commit goes into the next, so a slow disk limits no rate."""
        batch: list[Delivery] = []
        while batch or not (self._stopping.is_set() and self._waiting.empty()):
            with suppress(queue.Empty):
                while len(batch) < _MOST_AT_ONCE:
                    batch.append(self._waiting.get(block=not batch, timeout=0.05))
            try:
                writer.take(batch)
                if self._sites:
                    self._sites.look(time.monotonic())
            except sqlite3.DatabaseError as error:
                fault = (
                    f"{self.path} cannot be written ({error}). Free some space, or close what has it locked."
                )
                if self._stopping.wait(self._storing.failed(fault)):
                    return
            else:
                self._storing.succeeded()
                batch = []
