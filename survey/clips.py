"""Finds the clips that a person can hear and judge: stretches of recordings, and what nodes have kept."""

import hashlib
import re
import sqlite3
from pathlib import Path
from typing import NamedTuple

from pondear.database import recordings, sites, verdicts
from pondear.database.detections import detections_at
from pondear.database.models import classes_of
from pondear.database.nights import night_of, span
from pondear.database.totals.reading import evidence_at
from pondear.database.verdicts import NodeClip, Verdict
from pondear.survey.findings import judged_clips
from pondear.survey.presence import CLIPS_OFFERED, Presence

_KEY = re.compile(r"r(\d{1,15})-(\d{1,15})-(\d{1,15})|n(\d{1,15})", re.ASCII)
_TICKS = 10_000  # a second, in a key; detections are stored as finely
_INSTANT_S = 0.001


class Clip(NamedTuple):
    key: str  # names the stretch, wherever its recording lies
    site_id: int | None  # the place and the time are None where it counts nowhere, or has no date
    site: str
    night: int | None
    time: float | None
    suggested: str | None  # the species that it is asked about
    confidence: float | None
    file: Path | None  # where the recording was last seen; another card may be there now
    start: float  # seconds into the file; 0 for a node's clip
    end: float
    recording: int | None = None
    content: str | None = None  # the recording's `content_id`
    channel: int | None = None
    node_clip: int | None = None


def random_rank(site: str, night: int, label: str) -> bytes:
    """Returns a presence's place in a fixed random order, so that a fair sample can be cut before it is asked for."""
    return hashlib.blake2b(f"{site}/{night}/{label}".encode(), digest_size=8).digest()


def evidence(db: sqlite3.Connection, presence: Presence, most: int = CLIPS_OFFERED) -> list[Clip]:
    """Lists a presence's best clips, from separate minutes, and then any others in which a person named its species."""
    clips = strongest(db, presence, most)
    site, label = sites.site(db, presence.site_id), presence.label
    said = verdicts.dated_at(db, [site.id], *span(presence.night, presence.night, site.zone))
    for judged in judged_clips(said):
        times = (clip.time for clip in clips if clip.time is not None)
        is_offered = any(abs(time - judged.time) < _INSTANT_S for time in times)
        if label in judged.finding.named and not is_offered and (clip := clip_judged(db, judged.verdicts[0])):
            clips.append(_with_confidence(db, clip._replace(suggested=label)))
    return clips


def strongest(db: sqlite3.Connection, presence: Presence, most: int = CLIPS_OFFERED) -> list[Clip]:
    """Lists the best detection of each of the strongest minutes on cards, and then the clips that nodes kept."""
    site, night, label = sites.site(db, presence.site_id), presence.night, presence.label
    found = evidence_at(db, site.id, classes_of(db, label), night, night).get((night, label))
    clips = []
    for minute in found.strongest()[:most] if found and site.has_cards else ():
        then = detections_at(db, site.id, minute.time - _INSTANT_S, minute.time + _INSTANT_S, label)
        best = max(then, key=lambda each: (each.recording is not None, each.confidence or 0), default=None)
        if best and best.recording and best.start is not None and best.end is not None:
            clip = clip_of(db, best.recording, best.start, best.end, label, best.confidence, site.id, night)
            clips.append(clip)
    kept = verdicts.node_clips(db, site.id, label, *span(night, night, site.zone)) if site.has_nodes else []
    return [*clips, *(_node_clip(db, each) for each in kept)][:most]


def clip_of(
    db: sqlite3.Connection,
    recording: int,
    start: float,
    end: float,
    suggested: str | None = None,
    confidence: float | None = None,
    site: int | None = None,
    night: int | None = None,
) -> Clip:
    """Makes a clip of any stretch of a recording. If that counts at several places, `site` and `night` choose one."""
    start, end, clips = round(start, 4), round(end, 4), []
    for place in recordings.locate(db, recording):
        key = f"r{place.sound}-{round(start * _TICKS)}-{round(end * _TICKS)}"
        when = _place(db, place.site, None if place.start is None else place.start + start)
        file = Path(place.path) if place.path else None
        source = place.recording, place.content, place.channel
        clips.append(Clip(key, *when, suggested, confidence, file, start, end, *source))
    return max(clips, key=lambda clip: (clip.site_id == site, clip.night == night))


def _place(
    db: sqlite3.Connection, key: int | None, time: float | None
) -> tuple[int | None, str, int | None, float | None]:
    if key is None:
        return None, "", None, None
    site = sites.site(db, key)
    return key, site.name, None if time is None else night_of(time, site.zone), time


def _node_clip(db: sqlite3.Connection, kept: NodeClip) -> Clip:
    key, when = f"n{kept.id}", _place(db, kept.site, kept.time)
    return Clip(key, *when, kept.label, kept.confidence, None, 0.0, kept.duration, node_clip=kept.id)


def clip_by_key(db: sqlite3.Connection, key: str, suggested: str | None = None) -> Clip | None:
    """Finds the clip of a key, or None if there is none such."""
    parts = _KEY.fullmatch(key)
    if parts and parts[4]:
        kept = verdicts.node_clip(db, int(parts[4]))
        return kept and _node_clip(db, kept)._replace(suggested=suggested or kept.label)
    if not parts or int(parts[2]) > int(parts[3]) or not recordings.locate(db, int(parts[1])):
        return None
    start, end = int(parts[2]) / _TICKS, int(parts[3]) / _TICKS
    return _with_confidence(db, clip_of(db, int(parts[1]), start, end, suggested))


def clip_judged(db: sqlite3.Connection, verdict: Verdict) -> Clip | None:
    """Finds the clip that a verdict is on, where it lies now."""
    if verdict.recording is None or verdict.start is None or verdict.end is None:
        return clip_by_key(db, f"n{verdict.node_clip}", verdict.suggested)
    site, _, night, _ = _place(db, verdict.site, verdict.time)
    clip = clip_of(db, verdict.recording, verdict.start, verdict.end, verdict.suggested, None, site, night)
    return _with_confidence(db, clip)


def _with_confidence(db: sqlite3.Connection, clip: Clip) -> Clip:
    """Fills in the confidence of the suggested species, if it was detected in a recording's clip."""
    if clip.site_id is None or clip.time is None or clip.suggested is None or clip.recording is None:
        return clip
    then = detections_at(db, clip.site_id, clip.time - _INSTANT_S, clip.time + _INSTANT_S, clip.suggested)
    own = (each.confidence for each in then if each.recording == clip.recording)
    return clip._replace(confidence=next(own, None))
