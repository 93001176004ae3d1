"""Gives a stored class its label, and only ever from the model that the packet named."""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator

from pondear.node_runtime.model.file import BACKGROUND, Model


def add_models(db: sqlite3.Connection, models: Iterable[Model]) -> None:
    """Keeps the models' labels for good, and names what came from them before they were known."""
    for known in models:
        db.execute("INSERT OR IGNORE INTO models VALUES (?, ?)", (known.id, json.dumps(known.labels)))
        db.executemany("INSERT OR REPLACE INTO model_classes VALUES (?, ?, ?, ?, ?)", _model_classes(known))
    numbered = "SELECT id, model, number FROM classes WHERE number >= 0"  # the rest came by label, in a log
    for key, model, number in db.execute(numbered).fetchall():
        db.execute("UPDATE classes SET label = ? WHERE id = ?", (_label(db, model, number), key))


def _model_classes(model: Model) -> Iterator[tuple[str, str, float, float | None, float]]:
    if model.front_end is None:
        return
    for label, threshold in zip(model.labels, model.decision.thresholds, strict=True):
        if label != BACKGROUND:
            yield model.id, label, threshold, false_labels_per_hour(model, label), model.front_end.longest_s


def false_labels_per_hour(model: Model, label: str) -> float | None:
    """As measured on held-out sounds when the model was trained, or None if its file does not say."""
    try:
        rate = float(model.evaluation["classes"][label]["false_labels_per_hour"])
    except (LookupError, TypeError, ValueError):
        return None
    return rate if 0 <= rate < math.inf else None


def labels_of(db: sqlite3.Connection, model: str) -> list[list[str]]:
    """The labels of each known model whose id begins as a packet's does."""
    return [
        json.loads(row[0]) for row in db.execute("SELECT labels FROM models WHERE id GLOB ? || '*'", (model,))
    ]


def _label(db: sqlite3.Connection, model: str, number: int) -> str | None:
    """None unless there is such a model, and all that share its prefix agree."""
    readings = {labels[number] if number < len(labels) else None for labels in labels_of(db, model)}
    return readings.pop() if len(readings) == 1 else None


def class_id(db: sqlite3.Connection, model: str, number: int) -> int:
    row = db.execute("SELECT id FROM classes WHERE model = ? AND number = ?", (model, number)).fetchone()
    if row is None:
        values = (model, number, _label(db, model, number))
        row = db.execute("INSERT INTO classes VALUES (NULL, ?, ?, ?) RETURNING id", values).fetchone()
    return int(row[0])


def species(db: sqlite3.Connection) -> dict[int, str]:
    """The name to show for each class. Equal labels of different models are one species."""
    rows = db.execute("SELECT id, model, number, label FROM classes")
    return {key: label or f"unknown: {model} class {number}" for key, model, number, label in rows}


def unknown_models(db: sqlite3.Connection) -> list[str]:
    return [model for (model,) in db.execute("SELECT DISTINCT model FROM classes WHERE label IS NULL")]
