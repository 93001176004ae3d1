"""Remembers how far frames have shown each Pi's own clock to be out, for the runs that have no frame to show it."""

import json
import sqlite3

from pondear.database.intake import Intake
from pondear.database.nodes.clocks import AGREEMENT_S
from pondear.database.nodes.registry import address_of
from pondear.database.settings import save_setting, setting

UNCHECKED = 0.0  # as the `error_s` of a Pi's boot: it has its own clock's times, which frames may yet correct


def save_error(db: sqlite3.Connection, node: int, time: float, error_s: float) -> None:
    """Notes how far a node's clock was ahead when it showed `time`."""
    save_setting(db, _setting_name(db, node), json.dumps(_errors(db, node) | {str(round(time)): error_s}))


def nearest_error_s(db: sqlite3.Connection, node: int, time: float) -> float | None:
    """Returns the error that was found nearest to when a node's clock showed `time`, if any was."""
    errors = _errors(db, node)
    return errors[min(errors, key=lambda at: abs(int(at) - time))] if errors else None


def correct_unchecked(db: sqlite3.Connection, intake: Intake) -> dict[int, int]:
    """Corrects the boots that were imported before their clock's error was found. Returns the node of each."""
    corrected = {}
    query = f"SELECT id, node, latest FROM boots WHERE error_s = {UNCHECKED}"
    for boot, node, latest in db.execute(query).fetchall():
        if (error_s := nearest_error_s(db, node, latest)) is None:
            continue
        db.execute("UPDATE boots SET latest = latest - ?, error_s = NULL WHERE id = ?", (error_s, boot))
        for table in ("detections", "heartbeats"):
            db.execute(f"UPDATE {table} SET time = time - ? WHERE boot = ? AND dated", (error_s, boot))
        if abs(error_s) > AGREEMENT_S:  # then they were matched with other detections' records
            db.execute("UPDATE imported SET replaced = 0 WHERE boot = ?", (boot,))
        intake.count_again(node)
        corrected[boot] = node
    return corrected


def _setting_name(db: sqlite3.Connection, node: int) -> str:
    return f"clock errors {address_of(db, node)}"


def _errors(db: sqlite3.Connection, node: int) -> dict[str, float]:
    return dict(json.loads(setting(db, _setting_name(db, node)) or "{}"))
