"""Serves a database's pages: a gateway's, or a survey's."""

import logging
import socket
import threading
from pathlib import Path
from typing import Any, Self

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import BaseWSGIServer, create_server

from pondear.database.file import DATABASE
from pondear.node_runtime.errors import PondearError
from pondear.survey.results import PAGE
from pondear.web.app import create_app
from pondear.web.current import Served
from pondear.web.guards import guard, is_loopback
from pondear.web.listening.season_clips import SeasonClips
from pondear.web.results import ResultsWriter
from pondear.web.season.standing import Standings

_THREADS = 8
_MOST_BUFFERED = 1 << 19  # bytes of an answer or a request; more would spill onto a Pi's card
_LARGEST_FILE = 51_000_000


def season(path: Path, folder: Path | None = None) -> Served:
    """Describes a database for the application. Checked clips go into `folder`, or else beside the database."""
    home = path.resolve().parent
    served = Served("pondear", folder or home, path, SeasonClips(), Standings(path))
    if path.name == DATABASE and (home / PAGE).is_file():
        served.title, served.results = home.name, ResultsWriter(home)
    return served


class Dashboard:
    """Serves the pages with waitress. It holds its port for a `with` block, and answers from `start` on."""

    def __init__(self, served: Served, host: str, port: int, password: str | None = None) -> None:
        self.served, self.app = served, create_app(served)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except (OSError, OverflowError, TypeError) as error:
            raise PondearError(
                f"The pages cannot be served at {host}:{port} ({error}). Choose another --port or --host."
            ) from None
        address, port = self._socket.getsockname()[:2]
        try:
            guard(self.app, is_loopback(address), password)
        except PondearError:
            self._socket.close()
            raise
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        self._waitress: BaseWSGIServer | None = None
        self._channels: dict[int, Any] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._waitress:
            self._stopping.set()
            self._waitress.pull_trigger()
            self._thread.join()
            for channel in list(self._channels.values()):
                if isinstance(channel, HTTPChannel):
                    channel.handle_close()  # frees a thread that is sending a long download
            self._waitress.task_dispatcher.shutdown()
            self._waitress.close()
        self._socket.close()
        self.served.standings.close()
        if self.served.results:
            self.served.results.close()

    def start(self) -> None:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a request that waits is no news
        waitress = create_server(
            self.app,
            self._channels,
            sockets=[self._socket],
            threads=_THREADS,
            ident="pondear",
            outbuf_high_watermark=_MOST_BUFFERED,
            max_request_body_size=_LARGEST_FILE if self.served.retraining else _MOST_BUFFERED,
            clear_untrusted_proxy_headers=False,  # the guards look at them, and trust none
        )
        assert isinstance(waitress, BaseWSGIServer)
        self._waitress = waitress
        self._thread.start()

    def _run(self) -> None:
        """Waitress's own loop has no way to be stopped from another thread."""
        while not self._stopping.is_set():
            wasyncore.loop(timeout=1, use_poll=True, map=self._channels, count=1)
