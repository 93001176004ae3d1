"""The survey's tables, which lie in the gateway's database beside nodes, classes, detections and heartbeats.

A site is a row of `nodes`. A night is the ordinal of its evening's date, and times are Unix seconds.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

HOURS = [f"h{hour}" for hour in range(24)]

SCHEMA = f"""
-- What a presence is judged against. The rate is NULL if the model does not state it.
CREATE TABLE model_classes (
    model TEXT, label TEXT, threshold REAL NOT NULL, false_labels_per_hour REAL, event_s REAL NOT NULL,
    PRIMARY KEY (model, label)
) WITHOUT ROWID;

-- A file from a recorder's card. Its detections have minus its id in place of a boot.
-- `clock` is its start as the recorder wrote it, or `problem` says why it has none. `silences` is a JSON list
-- of the spans that are not effort. A copy of another file, in any format, has 0 `seconds` and no detections.
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY, node INTEGER NOT NULL, path BLOB NOT NULL, name BLOB NOT NULL,
    fingerprint TEXT NOT NULL, content TEXT NOT NULL, model TEXT NOT NULL, channel INTEGER,
    clock TEXT, problem TEXT, began REAL NOT NULL, seconds REAL NOT NULL, silences TEXT NOT NULL
);
CREATE INDEX recordings_by_name ON recordings (fingerprint, name);
CREATE INDEX recordings_by_clock ON recordings (fingerprint, clock);
CREATE INDEX recordings_by_sound ON recordings (fingerprint, node);
CREATE INDEX recordings_by_node ON recordings (node, clock);

-- Running totals: the milliseconds listened in each local hour, and the evidence for each class.
-- In `effort`, as in `nights`, node 0 has the sum over all nodes.
CREATE TABLE effort (
    node INTEGER, night INTEGER, model TEXT,
    {", ".join(f"{hour} INTEGER NOT NULL DEFAULT 0" for hour in HOURS)},
    PRIMARY KEY (node, night, model)
) WITHOUT ROWID;
CREATE TABLE evidence (
    node INTEGER, class INTEGER, night INTEGER, summary BLOB NOT NULL, PRIMARY KEY (node, class, night)
) WITHOUT ROWID;

-- What a person heard where the model said `label`: that label, another, or NULL for none.
-- `listened_s` is that night's effort at the time.
CREATE TABLE verdicts (
    node INTEGER, label TEXT, time REAL, heard TEXT, recording INTEGER, listened_s REAL NOT NULL,
    PRIMARY KEY (node, label, time)
) WITHOUT ROWID;
"""


def setting(db: sqlite3.Connection, name: str) -> str | None:
    row = db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
    return row[0] if row else None


def save_setting(db: sqlite3.Connection, name: str, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, value))


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield
