"""Keeps a survey's files in step with its verdicts, without making the listener wait."""

import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from pondear.gateway.database.file import opened
from pondear.node_runtime.errors import PondearError, last_words
from pondear.survey.folder import DATABASE, write_presence, write_results

_WORTH_WAITING_S = 0.25
_PAUSE_S = 10  # without a verdict, after which the matrices and the page are written too


class ResultsWriter:
    """A thread that writes presence.csv after each verdict, or after several if it is slower than they come."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self.problem: str | None = None
        self._folder, self._overwrite = folder, overwrite
        self._changed = threading.Condition()
        self._verdicts = self._in_table = self._in_all = 0  # how many have come, and have been written
        self._table_s, self._closing = 0.0, False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()

    def update(self) -> None:
        """Returns when the table is written, if that is quick."""
        with self._changed:
            self._verdicts += 1
            self._changed.notify_all()
            if self._table_s < _WORTH_WAITING_S:
                self._changed.wait_for(lambda: self._in_table == self._verdicts, 4 * _WORTH_WAITING_S)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closing or self._in_table < self._verdicts, _PAUSE_S)
                verdicts, closing = self._verdicts, self._closing
            if self._in_table < verdicts and not closing:
                began = time.monotonic()
                self._write(write_presence)
                with self._changed:
                    self._in_table, self._table_s = verdicts, time.monotonic() - began
                    self._changed.notify_all()
            elif self._in_all < verdicts and self._write(write_results):
                self._in_all = verdicts
            if closing:
                return

    def _write(self, write: Callable[[sqlite3.Connection, Path, bool], object]) -> bool:
        try:
            with opened(self._folder / DATABASE, option="DIR") as db:
                write(db, self._folder, self._overwrite)
        except (PondearError, OSError) as error:
            cause = last_words(error).removeprefix("pondear: ")
            self.problem = f"Your verdicts are saved, but the survey's files are not up to date. {cause}"
            return False
        self.problem = None
        return True
