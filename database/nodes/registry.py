"""Finds, adds and removes nodes, and moves a boot from one to another. A node's address is what identifies it."""

import sqlite3

from pondear.database.intake import Intake

LOG = "log"  # the link of a node that is known only from its log
_BOOT_TABLES = ("detections", "heartbeats", "gaps", "node_clips")


def radio_address(eui: str) -> str:
    return f"EUI {eui}"


def node_at(db: sqlite3.Connection, address: str) -> int | None:
    row = db.execute("SELECT id FROM nodes WHERE address = ?", (address,)).fetchone()
    return int(row[0]) if row else None


def node_named(db: sqlite3.Connection, name: str) -> sqlite3.Row | None:
    """Finds the id, address and link of the node with this address or, in any letter case, this name."""
    query = """SELECT id, address, link FROM nodes WHERE name = ?1 COLLATE NOCASE OR address = ?1
        ORDER BY address != ?1, name != ?1"""
    row: sqlite3.Row | None = db.execute(query, (name,)).fetchone()
    return row


def name_of(db: sqlite3.Connection, node: int) -> str:
    return str(db.execute("SELECT name FROM nodes WHERE id = ?", (node,)).fetchone()[0])


def address_of(db: sqlite3.Connection, node: int) -> str:
    return str(db.execute("SELECT address FROM nodes WHERE id = ?", (node,)).fetchone()[0])


def logged_node(db: sqlite3.Connection, address: str, name: str) -> int:
    """Finds or adds the node at an address, for a log. If another node has the name, the address is added to it."""
    if node := node_at(db, address):
        return node
    added = "INSERT INTO nodes (address, name, link, model, seen) VALUES (?, ?, ?, '', 0) RETURNING id"
    unique = f"{name} ({address})" if node_named(db, name) else name
    return int(db.execute(added, (address, unique, LOG)).fetchone()[0])


def move_boot(db: sqlite3.Connection, intake: Intake, boot: int, node: int) -> None:
    """Gives a logged boot and its records to another node."""
    (old,) = db.execute("SELECT node FROM boots WHERE id = ?", (boot,)).fetchone()
    if (
        old == node
        or not db.execute("UPDATE OR IGNORE boots SET node = ? WHERE id = ?", (node, boot)).rowcount
    ):
        return
    for table in _BOOT_TABLES:
        db.execute(f"UPDATE {table} SET node = ? WHERE boot = ?", (node, boot))
    intake.count_again(node)
    _remove_if_empty(db, intake, old, heir=node)


def merge_logged_node(db: sqlite3.Connection, intake: Intake, address: str, node: int) -> None:
    """Gives a node all that was imported under another address, which only logs have used."""
    query = "SELECT boots.id FROM boots JOIN nodes ON nodes.id = node WHERE address = ? AND link = ?"
    for (boot,) in db.execute(query, (address, LOG)).fetchall():
        move_boot(db, intake, boot, node)
        carried = "UPDATE OR REPLACE carriers SET address = ? WHERE address = ? AND boot = ?"
        db.execute(carried, (address_of(db, node), address, boot))


def remove_boot(db: sqlite3.Connection, intake: Intake, boot: int) -> None:
    """Withdraws a logged boot. A clip that has a verdict stays for it, and counts nowhere until the boot is back."""
    (node,) = db.execute("DELETE FROM boots WHERE id = ? RETURNING node", (boot,)).fetchone()
    judged = "id IN (SELECT node_clip FROM verdicts)"
    db.execute(f"UPDATE node_clips SET boot = NULL, node = 0 WHERE boot = ? AND {judged}", (boot,))
    for table in (*_BOOT_TABLES, "imported", "carriers"):
        db.execute(f"DELETE FROM {table} WHERE boot = ?", (boot,))
    _remove_if_empty(db, intake, node, heir=0)


def _remove_if_empty(db: sqlite3.Connection, intake: Intake, node: int, heir: int) -> None:
    """Removes a node that was known only from logs, once it has no boot. Clips with no boot go to its `heir`."""
    intake.count_again(node)
    empty = (
        "DELETE FROM nodes WHERE id = ?1 AND link = ?2 AND NOT EXISTS (SELECT 1 FROM boots WHERE node = ?1)"
    )
    if db.execute(empty, (node, LOG)).rowcount:
        intake.forget_deployments()
        db.execute("UPDATE node_clips SET node = ? WHERE node = ?", (heir, node))
