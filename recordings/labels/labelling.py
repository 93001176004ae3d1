"""Turns what folders and annotation files say of one recording into its label or spans."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from pondear.node_runtime.clip_tag import ClipTag
from pondear.node_runtime.model.file import BACKGROUND
from pondear.recordings.labels.annotations import Mark, is_placeholder
from pondear.recordings.labels.names import name_key
from pondear.recordings.labels.records import Recording, Span, gaps
from pondear.recordings.labels.tables import fault

_POINT_SECONDS = 0.25  # a point label stands for this much on each side


def from_folder(recording: Recording, folder: str, tag: ClipTag | None) -> Recording:
    """A clip's label covers its call alone: the audio round it is there for the ear and the noise floor."""
    if tag is None or tag.start >= recording.seconds:
        return replace(recording, label=folder)
    return replace(recording, spans=(Span(tag.start, min(tag.end, recording.seconds), unquote(folder)),))


def from_marks(
    recording: Recording,
    marks: list[tuple[Path, Mark]],
    complete: bool,
    min_confidence: float,
    unused: Counter[tuple[Path, str]],
) -> Recording:
    """Applies the marks, each given with its table. `unused` counts those left out, by table and cause."""
    wholes: list[tuple[Path, Mark]] = []
    spans: set[Span] = set()
    doubtful: list[Span] = []  # something is there, so it is not background
    for table, mark in marks:
        if is_placeholder(mark):
            continue
        start, end = mark.times or (0.0, recording.seconds)
        if start == end:
            start, end = max(start - _POINT_SECONDS, 0), end + _POINT_SECONDS
        span = Span(start, min(end, recording.seconds), mark.label)
        if start >= recording.seconds:
            unused[table, "start after the end of their recording"] += 1
        elif not mark.label:
            unused[table, "have no label"] += 1
            doubtful.append(span)
        elif mark.confidence is not None and mark.confidence < min_confidence:
            unused[table, f"have a confidence below {min_confidence:g} (--min-confidence)"] += 1
            doubtful.append(span)
        elif mark.times:
            spans.add(span)
        else:
            wholes.append((table, mark))
    _agreed(
        [(table, mark, mark.label) for table, mark in wholes],
        "label",
        "Keep one, or give each a start and an end.",
    )
    recording = replace(
        recording,
        fold=_agreed(
            [(table, mark, mark.fold) for table, mark in marks], "fold", "Keep a recording in one fold."
        ),
        model_labelled=any(mark.confidence is not None for _, mark in marks),
    )
    if wholes and not spans:
        return replace(recording, label=wholes[0][1].label)
    if wholes:  # the file's label holds wherever no span says otherwise
        spans.update(gaps([*spans, *doubtful], recording.seconds, wholes[0][1].label))
    elif complete and doubtful:
        spans.update(gaps([*spans, *doubtful], recording.seconds, BACKGROUND))
    elif complete:
        return (
            replace(recording, spans=tuple(spans), complete=True)
            if spans
            else replace(recording, label=BACKGROUND)
        )
    return replace(recording, spans=tuple(spans))


def _agreed(values: list[tuple[Path, Mark, str]], what: str, fix: str) -> str | None:
    given = [entry for entry in values if entry[2]]
    for table, mark, value in given[1:]:
        _, first, expected = given[0]
        if value != expected and name_key(value) != name_key(expected):
            raise fault(
                table,
                mark.line,
                f'{mark.file} has the {what} "{value}", but "{expected}" on line {first.line}. {fix}',
            )
    return given[0][2] if given else None
