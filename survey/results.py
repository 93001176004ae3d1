"""What a survey asks of the code that writes its files, which stands above it in `web/report`."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from pondear.survey.presence import Presence

PRESENCE, PAGE = "presence.csv", "index.html"


class ResultFiles(Protocol):
    def check_results(self, folder: Path, overwrite: bool = False, labels: Iterable[str] = ()) -> None:
        """Raises if a file that is not ours to replace is in the way."""

    def write_results(self, db: sqlite3.Connection, folder: Path, overwrite: bool = False) -> list[Presence]:
        """Writes every file, and returns the rows of the table of presences."""
