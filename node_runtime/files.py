"""Writes files so that a failed or interrupted run leaves the old content intact."""

import errno
import json
import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from pondear.node_runtime.errors import FileInUse

_PARTIAL = re.compile(r"\.(\d{1,9})\.(.+)")  # .PID.name
_SCAN_WAITS_S = (0.02, 0.1, 0.5)  # Windows locks a new file while its virus scanner reads it
RESERVED_NAME = r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)"  # a device on Windows, with any suffix and in any case
_WINDOWS = sys.platform == "win32"


def reserved_name(path: Path) -> str | None:
    """Finds a part of a path that Windows takes for a device. A bare NUL is meant as one, and so is none."""
    parts = path.parts if _WINDOWS and str(path).lower() != "nul" else ()
    return next((found[1] for part in parts if (found := re.match(RESERVED_NAME, part, re.IGNORECASE))), None)


def is_stream(path: Path) -> bool:
    """Whether it is a device or a pipe, which is written to and never replaced. /dev/stdout always is."""
    if reserved_name(path) or not path.exists() or path.is_dir():
        return False
    return not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd"))


def check_not_in_use(path: Path) -> None:
    """Raises FileInUse if Windows would not let the file be replaced, as while Excel has it open."""
    if _WINDOWS and path.is_file():
        try:
            path.open("rb+").close()
        except PermissionError:
            raise FileInUse(errno.EACCES, os.strerror(errno.EACCES), str(path)) from None


@contextmanager
def naming(path: Path, partial: Path | None = None) -> Iterator[None]:
    """Makes the system's errors name `path`, if they name its `partial` file or, like a full disk's, none."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or str(error.filename) == str(partial)):
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yields a temporary path to write and close, which takes the place of `path` if the block succeeds.

    It is for pondear's own state. What a user names is written through `outputs.Outputs`.
    Without `durable` it does not wait for the disk, which suits many files that can be made again.
    """
    if is_stream(path) or path.is_dir():
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    _clear_leftovers(path)
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        with naming(path, partial):
            yield partial
            if durable:
                with partial.open("rb+") as file:
                    os.fsync(file.fileno())
            _move(partial, path)
    finally:
        with suppress(OSError):
            partial.unlink()


def append_json_line(path: Path, value: object) -> None:
    """Adds a value to a log, and waits for the disk. It starts a new line, in case a crash cut the last short."""
    with path.open("a", encoding="ascii") as log:
        log.write("\n" + json.dumps(value, default=sorted))  # a set is written as a list
        log.flush()
        os.fsync(log.fileno())


def read_json_lines(path: Path) -> Iterator[Any]:
    """Yields the values in a log, if there is one, but none that a crash cut short."""
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):
            yield json.loads(line)


def _move(partial: Path, path: Path) -> None:
    if not _WINDOWS:
        partial.replace(path)
        return
    for wait_s in (0, *_SCAN_WAITS_S):
        time.sleep(wait_s)
        with suppress(PermissionError):
            partial.replace(path)
            return
    raise FileInUse(errno.EACCES, os.strerror(errno.EACCES), str(path))


@cache
def _writers(folder: Path) -> dict[str, list[int]]:
    """Lists by name the processes that had a partial file in the folder when this one first wrote there."""
    found = defaultdict(list)
    with suppress(OSError):
        for file in folder.iterdir():
            if partial := _PARTIAL.fullmatch(file.name):
                found[partial[2]].append(int(partial[1]))
    return found


def _clear_leftovers(path: Path) -> None:
    """Deletes the partial copies of a file that killed runs have left."""
    for pid in _writers(path.parent).pop(path.name, ()):
        if not _is_running(pid):
            with suppress(OSError):
                path.with_name(f".{pid}.{path.name}").unlink()


def _is_running(pid: int) -> bool:
    if _WINDOWS:  # any signal would end the process there, and a file that it has open cannot be deleted
        return False
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
