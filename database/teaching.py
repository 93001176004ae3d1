"""Reads what teaching needs: the recordings that have stored features, and how many verdicts there are."""

import sqlite3
from typing import NamedTuple

from pondear.database.settings import setting
from pondear.database.verdicts import STANDS


class Analysed(NamedTuple):
    """A recording that counts at a site and has features."""

    analysis: int
    recording: int
    sound: int
    seconds: float
    site: int
    start: float | None


def analysed_recordings(db: sqlite3.Connection, front_end: str) -> list[Analysed]:
    """Returns each recording that has features from this front end, once, in the order of their analyses."""
    query = """SELECT kept.id, placings.recording, placings.sound, recordings.seconds, min(site), start
        FROM placings JOIN recordings ON recordings.id = placings.recording
        JOIN classifications ON classifications.id = classification
        JOIN analyses AS shown ON shown.id = classifications.analysis
        JOIN analyses AS kept ON kept.recording = shown.recording AND kept.channel = shown.channel
        WHERE kept.front_end = ? GROUP BY kept.id ORDER BY kept.id"""
    return list(map(Analysed._make, db.execute(query, (front_end,))))


def placings_mark(db: sqlite3.Connection) -> tuple[float, ...]:
    """Returns a few numbers that change whenever a recording is added, moved or withdrawn."""
    query = "SELECT count(*), total(site * recording), total(start), total(classification) FROM placings"
    return tuple(db.execute(query).fetchone())


def count_verdicts(db: sqlite3.Connection) -> int:
    """Counts the clips that have been judged while the present model was shown."""
    clips = f"SELECT DISTINCT recording, start FROM verdicts WHERE model = ? AND {STANDS}"
    return int(db.execute(f"SELECT count(*) FROM ({clips})", (setting(db, "model"),)).fetchone()[0])
