"""Cuts and finds the audio of clips. It is cut while the cards are mounted, since most are not at the review."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from pondear.database import recordings, verdicts
from pondear.node_runtime.clip_tag import CHECKED, CLIPS_MARKER, folder_name
from pondear.node_runtime.errors import PondearError, Reporter, error_message
from pondear.node_runtime.files import replacing
from pondear.recordings.audio.provenance import content_id
from pondear.survey.clips import Clip, random_rank, strongest
from pondear.survey.presence import CLIPS_OFFERED, Presence, Status

EVIDENCE = "evidence"  # in the survey's folder
_UNNAMED = "unnamed"  # the folder of the clips for which no species is suggested
_SECONDS_PER_SPARE = 600  # listened, for each clip beyond those that a review needs
_FEWEST_SPARES = 30
_FAIR_SAMPLE = 60  # sure presences whose best clip is cut, in their random order
_THREADS = 4  # cutting mostly waits for the card and the disk


class CardMissing(PondearError):
    """A clip has not been cut, and its recording is not where it was."""


def evidence_path(folder: Path, clip: Clip) -> Path:
    """Returns the path that a clip is cut to. Its name has no clock time, which a correction would move."""
    stem = folder_name(clip.file.stem[:32]) if clip.file else ""
    channel = f"channel{clip.channel}" if clip.channel else ""
    name = "_".join(filter(None, (folder_name(clip.site[:16]), stem, channel)))
    return folder / EVIDENCE / folder_name(clip.suggested or _UNNAMED) / (name + _ending(clip, clip.content))


def _ending(clip: Clip, content: str | None) -> str:
    return f"_{clip.start:.2f}s_{content[:8]}.wav" if content else f"_node-clip-{clip.node_clip}.wav"


def name_endings(db: sqlite3.Connection, clip: Clip) -> tuple[str, ...]:
    """Lists the endings that a clip's name may have. They stay when its recording is moved or renamed."""
    versions = recordings.versions_of(db, clip.recording) if clip.recording else [("", None)]
    return tuple(dict.fromkeys(_ending(clip, content) for content, _ in versions))


def clip_file(db: sqlite3.Connection, folder: Path, clip: Clip) -> Path:
    """Returns a clip's WAV file, which is cut now if it has not been."""
    path = evidence_path(folder, clip)
    if path.is_file():
        return path
    if clip.node_clip is not None:
        return _write_node_clip(db, folder, clip.node_clip, path)
    if source := _mounted(db, clip, _holds):
        return _cut(folder, clip, source)
    endings = name_endings(db, clip)
    earlier = (file for place in (EVIDENCE, CHECKED) for file in (folder / place).glob("*/[!.]*.wav"))
    if kept := next((file for file in earlier if file.name.endswith(endings)), None):
        return kept
    state = "another recording has that name now" if clip.file and clip.file.exists() else "it is not there"
    raise CardMissing(
        f"This clip is in {clip.file or 'a recording that was withdrawn'}, from {clip.site or 'no site'}, and {state}. "
        "Mount that card there again, or run `pondear survey` on it where it is now."
    )


def has_audio(folder: Path, clip: Clip) -> bool:
    """Tells quickly whether a clip is likely to play."""
    is_stored = clip.node_clip is not None or evidence_path(folder, clip).is_file()
    return is_stored or bool(clip.file and clip.file.is_file())


def _write_node_clip(db: sqlite3.Connection, folder: Path, key: int, path: Path) -> Path:
    audio = verdicts.node_clip_audio(db, key)
    if audio is None:
        raise CardMissing("The node kept no audio of this. Turn on its clips to get some next time.")
    with replacing(path, durable=False) as partial:
        partial.write_bytes(audio)
    (folder / EVIDENCE / CLIPS_MARKER).touch()
    return path


def _holds(path: str, content: str) -> bool:
    """Whether the recording is at that path. Another card may lie there, with files of the same names."""
    try:
        return content_id(Path(path)) == content
    except OSError:
        return False


def _mounted(db: sqlite3.Connection, clip: Clip, holds: Callable[[str, str], bool]) -> Path | None:
    """Finds a mounted file that has the clip's sound."""
    versions = recordings.versions_of(db, clip.recording) if clip.recording else []
    return next((Path(path) for content, path in versions if path and holds(path, content)), None)


def _cut(folder: Path, clip: Clip, source: Path) -> Path:
    from pondear.recordings.results.clips import cut_clip  # a Pi gateway has no audio libraries

    path = evidence_path(folder, clip)
    path.parent.mkdir(parents=True, exist_ok=True)
    (folder / EVIDENCE / CLIPS_MARKER).touch()
    cut_clip(source, clip.start, clip.end, path, channel=clip.channel, site=clip.site)
    return path


def _wanted(db: sqlite3.Connection, rows: list[Presence]) -> Iterator[Clip]:
    """Yields the clips that a review asks first, and then some spares.

    Those are all the clips of each species' best night at each site, and the best clip of each presence to check
    and of a fair sample of the sure ones.
    """
    listened_s = 60 * sum({(row.site_id, row.night): row.minutes_listened for row in rows}.values())
    spares = int(max(listened_s // _SECONDS_PER_SPARE, _FEWEST_SPARES))
    unchecked = [row for row in rows if row.status in (Status.PRESENT, Status.TO_CHECK) and not row.checked]
    unchecked.sort(key=lambda row: (row.status != Status.TO_CHECK, -row.strength))
    sure = [row for row in rows if row.strength > 0 and row.status != Status.LEFT_OUT]
    sample = set(sorted(sure, key=lambda row: random_rank(row.site, row.night, row.label))[:_FAIR_SAMPLE])
    best = {(row.site_id, row.label): row for row in sorted(unchecked, key=lambda row: row.strength)}
    for row in unchecked:
        is_doubtful = row.status == Status.TO_CHECK
        needed = CLIPS_OFFERED if best[row.site_id, row.label] is row else int(is_doubtful or row in sample)
        most = max(needed, min(CLIPS_OFFERED if is_doubtful else 1, needed + spares))
        clips = strongest(db, row, most) if most else []
        spares -= len(clips[needed:])
        yield from (clip for clip in clips if clip.file)


def cut_evidence(db: sqlite3.Connection, folder: Path, rows: Iterable[Presence], report: Reporter) -> None:
    """Cuts what `review` will play, from the cards that are mounted. `rows` are the survey's presences."""

    def cut(wanted: tuple[Clip, Path]) -> str | None:
        try:
            _cut(folder, *wanted)
        except (PondearError, OSError) as error:
            return error_message(error)
        return None

    if not any(Path(card).exists() or not Path(card).is_absolute() for card in recordings.card_folders(db)):
        return
    holds = cache(_holds)
    lacking = (clip for clip in _wanted(db, list(rows)) if not evidence_path(folder, clip).exists())
    new = [(clip, source) for clip in lacking if (source := _mounted(db, clip, holds))]
    with ThreadPoolExecutor(_THREADS) as pool:
        failures = list(filter(None, pool.map(cut, new)))
    if failures:
        report(f"{len(failures):,} clip(s) could not be cut, so their review needs the cards. {failures[0]}")
