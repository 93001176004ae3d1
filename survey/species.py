"""Decides which species a survey's table lists. A list of those expected in the region leaves out the others."""

import json
import sqlite3
from collections.abc import Iterable

from pondear.database.models import labels_of, listening_models
from pondear.database.settings import save_setting, setting
from pondear.database.totals.reading import detected_labels
from pondear.database.verdicts import heard_labels
from pondear.node_runtime.errors import Reporter
from pondear.node_runtime.model.file import BACKGROUND, Model


def _modelled(db: sqlite3.Connection) -> set[str]:
    """Returns the species of every model that the table rests on."""
    names = {label for model in listening_models(db) for labels in labels_of(db, model) for label in labels}
    return (names | detected_labels(db)) - {BACKGROUND}


def in_order(labels: Iterable[str]) -> list[str]:
    return sorted(labels, key=lambda label: (label.casefold(), label))


def left_out_species(db: sqlite3.Connection) -> list[str]:
    expected = json.loads(setting(db, "species") or "null")
    return [] if expected is None else in_order(_modelled(db) - set(expected))


def species_list(db: sqlite3.Connection) -> list[str]:
    """Lists the models' species, less those left out, and any that a person has heard."""
    return in_order(_modelled(db) - set(left_out_species(db)) | heard_labels(db))


def remember_names(db: sqlite3.Connection, names: list[str] | None) -> None:
    """Keeps the names on the user's list, for this model and later ones. None lifts the limit."""
    save_setting(db, "listed_species", json.dumps(names))


def apply_names(db: sqlite3.Connection, model: Model, report: Reporter | None) -> None:
    """Limits the table to the classes that the remembered list names, if it names any of this model's."""
    names = json.loads(setting(db, "listed_species") or setting(db, "species") or "null")
    kept = dict(zip(model.labels, labels_of(db, model.id)[0], strict=True))
    found = {kept[label] for name in names or () if (label := model.matcher.find(name))}
    remember_names(db, names)
    save_setting(db, "species", json.dumps(sorted({*found, *names}) if found else None))
    if report and found:
        report(f"Keeping to the {len(found)} species of an earlier run. `--species all` lifts that.")
    elif report and names:
        report(
            "The list of species from an earlier run names none of this model's, so all of them are shown."
        )
