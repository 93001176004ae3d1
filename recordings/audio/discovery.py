"""Finds the audio on a card or in a folder, and the file that a table's row means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path, PureWindowsPath

from pondear.node_runtime.errors import PondearError

Paths = Path | str | Iterable[Path | str]  # as the Python API takes them: one, or several

_AUDIO_SUFFIX = re.compile(
    r"\.(wav|wave|wavex|bwf|rf64|w64|flac|mp3|mp2|mpga|m4a|mp4|mov|3gp|aac|ogg|oga|opus|webm|mka"
    r"|aif|aiff|aifc|au|snd|caf|wma|wv|amr|ape|wac|w4v)",
    re.IGNORECASE,
)
# What may follow a recording's name in its annotation's: pond_north.txt is not about pond.wav.
_ENDING = re.compile(r"\.(?!\d)|[_ -](?=label|annot|selection|table|raven|audacity|birdnet)", re.IGNORECASE)
_SYSTEM_FOLDERS = frozenset(
    ["system volume information", "$recycle.bin", "recycler", "__macosx", "@eadir", "lost.dir", "lost+found"]
)


def is_audio(path: Path) -> bool:
    return _AUDIO_SUFFIX.fullmatch(path.suffix) is not None


def is_system_file(name: str) -> bool:
    """Whether a file or folder is hidden, or a system's own."""
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_FOLDERS


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yields the files at any depth, in order of name, without hidden ones and system folders.

    Links are followed, except in a circle. A subfolder that cannot be listed is itself yielded, to be named.
    """
    real = folder.resolve()
    if real in above:
        return
    try:
        with os.scandir(folder) as entries:
            found = sorted((entry.name, entry.is_dir()) for entry in entries)
    except OSError:
        if not above:
            raise
        yield folder
        return
    for name, is_folder in found:
        if is_system_file(name):
            continue
        if is_folder:
            yield from walk(folder / name, above | {real})
        else:
            yield folder / name


def as_paths(given: Paths) -> list[Path]:
    return [Path(given)] if isinstance(given, Path | str) else [Path(path) for path in given]


def check_exists(path: Path) -> None:
    if not path.exists():
        raise PondearError(f"{path} does not exist. Check the name.")


def audio_files(path: Path) -> list[Path]:
    """Lists the audio below a folder, or the file itself, whatever its name."""
    check_exists(path)
    return [file for file in walk(path) if is_audio(file) or file.is_dir()] if path.is_dir() else [path]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class AudioIndex:
    """The audio below a folder, looked up by names written on any system, in any case."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def files(self) -> list[Path]:
        return audio_files(self.root)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for file in self.files:
            index[_folded(file.name)].append(file)
            index[_folded(file.stem)].append(file)
        return index

    @cached_property
    def _by_folder(self) -> dict[Path, dict[str, list[Path]]]:
        """Indexes the files of each folder by name, since every card repeats the same names."""
        index: dict[Path, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for name, files in self._by_name.items():
            for file in files:
                index[file.parent][name].append(file)
        return index

    def find(self, written: str, beside: Path) -> list[Path]:
        """Lists the files that a table in the folder `beside` may mean. More than one is a tie."""
        direct = beside / written.replace("\\", "/")
        if os.path.isfile(direct):  # noqa: PTH113 (unlike Path's, it takes a name of any length)
            return [Path(os.path.normpath(direct))]
        path = PureWindowsPath(written)
        folders = [_folded(part) for part in path.parent.parts if part != ".."]
        scores = {}
        for file in self._by_name.get(_folded(path.name), []):
            own = [_folded(part) for part in file.parent.relative_to(self.root).parts]
            shared = _common_start(folders[::-1], own[::-1])
            # Another machine's full path may differ above the name, but site-a/1.wav is not site-b/1.wav.
            if path.anchor or shared == min(len(folders), len(own)):
                nearness = _common_start(file.parts, beside.parts)
                scores[file] = shared, nearness, file.parent == beside
        return _best(scores)

    def named_by(self, annotation: Path) -> list[Path]:
        """Lists the files whose name starts the annotation's: `a.wav` for `a.Table.1.selections.txt`."""
        name, folder = annotation.name, annotation.parent
        # Among recordings, it is not about one of the same name at another site.
        by_name = self._by_folder.get(folder, self._by_name)
        for ending in reversed(list(_ENDING.finditer(name))):
            if found := by_name.get(_folded(name[: ending.start()])):
                scores = {file: _nearness(file.parent, folder) for file in found}
                return _best(scores)
        return []


def _nearness(audio: Path, annotation: Path) -> tuple[int, int]:
    """Counts the folders that two paths share at each end. Results often lie in a tree that mirrors the audio's."""
    at_the_end = _common_start(audio.parts[::-1], annotation.parts[::-1])
    return at_the_end, _common_start(audio.parts, annotation.parts)


def _common_start(one: Sequence[str], other: Sequence[str]) -> int:
    """Counts the parts at the start that are the same."""
    return sum(takewhile(bool, map(eq, one, other)))


def _best(scores: Mapping[Path, tuple[int, ...]]) -> list[Path]:
    best = max(scores.values(), default=None)
    return [file for file, score in scores.items() if score == best]
