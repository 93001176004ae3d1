"""The database's tables, as the steps that lead from an empty file to the present version.

A new file takes every step, so it cannot differ from one that was migrated. Times are Unix seconds.
"""

import sqlite3
from collections.abc import Iterator

from pondear.survey import schema as survey
from pondear.survey.schema import HOURS
from pondear.survey.totals import recount

APPLICATION_ID = 0x504F4E44  # "POND"

_VERSION_1 = f"""
PRAGMA application_id = {APPLICATION_ID};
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

-- Running totals, so that no page has to read the detections. survey/totals.py explains them.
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
"""

_VERSION_2 = f"""
ALTER TABLE heartbeats ADD COLUMN battery_mv INTEGER;
ALTER TABLE heartbeats ADD COLUMN listened_s INTEGER;
ALTER TABLE heartbeats ADD COLUMN model TEXT;

-- Version 1 kept no model for a heartbeat. The boot's next detection has it, or else its last one.
UPDATE heartbeats SET model = coalesce(
    (SELECT model FROM detections JOIN classes ON classes.id = class
        WHERE boot = heartbeats.boot AND sequence > heartbeats.sequence ORDER BY sequence LIMIT 1),
    (SELECT model FROM detections JOIN classes ON classes.id = class
        WHERE boot = heartbeats.boot ORDER BY sequence DESC LIMIT 1),
    (SELECT model FROM nodes WHERE id = heartbeats.node)
);

CREATE INDEX counts_by_class ON detections (class, time) WHERE confidence IS NULL;

-- The boot that last brought new records, and when two machines were last seen taking turns under the name.
ALTER TABLE nodes ADD COLUMN boot INTEGER;
ALTER TABLE nodes ADD COLUMN shared REAL;
-- Whether the boot has come back after another one of its node.
ALTER TABLE boots ADD COLUMN resumed INTEGER NOT NULL DEFAULT 0;

-- The node's set clock less the gateway's, and whose is used if they disagree.
ALTER TABLE nodes ADD COLUMN clock_ahead_s REAL;
ALTER TABLE nodes ADD COLUMN clock_used TEXT;
-- The records from `first` up to `beyond` were dated by a gateway's clock for which nothing vouched.
CREATE TABLE provisional (
    boot INTEGER, first INTEGER, beyond INTEGER NOT NULL, PRIMARY KEY (boot, first)
) WITHOUT ROWID;

-- Detections from the log of a LoRaWAN node, and whether each has been found among what came by air.
CREATE TABLE imported (
    boot INTEGER, sequence INTEGER, class INTEGER NOT NULL, matched INTEGER NOT NULL,
    PRIMARY KEY (boot, sequence)
) WITHOUT ROWID;

-- The model that each node was last sent. The state is 'waiting', 'installed' or 'refused'.
CREATE TABLE orders (
    node INTEGER PRIMARY KEY, serial INTEGER NOT NULL, model TEXT NOT NULL, secret BLOB NOT NULL,
    ordered REAL NOT NULL, state TEXT NOT NULL, detail TEXT NOT NULL, node_serial INTEGER NOT NULL
);
CREATE TABLE model_files (model TEXT PRIMARY KEY, content BLOB NOT NULL);
{survey.SCHEMA}"""

_STEPS = (_VERSION_1, _VERSION_2)
VERSION = len(_STEPS)


def version_of(db: sqlite3.Connection) -> int:
    """0 for an empty file."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _statements(script: str) -> Iterator[str]:
    """`executescript` would end the transaction."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""


def migrate(db: sqlite3.Connection) -> None:
    """Call it within a transaction, so that a power cut leaves the old version whole."""
    for step in _STEPS[version_of(db) :]:
        for statement in _statements(step):
            db.execute(statement)
    recount(db)
    db.execute(f"PRAGMA user_version = {VERSION}")
