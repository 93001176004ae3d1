"""Finds the node to which each run of a log belongs.

A run belongs to the node that already has its boot, or else to its last modem's, or else to that of the run after it.
A log that shows none of these belongs to the node of its name.
"""

import sqlite3
from collections.abc import Sequence

from pondear.database.intake import Intake
from pondear.database.nodes.matching import SHORT_DIGITS
from pondear.database.nodes.registry import (
    LOG,
    logged_node,
    merge_logged_node,
    move_boot,
    node_at,
    node_named,
    radio_address,
)
from pondear.database.nodes.staging import LoggedRun, Staged, rows_of
from pondear.node_runtime.errors import PondearError

_MADE_UP_BOOTS = 100_000  # a boot is random, but damage can leave a run's number in its place


def find_owners(db: sqlite3.Connection, intake: Intake, staged: Staged, named: str) -> None:
    """Finds each run's node. `named` is the user's name for the node with which the log ends."""
    names = sorted({log[-1].key.node for log in staged.logs if log} - {""})
    if named and len(names) > 1:
        raise PondearError(
            f"--node names one node, but the logs are of {', '.join(names)}. Give one at a time."
        )
    parts = [(runs, named if is_last else "", is_last) for runs, is_last in staged.runs_by_name()]
    radios: dict[LoggedRun, int | None] = {}
    for runs, given, _ in parts:  # before any run has an owner, since merging removes a node
        radios |= {run: _radio(db, run, given) for run in runs}
        if radio := next(filter(None, map(radios.get, runs)), None):
            # The modem's node takes what was logged before there was a modem.
            merge_logged_node(db, intake, _own_address(runs[0]), radio)
    for runs, given, is_last in parts:
        _set_owners(db, runs, [_known_node(db, intake, run, radios[run]) for run in runs], given, is_last)


def _set_owners(
    db: sqlite3.Connection, runs: Sequence[LoggedRun], known: list[int | None], named: str, is_last: bool
) -> None:
    """Gives each run the node that is `known` for it, or else the named one, or else that of the run after it."""
    name = runs[0].key.node
    if named:
        known = [own or _node_called(db, named) for own in known]
    elif is_last and runs[-1].awaits_modem and not known[-1]:
        raise PondearError(
            f"The modem of {name} had not answered, so its log does not show which LoRaWAN device will send "
            "the same detections. Give the device's name at the network server with --node."
        )
    node = next(filter(None, reversed(known)), None) or _node_by_name(db, runs)
    for run, own in zip(reversed(runs), reversed(known), strict=True):
        node = own or node
        run.owner = run.owner or node  # another log may have had it first


def _radio(db: sqlite3.Connection, run: LoggedRun, named: str) -> int | None:
    """Finds the node of the run's last modem. Until a frame gives it the network server's name, it has the log's."""
    address = radio_address(run.devices[-1]) if run.devices else ""
    if node := node_at(db, address):
        return node
    if run.anchors:
        return run.anchors[0].node
    if not address:
        return None
    name = named or run.key.node or run.devices[-1]
    namesake = node_named(db, name)
    if namesake and named and namesake["link"] != LOG:
        return int(namesake["id"])
    if namesake and (namesake["address"], namesake["link"]) == (name, LOG):
        db.execute("UPDATE nodes SET address = ? WHERE id = ?", (address, namesake["id"]))
    return logged_node(db, address, name)


def _own_address(run: LoggedRun) -> str:
    """Returns the address that a log gives itself. A board's is its serial number, since many share a name."""
    return f"board {run.key.board}" if run.key.board else run.key.node


def _known_node(db: sqlite3.Connection, intake: Intake, run: LoggedRun, radio: int | None) -> int | None:
    """Finds the node under which the run's records have been imported or have come, or else gives its `radio`."""
    boot = db.execute(
        """SELECT boots.id, node, link FROM boots JOIN nodes ON nodes.id = node WHERE NOT short AND number = ?1
        AND (address = ?2 OR number > ?3 OR flash AND ?4) ORDER BY flash != ?4, address != ?2""",
        (run.key.boot, run.key.node, _MADE_UP_BOOTS, bool(run.key.board)),
    ).fetchone()
    # A shorter log may have named only the first modem. If that has never sent, its node may still be needed.
    if boot and radio and len(run.devices) > 1 and boot["link"] != LOG:
        move_boot(db, intake, boot["id"], radio)
        return radio
    return int(boot["node"]) if boot else radio


def _node_called(db: sqlite3.Connection, name: str) -> int:
    row = node_named(db, name)
    return int(row["id"]) if row else logged_node(db, name, name)


def _node_by_name(db: sqlite3.Connection, runs: Sequence[LoggedRun]) -> int:
    name = runs[0].key.node
    if runs[0].key.board:
        return logged_node(db, _own_address(runs[0]), name)
    if not name:
        raise PondearError("Damage has taken the node's name from the log. Give it with --node.")
    if not node_named(db, name) and (radios := _radios_of_first_release(db, runs)):
        raise PondearError(
            f"The log of {name} does not show whether it is one of the LoRaWAN nodes {', '.join(radios)}. "
            f"Give its name there with --node, or --node {name} if it is none."
        )
    return _node_called(db, name)


def _radios_of_first_release(db: sqlite3.Connection, runs: Sequence[LoggedRun]) -> list[str]:
    """Lists the LoRaWAN nodes that a log may be of, if pondear 0.1.0 wrote it. That release logged no modem."""
    ours = rows_of(runs)
    is_later = db.execute(f"SELECT 1 FROM temp.beats WHERE {ours} AND listened_s IS NOT NULL").fetchone()
    if is_later or any(run.frames for run in runs):
        return []
    rows = db.execute(
        f"""SELECT name FROM nodes
        WHERE model IN (SELECT substr(model, 1, {SHORT_DIGITS}) FROM temp.calls WHERE {ours})
        AND EXISTS (SELECT 1 FROM heartbeats WHERE node = nodes.id AND listened_s IS NULL) ORDER BY name LIMIT 50"""
    )
    return [name for (name,) in rows]
