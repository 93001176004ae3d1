"""Stores what people have said of clips. Rows are only appended, and an undo is one more row."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple

from pondear.database.sites import id_list, revise

STANDS = "undoes ISNULL AND NOT EXISTS (SELECT 1 FROM verdicts AS later WHERE later.undoes = verdicts.id)"
# A verdict on a sound that counts at two places has a row for each.
_VERDICTS = f"""SELECT verdicts.id, made, person, chosen, suggested, status, verdicts.model, verdicts.recording,
    channel, verdicts.start, end, node_clip, complete, night_listened_s, recordings.sound,
    coalesce(placings.site, nodes.site) AS at,
    coalesce(placings.start + verdicts.start, CASE WHEN dated AND time - clock_error_s >= first
        AND time - clock_error_s < beyond THEN time - clock_error_s END) AS moment,
    (SELECT json_group_object(label, answer) FROM answers WHERE verdict = verdicts.id) AS answers
    FROM verdicts LEFT JOIN recordings ON recordings.id = verdicts.recording
    LEFT JOIN placings ON placings.sound = recordings.sound
    LEFT JOIN node_clips ON node_clips.id = node_clip LEFT JOIN nodes ON nodes.id = node
    WHERE {STANDS}"""


class Chosen(StrEnum):
    """How a clip came to be asked. Only a RANDOM one is a fair sample."""

    BEST = "best"  # of its species at its site
    DOUBTFUL = "doubtful"
    RANDOM = "random"
    BROWSED = "browsed"
    TEACHING = "teaching"
    SIMILAR = "similar"
    MISSED = "missed"
    EARLIER = "earlier"  # in pondear 0.2.0


class Answer(StrEnum):
    HEARD = "heard"
    RULED_OUT = "ruled out"
    UNSURE = "unsure"


class NewVerdict(NamedTuple):
    """The columns of a new verdict."""

    made: float
    person: str
    chosen: str
    suggested: str | None
    status: str | None
    model: str | None
    recording: int | None
    channel: int | None
    start: float | None
    end: float | None
    node_clip: int | None
    complete: bool


class Verdict(NamedTuple):
    id: int
    made: float | None  # None for one from pondear 0.2.0
    person: str
    chosen: str
    suggested: str | None
    status: str | None  # of the suggested species' presence, before anybody had judged it
    model: str | None
    recording: int | None
    channel: int | None
    start: float | None  # seconds into the recording
    end: float | None
    node_clip: int | None
    complete: bool  # no species is in the clip but those heard
    night_listened_s: float | None  # for one from pondear 0.2.0, which spoke for its whole night
    sound: int | None
    site: int | None  # where and when the sound counts now, if it does
    time: float | None
    heard: frozenset[str]
    ruled_out: frozenset[str]
    unsure: frozenset[str]

    @property
    def stretch(self) -> tuple[int | None, float | None, float | None, int | None]:
        """Returns a key that is equal for verdicts on one clip."""
        return self.sound, self.start, self.end, self.node_clip


class NodeClip(NamedTuple):
    id: int
    site: int | None
    time: float | None  # by the corrected clock; None if it is not known
    label: str
    duration: float
    confidence: float | None


def append(db: sqlite3.Connection, entry: NewVerdict, answers: Mapping[str, Answer]) -> int:
    query = f"INSERT INTO verdicts ({', '.join(entry._fields)}) VALUES ({', '.join('?' * len(entry))})"
    key = int(db.execute(query, entry).lastrowid or 0)
    db.executemany("INSERT INTO answers VALUES (?, ?, ?)", [(key, *each) for each in answers.items()])
    _revise_sites(db, key)
    return key


def append_undo(db: sqlite3.Connection, verdict: int, made: float, person: str) -> None:
    _revise_sites(db, verdict)
    db.execute("INSERT INTO verdicts (made, person, undoes) VALUES (?, ?, ?)", (made, person, verdict))


def _revise_sites(db: sqlite3.Connection, verdict: int) -> None:
    revise(db, {each.site for each in _read(db, "verdicts.id = ?", verdict) if each.site})


def standing(db: sqlite3.Connection) -> list[Verdict]:
    """Lists the verdicts that have not been undone, oldest first, each once."""
    return list({verdict.id: verdict for verdict in _read(db, "1")}.values())


def dated_at(
    db: sqlite3.Connection, sites: Iterable[int], start: float = float("-inf"), end: float = float("inf")
) -> list[Verdict]:
    """Lists the standing verdicts on sounds at these sites within a span of time, once for each place."""
    return _read(db, f"at IN ({id_list(sites)}) AND moment >= ? AND moment < ?", start, end)


def on_stretch(
    db: sqlite3.Connection,
    recording: int | None,
    start: float | None,
    end: float | None,
    node_clip: int | None,
) -> list[Verdict]:
    """Lists the standing verdicts on one clip, in any version of its recording."""
    if node_clip is not None:
        return _read(db, "node_clip = ?", node_clip)
    versions = "SELECT id FROM recordings WHERE sound = (SELECT sound FROM recordings WHERE id = ?)"
    condition = f"verdicts.recording IN ({versions}) AND verdicts.start = ? AND end = ?"
    return _read(db, condition, recording, start, end)


def standing_verdict(db: sqlite3.Connection, key: int | None = None) -> Verdict | None:
    """Finds the verdict with this id, or else the latest, unless it has been undone."""
    latest = f"SELECT id FROM verdicts WHERE {STANDS} ORDER BY id DESC LIMIT 1"
    return next(iter(_read(db, f"verdicts.id = coalesce(?, ({latest}))", key)), None)


def last_verdict_by(db: sqlite3.Connection, person: str) -> list[Verdict]:
    """Finds a person's latest standing verdict, if there is one. Those from pondear 0.2.0 are nobody's."""
    latest = (
        f"SELECT id FROM verdicts WHERE person = ? AND made NOTNULL AND {STANDS} ORDER BY id DESC LIMIT 1"
    )
    return _read(db, f"verdicts.id = ({latest})", person)[:1]


def heard_labels(db: sqlite3.Connection) -> set[str]:
    """Returns the species that a person has heard in a sound that counts."""
    query = f"""SELECT DISTINCT label FROM answers JOIN verdicts ON verdicts.id = verdict
        WHERE answer = 'heard' AND {STANDS} AND (node_clip NOTNULL OR EXISTS (
            SELECT 1 FROM recordings JOIN placings USING (sound) WHERE recordings.id = verdicts.recording))"""
    return {label for (label,) in db.execute(query)}


def _read(db: sqlite3.Connection, condition: str, *values: object) -> list[Verdict]:
    found = []
    for *columns, said in db.execute(f"{_VERDICTS} AND {condition} ORDER BY verdicts.id, at, moment", values):
        answers = json.loads(said).items()
        groups = (frozenset(label for label, answer in answers if answer == kind) for kind in Answer)
        found.append(Verdict._make((*columns, *groups)))
    return found


_NODE_CLIPS = """SELECT node_clips.id, site, CASE WHEN dated THEN time - clock_error_s END, label, duration, confidence
    FROM nodes JOIN node_clips ON node = nodes.id"""


def node_clips(db: sqlite3.Connection, site: int, label: str, start: float, end: float) -> list[NodeClip]:
    """Lists the clips of a species that a site's nodes kept within a span of time, best first."""
    query = f"""{_NODE_CLIPS} WHERE site = ?1 AND label = ?2 AND dated AND audio NOTNULL
        AND time >= max(?3, first) + clock_error_s AND time < min(?4, beyond) + clock_error_s
        ORDER BY confidence DESC, time"""
    return list(map(NodeClip._make, db.execute(query, (site, label, start, end))))


def node_clip(db: sqlite3.Connection, key: int) -> NodeClip | None:
    row = db.execute(f"{_NODE_CLIPS} WHERE node_clips.id = ?", (key,)).fetchone()
    return NodeClip(*row) if row else None


def node_clip_audio(db: sqlite3.Connection, key: int) -> bytes | None:
    audio: bytes | None = db.execute("SELECT audio FROM node_clips WHERE id = ?", (key,)).fetchone()[0]
    return audio
