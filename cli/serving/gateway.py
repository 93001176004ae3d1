"""Runs the gateway with its dashboard."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from pondear.gateway import service
from pondear.gateway.commands import until_interrupted
from pondear.node_runtime.daemon.systemd import SystemdNotifier
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Model
from pondear.web.dashboard import Dashboard, season


class Gateway(service.GatewayService):
    """Receives what nodes send and serves the dashboard, for the length of a `with` block.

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
        super().__init__(path, sources, models, timezone=timezone)
        self.url = ""
        self._address, self._notice, self._password = (host, port), notice, password

    def __enter__(self) -> Self:
        served = season(self.path)
        served.problems, served.link_down = self.problems, self.link_down
        served.receiving, served.notice = bool(self.receivers), self._notice
        dashboard = Dashboard(served, *self._address, self._password)
        with ExitStack() as stack:
            stack.enter_context(dashboard)  # first, so that a port in use stops a second gateway from writing
            super().__enter__()
            stack.push(super().__exit__)
            dashboard.start()
            self.url, self._serving = dashboard.url, stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._serving.close()


def serve(gateway: Gateway) -> None:
    """Prints the dashboard's address, and runs the gateway until Ctrl-C."""
    if not gateway.receivers and not gateway.path.exists():
        raise PondearError(
            f"There is no {gateway.path} to show, and nothing to receive from. "
            "Add --from URL, such as --from mqtt://localhost, or try `pondear gateway demo`."
        )
    with until_interrupted(), gateway:
        print(gateway.url, flush=True)
        SystemdNotifier().tell("READY=1")
        gateway.wait()
