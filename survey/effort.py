"""Reads the time listened, by site, night and hour."""

import sqlite3
from collections.abc import Iterable
from functools import cache

from pondear.survey.labels import labels_of
from pondear.survey.nights import FIRST_NIGHT, LAST_NIGHT
from pondear.survey.schema import HOURS


def effort(
    db: sqlite3.Connection,
    nodes: Iterable[int] | None = None,
    first: int | None = None,
    last: int | None = None,
    label: str | None = None,
) -> dict[tuple[int, int], list[float]]:
    """For each node and night on which it listened, the seconds in the local hours 0 to 23.

    With a `label`, only the time under models that can hear that species counts. The node
    `ALL_NODES` gives the sum over all.
    """
    chosen = "SELECT id FROM nodes" if nodes is None else ", ".join(str(int(node)) for node in nodes)
    rows = db.execute(
        f"""SELECT node, night, model, {", ".join(f"{hour} / 1000.0" for hour in HOURS)} FROM effort
        WHERE node IN ({chosen}) AND night BETWEEN ? AND ?""",
        (first or FIRST_NIGHT, last or LAST_NIGHT),
    )
    counts = cache(lambda model: label is None or can_hear(db, model, label))
    found: dict[tuple[int, int], list[float]] = {}
    for node, night, model, *hours in rows:
        if any(hours) and counts(model):
            earlier = found.get((node, night))
            found[node, night] = [a + b for a, b in zip(earlier, hours, strict=True)] if earlier else hours
    return found


def can_hear(db: sqlite3.Connection, model: str, label: str) -> bool:
    """Whether the model of these digits has the species. One that is not known has only its own classes."""
    known = labels_of(db, model) if model else []
    if known:
        return all(label in labels for labels in known)
    imported = db.execute("SELECT 1 FROM classes WHERE model = ? AND label = ?", (model, label)).fetchone()
    return bool(imported) or label.startswith(f"unknown: {model} ")
