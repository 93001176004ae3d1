"""Cuts the evidence for presences while their cards are mounted, since most are not when it is reviewed."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from pondear.node_runtime.clip_tag import CLIPS_MARKER, folder_name
from pondear.node_runtime.errors import PondearError, last_words
from pondear.recordings.audio.provenance import content_id
from pondear.recordings.results.clips import cut_clip
from pondear.survey.presence import Presence, Status
from pondear.survey.verdicts import Clip, strongest

EVIDENCE = "evidence"  # in the survey's folder
A_PRESENCE = 3  # clips that a person is offered
_SECONDS_A_SPARE = 600  # listened, for each clip beyond those that a review needs
_FEWEST_SPARES = 30
_THREADS = 4  # cutting mostly waits for the card and the disk


class CardMissing(PondearError):
    """A clip has not been cut, and its recording is not where it was."""


def evidence_path(folder: Path, presence: Presence, clip: Clip) -> Path:
    """Its name has no clock time, which a change of zone would move."""
    parts = (
        folder_name(presence.site[:16]),
        folder_name(clip.file.stem[:32]) if clip.file else "",
        f"channel{clip.channel}" if clip.channel else "",
    )
    name = "_".join(filter(None, parts)) + name_ending(clip.offset or 0, clip.content or "")
    return folder / EVIDENCE / folder_name(presence.label) / name


def name_ending(offset: float, content: str) -> str:
    """The part of a clip's name that stays when its site or its recording is renamed."""
    return f"_{offset:.2f}s_{content[:8]}.wav"


def _is_mounted(file: Path | None, content: str | None) -> bool:
    """Another card may lie at the same path, with files of the same names."""
    try:
        return file is not None and content_id(file) == content
    except OSError:
        return False


def evidence_clip(folder: Path, presence: Presence, clip: Clip) -> Path:
    """The clip's file, which is cut now if it has not been."""
    path = evidence_path(folder, presence, clip)
    if path.is_file():
        return path
    if not (clip.file and _is_mounted(clip.file, clip.content)):
        state = (
            "another recording has that name now" if clip.file and clip.file.exists() else "it is not there"
        )
        raise CardMissing(
            f"This clip is in {clip.file}, from {presence.site}, and {state}. Mount that card there again, or "
            "run `pondear survey` on it where it is now."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    (folder / EVIDENCE / CLIPS_MARKER).touch()
    start = clip.offset or 0
    cut_clip(clip.file, start, start + (clip.duration or 0), path, channel=clip.channel, site=presence.site)
    return path


def _wanted(db: sqlite3.Connection, rows: Iterable[Presence]) -> Iterator[tuple[Presence, Clip]]:
    """The best clip of each presence to check, and of each species at each site, and then some spares."""
    rows = list(rows)
    listened_s = 60 * sum({(row.node, row.night): row.minutes_listened for row in rows}.values())
    spares, shown = max(listened_s // _SECONDS_A_SPARE, _FEWEST_SPARES), set()
    unchecked = (row for row in rows if row.status in (Status.PRESENT, Status.TO_CHECK) and not row.checked)
    for row in sorted(unchecked, key=lambda row: (row.status != Status.TO_CHECK, -row.strength)):
        is_doubtful = row.status == Status.TO_CHECK
        needed = int(is_doubtful or (row.node, row.label) not in shown)
        if not is_doubtful:
            shown.add((row.node, row.label))
        most = min(A_PRESENCE if is_doubtful else 1, needed + int(spares))
        clips = strongest(db, row.node, row.night, row.label, most) if most else []
        spares -= len(clips[needed:])
        yield from ((row, clip) for clip in clips if clip.file)


def cut_evidence(
    db: sqlite3.Connection, folder: Path, rows: Iterable[Presence], report: Callable[[str], None]
) -> None:
    """Cuts what `review` will play, from the cards that are mounted. `rows` are the survey's presences."""

    def cut(wanted: tuple[Presence, Clip]) -> str | None:
        try:
            evidence_clip(folder, *wanted)
        except (PondearError, OSError) as error:
            return last_words(error).removeprefix("pondear: ")
        return None

    is_mounted = cache(_is_mounted)
    new = [
        (row, clip)
        for row, clip in _wanted(db, rows)
        if not evidence_path(folder, row, clip).exists() and is_mounted(clip.file, clip.content)
    ]
    with ThreadPoolExecutor(_THREADS) as pool:
        failures = list(filter(None, pool.map(cut, new)))
    if failures:
        report(f"{len(failures):,} clip(s) could not be cut, so their review needs the cards. {failures[0]}")
