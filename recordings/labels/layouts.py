"""Works out how a DATA folder or file is laid out, and which marks belong to which recording."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from urllib.parse import unquote

from pondear.node_runtime.clip_tag import CHECKED, CLIPS_MARKER, folder_name
from pondear.node_runtime.errors import PondearError, some_of
from pondear.node_runtime.model.file import BACKGROUND, SUFFIX
from pondear.node_runtime.outputs import Ledger, file_digest
from pondear.recordings.audio.discovery import AudioIndex, check_exists, is_audio, is_system_file, walk
from pondear.recordings.labels import columns
from pondear.recordings.labels.annotations import Annotation, AnnotationFile
from pondear.recordings.labels.label_files import TABLE_SUFFIXES, WORKBOOK_SUFFIXES, LabelFiles
from pondear.recordings.labels.names import label_key, text_key
from pondear.recordings.labels.records import Skipped
from pondear.recordings.labels.tables import Table, fault, is_number

_UNLABELLED = "it is in no class's folder, and has no annotation file."
_FEATURE_COLUMNS = 4  # a table with a file column, this many of numbers and no audio, is one of features


class DataLayout:
    """What one DATA says of its recordings, before any is opened."""

    def __init__(self, root: Path) -> None:
        self.root, self.index = root, AudioIndex(root)
        self.marks: dict[Path, list[Annotation]] = defaultdict(list)  # of each recording
        self.by_person: set[Path] = set()  # the recordings that a person has annotated
        self.folder_labels: dict[Path, str] = {}
        self.skipped: list[Skipped] = []
        self.notes: dict[str, list[Path]] = defaultdict(list)  # each with the files that it is on
        self._ledger = cache(Ledger)

    def add(self, file: AnnotationFile, alone: bool = True) -> list[Annotation]:
        """Gives a file's marks to their recordings, and returns them. `alone` says that it is the only such file."""
        marks = file.marks()
        if file.is_track and self._classify_wrote(file.path):  # a track has no room for a confidence
            marks = [replace(mark, confidence=1.0) for mark in marks]
        for note in file.notes:
            self.notes[note].append(file.path)
        by_name: dict[str | None, list[Annotation]] = defaultdict(list) if marks else {None: []}
        for mark in marks:
            by_name[mark.file].append(mark)
        by_model = any(mark.confidence is not None for mark in marks) if marks else file.is_named_as_results
        for name, own in by_name.items():
            found = [] if name is None else self.index.find(name, file.path.parent)
            if len(found) != 1 and len(by_name) == 1:  # the audio may have been renamed with its annotations
                found = self.index.named_by(file.path) or found
            if not found and name is None and alone and len(self.index.files) == 1:
                found = self.index.files
            line = own[0].line if own else 1
            if len(found) > 1:
                fix = "Give its full name, or rename one."
                raise fault(file.path, line, f"this could be about {found[0]} or {found[1]}. {fix}")
            if found:
                self.marks[found[0]] += own
                self.by_person.update(() if by_model else found)
            elif name is None:
                why = "no recording has a name that starts this file's name."
                self.skipped.append(Skipped(file.path, why))
            else:
                why = f"it is named on line {line} of {file.path.name}, but was not found."
                self.skipped.append(Skipped(file.path.parent / name, why))
        return marks

    def add_unlabelled(self, why: str) -> None:
        """Takes unlabelled audio as background if a folder of that name holds it, and otherwise skips it."""
        for file in self.index.files:
            if file in self.marks or file in self.folder_labels:
                continue
            if text_key(file.relative_to(self.root).parts[0]) == BACKGROUND:
                self.folder_labels[file] = BACKGROUND
            else:
                self.skipped.append(Skipped(file, why))

    def _classify_wrote(self, track: Path) -> bool:
        """Whether `classify` wrote a label track. Once a person has edited it, it is theirs."""
        ledger = self._ledger(track.parent)
        if kinds := ledger.kinds(track.name):
            return any(ledger.holds(track.name, kind, file_digest(track)) for kind in kinds)
        return track.name.endswith(".pondear.labels.txt")


def read_layout(path: Path, label: str | None, group: str | None) -> DataLayout | Table:
    """Reads one DATA's layout, or gives the table itself if it holds features."""
    check_data(path)
    return _read_folder(path, label, group) if path.is_dir() else _read_file(path, label, group)


def check_data(path: Path) -> None:
    """Refuses what cannot be a DATA, without reading it."""
    check_exists(path)
    if path.is_dir():
        return
    if path.suffix.lower() == SUFFIX:
        raise PondearError(
            f"{path} is a model, and this command takes only labelled data. "
            f"To try the model on recordings: pondear classify {path} AUDIO"
        )
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise PondearError(f'{path} is a workbook. Save its sheet as "CSV UTF-8", and give that.')
    if is_audio(path):
        raise PondearError(
            f"{path} is one recording, with no label. Give its folder, or its annotation file."
        )


def _read_file(path: Path, label: str | None, group: str | None) -> DataLayout | Table:
    layout, file = DataLayout(path.parent), AnnotationFile(path, label, group)
    if file.is_selection_table or file.is_track:
        layout.add(file)
        return layout
    if not file.table.header:
        raise PondearError(
            f"{path} has no header with several columns. Its first row should be like: file,label"
        )
    if _holds_features(file.table, layout.index):
        return file.table
    if not (marks := layout.add(file)):
        raise PondearError(f"{path} has no rows below its header. Check that it was saved whole.")
    if marks[0].file:  # a table of files speaks for its whole folder
        layout.add_unlabelled(f"{path.name} does not list it.")
    return layout


def _holds_features(table: Table, index: AudioIndex) -> bool:
    file_at = table.find(columns.FILE)
    if file_at is None:
        has_times = table.find(columns.START) is not None and table.find(columns.END) is not None
        return not has_times and not (len(table.keys) <= _FEATURE_COLUMNS and index.named_by(table.path))
    _, cells = next(table.rows(), (0, []))
    others = (cell for key, cell in zip(table.keys, cells, strict=False) if key not in columns.KNOWN)
    if sum(map(is_number, others)) < _FEATURE_COLUMNS or table.path.stem.lower() == "labels":
        return False
    return not index.find(cells[file_at], table.path.parent)


def _read_folder(root: Path, label: str | None, group: str | None) -> DataLayout | Table:
    if _has_checked_clips(root):
        checked = _read_audio_folder(DataLayout(root / CHECKED), [], label, group)
        note = f"only the clips in {CHECKED}/ are read, since nobody has judged the others"
        checked.notes[note].append(root)
        return checked
    layout = _read_own_folder(root, label, group)
    if isinstance(layout, DataLayout) and (root / CHECKED / CLIPS_MARKER).exists():
        _apply_verdicts(layout, root)
    return layout


def _apply_verdicts(layout: DataLayout, root: Path) -> None:
    """Lets the copies that `review` has filed in `checked` replace the recordings whose label they correct."""
    copies: dict[str, list[Path]] = defaultdict(list)
    for copy in AudioIndex(root / CHECKED).files:
        copies[copy.name].append(copy)
        layout.folder_labels.pop(copy, None)
    layout.skipped = [each for each in layout.skipped if not each.path.is_relative_to(root / CHECKED)]
    for file in {*layout.marks, *layout.folder_labels}:
        if file.is_relative_to(root) and file.parent != root:
            *above, own, name = file.relative_to(root).parts
            key = f"{folder_name(unquote(own))},{'_'.join([*above, name])}"
            if [unquote(copy.parent.name) for copy in copies[key]] in ([], [unquote(own)]):
                del copies[key]
            else:
                layout.marks.pop(file, None)
                layout.folder_labels.pop(file, None)
                layout.notes[f"its label is replaced by the verdict in {CHECKED}/"].append(file)
    for same in filter(None, copies.values()):
        names = sorted((copy.parent.name for copy in same), reverse=True)
        layout.folder_labels[same[0]] = BACKGROUND if BACKGROUND in names else ",".join(names)


def _read_own_folder(root: Path, label: str | None, group: str | None) -> DataLayout | Table:
    others = [file for file in walk(root) if not is_audio(file)]
    loose = [file for file in others if file.parent == root]
    names = [f"labels{suffix}" for suffix in TABLE_SUFFIXES + WORKBOOK_SUFFIXES]
    if labels := next((file for name in names for file in loose if file.name.lower() == name), None):
        listed = read_layout(labels, label, group)
        if isinstance(listed, Table):
            return listed
        if listed.by_person or not listed.marks:  # a model's results are weighed against the rest
            for file in others:
                if file != labels and _may_hold_marks(file, listed.index, label, group):
                    note = f"not read, since {labels.name} gives the labels. Give it as DATA to add it"
                    listed.notes[note].append(file)
            return listed
    layout = DataLayout(root)
    if layout.index.files:
        return _read_audio_folder(layout, others, label, group)
    sheets = [file for file in loose if file.suffix.lower() in (".csv", ".tsv")]
    if len(sheets) == 1:
        return _read_file(sheets[0], label, group)
    if sheets:
        raise PondearError(f"{root} holds no audio. Name one of its tables, such as {sheets[0]}.")
    raise PondearError(f"{root} holds no audio. Give a folder with a folder per class.")


def _may_hold_marks(file: Path, index: AudioIndex, label: str | None, group: str | None) -> bool:
    try:
        found = LabelFiles([file], index, label, group)
    except PondearError:
        return True
    return bool(found.annotations or found.listings)


def _read_audio_folder(
    layout: DataLayout, others: list[Path], label: str | None, group: str | None
) -> DataLayout:
    """Reads a folder of audio. Its folders are classes, unless other files give labels that name none of them."""
    found = LabelFiles(others, layout.index, label, group)
    for path, why in found.unread.items():
        layout.notes[why].append(path)
    for file in found.annotations:
        layout.add(file, alone=len(found.annotations) == 1)
    folders = _class_folders(layout.index)
    parts = (part for name in set(folders.values()) for part in (name, *name.split(",")))
    classes = {label_key(unquote(part).removeprefix("-")) for part in parts} - {BACKGROUND}
    for listing in _listings_to_read(layout, found.listings, classes):
        layout.add(listing)
        layout.notes["the labels come from here"].append(listing.path)
    if folders and _folders_are_classes(layout, folders, classes):
        layout.folder_labels = folders
        for empty in _empty_folders(layout.index):
            layout.notes[f"it holds no audio, so {empty.name} is not a class"].append(empty)
    elif len(names := sorted(set(folders.values()) - {BACKGROUND})) > 1 and not layout.by_person:
        note = (
            f"its folders ({some_of(names, 3)}) are not taken as classes, since a model's results "
            "name others. If they are classes, move the results away"
        )
        layout.notes[note].append(layout.root)
    is_annotated = layout.marks and not layout.folder_labels
    layout.add_unlabelled("it has no annotation file." if is_annotated else _UNLABELLED)
    return layout


def _empty_folders(index: AudioIndex) -> list[Path]:
    """Lists the folders at the top that have no audio below them."""
    filled = {file.relative_to(index.root).parts[0] for file in index.files}
    folders = (path for path in sorted(index.root.iterdir()) if path.is_dir() and path.name not in filled)
    return [folder for folder in folders if not is_system_file(folder.name)]


def _has_checked_clips(folder: Path) -> bool:
    """Whether it is a folder of pondear's clips, or a survey, that someone has reviewed."""
    is_pondears = any((folder / name).exists() for name in (CLIPS_MARKER, "pondear.sqlite"))
    return is_pondears and (folder / CHECKED).is_dir()


def _class_folders(index: AudioIndex) -> dict[Path, str]:
    """Gives each file its top folder. Clips that were put among the classes have their own classes further down."""

    @cache
    def above_classes(top: str) -> tuple[str, ...]:
        if _has_checked_clips(index.root / top):
            return top, CHECKED
        return (top,) if (index.root / top / CLIPS_MARKER).exists() else ()

    folders = {}
    for file in index.files:
        parts = file.parts[len(index.root.parts) : -1]
        above = above_classes(parts[0]) if parts else ()
        if len(parts) > len(above) and parts[: len(above)] == above:
            folders[file] = parts[len(above)]
    return folders


def _listings_to_read(
    layout: DataLayout, listings: dict[AnnotationFile, set[str]], classes: set[str]
) -> list[AnnotationFile]:
    """Chooses the tables that give labels. Annotations, and folders that agree with a table, come first."""
    agree = any(classes & labels for labels in listings.values())
    chosen: dict[Path, AnnotationFile] = {}
    for listing in listings:
        says_more = listing.table.find([*columns.START, "group", "fold"]) is not None
        if layout.by_person or (agree and not says_more):
            source = "annotation files" if layout.by_person else "folders"
            note = f"not read, since the {source} give the labels. Give it as DATA to use it"
            layout.notes[note].append(listing.path)
        elif (first := chosen.setdefault(listing.path.parent, listing)) is not listing:
            raise PondearError(
                f"Both {first.path} and {listing.path} label these recordings. Give one as DATA."
            )
    return list(chosen.values())


def _folders_are_classes(layout: DataLayout, folders: dict[Path, str], classes: set[str]) -> bool:
    """Whether the folders name classes, rather than sites, cards or nights."""
    marks = [(file, mark) for file, own in layout.marks.items() for mark in own]
    labels = {mark.label for _, mark in marks}
    if not layout.marks or classes & set(map(label_key, labels)):
        return True
    if any(mark.confidence is None for _, mark in marks):
        return False
    # A model spells its labels in its own way: a folder `peeper` is its `Spring Peeper`.
    names = {_words(name) for name in folders.values()} - {_words(BACKGROUND)}
    pairs = product(filter(None, names), filter(None, map(_words, labels)))
    if any(name <= label or label <= name for name, label in pairs):
        return True
    tried_on_them = any(
        ".pondear." in mark.source.name and mark.source.parent == file.parent for file, mark in marks
    )
    return len(classes) > 1 and (tried_on_them or 2 * len(layout.marks) < len(folders))


def _words(name: str) -> frozenset[str]:
    """Lists a name's words of three letters or more, without a plural's s."""
    return frozenset(word.removesuffix("s") for word in re.findall(r"[^\W\d_]{3,}", name.casefold()))
