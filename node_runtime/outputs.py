"""The one rule for writing: a command replaces only its own earlier output, and only if nobody has edited it.

Each folder that is written to gets a hidden ledger, with a line for every file: its name, its kind and its
SHA-256. The line is on disk before the file is, and older lines stay, so a run that is killed at any moment
leaves a file that the next run knows as its own.
"""

import errno
import hashlib
import json
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from pondear.node_runtime.errors import PondearError, some_of
from pondear.node_runtime.files import check_not_in_use, is_stream, naming, replacing, reserved_name

LEDGER = ".pondear-written"
_MANIFEST = ".pondear-export.json"  # the list of files in an export of 0.1.0
_EMPTY = hashlib.sha256().hexdigest()  # as a power cut may leave a file
_MOST_NAMED = 5


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digests(folder: Path) -> dict[str, str]:
    """Returns the SHA-256 of each file in and below a folder, by its relative name."""
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != LEDGER)
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}


class Ledger:
    """What pondear has written into one folder. A damaged line counts for nothing, which protects its file."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._written: dict[str, set[tuple[str, str]]] = defaultdict(set)  # name: (kind, digest)
        with suppress(OSError, ValueError, TypeError, AttributeError):
            for name, digest in json.loads((folder / _MANIFEST).read_bytes()).items():
                self._written[name].add(("export/", str(digest)))
        with suppress(OSError), (folder / LEDGER).open("rb") as lines:
            for line in lines:
                with suppress(ValueError, TypeError):
                    name, kind, digest = map(str, json.loads(line))
                    self._written[name].add((kind, digest))

    def kinds(self, name: str) -> set[str]:
        """Returns the kinds that have been written under a name, whether or not the file is still there."""
        return {kind for kind, _ in self._written.get(name, ())}

    def names(self, kind: str) -> list[str]:
        return sorted(name for name in self._written if kind in self.kinds(name))

    def holds(self, name: str, kind: str, digest: str) -> bool:
        return (kind, digest) in self._written.get(name, ())

    def add(self, entries: Iterable[tuple[str, str, str]]) -> None:
        """Records files as written, each by its name, kind and digest. It waits for the disk once."""
        new = [entry for entry in entries if not self.holds(*entry)]
        if not new:
            return
        lines = "".join(f"\n{json.dumps(entry)}" for entry in new)
        # In a shared folder the ledger may be another user's. The files then count as not ours.
        with suppress(PermissionError), (self._folder / LEDGER).open("ab") as ledger:
            ledger.write(lines.encode())
            ledger.flush()
            os.fsync(ledger.fileno())
        for name, kind, digest in new:
            self._written[name].add((kind, digest))


class OutputFile(NamedTuple):
    path: Path
    content: bytes
    kind: str = ""  # if it is not that of the `Outputs` that write it


class Outputs:
    """Writes one `kind` of output, such as "report". One kind never replaces another.

    `is_intact` is for a format that proves by itself that nobody has edited it, as a model does by its id.
    Such files need no ledger.
    """

    def __init__(
        self, kind: str, *, overwrite: bool = False, is_intact: Callable[[Path], bool] | None = None
    ) -> None:
        self._kind, self._overwrite, self._is_intact = kind, overwrite, is_intact
        self._ledgers: dict[Path, Ledger] = {}

    def of(self, kind: str) -> "Outputs":
        """Returns the outputs of another kind, without reading the ledgers again."""
        other = Outputs(kind, overwrite=self._overwrite)
        other._ledgers = self._ledgers
        return other

    def ledger(self, folder: Path) -> Ledger:
        if folder not in self._ledgers:
            self._ledgers[folder] = Ledger(folder)
        return self._ledgers[folder]

    def check(self, *paths: Path | str | None) -> None:
        """Raises if one of the files could not be written, and skips None. Call it before any work."""
        refuse(path for path in paths if path is not None and not self.is_free(path))

    def is_free(self, path: Path | str) -> bool:
        """Whether the file may be written. A place where nothing can be is an error."""
        if is_stream(Path(path)):
            return True
        _check_place(Path(path))
        check_not_in_use(Path(path))
        return self.may_replace(Path(path))

    def may_replace(self, path: Path) -> bool:
        if self._overwrite or not path.exists() or path.stat().st_size == 0:
            return True
        if self._is_intact:
            return self._is_intact(path)
        path = path.resolve()
        ledger = self.ledger(path.parent)
        was_ours = self._kind in ledger.kinds(path.name)  # asked first, since a user's file may be huge
        return was_ours and ledger.holds(path.name, self._kind, file_digest(path))

    @contextmanager
    def file(self, path: Path | str) -> Iterator[Path]:
        """Yields a temporary path to write, which takes the place of `path` if the block succeeds."""
        path = Path(path)
        if is_stream(path):
            yield path
            return
        _check_place(path)
        with replacing(path) as partial:
            yield partial
            digest = file_digest(partial)
            if not self.may_replace(path) and not _has_content(path, partial.stat().st_size, digest):
                refuse([path])
            if not self._is_intact:
                self.ledger(partial.parent).add([(path.resolve().name, self._kind, digest)])

    @contextmanager
    def text(self, path: Path | str, encoding: str = "utf-8") -> Iterator[TextIO]:
        """Opens a `file` for text. Line ends stay as given, and what is not text is written escaped."""
        with (
            self.file(path) as partial,
            partial.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
        ):
            yield file

    def write_all(self, files: Sequence[OutputFile], *, durable: bool = True) -> None:
        """Writes those of many files that have changed, unless one is in the way.

        It waits for the disk once for each folder's ledger, and not for a new file, which can be made again.
        With `durable` it also waits before it gives up a file's old content.
        """
        outputs = {file.path: self.of(file.kind) if file.kind else self for file in files}
        entries: dict[Path, list[tuple[str, str, str]]] = defaultdict(list)
        changed: dict[Path, bytes] = {}
        for path, content, _ in files:
            digest, real = hashlib.sha256(content).hexdigest(), path.resolve()
            if not is_stream(path):
                entries[real.parent].append((real.name, outputs[path]._kind, digest))
            if not (path.is_file() and _has_content(path, len(content), digest)):
                changed[path] = content
        refuse(path for path in changed if path.exists() and not outputs[path].is_free(path))
        for folder, listed in entries.items():
            folder.mkdir(parents=True, exist_ok=True)
            self.ledger(folder).add(listed)
        for path, content in changed.items():
            if (is_old := path.is_file()) and not outputs[path].may_replace(path):  # edited meanwhile
                refuse([path])
            with replacing(path, durable=durable and is_old) as partial:
                partial.write_bytes(content)

    @contextmanager
    def folder(self, folder: Path | str, editable: Collection[str] = ()) -> Iterator[Path]:
        """Yields an empty folder to fill, whose files then move into `folder`, unless one is in the way.

        Unedited files of an earlier run that are no longer wanted are removed. An `editable` file that the
        user has changed stays as it is, even with `overwrite`.
        """
        from tempfile import TemporaryDirectory  # the daemon has no memory to spare for it

        folder = Path(folder)
        if folder.is_file():
            raise PondearError(f"{folder} is a file, where a folder is needed. Choose another with -o.")
        _check_place(folder / LEDGER, named=folder)
        with TemporaryDirectory(prefix="pondear-") as draft:
            with naming(Path(draft)):
                yield Path(draft)
            with naming(folder):
                self._move_in(Path(draft), folder, editable)

    def files_in(self, folder: Path) -> list[str]:
        """Names the files that `folder()` has put there and that are still there, edited or not."""
        paths = {name: folder / name for name in Ledger(folder).names(f"{self._kind}/")}
        inside = folder.resolve()
        return [n for n, path in paths.items() if path.is_file() and path.resolve().is_relative_to(inside)]

    def _move_in(self, draft: Path, folder: Path, editable: Collection[str]) -> None:
        import shutil

        ledger, kind = Ledger(folder), f"{self._kind}/"
        new, old = digests(draft), set(self.files_in(folder))
        present = {name: file_digest(folder / name) for name in {*new, *old} if (folder / name).is_file()}
        theirs = {
            name
            for name, digest in present.items()
            if digest not in (new.get(name), _EMPTY) and not ledger.holds(name, kind, digest)
        }
        kept = theirs & set(editable) & old & set(new)
        wanted = sorted(set(new) - kept)
        for name in wanted:
            _check_place(folder / name)
            check_not_in_use(folder / name)
        if not self._overwrite:
            refuse(folder / name for name in wanted if name in theirs)
        folder.mkdir(parents=True, exist_ok=True)
        ledger.add((name, kind, digest) for name, digest in new.items())
        for name in wanted:
            with replacing(folder / name, durable=False) as partial:
                shutil.copy(draft / name, partial)
        for name in old - set(new) - theirs:
            (folder / name).unlink()
        for name in sorted(kept):
            print(f"Kept your changes to {folder / name}.", file=sys.stderr)


def _has_content(path: Path, size: int, digest: str) -> bool:
    return path.stat().st_size == size and file_digest(path) == digest


def _check_place(path: Path, named: Path | None = None) -> None:
    """Raises what writing the file would raise, and creates nothing."""
    if name := reserved_name(path):
        raise PondearError(f"{named or path}: Windows reserves the name {name}. Choose another.")
    above = next((parent for parent in path.resolve().parents if parent.exists()), None)
    if above is None:  # a drive letter that Windows does not have
        problem = errno.ENOENT
    elif path.is_dir():
        problem = errno.EISDIR
    elif not above.is_dir():
        problem = errno.ENOTDIR
    elif not os.access(above, os.W_OK):
        problem = errno.EACCES
    else:
        return
    raise OSError(problem, os.strerror(problem), str(named or path))


def refuse(paths: Iterable[Path | str]) -> None:
    """Raises the error for files that are in the way, if there are any."""
    names = [str(path) for path in paths]
    if not names:
        return
    it = "them" if names[1:] else "it"
    raise PondearError(
        f"{some_of(names, _MOST_NAMED)} would be replaced, and this command did not write {it}, or "
        f"someone has edited {it} since. Move {it} away, choose another output (-o), or give --overwrite."
    )
