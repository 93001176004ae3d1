"""Loads labelled data, however it is laid out, as recordings or as a table of features."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from pondear.node_runtime.clip_tag import ClipTag, clip_tag
from pondear.node_runtime.errors import PondearError, some_of
from pondear.node_runtime.model.file import BACKGROUND
from pondear.recordings.audio.decoder import Decoder
from pondear.recordings.audio.discovery import audio_files
from pondear.recordings.audio.duplicates import duplicate_pairs
from pondear.recordings.audio.provenance import content_id
from pondear.recordings.audio.reader import UnreadableAudio
from pondear.recordings.audio.recorders import origin
from pondear.recordings.labels import credits, labelling
from pondear.recordings.labels.annotations import Annotation
from pondear.recordings.labels.columns import SITE
from pondear.recordings.labels.feature_tables import read_features
from pondear.recordings.labels.grouping import check_folds, group_folds, joined_groups
from pondear.recordings.labels.layouts import DataLayout, read_layout
from pondear.recordings.labels.names import (
    class_advice,
    class_names,
    column_key,
    label_key,
    spellings,
    split_label,
    text_key,
)
from pondear.recordings.labels.records import MIN_CONFIDENCE, AudioSet, FeatureTable, Recording, Skipped, Span
from pondear.recordings.labels.tables import Table
from pondear.recordings.parallel import progress

_LISTED = 10  # messages of one kind
_MOST_NAMED = 3  # files, in a note that holds for many


@dataclass
class _FileLabels:
    """All that the DATA say of one file."""

    path: Path
    name: str  # the same wherever the data is stored
    folder: list[str] = field(default_factory=list)  # the names that its class folder lists
    by_person: bool = False  # it has a person's annotation, even an empty one
    marks: list[Annotation] = field(default_factory=list)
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
    layouts = [item for item in found if isinstance(item, DataLayout)]
    layouts += [_background(Path(folder)) for folder in background]
    if tables and layouts:
        raise PondearError(
            f"{tables[0].path} is a table of features, which cannot be mixed with audio. Give one kind."
        )
    if tables:
        return read_features(tables, label, group)
    entries = _entries(layouts)
    notes = [
        f"{some_of(files, _MOST_NAMED)}: {note}."
        for layout in layouts
        for note, files in layout.notes.items()
    ]
    unused: Counter[tuple[Path, str]] = Counter()
    for entry in entries.values():
        _drop_model_labels(entry, unused)
    _split_labels(list(entries.values()), notes)
    marks = [mark for entry in entries.values() for mark in entry.marks]
    by_site = group is not None and column_key(group) in SITE  # which clips know by their tag
    has_groups = any(mark.group for mark in marks)
    if group and not by_site and not has_groups:
        raise _no_column(group)
    # Too many classes are refused before any audio is read.
    class_names((mark.label for mark in marks if mark.label and mark.confidence is None), [])
    skipped = [
        item for layout in layouts for item in layout.skipped if _listed_path(item.path) not in entries
    ]
    kept: list[tuple[_FileLabels, Recording]] = []
    for entry in progress(entries.values(), "Reading headers"):
        try:
            kept.append((entry, _recording(entry, channel, complete, min_confidence, unused)))
        except UnreadableAudio as error:
            skipped.append(Skipped(entry.path, error.why))
    if group and not has_groups and not any(recording.site for _, recording in kept):
        raise _no_column(group)
    notes += _unused_notes(unused)
    if not kept:
        causes = messages(AudioSet((), tuple(skipped), tuple(notes)))
        where = ", ".join(map(str, paths))
        raise PondearError("\n".join([f"{where}: no labelled recording can be used.", *causes]))
    kept = _clips_joined(kept)
    recordings = _unify_spellings([recording for _, recording in kept], notes)
    recordings = _grouped([entry for entry, _ in kept], recordings, by_site, notes)
    if count := sum(bool(recording.further_labels) for recording in recordings):
        notes.append(f"{count:,} recording(s) have several labels for the whole file.")
    if count := sum(recording.model_labelled for recording in recordings):
        notes.append(
            f"{count:,} recording(s) are model-labelled: scores on them show agreement with that model."
        )
    given = ((mark.label, mark.attribution) for entry, _ in kept for mark in entry.marks if mark.attribution)
    about = credits.gather(given, AudioSet(tuple(recordings)).classes, notes)
    return AudioSet(tuple(recordings), tuple(sorted(skipped)), tuple(notes), about)


def messages(data: AudioSet | FeatureTable) -> list[str]:
    """Lists what the user should be told of the reading, with long lists cut short."""
    skipped = [f"Skipped {path}: {why}" for path, why in data.skipped] if isinstance(data, AudioSet) else []
    lines: list[str] = []
    for kind, items in (("skipped", skipped), ("notes", data.notes)):
        lines += items[:_LISTED]
        if len(items) > _LISTED:
            lines.append(f"... and {len(items) - _LISTED:,} more {kind}. `pondear inspect` lists them all.")
    return lines


def _no_column(group: str) -> PondearError:
    return PondearError(
        f'No table here has a column "{group}" for --group. List the recordings in a labels.csv that has.'
    )


def _unused_notes(unused: Counter[tuple[Path, str]]) -> list[str]:
    """Makes one note for each cause, so that a season's tables do not crowd out the other notes."""
    tables: dict[str, list[Path]] = defaultdict(list)
    for table, why in sorted(unused):
        tables[why].append(table)
    notes = []
    for why, own in tables.items():
        rows = sum(unused[table, why] for table in own)
        notes.append(f"{some_of(own, _MOST_NAMED)}: {rows:,} row(s) {why}, and are not used.")
    return notes


def _background(folder: Path) -> DataLayout:
    files = audio_files(folder)
    if not files:
        raise PondearError(f"{folder} holds no audio. Give --background a folder of recordings.")
    layout = DataLayout(folder if folder.is_dir() else folder.parent)
    layout.folder_labels = dict.fromkeys(files, BACKGROUND)
    return layout


def _entries(layouts: list[DataLayout]) -> dict[Path, _FileLabels]:
    """Makes one entry for each file, by its real path, however many DATA name it."""
    entries: dict[Path, _FileLabels] = {}
    for number, layout in enumerate(layouts, 1):
        names = {
            file: Path(os.path.relpath(file, layout.root)) for file in {*layout.marks, *layout.folder_labels}
        }
        for file in sorted(names, key=names.__getitem__):
            name = names[file].as_posix() if number == 1 else f"{number}:{names[file].as_posix()}"
            entry = entries.setdefault(_listed_path(file), _FileLabels(file, name))
            entry.marks += layout.marks.get(file, [])
            entry.by_person |= file in layout.by_person
            if file in layout.folder_labels:
                entry.folder = [layout.folder_labels[file]]
    return entries


def _drop_model_labels(entry: _FileLabels, unused: Counter[tuple[Path, str]]) -> None:
    """Sets aside what a model says of a recording that a person or a class's folder labels."""
    if entry.by_person or entry.folder:
        why = "are a model's, on recordings that a person or a folder labels"
        unused.update((mark.source, why) for mark in entry.marks if mark.confidence is not None)
        entry.marks = [mark for mark in entry.marks if mark.confidence is None]


def _split_labels(entries: list[_FileLabels], notes: list[str]) -> None:
    """Reads a folder `a,b`, or such a cell, as two labels. A model's are never split."""
    folders = {name for entry in entries for name in entry.folder}
    cells = {mark.label for entry in entries for mark in entry.marks if mark.confidence is None}
    alone = {label_key(unquote(name)) for name in folders | cells}
    in_folder = {name: split_label(name, alone, is_folder=True) for name in sorted(folders)}
    in_cell = {name: split_label(name, alone, is_folder=False) for name in sorted(cells)}
    for name, parts in (in_cell | in_folder).items():
        if len(parts) > 1:
            notes.append(f'"{name}" is read as {len(parts)} labels: {"; ".join(parts)}.')
        elif "," in name:
            notes.append(f'"{name}" is read as one class. Write several without a space, as in a,b.')
    for entry in entries:
        entry.folder = [part for name in entry.folder for part in in_folder[name]]
        entry.marks = [
            mark if label == mark.label else replace(mark, label=label)
            for mark in entry.marks
            for label in (in_cell[mark.label] if mark.confidence is None else [mark.label])
        ]


def _listed_path(file: Path) -> Path:
    """Resolves a file's folder alone, since a link to audio counts as a copy and may have its own label."""
    return file.parent.resolve() / file.name


def _recording(
    entry: _FileLabels,
    channel: int | None,
    complete: bool,
    min_confidence: float,
    unused: Counter[tuple[Path, str]],
) -> Recording:
    decoder = Decoder(entry.path)
    info = decoder.info
    entry.tag = clip_tag(info.comment)
    sites = [*(mark.site for mark in entry.marks), entry.tag and entry.tag.site]
    site, start = next(filter(None, sites), None), origin(info.header, entry.path.name).start
    path = entry.path.absolute()  # a worker may have been started in another folder
    recording = Recording(path, decoder.held_seconds(channel), info.rate, entry.name, site=site, start=start)
    if entry.folder and not entry.marks:
        return labelling.from_folder(recording, entry.folder, entry.tag)
    marks = [_in_true_time(mark, info.expansion) for mark in entry.marks]
    recording = labelling.from_marks(recording, marks, complete, min_confidence, unused)
    if not recording.labels:
        raise UnreadableAudio(
            entry.path, "nothing usable is marked in it. If it has no calls, --complete makes it background."
        )
    return recording


def _in_true_time(mark: Annotation, expansion: int) -> Annotation:
    if expansion == 1 or not mark.as_played or not mark.times:
        return mark
    return replace(mark, times=(mark.times[0] / expansion, mark.times[1] / expansion))


def _clips_joined(kept: list[tuple[_FileLabels, Recording]]) -> list[tuple[_FileLabels, Recording]]:
    """Joins the clips of one call, which was cut once for each of its labels."""
    joined: dict[object, tuple[_FileLabels, Recording]] = {}
    for entry, recording in kept:
        key = (entry.tag, content_id(entry.path)) if entry.tag and entry.folder else entry.name
        first, earlier = joined.setdefault(key, (entry, recording))
        if earlier is not recording and not entry.marks and not first.marks:
            first.folder = list(dict.fromkeys(first.folder + entry.folder))
            blank = replace(earlier, label=None, further_labels=(), spans=(), absent=())
            joined[key] = first, labelling.from_folder(blank, first.folder, first.tag)
        elif earlier is not recording:
            joined[entry.name] = entry, recording
    return list(joined.values())


def _unify_spellings(recordings: list[Recording], notes: list[str]) -> list[Recording]:
    classes = class_names((label for recording in recordings for label in recording.labels), notes)
    notes += class_advice(sorted(set(classes.values())))
    by_key = {label_key(name): name for name in classes.values()}
    for name in sorted({name for recording in recordings for name in recording.absent}):
        known = "" if label_key(name) in by_key else ", though there is no such class"
        notes.append(f'The folder "-{name}" is read as sound without "{name}"{known}.')
    folds = spellings(recording.fold for recording in recordings if recording.fold)
    sites = spellings(recording.site for recording in recordings if recording.site)

    def respelt(recording: Recording) -> Recording:
        whole = sorted({classes[label] for label in recording.labels}) if recording.label else []
        spans = {Span(span.start, span.end, classes[span.label]) for span in recording.spans}
        return replace(
            recording,
            label=whole[0] if whole else None,
            further_labels=tuple(whole[1:]),
            absent=tuple(sorted({by_key.get(label_key(name), name) for name in recording.absent})),
            spans=tuple(sorted(spans)),
            fold=recording.fold and folds[recording.fold],
            site=recording.site and sites[recording.site],
        )

    return [respelt(recording) for recording in recordings]


def _grouped(
    entries: list[_FileLabels], recordings: list[Recording], by_site: bool, notes: list[str]
) -> list[Recording]:
    """Gives each recording its group, and each group one fold. All that hold the same sound share a group."""
    contents = [content_id(recording.path) for recording in recordings]
    copies = list(duplicate_pairs(recordings, contents))
    for one, other in ((recordings[a], recordings[b]) for a, b in copies):
        differ = "" if set(one.labels) == set(other.labels) else " Their labels differ: check them."
        notes.append(f"{other.path} is a copy of {one.path}, so they share a group.{differ}")
    sources = {content: index for index, content in enumerate(contents)}
    same_sound = copies + [(sources.setdefault(e.tag.source, i), i) for i, e in enumerate(entries) if e.tag]
    named = [
        {mark.group for mark in entry.marks} | {entry.tag.site if by_site and entry.tag else ""}
        for entry in entries
    ]
    written = [sorted(names - {""}, key=text_key) for names in named]
    spelling = spellings(name for names in written for name in names)
    check_folds(
        (spelling[name], recording.fold)
        for recording, names in zip(recordings, written, strict=True)
        for name in names
        if recording.fold
    )
    members: dict[str, int] = {}
    same_group = [(members.setdefault(spelling[n], i), i) for i, names in enumerate(written) for n in names]
    own = [spelling[names[0]] if names else entry.name for entry, names in zip(entries, written, strict=True)]
    groups = joined_groups(own, same_sound + same_group)
    folds = group_folds(groups, [recording.fold for recording in recordings], notes)
    return [
        replace(recording, group=group, fold=fold)
        for recording, group, fold in zip(recordings, groups, folds, strict=True)
    ]
