"""Lists what a node would transmit from recordings: one clip, or a season's archive."""

import warnings
from collections.abc import Mapping
from pathlib import Path

from pondear.database.journal import cached_journal, open_journal
from pondear.node_runtime.errors import Reporter
from pondear.node_runtime.model.file import Model, load_model
from pondear.node_runtime.outputs import Outputs
from pondear.recordings.audio.discovery import Paths, as_paths
from pondear.recordings.parallel import worth_sharing
from pondear.recordings.results.analysis import analyse_files
from pondear.recordings.results.archive import list_recordings
from pondear.recordings.results.clips import ClipPicker
from pondear.recordings.results.detections import FileDetection, judged, report_problems
from pondear.recordings.results.formats import Destination
from pondear.recordings.results.summary import DetectionSummary, summary_files


def classify(
    model: Model | Path | str,
    audio: Paths,
    *,
    thresholds: Mapping[str, float] | None = None,
    channel: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[FileDetection]:
    """Lists the detections in files and folders. A bad file among good ones is a warning."""
    model, files = _prepared(model, thresholds), list_recordings(as_paths(audio))
    analyses = analyse_files(model.require_front_end(), files, channel, jobs, scheduler)
    results = {analysis.file: judged(model, analysis) for analysis in analyses}
    report_problems((results[file] for file in files), lambda text: warnings.warn(text, stacklevel=4))
    return [detection for file in files for detection in results[file].detections(model.labels)]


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
    overwrite: bool = False,
    report: Reporter = warnings.warn,
) -> DetectionSummary:
    """Does what `pondear classify` does: writes the detections in flat memory, and resumes if interrupted.

    `output` is a file, a folder, or None for standard output. Messages go to `report`. Only earlier
    results that nobody has edited are replaced, unless `overwrite` is set.
    """
    model = _prepared(model, thresholds)
    files = list_recordings(as_paths(audio), without=Path(clips) if clips else None)
    destination = Destination(output, format, files, overwrite)
    summaries = Outputs("summary", overwrite=overwrite)
    summaries.check(*(summary_files(Path(summary)) if summary else ()))
    if destination.renamed:
        report(destination.renamed)
    for folder in filter(None, (summary, clips)):  # a bad path fails now, not after hours
        Path(folder).mkdir(parents=True, exist_ok=True)
    counts = DetectionSummary(model.labels, detailed=bool(summary))
    picker = ClipPicker(model.labels, clips_per_label)
    settings = f"{model.id} {channel}"
    place = destination.journal or (cached_journal(settings, files) if worth_sharing(files) else None)
    with open_journal(place, settings) as journal:
        pending = [file for file in files if not journal.is_done(file)]
        if len(pending) < len(files):
            report(f"Resuming: {len(files) - len(pending):,} of {len(files):,} files are done already.")
        stamps = {file: journal.stamp(file) for file in pending}
        for analysis in analyse_files(model.require_front_end(), pending, channel, jobs, scheduler):
            journal.add(judged(model, analysis), stamps.pop(analysis.file))
        report_problems(map(journal.get, files), report)
        destination.write((result for result in map(journal.get, files) if not result.error), model, channel)
        for result in map(journal.get, files):
            counts.add(result)
            if clips:
                picker.add(result)
        if summary:
            counts.save(Path(summary), summaries)
        if clips:
            counts.clips = picker.save(Path(clips), channel)
    return counts


def _prepared(source: Model | Path | str, thresholds: Mapping[str, float] | None) -> Model:
    model = load_model(source).with_thresholds(thresholds or {})
    model.require_front_end()
    return model
