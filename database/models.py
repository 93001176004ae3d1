"""Keeps the models that a database knows. A stored class gets its label only from the model that its record named."""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from pondear.database.settings import save_setting, setting
from pondear.node_runtime.model.about import About, Species
from pondear.node_runtime.model.file import BACKGROUND, Model, parse_model
from pondear.recordings.labels.names import label_key

DIGITS = 8  # of a model's id, by which packets and classifications name it

_IN_USE = """SELECT label FROM classes WHERE label NOTNULL
    UNION SELECT label FROM answers
    UNION SELECT value FROM models, json_each(labels)
        WHERE used OR EXISTS (
            SELECT 1 FROM (SELECT model FROM nodes UNION SELECT model FROM season_effort)
            WHERE model != '' AND models.id GLOB model || '*')"""


class StoredModel(NamedTuple):
    id: str
    name: str  # as the user gave it to `survey`; empty for a model that only nodes have used
    labels: list[str]
    about: About


class ClassFigures(NamedTuple):
    """What a class's evidence is weighed against."""

    threshold: float
    false_labels_per_hour: float | None  # None if the model's file does not say
    event_s: float


def add_models(db: sqlite3.Connection, models: Iterable[Model]) -> None:
    """Keeps the models' labels for good, and names what came from them before they were known."""
    for known in models:
        labels = add_labels(db, known.id, known.labels)
        species = {
            kept: known.about.species[own]
            for own, kept in zip(known.labels, labels, strict=True)
            if own in known.about.species
        }
        if about := known.with_about(species=species).about.to_json():
            db.execute("UPDATE models SET about = ? WHERE id = ?", (json.dumps(about), known.id))
        rows = _model_classes(known, labels)
        db.executemany("INSERT OR REPLACE INTO model_classes VALUES (?, ?, ?, ?, ?)", rows)
    numbered = "SELECT id, model, number FROM classes WHERE number >= 0"  # the rest came by label, in a log
    for key, model, number in db.execute(numbered).fetchall():
        db.execute("UPDATE classes SET label = ? WHERE id = ?", (_label(db, model, number), key))
    db.execute("UPDATE sites SET revision = revision + 1")


def use_model(db: sqlite3.Connection, model: Model, name: str) -> None:
    """Makes a model the one whose detections are shown for cards."""
    add_models(db, [model])
    db.execute(
        "UPDATE models SET name = iif(?1 = '', name, ?1), used = (SELECT max(used) + 1 FROM models) WHERE id = ?2",
        (name, model.id),
    )
    save_setting(db, "model", model.id[:DIGITS])
    save_setting(db, "model_file", model.text())


def shown_model_file(db: sqlite3.Connection) -> Model | None:
    """Returns the model that is shown for cards. A gateway has none, and pondear 0.2.0 did not keep it."""
    text = setting(db, "model_file")
    return parse_model(text.encode(), "The survey's model") if text else None


def add_labels(db: sqlite3.Connection, model: str, labels: Sequence[str]) -> list[str]:
    """Stores a model's labels, and returns them as they are kept."""
    if not labels_of(db, model):
        db.execute("INSERT INTO models (id, labels) VALUES (?, ?)", (model, json.dumps(respelt(db, labels))))
    return labels_of(db, model)[0]


def respelt(db: sqlite3.Connection, labels: Sequence[str]) -> list[str]:
    """Spells labels as the database does: a later model's `Spring Peeper` is its `spring-peeper`."""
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
    """Returns the rate measured on held-out sounds in training, or None if the model's file does not say."""
    try:
        rate = float(model.evaluation["classes"][label]["false_labels_per_hour"])
    except (LookupError, TypeError, ValueError):
        return None
    return rate if 0 <= rate < math.inf else None


def labels_of(db: sqlite3.Connection, model: str) -> list[list[str]]:
    """Lists the labels of each known model whose id begins with these digits."""
    rows = db.execute("SELECT labels FROM models WHERE id GLOB ? || '*'", (model,))
    return [json.loads(labels) for (labels,) in rows]


def _label(db: sqlite3.Connection, model: str, number: int) -> str | None:
    """Returns a class's label, or None unless the model is known and all that share its prefix agree."""
    readings = {labels[number] if number < len(labels) else None for labels in labels_of(db, model)}
    return readings.pop() if len(readings) == 1 else None


def class_id(db: sqlite3.Connection, model: str, number: int) -> int:
    row = db.execute("SELECT id FROM classes WHERE model = ? AND number = ?", (model, number)).fetchone()
    if row is None:
        values = (model, number, _label(db, model, number))
        row = db.execute("INSERT INTO classes VALUES (NULL, ?, ?, ?) RETURNING id", values).fetchone()
    return int(row[0])


def class_labels(db: sqlite3.Connection) -> dict[int, str]:
    """Returns the name to show for each class. Equal labels of different models are one species."""
    rows = db.execute("SELECT id, model, number, label FROM classes")
    return {key: label or f"unknown: {model} class {number}" for key, model, number, label in rows}


def unknown_models(db: sqlite3.Connection) -> list[str]:
    return [model for (model,) in db.execute("SELECT DISTINCT model FROM classes WHERE label IS NULL")]


def classes_of(db: sqlite3.Connection, label: str) -> dict[int, str]:
    """Returns the part of `class_labels` that is of one species."""
    return {key: name for key, name in class_labels(db).items() if name == label}


def stored_models(db: sqlite3.Connection, prefixes: Iterable[str] = ("",)) -> list[StoredModel]:
    """Lists the models whose ids begin with one of the prefixes, the one that surveyed last first."""
    starts = tuple(prefixes)
    rows = db.execute("SELECT id, name, labels, about FROM models ORDER BY used DESC, id")
    return [
        StoredModel(key, name, json.loads(labels), _about(about))
        for key, name, labels, about in rows
        if key.startswith(starts)
    ]


@lru_cache(maxsize=16)
def _about(stored: str) -> About:
    """Parses a model's names and credits, of which there may be thousands."""
    return About.from_json(json.loads(stored))


def listening_models(db: sqlite3.Connection) -> list[str]:
    """Lists the first digits of the ids of the models that the table of presences rests on."""
    rows = db.execute(
        """SELECT model FROM season_effort UNION SELECT model FROM nodes WHERE site NOTNULL
        UNION SELECT value FROM settings WHERE name = 'model' """
    )
    return [model for (model,) in rows if model]


def shown_models(db: sqlite3.Connection) -> list[StoredModel]:
    return stored_models(db, listening_models(db))


def species_names(db: sqlite3.Connection) -> dict[str, Species]:
    """Returns the common and scientific names of each label that has any."""
    models = [*reversed(stored_models(db)), *reversed(shown_models(db))]
    return {label: names for model in models for label, names in model.about.species.items()}


def class_figures(db: sqlite3.Connection, model: str, label: str) -> ClassFigures | None:
    query = """SELECT threshold, false_labels_per_hour, event_s FROM model_classes
        WHERE model GLOB ? || '*' AND label = ?"""
    row = db.execute(query, (model, label)).fetchone()
    return ClassFigures(*row) if row else None


def can_hear(db: sqlite3.Connection, model: str, label: str) -> bool:
    """Tells whether a model has a species. An unknown model has only the classes that were received from it."""
    known = labels_of(db, model) if model else []
    if known:
        return all(label in labels for labels in known)
    imported = db.execute("SELECT 1 FROM classes WHERE model = ? AND label = ?", (model, label)).fetchone()
    return bool(imported) or label.startswith(f"unknown: {model} ")
