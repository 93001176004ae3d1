"""Copies the database while the gateway runs. A plain copy would miss what is still in its write-ahead log."""

import sqlite3
from contextlib import closing
from datetime import date
from glob import escape
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.files import replacing

KEEP = 7
_DATE = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"


def back_up(database: Path, folder: Path, keep: int = KEEP, occasion: str = "") -> Path:
    """Writes NAME-DATE.sqlite, or NAME-OCCASION-DATE.sqlite, and deletes all such copies but the latest `keep`.

    The copy is checked first, so a damaged database never pushes out a sound backup.
    """
    if not database.is_file():
        raise PondearError(f"There is no database {database} to back up.")
    stem = "-".join(filter(None, (database.stem, occasion)))
    path = folder / f"{stem}-{date.today()}.sqlite"
    for cut_off in folder.glob(f".[0-9]*.{escape(stem)}-{_DATE}.sqlite"):  # by a power cut
        cut_off.unlink()
    try:
        with replacing(path) as partial:
            _copy(database, partial)
    except sqlite3.DatabaseError as error:
        raise PondearError(
            f"{database} could not be backed up in {folder} ({error}). Earlier backups are kept. "
            "Check that the folder can be written and has room."
        ) from None
    earlier = sorted(set(folder.glob(f"{escape(stem)}-{_DATE}.sqlite")) - {path}, reverse=True)
    for old in earlier[keep - 1 :]:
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
