"""Opens the SQLite file of a survey or a gateway. migrations/ has its tables."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, count
from pathlib import Path

from pondear.database.migrations import APPLICATION_ID, VERSION, migrate, version_of
from pondear.database.settings import transaction
from pondear.node_runtime.errors import PondearError, Reporter
from pondear.node_runtime.files import replacing

DATABASE = "pondear.sqlite"

log = logging.getLogger(__name__)


@contextmanager
def opened(
    path: Path,
    *,
    writing: bool = False,
    option: str = "--database",
    report: Reporter = log.warning,
) -> Iterator[sqlite3.Connection]:
    """Opens a database. For writing, it is created or migrated if need be, and each commit reaches the disk.

    A migration keeps a copy of the old file, and says so to `report`.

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
                _prepare_to_write(db, path, report)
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


def is_survey(folder: Path) -> bool:
    return (folder / DATABASE).is_file()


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
        raise PondearError(f"{path} is not a pondear database. Give another with {option}.")
    if (version := version_of(db)) > VERSION:
        raise PondearError(
            f"{path} has database format {version}, and this pondear reads {VERSION}. Upgrade pondear."
        )


def _prepare_to_write(db: sqlite3.Connection, path: Path, report: Reporter) -> None:
    # Checkpoints are rare, as each node dirties pages of its own and a checkpoint copies them all.
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 16000"
    )
    version = version_of(db)
    if 0 < version < VERSION:
        copy = _keep_copy(db, path.with_name(f"{path.name}.v{version}"))
        report(
            f"Migrating {path} from database format {version} to {VERSION}, which an older pondear cannot open. "
            f"A copy of it as it was is kept as {copy}."
        )
    if version < VERSION:
        _upgrade(db)


def _keep_copy(db: sqlite3.Connection, path: Path) -> Path:
    """Copies the database to `path`, or beside it if an earlier copy lies there."""
    numbered = (path.with_name(f"{path.name}-{number}") for number in count(2))
    free = next(each for each in chain([path], numbered) if not each.exists())
    with replacing(free) as partial, _connected(partial) as copy:
        db.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")
    return free


def _upgrade(db: sqlite3.Connection) -> None:
    with transaction(db):
        if version_of(db) < VERSION:  # another process may have been first
            migrate(db)
