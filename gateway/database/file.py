"""How the gateway's SQLite file is opened. versions.py has its tables."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from pondear.gateway.database.versions import APPLICATION_ID, VERSION, migrate, version_of
from pondear.node_runtime.errors import PondearError
from pondear.survey.schema import transaction


@contextmanager
def opened(path: Path, *, writing: bool = False, option: str = "--database") -> Iterator[sqlite3.Connection]:
    """For writing, the database is created or migrated if need be, and each commit reaches the disk.

    A reader sees it as it is at one moment, while the gateway goes on writing. A reader never changes the
    file: it gets an older version as a migrated temporary copy, since an older gateway may still be running.
    Messages name the `option` with which the user can choose another.
    """
    if writing:
        path.parent.mkdir(parents=True, exist_ok=True)
    else:
        require(path, option)
    try:
        with ExitStack() as stack:
            db = stack.enter_context(_connected(path))
            _check_format(db, path, writing, option)
            if writing:
                _prepare_to_write(db)
            else:
                if version_of(db) < VERSION:
                    stored, db = db, stack.enter_context(_connected(""))
                    stored.backup(db)
                    _upgrade(db)
                db.executescript("PRAGMA query_only = ON; BEGIN")
            yield db
    except sqlite3.DatabaseError as error:
        fix = "Close what has it open, or give" if "locked" in str(error) else "Give"
        raise PondearError(f"{path} cannot be used ({error}). {fix} another with {option}.") from None


def require(path: Path, option: str = "--database") -> None:
    if not path.is_file():
        raise PondearError(f"There is no database {path}. Give the gateway's with {option}.")


def _connected(path: Path | str) -> closing[sqlite3.Connection]:
    db = sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)
    db.row_factory = sqlite3.Row
    return closing(db)


def _check_format(db: sqlite3.Connection, path: Path, writing: bool, option: str) -> None:
    db.execute("PRAGMA cache_size = -65536")
    if writing and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        return
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise PondearError(f"{path} is not a pondear gateway's database. Give another with {option}.")
    if (version := version_of(db)) > VERSION:
        raise PondearError(
            f"{path} has database format {version}, and this pondear reads {VERSION}. Upgrade pondear."
        )


def _prepare_to_write(db: sqlite3.Connection) -> None:
    # Checkpoints are rare, as each node dirties pages of its own and a checkpoint copies them all.
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 16000"
    )
    if version_of(db) < VERSION:
        _upgrade(db)


def _upgrade(db: sqlite3.Connection) -> None:
    with transaction(db):
        migrate(db)
