"""Copies the database while the gateway runs. A plain copy would miss what is still in its write-ahead log."""

import logging
import sqlite3
from contextlib import closing
from datetime import date
from glob import escape
from itertools import chain, count
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.outputs import Outputs

log = logging.getLogger(__name__)

KEEP = 7
_DATE = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"


def _lacking_records(table: str) -> str:
    """Makes a query for records that only the old copy has. Boots are matched by their numbers, not their ids."""
    return f"""SELECT 1 FROM old.boots AS theirs WHERE NOT short
        AND (SELECT count(*) FROM old.{table} WHERE boot = theirs.id) > (
            SELECT count(*) FROM main.boots AS ours CROSS JOIN main.{table} ON boot = ours.id
            WHERE NOT ours.short AND ours.number = theirs.number AND sequence < theirs.expected)"""


_UPLINKS = "SELECT packet, time FROM old.uplinks EXCEPT SELECT packet, time FROM main.uplinks"
_COUNTED_VERDICTS = (
    "SELECT 1 WHERE (SELECT count(*) FROM old.verdicts) > (SELECT count(*) FROM main.verdicts)"
)
# Each finds what the `old` copy has and the database lacks, in any format that has the table and its column.
_LACKING = {
    ("uplinks", "packet"): _UPLINKS,
    ("recordings", "fingerprint"): """SELECT fingerprint FROM old.recordings WHERE seconds
        EXCEPT SELECT fingerprint FROM main.recordings""",
    ("verdicts", "heard"): _COUNTED_VERDICTS,
    ("verdicts", "made"): "SELECT id, made FROM old.verdicts EXCEPT SELECT id, made FROM main.verdicts",
    ("node_clips", "audio"): """SELECT label, duration, length(audio) FROM old.node_clips
        EXCEPT SELECT label, duration, length(audio) FROM main.node_clips""",
    ("heartbeats", "boot"): _lacking_records("heartbeats"),
    ("detections", "boot"): _lacking_records("detections"),
}


def back_up(database: Path, folder: Path, keep: int = KEEP, occasion: str = "") -> Path:
    """Writes NAME-DATE.sqlite, or NAME-OCCASION-DATE.sqlite, and deletes all such copies but the latest `keep`.

    A copy is replaced or deleted only if it is this database's own, is unedited, and holds no record that the new
    one lacks. If another file has the name, the new one's ends in -2, or so on. It is checked first, so a damaged
    database never pushes out a sound backup.
    """
    if not database.is_file():
        raise PondearError(f"There is no database {database} to back up.")
    stem = "-".join(filter(None, (database.stem, occasion)))
    kind = f"backup {stem} of {database.resolve()}"
    outputs, endings = Outputs(kind), chain([""], (f"-{number}" for number in count(2)))
    names = (folder / f"{stem}-{date.today()}{end}.sqlite" for end in endings)
    path = next(name for name in names if outputs.is_free(name) and _holds_all(database, name))
    for cut_off in folder.glob(f".[0-9]*.{escape(stem)}-{_DATE}*.sqlite"):  # by a power cut
        cut_off.unlink()
    try:
        with outputs.file(path) as partial:
            _copy(database, partial)
    except sqlite3.DatabaseError as error:
        raise PondearError(
            f"{database} could not be backed up in {folder} ({error}). Earlier backups are kept. "
            "Check that the folder can be written and has room."
        ) from None
    written = {folder / Path(name).name for name in outputs.ledger(folder.resolve()).names(kind)}
    earlier = sorted(filter(Path.is_file, written - {path}), key=lambda old: old.stem, reverse=True)
    for old in filter(outputs.may_replace, earlier[keep - 1 :]):
        if _holds_all(path, old):
            old.unlink()
    return path


def _holds_all(database: Path, old: Path) -> bool:
    """Tells whether a database has every record of an older copy, and logs a warning if it may not."""
    if not old.exists():
        return True
    try:
        with closing(sqlite3.connect(database, timeout=10)) as db:
            db.execute("ATTACH ? AS old", (str(old),))
            has_column = "SELECT 1 FROM pragma_table_info(?, 'old') WHERE name = ?"
            queries = [
                query for column, query in _LACKING.items() if db.execute(has_column, column).fetchone()
            ]
            if not any(db.execute(query).fetchone() for query in queries):
                return True
        log.warning(f"{old} is kept, since it holds records that the database now lacks.")
    except sqlite3.DatabaseError as error:
        log.warning(f"{old} is kept, since it cannot be compared with the database ({error}).")
    return False


def _copy(database: Path, path: Path) -> None:
    """Copies a database as one file, in whatever format it has."""
    with closing(sqlite3.connect(database, timeout=10)) as source, closing(sqlite3.connect(path)) as copy:
        copy.execute("PRAGMA journal_mode = OFF")
        source.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")
        (finding,) = copy.execute("PRAGMA quick_check(1)").fetchone()
    if finding != "ok":
        raise PondearError(
            f"{database} is damaged ({' '.join(finding.split())}), so it was not backed up. "
            f"Stop the gateway, and put the latest backup from {path.parent} in its place."
        )
