"""The sites, and which of them each node is at."""

import math
import sqlite3
from collections.abc import Callable, Iterable
from datetime import tzinfo
from functools import cache, partial
from typing import NamedTuple

from pondear.database.settings import setting
from pondear.node_runtime.zones import zone_named

_SITES = """SELECT id, name, timezone, latitude, longitude, revision, has_cards,
    EXISTS (SELECT 1 FROM nodes WHERE site = sites.id) FROM sites"""


class Site(NamedTuple):
    id: int
    name: str
    zone: tzinfo
    latitude: float | None
    longitude: float | None
    revision: int  # rises whenever its presences may have changed
    has_cards: bool
    has_nodes: bool


class Deployment(NamedTuple):
    """Where a node's records count, and from when up to when, once its clock's error is taken off."""

    site: int | None  # None if it is left out
    clock_error_s: float = 0.0
    first: float = -math.inf
    beyond: float = math.inf


def nodes_zone(db: sqlite3.Connection) -> tzinfo:
    """Returns the zone of the sites that have none of their own."""
    return zone_named(setting(db, "timezone") or setting(db, "survey_timezone") or "UTC")


def zone_finder(db: sqlite3.Connection) -> Callable[[int], tzinfo]:
    """Makes a function that gives a site's zone, and asks the database only once for each."""
    usual = cache(partial(nodes_zone, db))

    @cache
    def zone_of(key: int) -> tzinfo:
        (zone,) = db.execute("SELECT timezone FROM sites WHERE id = ?", (key,)).fetchone()
        return zone_named(zone) if zone else usual()

    return zone_of


def sites(db: sqlite3.Connection) -> list[Site]:
    """Lists all the sites, in order of name."""
    return _read(db, "ORDER BY name COLLATE NOCASE, name")


def site(db: sqlite3.Connection, key: int) -> Site:
    return _read(db, "WHERE id = ?", key)[0]


def _read(db: sqlite3.Connection, ending: str, *values: object) -> list[Site]:
    usual = nodes_zone(db)
    return [
        Site(key, name, zone_named(zone) if zone else usual, north, east, revision, bool(cards), bool(nodes))
        for key, name, zone, north, east, revision, cards, nodes in db.execute(f"{_SITES} {ending}", values)
    ]


def save_site(
    db: sqlite3.Connection,
    name: str,
    zone: tzinfo | None,
    position: tuple[float, float] | None,
    has_cards: bool,
) -> tuple[int, bool]:
    """Adds or updates a site. Returns its id, and whether its zone has changed, so that it needs counting again."""
    values = (name, zone and str(zone), *(position or (None, None)), has_cards)
    old = db.execute("SELECT id, timezone FROM sites WHERE name = ?", (name,)).fetchone()
    if old is None:
        query = "INSERT INTO sites (name, timezone, latitude, longitude, has_cards) VALUES (?, ?, ?, ?, ?)"
        return int(db.execute(query, values).lastrowid or 0), False
    db.execute(
        "UPDATE sites SET timezone = ?2, latitude = ?3, longitude = ?4, has_cards = ?5 WHERE name = ?1",
        values,
    )
    return old["id"], old["timezone"] != values[1]


def keep_card_sites(db: sqlite3.Connection, kept: Iterable[int]) -> None:
    """Notes that no other site has cards any more."""
    db.execute(f"UPDATE sites SET has_cards = 0 WHERE id NOT IN ({id_list(kept)})")


def remove_unused(db: sqlite3.Connection) -> set[int]:
    """Removes the sites that have neither cards nor nodes, and returns their ids."""
    query = "DELETE FROM sites WHERE NOT has_cards AND NOT EXISTS (SELECT 1 FROM nodes WHERE site = sites.id)"
    return {key for (key,) in db.execute(f"{query} RETURNING id").fetchall()}


def revise(db: sqlite3.Connection, changed: Iterable[int]) -> None:
    db.executemany("UPDATE sites SET revision = revision + 1 WHERE id = ?", [(key,) for key in changed])


def deployment(db: sqlite3.Connection, node: int) -> Deployment:
    row = db.execute("SELECT site, clock_error_s, first, beyond FROM nodes WHERE id = ?", (node,)).fetchone()
    return Deployment(*row) if row else Deployment(None)


def save_deployment(db: sqlite3.Connection, node: int, new: Deployment) -> None:
    db.execute(
        "UPDATE nodes SET site = ?, clock_error_s = ?, first = ?, beyond = ? WHERE id = ?", (*new, node)
    )


def node_folders(db: sqlite3.Connection) -> dict[int, str]:
    """Returns each node's `folder` in sites.csv: its name, unless its log was found in a site's folder."""
    return dict(db.execute("SELECT id, coalesce(folder, name) FROM nodes ORDER BY name").fetchall())


def set_node_folder(db: sqlite3.Connection, node: int, folder: str) -> None:
    db.execute("UPDATE nodes SET folder = ? WHERE id = ?", (folder, node))


def latest_node_model(db: sqlite3.Connection, key: int) -> str:
    """Returns the model of the site's node that was heard from last, or an empty string."""
    row = db.execute("SELECT model FROM nodes WHERE site = ? ORDER BY seen DESC", (key,)).fetchone()
    return (row and row[0]) or ""


def id_list(keys: Iterable[int]) -> str:
    """Writes ids for an IN clause, since there may be more of them than a statement can have parameters."""
    return ", ".join(str(int(key)) for key in keys)
