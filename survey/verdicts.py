"""The evidence that a person should hear for a presence, and what they said of it."""

import os
import sqlite3
from pathlib import Path
from typing import NamedTuple

from pondear.node_runtime.model.file import BACKGROUND
from pondear.survey.effort import effort
from pondear.survey.evidence import evidence_at
from pondear.survey.labels import species
from pondear.survey.nights import span, zone_of


class Clip(NamedTuple):
    """A detection. The fields from `file` on are None for a node's."""

    time: float
    duration: float | None
    confidence: float
    file: Path | None  # where the recording was last seen; another card may be there now
    offset: float | None  # seconds into the file
    content: str | None  # the recording's `content_id`
    channel: int | None


class Verdict(NamedTuple):
    node: int
    label: str  # what the model said
    time: float
    heard: str | None  # what the person heard: that label, another, or None for no species
    listened_s: float  # that night, when the verdict was given


def _classes(db: sqlite3.Connection, label: str) -> dict[int, str]:
    return {kind: name for kind, name in species(db).items() if name == label}


def _detection(db: sqlite3.Connection, node: int, label: str, time: float) -> sqlite3.Row | None:
    row: sqlite3.Row | None = db.execute(
        f"""SELECT duration, confidence, recordings.id AS recording, path, began, content, channel
        FROM detections LEFT JOIN recordings ON recordings.id = -boot
        WHERE detections.node = ? AND class IN ({", ".join(map(str, _classes(db, label)))}) AND time = ?
        ORDER BY confidence DESC""",
        (node, time),
    ).fetchone()
    return row


def strongest(db: sqlite3.Connection, node: int, night: int, label: str, most: int = 3) -> list[Clip]:
    """The best detection of each of the strongest minutes, best first. LoRaWAN counts give none."""
    evidence = evidence_at(db, node, _classes(db, label), night, night).get((night, label))
    clips = []
    for minute in evidence.strongest()[:most] if evidence else ():
        if row := _detection(db, node, label, minute.time):
            duration, confidence, recording, path, began, content, channel = row
            file = Path(os.fsdecode(path)) if recording else None
            offset = round(minute.time - began, 4) if recording else None
            clips.append(Clip(minute.time, duration, confidence, file, offset, content, channel))
    return clips


def save_verdict(
    db: sqlite3.Connection, node: int, night: int, label: str, heard: str | None, time: float | None = None
) -> None:
    """`heard` is `label` for yes, None for no, or another species. `time` is the clip's, or the strongest's."""
    if time is None:
        clips = strongest(db, node, night, label, 1)
        time = clips[0].time if clips else sum(span(night, night, zone_of(db))) / 2
    detection = _detection(db, node, label, time)
    listened_s = sum(effort(db, [node], night, night).get((node, night), ()))
    db.execute(
        "INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?, ?)",
        (node, label, time, None if heard == BACKGROUND else heard, detection and detection[2], listened_s),
    )


def forget_verdicts(
    db: sqlite3.Connection, node: int, night: int, label: str, time: float | None = None
) -> None:
    """Those on this presence, or only the one on the clip at `time`."""
    db.execute(
        "DELETE FROM verdicts WHERE node = ? AND label = ? AND time >= ? AND time < ? AND time = coalesce(?, time)",
        (node, label, *span(night, night, zone_of(db)), time),
    )


def judged_places(db: sqlite3.Connection, node: int, night: int, label: str) -> list[tuple[float, str]]:
    """The offset and the recording's `content_id` of each clip of this presence that has a verdict."""
    rows = db.execute(
        """SELECT time - began, content FROM verdicts JOIN recordings ON recordings.id = recording
        WHERE verdicts.node = ? AND label = ? AND time >= ? AND time < ?""",
        (node, label, *span(night, night, zone_of(db))),
    )
    return [(round(offset, 4), content) for offset, content in rows]


def verdicts(db: sqlite3.Connection, node: int | None = None) -> list[Verdict]:
    condition = "" if node is None else f"WHERE node = {int(node)}"
    return list(
        map(Verdict._make, db.execute(f"SELECT {', '.join(Verdict._fields)} FROM verdicts {condition}"))
    )
