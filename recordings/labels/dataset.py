"""Loads labelled data, however it is laid out, as recordings or as a table of features."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pondear.node_runtime.clip_tag import ClipTag, clip_tag
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import BACKGROUND
from pondear.recordings.audio.decoder import Decoder
from pondear.recordings.audio.discovery import audio_files
from pondear.recordings.audio.duplicates import duplicate_pairs
from pondear.recordings.audio.provenance import content_id
from pondear.recordings.audio.reader import UnreadableAudio
from pondear.recordings.labels import labelling
from pondear.recordings.labels.annotations import Mark
from pondear.recordings.labels.feature_tables import read_features
from pondear.recordings.labels.grouping import joined_groups
from pondear.recordings.labels.layouts import Layout, read_layout
from pondear.recordings.labels.names import class_names, name_key, spellings
from pondear.recordings.labels.records import MIN_CONFIDENCE, AudioSet, FeatureTable, Recording, Skipped, Span
from pondear.recordings.labels.tables import Table
from pondear.recordings.parallel import progress

__all__ = ["MIN_CONFIDENCE", "AudioSet", "FeatureTable", "Recording", "Skipped", "Span", "load", "messages"]

_LISTED = 10


@dataclass
class _Entry:
    """All that the DATA say of one file."""

    path: Path
    name: str  # the same wherever the data is stored
    folder: str | None = None
    marks: list[tuple[Path, Mark]] = field(default_factory=list)
    tag: ClipTag | None = None


def load(
    paths: Sequence[Path],
    *,
    label: str | None = None,
    group: str | None = None,
    background: Sequence[Path] = (),
    complete: bool = False,
    min_confidence: float = MIN_CONFIDENCE,
    channel: int | None = None,
) -> AudioSet | FeatureTable:
    """Reads each DATA in `paths`; docs/data.md gives the layouts. `label` and `group` name columns.

    Recordings come in the order of `paths`, and then of their names. Copies of a recording, and clips cut
    from it, share its group and fold. One that cannot be decoded, or lacks `channel`, is skipped.
    """
    found = [read_layout(Path(path), label, group) for path in paths]
    tables = [item for item in found if isinstance(item, Table)]
    layouts = [item for item in found if isinstance(item, Layout)]
    layouts += [_background(Path(folder)) for folder in background]
    if tables and layouts:
        raise PondearError(
            f"{tables[0].path} is a table of features, which cannot be mixed with audio. Give one kind."
        )
    if tables:
        return read_features(tables, label, group)
    entries = _entries(layouts)
    if group and not any(mark.group for entry in entries.values() for _, mark in entry.marks):
        raise PondearError(
            f'No table here has a column "{group}" for --group. List the recordings in a labels.csv that has.'
        )
    written = (mark for entry in entries.values() for _, mark in entry.marks if mark.confidence is None)
    class_names(
        (mark.label for mark in written if mark.label), []
    )  # refuses too many before any audio is read
    skipped = [item for layout in layouts for item in layout.skipped if _place(item.path) not in entries]
    unused: Counter[tuple[Path, str]] = Counter()
    kept: list[tuple[_Entry, Recording]] = []
    for entry in progress(entries.values(), "Reading headers"):
        try:
            kept.append((entry, _recording(entry, channel, complete, min_confidence, unused)))
        except UnreadableAudio as error:
            skipped.append(Skipped(entry.path, error.why))
    notes = [note for layout in layouts for note in layout.notes]
    notes += [
        f"{table}: {count:,} row(s) {why}, and are not used."
        for (table, why), count in sorted(unused.items())
    ]
    if not kept:
        causes = messages(AudioSet((), tuple(skipped), tuple(notes)))
        where = ", ".join(map(str, paths))
        raise PondearError("\n".join([f"{where}: no labelled recording can be used.", *causes]))
    recordings = _grouped([entry for entry, _ in kept], _one_spelling([r for _, r in kept], notes), notes)
    if count := sum(recording.model_labelled for recording in recordings):
        notes.append(
            f"{count:,} recording(s) are model-labelled: scores on them show agreement with that model."
        )
    return AudioSet(tuple(recordings), tuple(sorted(skipped)), tuple(notes))


def messages(data: AudioSet | FeatureTable) -> list[str]:
    """What the user should be told of the reading, with long lists cut short."""
    skipped = [f"Skipped {path}: {why}" for path, why in data.skipped] if isinstance(data, AudioSet) else []
    lines: list[str] = []
    for kind, items in (("skipped", skipped), ("notes", data.notes)):
        lines += items[:_LISTED]
        if len(items) > _LISTED:
            lines.append(f"... and {len(items) - _LISTED:,} more {kind}. `pondear inspect` lists them all.")
    return lines


def _background(folder: Path) -> Layout:
    files = audio_files(folder)
    if not files:
        raise PondearError(f"{folder} holds no audio. Give --background a folder of recordings.")
    return Layout(
        folder if folder.is_dir() else folder.parent, folder_labels=dict.fromkeys(files, BACKGROUND)
    )


def _entries(layouts: list[Layout]) -> dict[Path, _Entry]:
    """One entry for each file, by its real path, however many DATA name it."""
    entries: dict[Path, _Entry] = {}
    for number, layout in enumerate(layouts, 1):
        names = {
            file: Path(os.path.relpath(file, layout.root)) for file in {*layout.marks, *layout.folder_labels}
        }
        for file in sorted(names, key=names.__getitem__):
            name = names[file].as_posix() if number == 1 else f"{number}:{names[file].as_posix()}"
            entry = entries.setdefault(_place(file), _Entry(file, name))
            entry.marks += layout.marks.get(file, [])
            entry.folder = layout.folder_labels.get(file, entry.folder)
    return entries


def _place(file: Path) -> Path:
    """Where a file is listed. A link to another's audio counts as a copy, and may have its own label."""
    return file.parent.resolve() / file.name


def _recording(
    entry: _Entry,
    channel: int | None,
    complete: bool,
    min_confidence: float,
    unused: Counter[tuple[Path, str]],
) -> Recording:
    decoder = Decoder(entry.path)
    info = decoder.info
    entry.tag = clip_tag(info.comment)
    # The path is absolute, since a worker may have been started in another folder.
    recording = Recording(entry.path.absolute(), decoder.held_seconds(channel), info.rate, entry.name)
    if entry.folder is not None and not entry.marks:
        return labelling.from_folder(recording, entry.folder, entry.tag)
    recording = labelling.from_marks(recording, entry.marks, complete, min_confidence, unused)
    if not recording.labels:
        raise UnreadableAudio(
            entry.path, "nothing usable is marked in it. If it has no calls, --complete makes it background."
        )
    return recording


def _one_spelling(recordings: list[Recording], notes: list[str]) -> list[Recording]:
    classes = class_names((label for recording in recordings for label in recording.labels), notes)
    folds = spellings(recording.fold for recording in recordings if recording.fold)
    return [
        replace(
            recording,
            label=recording.label and classes[recording.label],
            spans=tuple(sorted({Span(s.start, s.end, classes[s.label]) for s in recording.spans})),
            fold=recording.fold and folds[recording.fold],
        )
        for recording in recordings
    ]


def _grouped(entries: list[_Entry], recordings: list[Recording], notes: list[str]) -> list[Recording]:
    """Gives each recording its group, and one fold to all that hold the same sound."""
    contents = [content_id(recording.path) for recording in recordings]
    copies = list(duplicate_pairs(recordings, contents))
    for one, other in ((recordings[a], recordings[b]) for a, b in copies):
        differ = "" if set(one.labels) == set(other.labels) else " Their labels differ: check them."
        notes.append(f"{other.path} is a copy of {one.path}, so they share a group.{differ}")
    sources = {content: index for index, content in enumerate(contents)}
    same_sound = copies + [(sources.setdefault(e.tag.source, i), i) for i, e in enumerate(entries) if e.tag]
    written = [
        sorted({mark.group for _, mark in entry.marks if mark.group}, key=name_key) for entry in entries
    ]
    spelling = spellings(name for names in written for name in names)
    members: dict[str, int] = {}
    same_group = [(members.setdefault(spelling[n], i), i) for i, names in enumerate(written) for n in names]
    own = [spelling[names[0]] if names else entry.name for entry, names in zip(entries, written, strict=True)]
    groups = joined_groups(own, same_sound + same_group)
    sounds = joined_groups([entry.name for entry in entries], same_sound)
    folds = {sound: r.fold for sound, r in reversed(list(zip(sounds, recordings, strict=True))) if r.fold}
    return [
        replace(recording, group=group, fold=folds.get(sound))
        for recording, group, sound in zip(recordings, groups, sounds, strict=True)
    ]
