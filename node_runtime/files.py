"""Writes files so that a failed or interrupted run leaves the old content intact."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write, which takes the place of `path` if the block succeeds."""
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if str(error.filename) == str(partial):  # a name that the user never gave
            error.filename = str(path)
        raise
    finally:
        if os.path.lexists(partial):  # on a read-only disk, unlinking fails even if there is no file
            partial.unlink()
