"""Gives a stored class its label, and only ever from the model that the packet named."""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Sequence

from pondear.node_runtime.model.file import BACKGROUND, Model
from pondear.recordings.labels.names import label_key

_IN_USE = """SELECT label FROM classes WHERE label NOTNULL
    UNION SELECT heard FROM verdicts WHERE heard NOTNULL
    UNION SELECT value FROM models, json_each(labels)
        WHERE EXISTS (SELECT 1 FROM nodes WHERE model != '' AND models.id GLOB model || '*')"""


def add_models(db: sqlite3.Connection, models: Iterable[Model]) -> None:
    """Keeps the models' labels for good, and names what came from them before they were known."""
    for known in models:
        rows = _model_classes(known, add_labels(db, known.id, known.labels))
        db.executemany("INSERT OR REPLACE INTO model_classes VALUES (?, ?, ?, ?, ?)", rows)
    numbered = "SELECT id, model, number FROM classes WHERE number >= 0"  # the rest came by label, in a log
    for key, model, number in db.execute(numbered).fetchall():
        db.execute("UPDATE classes SET label = ? WHERE id = ?", (_label(db, model, number), key))


def add_labels(db: sqlite3.Connection, model: str, labels: Sequence[str]) -> list[str]:
    """Returns them as they are kept."""
    if not labels_of(db, model):
        db.execute("INSERT INTO models VALUES (?, ?)", (model, json.dumps(respelt(db, labels))))
    return labels_of(db, model)[0]


def respelt(db: sqlite3.Connection, labels: Sequence[str]) -> list[str]:
    """A later model's `Spring Peeper` is the `spring-peeper` that the database has."""
    in_use = {name for (name,) in db.execute(_IN_USE)}
    spelling = {label_key(name): name for name in sorted(in_use)}
    names = [label if label in in_use else spelling.get(label_key(label), label) for label in labels]
    return [name if names.count(name) == 1 else label for name, label in zip(names, labels, strict=True)]


def _model_classes(
    model: Model, names: Sequence[str]
) -> Iterator[tuple[str, str, float, float | None, float]]:
    if model.front_end is None:
        return
    for label, name, threshold in zip(model.labels, names, model.decision.thresholds, strict=True):
        if label != BACKGROUND:
            yield model.id, name, threshold, false_labels_per_hour(model, label), model.front_end.longest_s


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
