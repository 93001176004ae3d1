"""Stores what was computed from each recording: its events' features, and each model's detections."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

_VALUES_AT_ONCE = 500  # a statement with many rows is quicker than many statements


class Classification(NamedTuple):
    id: int
    recording: int
    model: str
    channel: int
    moved_at: float | None
    used: int  # higher for a model that has surveyed more recently


def save_analysis(
    db: sqlite3.Connection,
    recording: int,
    front_end: str,
    channel: int,
    silences: Iterable[tuple[float, float]],
    moved_at: float | None,
    events: bytes,
) -> int | None:
    """Stores a recording's packed events, and returns the id of the analysis, or None if it was there."""
    values = recording, front_end, channel, json.dumps(list(silences)), moved_at
    added = db.execute("INSERT OR IGNORE INTO analyses VALUES (NULL, ?, ?, ?, ?, ?)", values)
    if not added.rowcount:
        return None
    db.execute("INSERT INTO features VALUES (?, ?)", (added.lastrowid, events))
    return added.lastrowid


def analysed(db: sqlite3.Connection, front_end: str, channel: int) -> dict[tuple[str, str], int]:
    """Finds the recordings that have features from this front end and channel, by fingerprint and content."""
    query = """SELECT fingerprint, content, recording FROM analyses JOIN recordings ON recordings.id = recording
        WHERE front_end = ? AND channel = ?"""
    return {(mark, content): key for mark, content, key in db.execute(query, (front_end, channel))}


def unclassified(db: sqlite3.Connection, front_end: str, channel: int, model: str) -> list[int]:
    """Lists the analyses that this model could classify, and has not."""
    query = """SELECT id FROM analyses WHERE front_end = ? AND channel = ?
        AND NOT EXISTS (SELECT 1 FROM classifications WHERE analysis = analyses.id AND model = ?) ORDER BY id"""
    return [key for (key,) in db.execute(query, (front_end, channel, model))]


def packed_events(db: sqlite3.Connection, analysis: int) -> tuple[bytes, float]:
    """Returns an analysis's packed events, and the length of its recording in seconds."""
    query = """SELECT events, seconds FROM features JOIN analyses ON analyses.id = analysis
        JOIN recordings ON recordings.id = recording WHERE analysis = ?"""
    events, seconds = db.execute(query, (analysis,)).fetchone()
    return events, seconds


def save_classification(db: sqlite3.Connection, analysis: int, model: str) -> int | None:
    """Notes that a model has judged an analysis, and returns the classification's id, or None if it was there."""
    added = db.execute("INSERT OR IGNORE INTO classifications VALUES (NULL, ?, ?)", (analysis, model))
    return added.lastrowid if added.rowcount else None


def save_detections(db: sqlite3.Connection, values: Sequence[float]) -> None:
    """Stores detections, from a flat list of the classification, class, start, end and confidence of each."""
    for at in range(0, len(values), _VALUES_AT_ONCE):
        part = values[at : at + _VALUES_AT_ONCE]
        rows = ", ".join(["(?, ?, ?, ?, ?)"] * (len(part) // 5))
        db.execute(f"INSERT OR IGNORE INTO recording_detections VALUES {rows}", part)


def classifications(db: sqlite3.Connection) -> Iterator[Classification]:
    used = dict(db.execute("SELECT substr(id, 1, 8), used FROM models").fetchall())
    query = """SELECT classifications.id, recording, model, channel, moved_at
        FROM classifications JOIN analyses ON analyses.id = analysis"""
    return (Classification._make((*row, used.get(row[2], 0))) for row in db.execute(query))


def discard(db: sqlite3.Connection, recordings: Iterable[int]) -> None:
    """Deletes all that was computed from these recordings. They stay known, so that their verdicts are kept."""
    keys = [(recording,) for recording in recordings]
    analyses = "SELECT id FROM analyses WHERE recording = ?"
    for statement in (
        f"""DELETE FROM recording_detections
        WHERE classification IN (SELECT id FROM classifications WHERE analysis IN ({analyses}))""",
        f"DELETE FROM classifications WHERE analysis IN ({analyses})",
        f"DELETE FROM features WHERE analysis IN ({analyses})",
        "DELETE FROM analyses WHERE recording = ?",
    ):
        db.executemany(statement, keys)
