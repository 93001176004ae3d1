"""The copies of microcontrollers' flash that lie in a survey's folders, and the site at which each run counts.

A board keeps its log when it moves to another pond, so a later copy holds the earlier ones' runs too. Copying ends
a run. So each run counts in the folder of the shortest copy that has it.
"""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pondear.database.intake import Intake
from pondear.database.nodes.dating import find_anchors
from pondear.database.nodes.logs import Imported, store_runs
from pondear.database.nodes.registry import logged_node, move_boot, remove_boot
from pondear.database.nodes.staging import Item, stage
from pondear.database.settings import transaction
from pondear.database.sites import set_node_folder


class FlashCopy(NamedTuple):
    digest: str  # of the file
    path: Path
    folder: str  # the name of its site's folder
    board: str
    name: str
    boots: list[int]


def stored_copies(db: sqlite3.Connection) -> list[FlashCopy]:
    rows = db.execute("SELECT digest, path, folder, board, name, boots FROM flash_copies")
    return [
        FlashCopy(digest, Path(os.fsdecode(path)), folder, board, name, json.loads(boots))
        for digest, path, folder, board, name, boots in rows
    ]


def copies_at_sites(db: sqlite3.Connection) -> Counter[int]:
    query = (
        """SELECT site, count(DISTINCT digest) FROM flash_copies JOIN nodes USING (folder) GROUP BY site"""
    )
    return Counter(dict(db.execute(query).fetchall()))


def add_copies(
    db: sqlite3.Connection, copies: list[FlashCopy], new_logs: Iterable[Iterable[Item]], now: float
) -> list[Imported]:
    """Makes these all the survey's copies, and imports the logs of those that are new."""
    staged = stage(db, new_logs)
    with transaction(db):
        shortest = set_copies(db, copies)
        if not staged.runs:
            return []
        find_anchors(db, staged.runs)
        for run in staged.runs:
            run.owner = _node_of(db, shortest[run.key.boot])
        intake = Intake(db)
        results = store_runs(db, intake, staged, now)
        intake.save()
    return results


def set_copies(db: sqlite3.Connection, copies: list[FlashCopy]) -> dict[int, FlashCopy]:
    """Stores the copies, and moves or withdraws runs to suit. Returns the copy in which each boot counts."""
    intake, before = Intake(db), {boot for copy in stored_copies(db) for boot in copy.boots}
    db.execute("DELETE FROM flash_copies")
    db.executemany(
        "INSERT OR REPLACE INTO flash_copies VALUES (?, ?, ?, ?, ?, ?)",
        [(copy.digest, os.fsencode(copy.path), *copy[2:5], json.dumps(copy.boots)) for copy in copies],
    )
    longest_first = sorted(copies, key=lambda copy: (len(copy.boots), copy.folder), reverse=True)
    shortest = {boot: copy for copy in longest_first for boot in copy.boots}
    for boot, number in db.execute("SELECT id, number FROM boots WHERE flash").fetchall():
        if number in shortest:
            move_boot(db, intake, boot, _node_of(db, shortest[number]))
        elif number in before:
            remove_boot(db, intake, boot)
    intake.save()
    return shortest


def _node_of(db: sqlite3.Connection, copy: FlashCopy) -> int:
    """Finds or adds a copy's node. A board is a node of its own in each folder."""
    node = logged_node(db, f"board {copy.board} in {copy.folder}", f"{copy.name} in {copy.folder}")
    set_node_folder(db, node, copy.folder)
    return node
