"""Holds a survey's teacher, and runs a round of retraining while the pages show its progress."""

import logging
import threading
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from pondear.node_runtime.errors import PondearError, error_message
from pondear.web.report import folder as report_folder

if TYPE_CHECKING:
    from pondear.survey.teaching.comparison import TeachingSummary
    from pondear.survey.teaching.teacher import Teacher

log = logging.getLogger(__name__)


class Retraining:
    """A survey's round of retraining, and its progress. Nothing numerical is imported until it is needed."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._starting = folder, threading.Lock()
        self.is_running, self.is_adopted = False, False
        self.fraction, self.doing = 0.0, ""
        self.outcome: tuple[Path, TeachingSummary] | None = None  # the new model's file, and how it compares
        self.problem: str | None = None

    @cached_property
    def teacher(self) -> "Teacher":
        from pondear.survey.teaching.teacher import Teacher

        return Teacher(self._folder)

    def retrain(self) -> None:
        """Starts to train a new model, which changes nothing in the survey."""
        from pondear.survey.teaching.training import teach_own_model

        def work() -> None:
            self.outcome, self.is_adopted = None, False
            self.outcome = teach_own_model(self._folder, self._step)

        self._start(work)

    def adopt(self, when_done: Callable[[], None]) -> None:
        """Starts to judge the season again with the new model."""
        from pondear.survey.run import survey

        if (outcome := self.outcome) is None:
            raise PondearError("There is no new model yet. Retrain first.")

        def work() -> None:
            self._step(0, "Judging the stored features again")
            survey(outcome[0], output=self._folder, results=report_folder, report=partial(self._step, 0.5))
            self.is_adopted = True
            when_done()

        self._start(work)

    def _step(self, fraction: float, words: str) -> None:
        self.fraction, self.doing = fraction, words

    def _start(self, work: Callable[[], None]) -> None:
        with self._starting:
            if self.is_running:
                raise PondearError("A round is running already. Wait for it to end.")
            self.is_running, self.problem = True, None
            self._step(0, "Starting")
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except (PondearError, OSError) as error:
            self.problem = error_message(error)
        except Exception:
            self.problem = "The round failed. The terminal in which pondear runs says why."
            log.exception("The round failed.")
        finally:
            self.is_running = False
