"""Keeps a survey's files in step with its verdicts, without making the listener wait."""

import threading
import time
from pathlib import Path

from pondear.database.file import DATABASE, opened
from pondear.node_runtime.errors import PondearError, error_message
from pondear.web.report.folder import write_results

_QUICK_S = 0.1  # files that take longer to write wait for a pause in the verdicts
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.15, 10


class ResultsWriter:
    """Writes all the files together on a timer, so that they always agree with one another."""

    def __init__(self, folder: Path, overwrite: bool = False) -> None:
        self.problem: str | None = None
        self._folder, self._overwrite = folder, overwrite
        self._is_stale, self._took_s = False, 0.0
        self._writing, self._timer = threading.Lock(), threading.Timer(0, self.flush)

    def update(self) -> None:
        """Has the files written after a pause, which is the longer the slower they are to write."""
        pause_s = _SHORTEST_PAUSE_S if self._took_s < _QUICK_S else min(20 * self._took_s, _LONGEST_PAUSE_S)
        self._is_stale = True
        self._timer.cancel()
        self._timer = timer = threading.Timer(pause_s, self.flush)
        timer.start()

    def flush(self) -> None:
        """Returns when the files hold every verdict, or `problem` says why not."""
        with self._writing:
            if not self._is_stale:
                return
            self._is_stale, began = False, time.thread_time()
            try:
                with opened(self._folder / DATABASE, option="DIR") as db:
                    write_results(db, self._folder, self._overwrite)
                self.problem = None
            except (PondearError, OSError) as error:
                cause = error_message(error)
                self.problem = f"Your verdicts are saved, but the survey's files are not up to date. {cause}"
                self._is_stale = True
            self._took_s = time.thread_time() - began

    def close(self) -> None:
        self._timer.cancel()
        self.flush()
