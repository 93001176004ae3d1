"""A running review: the evidence in a folder, and the page on loopback."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from pondear.gateway.database.file import opened, require
from pondear.gateway.review.app import create_app
from pondear.gateway.review.checked import CheckedClips
from pondear.gateway.review.clip_folder import FolderEvidence
from pondear.gateway.review.examples import Examples
from pondear.gateway.review.items import Evidence, Pile
from pondear.gateway.review.presences import SurveyEvidence
from pondear.gateway.review.results import ResultsWriter
from pondear.gateway.web.server import Server
from pondear.node_runtime.errors import PondearError
from pondear.survey.folder import DATABASE, check_results


class Review:
    """Serves the page at `.url` for the length of a `with` block.

    `folder` is a survey's, or one of clips. `examples` are labelled recordings, as `train` takes them, from
    which typical calls come. `database` is a gateway's, which then takes the verdicts on its nodes' clips.
    """

    def __init__(
        self,
        folder: Path | str,
        *,
        examples: Iterable[Path | str] = (),
        database: Path | str | None = None,
        port: int = 0,
        overwrite: bool = False,
    ) -> None:
        self.folder, self.url = Path(folder), ""
        self._examples, self._port, self._overwrite = list(map(Path, examples)), port, overwrite
        self._database = Path(database) if database else None
        self.is_survey = (self.folder / DATABASE).is_file()
        if not self.folder.is_dir():
            raise PondearError(f"There is no folder {folder}. Give a survey's folder, or a folder of clips.")
        if self.is_survey and database:
            raise PondearError(f"--database is for a node's clips, and {folder} is a survey. Leave it out.")

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            checked = CheckedClips(self.folder)
            self.checked = checked.folder
            self._evidence = self._open(checked, stack)
            examples = Examples(self._examples, checked, self._evidence)
            server = stack.enter_context(Server("127.0.0.1", self._port))
            server.serve(create_app(self._evidence, examples, self.folder.resolve().name))
            self.url, self._stack = server.url, stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def _open(self, checked: CheckedClips, stack: ExitStack) -> Evidence:
        if self.is_survey:
            check_results(self.folder, self._overwrite)
            db = stack.enter_context(opened(self.folder / DATABASE, writing=True, option="DIR"))
            results = stack.enter_context(ResultsWriter(self.folder, self._overwrite))
            return SurveyEvidence(db, self.folder, checked, results)
        if self._database is None:
            return FolderEvidence(self.folder, checked, None)
        require(self._database)
        return FolderEvidence(self.folder, checked, stack.enter_context(opened(self._database, writing=True)))

    def count(self, pile: Pile) -> int:
        return sum(entry.pile == pile for entry in list(self._evidence.entries.values()))

    def problems(self) -> list[str]:
        return self._evidence.problems()
