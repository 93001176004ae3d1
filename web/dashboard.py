"""Serves a database's pages: a gateway's, or a survey's."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from pondear.database.file import DATABASE
from pondear.node_runtime.errors import PondearError
from pondear.survey.results import PAGE
from pondear.web.app import create_app
from pondear.web.current import Served
from pondear.web.guards import guard
from pondear.web.listening.examples import Examples
from pondear.web.listening.season_clips import SeasonClips
from pondear.web.results import ResultsWriter
from pondear.web.season.standing import Standings
from pondear.web.server import Server


def season(path: Path, folder: Path | None = None) -> Served:
    """Describes a database for the application. Checked clips go into `folder`, or else beside the database."""
    home = path.resolve().parent
    is_survey = path.name == DATABASE and (home / PAGE).is_file()
    return Served(
        title=home.name if is_survey else "pondear",
        folder=folder or home,
        database=path,
        source=SeasonClips(),
        examples=Examples(),
        standings=Standings(path),
        results=ResultsWriter(home) if is_survey else None,
    )


class Pages(Server):
    """Takes its port at once, and answers after `start`, which is for when the database exists."""

    def __init__(self, served: Served, host: str, port: int, password: str | None) -> None:
        super().__init__(host, port)
        self.served, self.app, self._stack = served, create_app(served), ExitStack()
        try:
            guard(self.app, self.on_loopback, password)
        except PondearError:
            self.__exit__()
            raise

    def start(self) -> None:
        if self.served.results:
            self._stack.enter_context(self.served.results)
        self._stack.callback(self.served.standings.close)
        self.serve(self.app, takes_files=self.served.lesson is not None)

    def __exit__(self, *error: object) -> None:
        with self._stack:
            super().__exit__(*error)


class Dashboard(Pages):
    """A gateway's pages. `problems` and `notice` head each. `link_down` tells whether it has lost a source."""

    def __init__(
        self,
        path: Path,
        host: str,
        port: int,
        *,
        password: str | None = None,
        problems: Callable[[], list[str]] = list,
        link_down: Callable[[], bool] = bool,
        notice: str = "",
        receiving: bool = True,
    ) -> None:
        served = season(path)
        served.problems, served.link_down, served.receiving = problems, link_down, receiving
        served.notices += [notice] if notice else []
        super().__init__(served, host, port, password)
