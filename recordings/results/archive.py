"""Classifies many files, in parallel, into a journal."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Model
from pondear.recordings.audio.discovery import each_audio_file
from pondear.recordings.parallel import progress, run_all, worth_sharing
from pondear.recordings.results.detections import FileResult, classify_file
from pondear.recordings.results.journal import Journal


def list_recordings(sources: Sequence[Path], without: Path | None = None) -> list[str]:
    """Each file once, however often it is named. The folder `without` counts only if it is itself named."""
    left_out = f"{without.resolve()}{os.sep}" if without else None
    files: dict[str, str] = {}
    for source in sources:
        barred = left_out if left_out and not f"{source.resolve()}{os.sep}".startswith(left_out) else None
        for file in each_audio_file(source):
            real = os.path.realpath(file)
            if not (barred and real.startswith(barred)):
                files.setdefault(real, str(file))
    if not files:
        raise PondearError(
            f"There is no audio in {', '.join(map(str, sources))}. Give recordings, or their folder."
        )
    return list(files.values())


def classify_into(
    journal: Journal,
    model: Model,
    files: list[str],
    channel: int | None,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Each result is stored as it arrives, so that a long file holds back no other's."""
    shared = worth_sharing(files)
    work = partial(_classify, model, Path.cwd(), channel, not (jobs or shared or scheduler))
    tasks = ((file, journal.stamp(file)) for file in files)
    jobs = jobs or (None if shared else 1)
    finished = run_all(work, tasks, scheduler=scheduler, jobs=jobs, ordered=False)
    for result, stamp in progress(finished, "Classifying", len(files)):
        journal.add(result, stamp)


def _classify(
    model: Model, folder: Path, channel: int | None, two_threads: bool, task: tuple[str, str]
) -> tuple[FileResult, str]:
    file, stamp = task
    return classify_file(model, file, folder, channel, two_threads), stamp
