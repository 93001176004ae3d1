"""Keeps a survey's files in step with its verdicts, without making the listener wait."""

import threading
import time
from pathlib import Path
from typing import Self

from pondear.database.file import DATABASE, opened
from pondear.node_runtime.errors import PondearError, last_words
from pondear.web.report.folder import write_results

_QUICK_S = 0.1  # files that take longer to write wait for a pause in the verdicts
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.15, 10


class ResultsWriter:
    """A thread that writes all the files together, so that they always agree with one another."""

    def __init__(self, folder: Path, overwrite: bool = False) -> None:
        self.problem: str | None = None
        self._folder, self._overwrite = folder, overwrite
        self._changed, self._writing = threading.Condition(), threading.Lock()
        self._is_stale, self._is_closing = False, False
        self._due: float | None = None
        self._took_s = 0.0
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify()
        self._thread.join()
        self.flush()

    def update(self) -> None:
        """Notes a verdict. The slower the files are to write, the longer the pause that they wait for."""
        with self._changed:
            pause_s = (
                _SHORTEST_PAUSE_S if self._took_s < _QUICK_S else min(20 * self._took_s, _LONGEST_PAUSE_S)
            )
            self._is_stale, self._due = True, time.monotonic() + pause_s
            self._changed.notify()

    def flush(self) -> None:
        """Returns when the files hold every verdict, or `problem` says why not."""
        with self._writing:
            with self._changed:
                if not self._is_stale:
                    return
                self._is_stale, self._due = False, None
            began = time.thread_time()
            try:
                with opened(self._folder / DATABASE, option="DIR") as db:
                    write_results(db, self._folder, self._overwrite)
                self.problem = None
            except (PondearError, OSError) as error:
                cause = last_words(error).removeprefix("pondear: ")
                self.problem = f"Your verdicts are saved, but the survey's files are not up to date. {cause}"
                self._is_stale = True
            self._took_s = time.thread_time() - began

    def _run(self) -> None:
        while True:
            with self._changed:
                while not self._is_closing and (self._due is None or time.monotonic() < self._due):
                    self._changed.wait(self._due and self._due - time.monotonic())
                if self._is_closing:
                    return
            self.flush()
