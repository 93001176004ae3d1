"""Finds the clips that nodes kept, and stores those that were fetched from a Pi."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from pondear.database.sites import id_list, revise
from pondear.database.verdicts import STANDS

_KEPT = "FROM nodes JOIN node_clips ON node = nodes.id WHERE audio NOTNULL"


def sites_with_node_clips(db: sqlite3.Connection) -> set[int]:
    query = "SELECT site FROM nodes WHERE EXISTS (SELECT 1 FROM node_clips WHERE node = nodes.id AND audio NOTNULL)"
    return {site for (site,) in db.execute(query)}


def node_clips_at(db: sqlite3.Connection, site: int) -> list[tuple[float, str]]:
    """Lists the time and the label of each dated clip that a site's nodes kept."""
    query = f"SELECT time - clock_error_s, label {_KEPT} AND site = ? AND dated"
    return db.execute(query, (site,)).fetchall()


def unjudged_node_clips(db: sqlite3.Connection, sites: Iterable[int]) -> list[tuple[int, str]]:
    """Lists the id and the label of each clip that has no verdict on its species, the most confident first."""
    query = f"""SELECT node_clips.id, label {_KEPT} AND site IN ({id_list(sites)}) AND (node_clips.id, label) NOT IN (
            SELECT node_clip, label FROM verdicts JOIN answers ON verdict = verdicts.id
            WHERE node_clip NOTNULL AND {STANDS})
        ORDER BY confidence DESC, time"""
    return db.execute(query).fetchall()


class NodeClipKey(NamedTuple):
    """What tells one clip of a Pi from another. It keeps at most one of a species in a minute."""

    node: int
    time: float
    dated: bool
    label: str


_SAME = "node = ?1 AND time BETWEEN ?2 - 0.5 AND ?2 + 0.5 AND dated = ?3 AND label = ?4"


def stored_with_audio(db: sqlite3.Connection, kept: NodeClipKey) -> int | None:
    row = db.execute(f"SELECT id FROM node_clips WHERE {_SAME} AND audio NOTNULL", kept).fetchone()
    return row[0] if row else None


def store(db: sqlite3.Connection, kept: NodeClipKey, duration: float, confidence: float, audio: bytes) -> int:
    """Adds a clip, or gives its audio to the row that a verdict from version 2 is on. Returns its id."""
    values = (*kept, duration, confidence, audio)
    update = f"UPDATE node_clips SET duration = ?5, confidence = ?6, audio = ?7 WHERE {_SAME} RETURNING id"
    insert = """INSERT INTO node_clips (node, time, dated, label, duration, confidence, audio)
        VALUES (?, ?, ?, ?, ?, ?, ?)"""
    rows = db.execute(update, values).fetchall() or db.execute(f"{insert} RETURNING id", values).fetchall()
    revise(db, [site for (site,) in db.execute("SELECT site FROM nodes WHERE id = ?", (kept.node,))])
    return int(rows[0][0])
