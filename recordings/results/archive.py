"""Classifies many files, in parallel, into a journal."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from pondear.node_runtime.clip_tag import CLIPS_MARKER
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Model
from pondear.recordings.audio.discovery import each_audio_file
from pondear.recordings.parallel import progress, run_all, worth_sharing
from pondear.recordings.results.clips import is_clip
from pondear.recordings.results.detections import FileResult, classify_file
from pondear.recordings.results.journal import Journal

_REPEATS = 3  # of one note, before the rest are only counted


def list_recordings(sources: Sequence[Path], without: Path | None = None) -> list[str]:
    """Each file once, however often it is named.

    Clips that were cut into a folder are passed over, unless they are all that a source holds. The folder
    `without` counts only if it is itself named.
    """
    left_out = f"{without.resolve()}{os.sep}" if without else None
    files: dict[str, str] = {}

    @cache
    def holds_clips(folder: Path) -> bool:
        return (folder / CLIPS_MARKER).exists() or (folder != folder.parent and holds_clips(folder.parent))

    for source in sources:
        barred = left_out if left_out and not f"{source.resolve()}{os.sep}".startswith(left_out) else None
        recordings: dict[str, str] = {}
        clips: dict[str, str] = {}
        for file in each_audio_file(source):
            real = os.path.realpath(file)
            if not (barred and real.startswith(barred)):
                (clips if holds_clips(file.parent) and is_clip(file) else recordings).setdefault(
                    real, str(file)
                )
        for real, name in (recordings or clips).items():
            files.setdefault(real, name)
    if not files:
        raise PondearError(
            f"There is no audio in {', '.join(map(str, sources))}. Give recordings, or their folder."
        )
    return list(files.values())


def classify_files(
    model: Model, files: Sequence[str], channel: int | None, jobs: int | None, scheduler: str | None
) -> Iterator[FileResult]:
    """Yields each result as it arrives, so that a long file holds back no other's, and shows the progress."""
    return _classified(model, files, files, channel, jobs, scheduler)


def classify_into(
    journal: Journal,
    model: Model,
    files: Sequence[str],
    channel: int | None,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    stamps: dict[str, str] = {}

    def stamped() -> Iterator[str]:
        for file in files:
            stamps[file] = journal.stamp(file)
            yield file

    for result in _classified(model, files, stamped(), channel, jobs, scheduler):
        journal.add(result, stamps.pop(result.file))


def _classified(
    model: Model,
    files: Sequence[str],
    in_turn: Iterable[str],
    channel: int | None,
    jobs: int | None,
    scheduler: str | None,
) -> Iterator[FileResult]:
    shared = worth_sharing(files)
    work = partial(_classify, model, Path.cwd(), channel, not (jobs or shared or scheduler))
    finished = run_all(
        work, in_turn, scheduler=scheduler, jobs=jobs or (None if shared else 1), ordered=False
    )
    return progress(finished, "Classifying", len(files))


def _classify(model: Model, folder: Path, channel: int | None, two_threads: bool, file: str) -> FileResult:
    return classify_file(model, file, folder, channel, two_threads)


def report_problems(results: Iterable[FileResult], report: Callable[[str], None]) -> None:
    """Names the bad files, and gives the notes on the others. It is an error if all are bad."""
    notes: Counter[str] = Counter()
    failures, read = [], 0
    for result in results:
        if result.error:
            failures.append(f"{result.file}: {result.error}")
        read += not result.error
        for note in result.notes:
            notes[note] += 1
            if notes[note] <= _REPEATS:
                report(f"{result.file}: {note}.")
    for note, count in notes.items():
        if count > _REPEATS:
            report(f"Each of {count - _REPEATS:,} more file(s): {note}.")
    if not read:
        total = [f"None of the {len(failures):,} files was read."] if failures[1:] else []
        raise PondearError("\n".join([*failures, *total]))
    for failure in failures:
        report(f"Skipped {failure}")
