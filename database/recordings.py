"""Stores the recordings from cards: what they are, where their files were last seen, and where they count.

A recording is one content of bytes, which several files may have. Recordings that hold the same audio, such as a WAV
and its FLAC, are versions of one sound. A placing is the site and the time at which a sound counts.
"""

import os
import sqlite3
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

_SLACK_S = 5  # by which one recorder's files may overlap


class StoredRecording(NamedTuple):
    id: int
    fingerprint: str
    content: str  # its `content_id`, which clips carry
    sound: int  # equal for versions of one recording; 0 until the new ones have been compared with the rest
    suffix: str  # of the file that it was read from, in lower case
    size: int
    seconds: float
    header: str | None  # JSON; None if it was last read by pondear 0.2.0


class File(NamedTuple):
    id: int
    path: str
    recording: int
    folder: str  # the path of the folder that names its site
    clock: str | None  # what pondear 0.2.0 made of its time
    problem: str | None

    @property
    def name(self) -> str:
        return self.path.replace("\\", "/").rpartition("/")[2]

    @property
    def directory(self) -> str:
        return self.path[: -len(self.name) - 1]


class Placing(NamedTuple):
    """Where and when a sound counts, and by which of its recordings and classifications."""

    site: int
    start: float | None
    seconds: float  # that have clock times
    recording: int
    sound: int
    classification: int
    path: str
    problem: str | None  # why it has no start
    recorder: str


class Placed(NamedTuple):
    """When a recording counts at its site, and what its header says."""

    site: int
    start: float | None
    make: str
    recorder: str  # the maker's name for it
    temperature: float | None  # degrees Celsius


class Undated(NamedTuple):
    """A recording that has no start. These are the columns of undated.csv."""

    site: str
    file: str
    problem: str
    minutes: float
    detections: int


class CardTotals(NamedTuple):
    files: int
    seconds: float
    first: float | None  # None if no file is dated
    last: float | None


class Located(NamedTuple):
    """A recording as a clip needs it. The place is None if it counts nowhere."""

    recording: int  # the version of the sound that counts
    sound: int
    content: str
    channel: int | None
    path: str | None
    site: int | None
    start: float | None


def recordings(db: sqlite3.Connection) -> dict[int, StoredRecording]:
    query = (
        "SELECT id, fingerprint, content, coalesce(sound, 0), suffix, bytes, seconds, header FROM recordings"
    )
    return {row[0]: StoredRecording(*row) for row in db.execute(query)}


def save_recording(db: sqlite3.Connection, new: StoredRecording, sketch: bytes) -> int:
    """Stores a recording that has just been read, and returns its id. A known one keeps its id and its sound."""
    row = db.execute(
        """INSERT INTO recordings (fingerprint, content, suffix, bytes, seconds, header, sketch)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE
        SET suffix = ?3, bytes = ?4, seconds = ?5, header = ?6, sketch = ?7 RETURNING id""",
        (new.fingerprint, new.content, new.suffix, new.size, new.seconds, new.header, sketch),
    ).fetchall()
    return int(row[0][0])


def sketch_of(db: sqlite3.Connection, recording: int) -> bytes:
    return db.execute("SELECT sketch FROM recordings WHERE id = ?", (recording,)).fetchone()[0] or b""


def set_sounds(db: sqlite3.Connection, sounds: dict[int, int]) -> None:
    db.executemany("UPDATE recordings SET sound = ?2 WHERE id = ?1", sounds.items())


def files(db: sqlite3.Connection) -> list[File]:
    """Returns the files, in the order in which they were first seen."""
    rows = db.execute("SELECT id, path, recording, folder, clock, problem FROM files ORDER BY id")
    folders = cache(os.fsdecode)
    return [
        File(key, os.fsdecode(path), recording, folders(folder), clock, problem)
        for key, path, recording, folder, clock, problem in rows
    ]


def has_files(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM files").fetchone())


def save_file(db: sqlite3.Connection, path: str, recording: int, folder: str) -> None:
    db.execute(
        """INSERT INTO files (path, recording, folder) VALUES (?1, ?2, ?3)
        ON CONFLICT DO UPDATE SET folder = ?3 WHERE folder != ?3""",
        (os.fsencode(path), recording, os.fsencode(folder)),
    )


def remove_files(db: sqlite3.Connection, gone: Iterable[File]) -> None:
    db.executemany("DELETE FROM files WHERE id = ?", [(file.id,) for file in gone])


def empty_folders(db: sqlite3.Connection) -> list[str]:
    return [os.fsdecode(path) for (path,) in db.execute("SELECT path FROM empty_folders")]


def set_empty_folders(db: sqlite3.Connection, paths: Iterable[str]) -> None:
    db.execute("DELETE FROM empty_folders")
    db.executemany("INSERT OR IGNORE INTO empty_folders VALUES (?)", [(os.fsencode(path),) for path in paths])


def placed(db: sqlite3.Connection) -> list[Placed]:
    """Lists the recordings that count, in order of site and start."""
    query = """SELECT site, start, coalesce(json_extract(header, '$.make'), ''),
        coalesce(json_extract(header, '$.model'), ''), json_extract(header, '$.temperature')
        FROM placings JOIN recordings ON recordings.id = recording ORDER BY site, start"""
    return list(map(Placed._make, db.execute(query)))


def undated(db: sqlite3.Connection) -> list[Undated]:
    query = """SELECT name, path, problem, seconds,
        (SELECT count(*) FROM recording_detections WHERE classification = placings.classification)
        FROM sites CROSS JOIN placings ON site = sites.id WHERE start ISNULL ORDER BY name, path"""
    return [
        Undated(site, os.fsdecode(path), problem, round(seconds / 60, 3), detections)
        for site, path, problem, seconds, detections in db.execute(query)
    ]


def overlapping_sites(db: sqlite3.Connection) -> list[str]:
    """Names the sites at which two recordings run at once for longer than one recorder's files may."""
    query = f"""SELECT DISTINCT name FROM sites JOIN (
            SELECT site, start, lag(start + seconds) OVER (PARTITION BY site ORDER BY start) AS reach
            FROM placings WHERE start NOTNULL
        ) ON sites.id = site WHERE start < reach - {_SLACK_S} ORDER BY 1"""
    return [name for (name,) in db.execute(query)]


def card_totals(db: sqlite3.Connection) -> dict[int, CardTotals]:
    """Sums up the recordings of each site, by its id."""
    query = "SELECT site, count(*), total(seconds), min(start), max(start) FROM placings GROUP BY site"
    return {site: CardTotals(*totals) for site, *totals in db.execute(query)}


def locate(db: sqlite3.Connection, recording: int) -> list[Located]:
    """Lists each place at which a recording's sound counts, or one entry with no place. An unknown id gives none."""
    rows = db.execute(
        """SELECT counted.id, asked.sound, counted.content, nullif(channel, 0), path, site, start
        FROM recordings AS asked LEFT JOIN placings USING (sound)
        JOIN recordings AS counted ON counted.id = coalesce(placings.recording, asked.id)
        LEFT JOIN classifications ON classifications.id = classification LEFT JOIN analyses ON analyses.id = analysis
        WHERE asked.id = ? ORDER BY site, start""",
        (recording,),
    )
    return [Located._make((*row[:4], row[4] and os.fsdecode(row[4]), *row[5:])) for row in rows]


def versions_of(db: sqlite3.Connection, recording: int) -> list[tuple[str, str | None]]:
    """Lists the `content_id` of each version of a recording's sound, with each path at which it was seen."""
    rows = db.execute(
        """SELECT content, path FROM recordings LEFT JOIN files ON recording = recordings.id
        WHERE sound = (SELECT sound FROM recordings WHERE id = ?1) ORDER BY recordings.id != ?1, files.id""",
        (recording,),
    )
    return [(content, path and os.fsdecode(path)) for content, path in rows]


def sketch_openings(db: sqlite3.Connection) -> dict[int, bytes | None]:
    """Returns the first few samples of each recording's sketch."""
    return dict(db.execute("SELECT id, substr(sketch, 1, 32) FROM recordings").fetchall())


def card_folders(db: sqlite3.Connection) -> list[str]:
    """Lists the sites' folders in which files were seen. One from pondear 0.2.0 has only its name."""
    return [os.fsdecode(folder) for (folder,) in db.execute("SELECT DISTINCT folder FROM files")]
