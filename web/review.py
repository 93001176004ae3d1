"""A running review: the pages of a survey, of a folder of clips, or of a gateway with its nodes' clips."""

import logging
from collections.abc import Iterable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Self

from pondear.database.file import DATABASE, is_survey, opened, require
from pondear.database.sites import sites
from pondear.node_runtime.clip_tag import CHECKED
from pondear.node_runtime.errors import PondearError, Reporter
from pondear.web.current import Served
from pondear.web.dashboard import Dashboard, season
from pondear.web.listening.examples import TypicalCalls
from pondear.web.listening.folder_clips import FolderClips
from pondear.web.listening.node_clips import add_clips
from pondear.web.report.folder import check_results
from pondear.web.results import ResultsWriter
from pondear.web.season.standing import Standings
from pondear.web.teaching.queues import QUEUES as TEACHING_QUEUES
from pondear.web.teaching.retraining import Retraining

log = logging.getLogger(__name__)


class Review:
    """Serves the pages at `.url` for the length of a `with` block.

    `folder` is a survey's, or one of clips. `examples` are labelled recordings, as `train` takes them, from
    which typical calls come. `database` is a gateway's, which then takes the folder's clips and their verdicts.
    Beyond loopback, the pages need a `password`.
    """

    def __init__(
        self,
        folder: Path | str,
        *,
        examples: Iterable[Path | str] = (),
        database: Path | str | None = None,
        host: str = "127.0.0.1",
        port: int = 0,
        password: str | None = None,
        overwrite: bool = False,
        report: Reporter = log.warning,
    ) -> None:
        self.folder, self.url = Path(folder), ""
        self.checked = self.folder / CHECKED
        self.is_survey = is_survey(self.folder)
        self._examples, self._overwrite, self._report = list(map(Path, examples)), overwrite, report
        self._database, self._address = Path(database) if database else None, (host, port, password)
        if not self.folder.is_dir():
            raise PondearError(f"There is no folder {folder}. Give a survey's folder, or a folder of clips.")
        if self.is_survey and database:
            raise PondearError(f"--database is for a node's clips, and {folder} is a survey. Leave it out.")

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            served = self._open(stack)
            served.examples = TypicalCalls(self._examples)
            self.pages = stack.enter_context(Dashboard(served, *self._address))
            self.pages.start()
            if served.results and served.retraining:
                served.results.update()  # an earlier review may have been killed before it wrote the files
            self.url, self._stack = self.pages.url, stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def _open(self, stack: ExitStack) -> Served:
        """Keeps a database open throughout, since SQLite tidies up whenever its last connection closes."""
        if self.is_survey:
            check_results(self.folder, self._overwrite)
            path = self.folder / DATABASE
            db = stack.enter_context(opened(path, writing=True, option="DIR", report=self._report))
            served = season(path)
            if any(site.has_cards for site in sites(db)):
                import_module("pondear.recordings.results.clips")  # now, so that no clip waits for it
                served.results = ResultsWriter(self.folder, self._overwrite)
                served.retraining = Retraining(self.folder)
                served.source.queues = {**served.source.queues, **TEACHING_QUEUES}
            return served
        if self._database:
            require(self._database)
            db = stack.enter_context(opened(self._database, writing=True, report=self._report))
            add_clips(db, self.folder, self._report)
            return season(self._database, self.folder)
        title = self.folder.resolve().name
        return Served(title, self.folder, None, FolderClips(self.folder), Standings(None))

    def left(self) -> dict[str, int]:
        """Counts what waits in each queue, by its title."""
        with self.pages.app.test_request_context():
            queues = self.pages.served.source.queues.values()
            counts = {queue: queue.left() for queue in queues if queue.left}
        return {queue.title: count for queue, count in counts.items() if count or not queue.is_occasional}

    def problems(self) -> list[str]:
        return self.pages.served.all_problems()
