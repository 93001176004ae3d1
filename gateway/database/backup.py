"""Copies the database while the gateway runs. A plain copy would miss what is still in its write-ahead log."""

import sqlite3
from contextlib import closing
from datetime import date
from glob import escape
from itertools import chain, count
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.outputs import Outputs

KEEP = 7
_DATE = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"


def back_up(database: Path, folder: Path, keep: int = KEEP, occasion: str = "") -> Path:
    """Writes NAME-DATE.sqlite, or NAME-OCCASION-DATE.sqlite, and deletes all such copies but the latest `keep`.

    The copy is checked first, so a damaged database never pushes out a sound backup. Only this database's own,
    unedited copies are replaced or deleted. If another file has the name, the copy's ends in -2, or so on.
    """
    if not database.is_file():
        raise PondearError(f"There is no database {database} to back up.")
    stem = "-".join(filter(None, (database.stem, occasion)))
    kind = f"backup {stem} of {database.resolve()}"
    outputs, endings = Outputs(kind), chain([""], (f"-{number}" for number in count(2)))
    path = next(filter(outputs.is_free, (folder / f"{stem}-{date.today()}{end}.sqlite" for end in endings)))
    for cut_off in folder.glob(f".[0-9]*.{escape(stem)}-{_DATE}*.sqlite"):  # by a power cut
        cut_off.unlink()
    try:
        with outputs.file(path) as partial:
            _copy(database, partial)
    except sqlite3.DatabaseError as error:
        raise PondearError(
            f"{database} could not be backed up in {folder} ({error}). Earlier backups are kept. "
            "Check that the folder can be written and has room."
        ) from None
    written = {folder / Path(name).name for name in outputs.ledger(folder.resolve()).names(kind)}
    earlier = sorted(filter(Path.is_file, written - {path}), reverse=True)
    for old in filter(outputs.may_replace, earlier[keep - 1 :]):
        old.unlink()
    return path


def _copy(database: Path, path: Path) -> None:
    """In whatever format it has, and as one file."""
    with closing(sqlite3.connect(database, timeout=10)) as source, closing(sqlite3.connect(path)) as copy:
        copy.execute("PRAGMA journal_mode = OFF")
        source.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")
        (finding,) = copy.execute("PRAGMA quick_check(1)").fetchone()
    if finding != "ok":
        raise PondearError(
            f"{database} is damaged ({' '.join(finding.split())}), so it was not backed up. "
            f"Stop the gateway, and put the latest backup from {path.parent} in its place."
        )
