"""Saves what a person says of a clip, and keeps the folder of checked clips in step.

That folder is laid out as DATA for `train`: a clip lies under the species heard, as `a` or `a,b`, or under
`background`, and also under `-c` for each species that was ruled out.
"""

import shutil
import sqlite3
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pondear.database import verdicts
from pondear.database.models import respelt
from pondear.database.settings import setting, transaction
from pondear.database.verdicts import Answer, NewVerdict, Verdict
from pondear.database.verdicts import Chosen as Chosen
from pondear.node_runtime.clip_tag import CHECKED, CLIPS_MARKER, folder_name
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.files import replacing
from pondear.node_runtime.model.file import BACKGROUND
from pondear.recordings.labels.names import tidy
from pondear.survey.audio import CardMissing, clip_file, evidence_path, name_endings
from pondear.survey.clips import Clip, clip_judged
from pondear.survey.findings import Finding as Finding
from pondear.survey.findings import finding_of
from pondear.survey.presence import Status, presences

_LONGEST_NAME = 80


def judge(
    db: sqlite3.Connection,
    folder: Path,
    clip: Clip,
    heard: Iterable[str] = (),
    ruled_out: Iterable[str] = (),
    unsure: Iterable[str] = (),
    complete: bool = False,
    person: str = "",
    chosen: Chosen = Chosen.BROWSED,
) -> int:
    """Appends a verdict on a clip, and returns its id. With `complete`, no species is in it but those heard."""
    answers = {clip.suggested: Answer.RULED_OUT} if complete and clip.suggested else {}
    for labels, answer in ((ruled_out, Answer.RULED_OUT), (unsure, Answer.UNSURE), (heard, Answer.HEARD)):
        answers |= {_label(db, label): answer for label in labels if label != BACKGROUND}
    if not answers and not complete:
        raise PondearError("This verdict says nothing. Name a species, or say that there is none.")
    start, end = (clip.start, clip.end) if clip.node_clip is None else (None, None)
    with transaction(db):
        model = setting(db, "model") if clip.recording else None
        asked = chosen, clip.suggested, _models_status(db, clip), model
        entry = NewVerdict(
            time.time(), person, *asked, clip.recording, clip.channel, start, end, clip.node_clip, complete
        )
        key = verdicts.append(db, entry, answers)
        _file_as_checked(db, folder, clip)
    return key


def undo(
    db: sqlite3.Connection, folder: Path, verdict_id: int | None = None, person: str = ""
) -> Verdict | None:
    """Takes back a verdict, or else the latest, so that any before it stands again. Returns it, if it stood."""
    with transaction(db):
        verdict = verdicts.standing_verdict(db, verdict_id)
        if verdict:
            verdicts.append_undo(db, verdict.id, time.time(), person)
            if clip := clip_judged(db, verdict):
                _file_as_checked(db, folder, clip)
    return verdict


def finding(db: sqlite3.Connection, clip: Clip) -> Finding | None:
    """Returns what is known to be in a clip, or None if nobody has judged it."""
    said = verdicts.on_stretch(db, clip.recording, clip.start, clip.end, clip.node_clip)
    return finding_of(said) if said else None


def _label(db: sqlite3.Connection, name: str) -> str:
    """Spells a typed name as the database does."""
    label = respelt(db, [tidy(name)])[0]
    if not label or len(label) > _LONGEST_NAME:
        raise PondearError(f"A species' name must have from 1 to {_LONGEST_NAME} characters.")
    return label


def _models_status(db: sqlite3.Connection, clip: Clip) -> Status | None:
    """Returns the status that the rule gives the suggested species that night, whatever people have said."""
    if clip.site_id is None or clip.night is None or clip.suggested is None:
        return None
    for row in presences(db, [clip.site_id], [clip.suggested], clip.night, clip.night):
        if not row.detections:
            return Status.NOT_HEARD
        return Status.PRESENT if row.strength > 0 else Status.TO_CHECK
    return None


def _file_as_checked(db: sqlite3.Connection, folder: Path, clip: Clip) -> None:
    endings, checked = name_endings(db, clip), folder / CHECKED
    old = {file for file in checked.glob("*/[!.]*.wav") if file.name.endswith(endings)}
    name = f"{folder_name(clip.suggested or BACKGROUND)},{evidence_path(folder, clip).name}"
    new = {checked / each / name for each in checked_folders(finding(db, clip) or Finding())}
    with suppress(CardMissing):  # the verdict stands without its audio
        for file in new - old:
            with replacing(file, durable=False) as partial:
                shutil.copyfile(next(iter(old), None) or clip_file(db, folder, clip), partial)
            (checked / CLIPS_MARKER).touch()
    for file in old - new:
        file.unlink(missing_ok=True)


def checked_folders(found: Finding) -> list[str]:
    """Names the folders of `checked` in which a clip lies."""
    heard = ",".join(map(folder_name, sorted(found.heard)))
    is_background = found.complete and not found.heard and not found.unsure
    own = [BACKGROUND] if is_background else [heard] if heard else []
    return [*own, *(f"-{folder_name(label)}" for label in sorted(found.ruled_out))]
