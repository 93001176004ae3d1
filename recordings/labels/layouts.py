"""Works out how a DATA folder or file is laid out, and which marks belong to which recording."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from pondear.node_runtime.clip_tag import CLIPS_MARKER
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import BACKGROUND, SUFFIX
from pondear.recordings.audio.discovery import AudioIndex, check_exists, is_audio, walk
from pondear.recordings.labels import annotations
from pondear.recordings.labels.annotations import Mark
from pondear.recordings.labels.names import column_key, name_key
from pondear.recordings.labels.records import Skipped
from pondear.recordings.labels.tables import Table, fault, is_number

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
_UNLABELLED = "it is in no class's folder, and has no annotation file."
_FEATURE_COLUMNS = 4  # a table with a file column, this many of numbers and no audio, is one of features


@dataclass
class Layout:
    """What one DATA says of its recordings, before any is opened."""

    root: Path
    marks: dict[Path, list[tuple[Path, Mark]]] = field(
        default_factory=lambda: defaultdict(list)
    )  # with their table
    folder_labels: dict[Path, str] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_layout(path: Path, label: str | None, group: str | None) -> Layout | Table:
    """Gives the table itself if it holds features."""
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
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise PondearError(f'{path} is a workbook. Save its sheet as "CSV UTF-8", and give that.')
    if is_audio(path):
        raise PondearError(
            f"{path} is one recording, with no label. Give its folder, or its annotation file."
        )


def _read_file(path: Path, label: str | None, group: str | None) -> Layout | Table:
    layout, index = Layout(path.parent), AudioIndex(path.parent)
    table = annotations.open_table(path, label, group)
    if not annotations.is_selection_table(table) and annotations.is_audacity(path):
        marks = annotations.read_audacity(path, label)
    elif not table.header:
        raise PondearError(
            f"{path} has no header with several columns. Its first row should be like: file,label"
        )
    elif _holds_features(table, index):
        return table
    else:
        marks = annotations.read_table(table, label, group)
        if not marks and not annotations.is_selection_table(table):
            raise PondearError(f"{path} has no rows below its header. Check that it was saved whole.")
    _attach(layout, index, path, marks, alone=True)
    # A labels file speaks for its whole folder; an annotation of one recording does not.
    if any(mark.file for mark in marks) and not annotations.is_selection_table(table):
        _add_the_rest(layout, index, f"{path.name} does not list it.")
    return layout


def _holds_features(table: Table, index: AudioIndex) -> bool:
    if annotations.is_selection_table(table):
        return False
    file_at = table.find(annotations.FILE)
    if file_at is None:
        return table.find(annotations.START) is None or table.find(annotations.END) is None
    _, cells = next(table.rows(), (0, []))
    numbers = [
        key
        for key, cell in zip(table.keys, cells, strict=False)
        if is_number(cell) and key not in annotations.KNOWN
    ]
    return (
        len(numbers) >= _FEATURE_COLUMNS
        and not index.find(cells[file_at], table.path.parent)
        and (table.path.stem.lower() != "labels")
    )


def _read_folder(root: Path, label: str | None, group: str | None) -> Layout | Table:
    index = AudioIndex(root)
    others = [file for file in walk(root) if not is_audio(file)]
    loose = [file for file in others if file.parent == root]
    for suffix in _TABLE_SUFFIXES + _WORKBOOK_SUFFIXES:
        for file in loose:
            if file.name.lower() == f"labels{suffix}":
                return read_layout(file, label, group)
    sheets = [file for file in loose if file.suffix.lower() in (".csv", ".tsv")]
    if index.files:
        texts = [file for file in others if file.suffix.lower() in _TABLE_SUFFIXES]
        return _read_audio_folder(index, texts, sheets, label, group)
    if len(sheets) == 1:
        return _read_file(sheets[0], label, group)
    fix = (
        f"Name one of its tables, such as {sheets[0]}."
        if sheets
        else "Give a folder with a folder per class."
    )
    raise PondearError(f"{root} holds no audio. {fix}")


def _read_audio_folder(
    index: AudioIndex, texts: list[Path], sheets: list[Path], label: str | None, group: str | None
) -> Layout | Table:
    """The folders are classes, unless annotations or a table give labels that are none of their names."""
    layout = Layout(index.root)
    found = {file: marks for file in texts if (marks := _annotation(file, index, label, group)) is not None}
    for file, marks in found.items():
        _attach(layout, index, file, marks, alone=len(found) == 1)
    folders = {file: name for file in index.files if (name := _class_folder(file, index.root))}
    classes = {name_key(name) for name in folders.values()} - {BACKGROUND}
    marked = {name_key(mark.label) for marks in layout.marks.values() for _, mark in marks}
    if not layout.marks:
        listings = {
            sheet: listed for sheet in sheets if (listed := _listed_labels(sheet, index, label, group))
        }
        if listings and not any(classes & listed for listed in listings.values()):
            return _read_listing(list(listings), label, group)
    if not folders or (layout.marks and not classes & marked):
        unknown = (file for file in texts if file not in found and index.named_by(file))
        layout.skipped += [Skipped(file, "it is not a Raven, Audacity or BirdNET file.") for file in unknown]
        _add_the_rest(layout, index, "it has no annotation file." if layout.marks else _UNLABELLED)
        return layout
    for file, name in folders.items():
        # A class's folder outranks a model's results, but not a person's marks.
        if all(mark.confidence is not None for _, mark in layout.marks.get(file, [])):
            layout.marks.pop(file, None)
            layout.folder_labels[file] = name
    _add_the_rest(layout, index, _UNLABELLED)
    return layout


def _class_folder(file: Path, root: Path) -> str | None:
    """The top folder, or the one below it if that is a folder of clips that was put among the classes."""
    folders = file.relative_to(root).parts[:-1]
    if folders and (root / folders[0] / CLIPS_MARKER).exists():
        folders = folders[1:]
    return folders[0] if folders else None


def _listed_labels(path: Path, index: AudioIndex, label: str | None, group: str | None) -> set[str]:
    """The keys of the labels, if this is a labels file under another name."""
    try:
        table = annotations.open_table(path, label, group)
        file_at = table.find(annotations.FILE)
        label_at = table.find([column_key(label)] if label else annotations.LABEL)
    except PondearError:
        return set()
    if file_at is None or label_at is None or "confidence" in table.keys:  # results count only if asked for
        return set()
    return {name_key(cells[label_at]) for _, cells in table.rows() if index.find(cells[file_at], path.parent)}


def _read_listing(listings: list[Path], label: str | None, group: str | None) -> Layout | Table:
    if len(listings) > 1:
        raise PondearError(f"Both {listings[0]} and {listings[1]} label these recordings. Give one as DATA.")
    layout = _read_file(listings[0], label, group)
    if isinstance(layout, Layout):
        layout.notes.append(f"The labels come from {listings[0]}.")
    return layout


def _annotation(path: Path, index: AudioIndex, label: str | None, group: str | None) -> list[Mark] | None:
    """The file's marks, or None for other text, such as a recorder's log."""
    expected = bool(index.named_by(path)) or any(
        word in path.name.lower() for word in ("selection", "birdnet")
    )
    try:
        table = annotations.open_table(path, label, group)
        audacity = not annotations.is_selection_table(table) and annotations.is_audacity(path)
    except PondearError:
        if expected:
            raise
        return None
    timed = expected and table.find(annotations.START) is not None and table.find(annotations.END) is not None
    if annotations.is_selection_table(table) or timed:
        return annotations.read_table(table, label, group)
    if audacity and (expected or "label" in path.name.lower()):
        return annotations.read_audacity(path, label)
    return None


def _attach(layout: Layout, index: AudioIndex, table: Path, marks: list[Mark], alone: bool) -> None:
    """Finds the recording of each mark. `alone` says that this is the only annotation file."""
    by_name: dict[str | None, list[Mark]] = defaultdict(list) if marks else {None: []}
    for mark in marks:
        by_name[mark.file].append(mark)
    for name, own in by_name.items():
        found = [] if name is None else index.find(name, table.parent)
        if (
            len(found) != 1 and len(by_name) == 1
        ):  # the audio may have been converted or renamed with its table
            found = index.named_by(table) or found
        if not found and name is None and alone and len(index.files) == 1:
            found = index.files
        line = own[0].line if own else 1
        if len(found) > 1:
            raise fault(
                table,
                line,
                f"this could be about {found[0]} or {found[1]}. Give its full name, or rename one.",
            )
        if found:
            layout.marks[found[0]].extend((table, mark) for mark in own)
        elif name is None:
            layout.skipped.append(Skipped(table, "no recording has a name that starts this file's name."))
        else:
            layout.skipped.append(
                Skipped(
                    table.parent / name, f"it is named on line {line} of {table.name}, but was not found."
                )
            )


def _add_the_rest(layout: Layout, index: AudioIndex, why: str) -> None:
    """Audio that nothing labels is background if a folder of that name holds it, and otherwise skipped."""
    for file in index.files:
        if file in layout.marks or file in layout.folder_labels:
            continue
        if name_key(file.relative_to(layout.root).parts[0]) == BACKGROUND:
            layout.folder_labels[file] = BACKGROUND
        else:
            layout.skipped.append(Skipped(file, why))
