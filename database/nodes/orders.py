"""The model that each node was last sent, and how far it has got. gateway/updates.py delivers it."""

import sqlite3
from typing import NamedTuple

WAITING, INSTALLED, REFUSED = "waiting", "installed", "refused"


class NodeLink(NamedTuple):
    id: int
    address: str
    name: str
    link: str


class Credentials(NamedTuple):
    """What proves one order to one node. The owner's keys are not stored."""

    secret: bytes  # for a node with a shared key; empty if the owner has none
    signed_secret: bytes = b""  # for a node with a public key, which also needs the signature
    signature: bytes = b""


class Order(NamedTuple):
    node: int
    address: str
    serial: int
    model: str
    state: str
    detail: str
    credentials: Credentials


def node_links(db: sqlite3.Connection) -> list[NodeLink]:
    query = "SELECT id, address, name, link FROM nodes ORDER BY name COLLATE NOCASE"
    return list(map(NodeLink._make, db.execute(query)))


def next_serial(db: sqlite3.Connection, node: int) -> int:
    """Returns the lowest serial number above all that the gateway has sent the node, or heard of from it."""
    query = "SELECT max(serial, node_serial) + 1 FROM orders WHERE node = ?"
    return next((int(serial) for (serial,) in db.execute(query, (node,))), 0)


def add_model_file(db: sqlite3.Connection, model: str, content: bytes) -> None:
    db.execute("INSERT OR IGNORE INTO model_files VALUES (?, ?)", (model, content))


def model_file(db: sqlite3.Connection, model: str) -> bytes:
    return bytes(db.execute("SELECT content FROM model_files WHERE model = ?", (model,)).fetchone()[0])


def add_order(
    db: sqlite3.Connection, node: int, serial: int, model: str, credentials: Credentials, now: float
) -> None:
    """Stores an order in place of the node's earlier one, and drops the files that no order needs."""
    db.execute(
        """INSERT OR REPLACE INTO orders (node, serial, model, ordered, state, detail, node_serial,
        secret, signed_secret, signature)
        VALUES (?, ?, ?, ?, ?, '', 0, ?, ?, ?)""",
        (node, serial, model, now, WAITING, *credentials),
    )
    db.execute("DELETE FROM model_files WHERE model NOT IN (SELECT model FROM orders)")


def orders(db: sqlite3.Connection, address: str | None = None) -> list[Order]:
    """Returns all the orders, or that of one node."""
    query = """SELECT node, address, serial, orders.model, state, detail, secret, signed_secret, signature
        FROM orders JOIN nodes ON nodes.id = node"""
    rows = db.execute(query) if address is None else db.execute(f"{query} WHERE address = ?", (address,))
    return [Order._make((*row[:6], Credentials(*row[6:]))) for row in rows]


def set_state(db: sqlite3.Connection, order: Order, state: str, detail: str, node_serial: int = 0) -> None:
    if (state, detail) != (order.state, order.detail):
        query = "UPDATE orders SET state = ?, detail = ?, node_serial = ? WHERE node = ? AND serial = ?"
        db.execute(query, (state, detail, min(node_serial, 1 << 62), order.node, order.serial))
