"""The gateway's SQLite file: its tables, and how it is opened. Times are Unix seconds."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pondear.node_runtime.errors import PondearError

APPLICATION_ID = 0x504F4E44  # "POND"
VERSION = 1
HOURS = [f"h{hour}" for hour in range(24)]

_SCHEMA = f"""
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE models (id TEXT PRIMARY KEY, labels TEXT NOT NULL);

-- A class is stored as packets name it, and gets its label only when a model with that id is known.
CREATE TABLE classes (
    id INTEGER PRIMARY KEY, model TEXT NOT NULL, number INTEGER NOT NULL, label TEXT, UNIQUE (model, number)
);
CREATE TABLE nodes (
    id INTEGER PRIMARY KEY, address TEXT NOT NULL UNIQUE, name TEXT NOT NULL UNIQUE,
    link TEXT, model TEXT, seen REAL, rssi REAL, snr REAL
);
CREATE TABLE boots (
    id INTEGER PRIMARY KEY, node INTEGER NOT NULL, short INTEGER NOT NULL, number INTEGER NOT NULL,
    expected INTEGER NOT NULL, latest REAL NOT NULL, epoch REAL, UNIQUE (node, short, number)
);
CREATE TABLE detections (
    boot INTEGER, sequence INTEGER, node INTEGER NOT NULL, class INTEGER NOT NULL, time REAL NOT NULL,
    dated INTEGER NOT NULL, duration REAL, confidence REAL, count INTEGER NOT NULL,
    PRIMARY KEY (boot, sequence)
) WITHOUT ROWID;
CREATE INDEX detections_by_class ON detections (class, time);
CREATE INDEX detections_by_node ON detections (node, class, time);
CREATE TABLE heartbeats (
    boot INTEGER, sequence INTEGER, node INTEGER NOT NULL, time REAL NOT NULL, dated INTEGER NOT NULL,
    flags INTEGER, noise_floor INTEGER, clipped INTEGER, lag_ms INTEGER, dropped_s INTEGER,
    queued INTEGER, lost INTEGER, interval_s INTEGER,
    PRIMARY KEY (boot, sequence)
) WITHOUT ROWID;
CREATE INDEX heartbeats_by_node ON heartbeats (node, dated, time);

-- The sequence numbers from `first` up to `beyond` have not come.
CREATE TABLE gaps (
    node INTEGER, boot INTEGER, first INTEGER, beyond INTEGER NOT NULL,
    after REAL NOT NULL, before REAL NOT NULL,
    PRIMARY KEY (node, boot, first)
) WITHOUT ROWID;

-- LoRaWAN packets as they came. Their sequence numbers are too short to tell a repeat.
CREATE TABLE uplinks (node INTEGER, packet BLOB, time REAL, PRIMARY KEY (node, packet, time)) WITHOUT ROWID;

-- Running totals, so that no page has to read the detections. nights.py explains them.
CREATE TABLE nights (
    node INTEGER, class INTEGER, night INTEGER, first REAL NOT NULL, last REAL NOT NULL,
    total INTEGER NOT NULL,
    {", ".join(f"{hour} INTEGER NOT NULL DEFAULT 0" for hour in HOURS)},
    PRIMARY KEY (node, class, night)
) WITHOUT ROWID;

CREATE VIEW heard AS
SELECT nodes.name AS node, datetime(time, 'unixepoch') AS utc, dated,
    label, confidence, duration, count, classes.model
FROM detections JOIN nodes ON nodes.id = node JOIN classes ON classes.id = class;

PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
"""


@contextmanager
def opened(path: Path, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
    """For writing, the database is created if need be, and each commit reaches the disk.

    A reader sees it as it is at one moment, while the gateway goes on writing.
    """
    if writing:
        path.parent.mkdir(parents=True, exist_ok=True)
    elif not path.is_file():
        raise PondearError(f"There is no database {path}. Give the gateway's with --database.")
    try:
        with closing(sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)) as db:
            _prepare(db, path, writing)
            yield db
    except sqlite3.DatabaseError as error:
        fix = "Close what has it open, or give" if "locked" in str(error) else "Give"
        raise PondearError(f"{path} cannot be used ({error}). {fix} another with --database.") from None


def _prepare(db: sqlite3.Connection, path: Path, writing: bool) -> None:
    db.row_factory = sqlite3.Row
    db.execute("PRAGMA cache_size = -65536")
    if writing and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        db.executescript(f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise PondearError(f"{path} is not a pondear gateway's database. Give another with --database.")
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise PondearError(
            f"{path} has database format {version}, and this pondear reads {VERSION}. Upgrade pondear."
        )
    if writing:
        # Checkpoints are rare, as each node dirties pages of its own and a checkpoint copies them all.
        db.executescript("PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 16000")
    else:
        db.executescript("PRAGMA query_only = ON; BEGIN")


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def setting(db: sqlite3.Connection, name: str) -> str | None:
    row = db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
    return row[0] if row else None
