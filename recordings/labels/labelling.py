"""Turns what folders and annotation files say of one recording into its label or spans."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from pondear.node_runtime.clip_tag import ClipTag
from pondear.node_runtime.model.file import BACKGROUND
from pondear.recordings.labels.annotations import Annotation
from pondear.recordings.labels.names import text_key
from pondear.recordings.labels.records import Recording, Span, gaps

_NO_CALL = "nocall"  # BirdNET's placeholder in a file without detections
_POINT_SECONDS = 0.25  # a point label stands for this much on each side


def from_folder(recording: Recording, names: Sequence[str], tag: ClipTag | None) -> Recording:
    """Labels a recording with the `names` that its folder lists, where `-a` says that `a` is absent.

    A clip's labels cover its call alone: the audio round it is there for the ear and the noise floor.
    """

    def label(name: str) -> str:
        return unquote(name) if tag else name

    absent = [label(name[1:]) for name in names if _is_negative(name)]
    present = [label(name) for name in names if not _is_negative(name) and text_key(name) != BACKGROUND]
    if not present:
        present = [BACKGROUND]
        if len(absent) == len(names):
            recording = replace(recording, absent=tuple(absent))
    if tag is None or tag.start >= recording.seconds:
        return replace(recording, label=present[0], further_labels=tuple(present[1:]))
    end = min(tag.end, recording.seconds)
    return replace(recording, spans=tuple(Span(tag.start, end, name) for name in present))


def _is_negative(name: str) -> bool:
    return name.startswith("-") and name != "-"


def from_marks(
    recording: Recording,
    marks: list[Annotation],
    complete: bool,
    min_confidence: float,
    unused: Counter[tuple[Path, str]],
) -> Recording:
    """Labels a recording with its marks. `unused` counts those left out, by annotation file and cause."""
    wholes: list[Annotation] = []
    spans: set[Span] = set()
    doubtful: list[Span] = []  # something is there, so it is not background
    for mark in marks:
        if mark.label == _NO_CALL and mark.confidence is not None:
            continue
        start, end = mark.times or (0.0, recording.seconds)
        if start == end:
            start, end = max(start - _POINT_SECONDS, 0), end + _POINT_SECONDS
        span = Span(start, min(end, recording.seconds), mark.label)
        if start >= recording.seconds:
            unused[mark.source, "start after the end of their recording"] += 1
        elif doubt := _reason_unused(mark, min_confidence):
            unused[mark.source, doubt] += 1
            if mark.times or not mark.rejected:
                doubtful.append(span)
        elif mark.times:
            spans.add(span)
        else:
            wholes.append(mark)
    labels = _whole_labels(wholes)
    by_model = any(mark.confidence is not None for mark in marks)
    recording = replace(recording, fold=_fold(marks), model_labelled=by_model)
    if labels and not spans:
        return replace(recording, label=labels[0], further_labels=tuple(labels[1:]))
    if labels:  # the file's labels hold wherever no span says otherwise
        marked = [*spans, *doubtful]
        spans.update(gap for label in labels for gap in gaps(marked, recording.seconds, label))
    elif complete and doubtful:
        spans.update(gaps([*spans, *doubtful], recording.seconds, BACKGROUND))
    elif complete and spans:
        return replace(recording, spans=tuple(spans), complete=True)
    elif complete:
        return replace(recording, label=BACKGROUND)
    return replace(recording, spans=tuple(spans))


def _reason_unused(mark: Annotation, min_confidence: float) -> str | None:
    if mark.rejected:
        return "are marked as wrong or absent"
    if not mark.label:
        return "have no label"
    if mark.confidence is not None and math.isnan(mark.confidence):
        return "have no confidence"
    if mark.confidence is not None and mark.confidence < min_confidence:
        return f"have a confidence below {min_confidence:g} (--min-confidence)"
    return None


def _whole_labels(wholes: list[Annotation]) -> list[str]:
    """Lists the labels of the whole file, and refuses background beside a species."""
    first: dict[str, Annotation] = {}
    for mark in wholes:
        first.setdefault(text_key(mark.label), mark)
    if BACKGROUND in first and len(first) > 1:
        mark, other = first.pop(BACKGROUND), next(iter(first.values()))
        raise mark.fault(
            f'{mark.file or "the file"} is {BACKGROUND} here, but "{other.label}" on line {other.line}. '
            "Keep one, or give each a start and an end."
        )
    return [mark.label for mark in first.values()]


def _fold(marks: list[Annotation]) -> str | None:
    given = [mark for mark in marks if mark.fold]
    for earlier, mark in pairwise(given):
        if text_key(mark.fold) != text_key(earlier.fold):
            raise mark.fault(
                f'{mark.file} has the fold "{mark.fold}", but "{earlier.fold}" on line {earlier.line}. '
                "Keep a recording in one fold."
            )
    return given[0].fold if given else None
