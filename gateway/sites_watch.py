"""Keeps a running gateway in step with the sites.csv beside its database."""

import logging
import sqlite3
from pathlib import Path

from pondear.database.sites import node_folders
from pondear.node_runtime.errors import PondearError, error_message
from pondear.survey.sites.nodes import apply_to_nodes

log = logging.getLogger(__name__)

_LOOK_S = 2.0
_RETRY_S = 30.0  # as while a spreadsheet has the file open


class SitesWatch:
    """Applies the file whenever it or the nodes change. A fault in it is shown, and never stops the receiving."""

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self.problem: str | None = None
        self._db, self._path = db, path
        self._applied: object = None
        self._look_at = self._retry_at = 0.0

    def _state(self) -> tuple[dict[int, str], int | None]:
        return node_folders(self._db), self._path.stat().st_mtime_ns if self._path.exists() else None

    def look(self, now: float) -> None:
        """Applies the file if it or the nodes have changed. Call it often, with the seconds of a steady clock."""
        if now < self._look_at:
            return
        self._look_at = now + _LOOK_S
        state = self._state()
        if not state[0] or (state == self._applied and not (self.problem and now >= self._retry_at)):
            return
        try:
            apply_to_nodes(self._db, self._path, log.warning)
            self.problem = None
        except (PondearError, OSError) as error:
            problem = f"{error_message(error)} Until then, the sites stay as they were."
            if problem != self.problem:
                log.warning(problem)
            self.problem, self._retry_at = problem, now + _RETRY_S
        self._applied = state
