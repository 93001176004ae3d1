"""Lists what a node would transmit from recordings: one clip, or a season's archive."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Model, load_model
from pondear.recordings.audio.discovery import Paths, as_paths
from pondear.recordings.parallel import worth_sharing
from pondear.recordings.results.archive import classify_into, list_recordings
from pondear.recordings.results.clips import ClipPicker
from pondear.recordings.results.detections import Detection, FileResult
from pondear.recordings.results.formats import Output
from pondear.recordings.results.journal import cached_journal, open_journal
from pondear.recordings.results.summary import Summary

_REPEATS = 3  # of one note, before the rest are only counted


def classify(
    model: Model | Path | str,
    audio: Paths,
    *,
    thresholds: Mapping[str, float] | None = None,
    channel: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[Detection]:
    """The detections in files and folders, as a list. A bad file among good ones is a warning."""
    model, files = _prepared(model, thresholds), list_recordings(as_paths(audio))
    with open_journal(None, "") as journal:
        classify_into(journal, model, files, channel, jobs, scheduler)
        _report_problems(map(journal.get, files), lambda text: warnings.warn(text, stacklevel=4))
        return [detection for file in files for detection in journal.get(file).detections(model.labels)]


def classify_archive(
    model: Model | Path | str,
    audio: Paths,
    output: Path | str | None = None,
    *,
    format: str | None = None,
    thresholds: Mapping[str, float] | None = None,
    channel: int | None = None,
    summary: Path | str | None = None,
    clips: Path | str | None = None,
    clips_per_label: int = 50,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: Callable[[str], None] = warnings.warn,
) -> Summary:
    """Does what `pondear classify` does: writes the detections in flat memory, and resumes if interrupted.

    `output` is a file, a folder, or None for standard output. Messages go to `report`.
    """
    model = _prepared(model, thresholds)
    files = list_recordings(as_paths(audio), without=Path(clips) if clips else None)
    destination = Output(output, format, files)
    for folder in filter(None, (summary, clips)):  # a bad path fails now, not after hours
        Path(folder).mkdir(parents=True, exist_ok=True)
    counts, picker = Summary(model.labels, detailed=bool(summary)), ClipPicker(model.labels, clips_per_label)
    settings = f"{model.id} {channel}"
    place = destination.journal or (cached_journal(settings, files) if worth_sharing(files) else None)
    with open_journal(place, settings) as journal:
        pending = [file for file in files if not journal.is_done(file)]
        if len(pending) < len(files):
            report(f"Resuming: {len(files) - len(pending):,} of {len(files):,} files are done already.")
        classify_into(journal, model, pending, channel, jobs, scheduler)
        _report_problems(map(journal.get, files), report)
        destination.write((result for result in map(journal.get, files) if not result.error), model, channel)
        for result in map(journal.get, files):
            counts.add(result)
            if clips:
                picker.add(result)
        if summary:
            counts.save(Path(summary))
        if clips:
            counts.clips = picker.save(Path(clips), channel)
    return counts


def _prepared(source: Model | Path | str, thresholds: Mapping[str, float] | None) -> Model:
    model = load_model(source).with_thresholds(thresholds or {})
    model.require_front_end()
    return model


def _report_problems(results: Iterable[FileResult], report: Callable[[str], None]) -> None:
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
        raise PondearError(
            "\n".join(
                [*failures, f"None of the {len(failures):,} files was read."] if failures[1:] else failures
            )
        )
    for failure in failures:
        report(f"Skipped {failure}")
