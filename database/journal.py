"""Keeps each file's result for `classify`, so that an interrupted run resumes and memory stays flat."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.recordings.audio.provenance import content_id
from pondear.recordings.results.detections import FileResult

_VERSION = 1
# An exclusive lock keeps a second run out, and lets the write-ahead log work on a network drive.
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA cache_size = -256;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS result (path BLOB PRIMARY KEY, stamp TEXT, failed INT, facts TEXT, packed BLOB);
COMMIT;
"""


class Journal:
    """Holds each file's result, which counts only while the run's `settings` and the file stay the same."""

    def __init__(self, database: sqlite3.Connection, settings: str) -> None:
        self._database, self._settings = database, settings

    def stamp(self, file: str) -> str:
        """Describes a file's state. Take it before reading, so that a file which still grows is read again."""
        try:
            status, content = Path(file).stat(), content_id(Path(file))
        except OSError:
            return ""
        # Two cards of one schedule have equal names, sizes and dates.
        return f"{self._settings} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {content}"

    def is_done(self, file: str) -> bool:
        """Tells whether a file has a result that still holds. A failure does not: its card may have been loose."""
        query = "SELECT stamp FROM result WHERE path = ? AND NOT failed"
        row = self._database.execute(query, (_key(file),)).fetchone()
        return row is not None and row[0] == self.stamp(file)

    def add(self, result: FileResult, stamp: str) -> None:
        began = result.began and result.began.isoformat()
        facts: list[object] = [result.seconds, began, result.notes, result.error]
        facts += [result.silences, result.moved_at, result.expansion]
        row = (_key(result.file), stamp, result.error is not None, json.dumps(facts), result.packed)
        self._database.execute("INSERT OR REPLACE INTO result VALUES (?, ?, ?, ?, ?)", row)

    def get(self, file: str) -> FileResult:
        query = "SELECT facts, packed FROM result WHERE path = ?"
        facts, packed = self._database.execute(query, (_key(file),)).fetchone()
        seconds, began, notes, error, silences, moved_at, expansion = json.loads(facts)
        began, silences = began and datetime.fromisoformat(began), tuple(map(tuple, silences))
        return FileResult(file, seconds, began, packed, tuple(notes), error, silences, moved_at, expansion)


def _key(file: str) -> bytes:
    return os.fsencode(Path(file).absolute())


def cached_journal(settings: str, files: list[str]) -> Path | None:
    """Finds a place for the progress of a run that has no output file, or None if it is unwritable or in use."""
    name = hashlib.sha256(settings.encode() + _key(files[0])).hexdigest()[:16]
    try:
        path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pondear", f"progress-{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.execute("BEGIN EXCLUSIVE")
    except (OSError, RuntimeError, sqlite3.Error):
        return None
    return path


@contextmanager
def open_journal(path: Path | None, settings: str) -> Iterator[Journal]:
    """Opens a journal, which is deleted afterwards unless the block fails with results in it.

    Without a path, it is temporary.
    """
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
    may_delete = False
    try:
        with closing(sqlite3.connect(path or "", timeout=0, isolation_level=None)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
                raise PondearError(f"{path} is from a newer pondear. Upgrade, or delete it to start afresh.")
            database.executescript(f"{_SETUP} PRAGMA user_version = {_VERSION};")
            try:
                yield Journal(database, settings)
                may_delete = True
            finally:
                may_delete |= not database.execute("SELECT 1 FROM result WHERE NOT failed LIMIT 1").fetchone()
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise PondearError(
                f"Another run is using {path}. Wait for it, or choose another output."
            ) from error
        raise PondearError(
            f"Progress cannot be kept in {path or 'a temporary file'}: {error}. "
            "Check that its folder can be written and has room, or delete it to start afresh."
        ) from error
    finally:
        if path and may_delete:
            path.unlink(missing_ok=True)
