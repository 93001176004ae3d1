"""Writes files so that a failed or interrupted run leaves the old content intact."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def is_stream(path: Path) -> bool:
    """A device or a pipe, which is written to and never replaced. /dev/stdout is one wherever it leads."""
    if not path.exists() or path.is_dir():
        return False
    return not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd"))


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yields a temporary path to write, which takes the place of `path` if the block succeeds.

    It is for pondear's own state. What a user names is written through `outputs.Outputs`.
    Without `durable` it does not wait for the disk, which suits many files that can be made again.
    """
    if is_stream(path) or path.is_dir():
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        if durable:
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
