"""A folder of clips as evidence: from `classify --clips`, from a Pi, or any with a folder for each species."""

import re
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

from pondear.gateway.review.checked import CheckedClips, copy_clip
from pondear.gateway.review.items import Clip, Entry, Item, Pile
from pondear.node_runtime.clip_tag import CHECKED, CLIPS_MARKER, folder_name
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import BACKGROUND
from pondear.node_runtime.storage.clips import NAME as NODE_CLIP
from pondear.recordings.audio.discovery import audio_files
from pondear.survey import verdicts
from pondear.survey.labels import respelt
from pondear.survey.nights import night_of, zone_of
from pondear.survey.schema import transaction

_CONFIDENCE = re.compile(r"(?:^|_)([01]\.\d{2,3})_")
_CLIP = "1"  # the key of an item's only clip


def _confidence(name: str) -> float | None:
    found = _CONFIDENCE.search(name)
    return float(found[1]) if found else None


def _origin(name: str) -> tuple[str, float | None]:
    """The node that kept a clip, and the time if its clock was set."""
    if not (found := NODE_CLIP.fullmatch(name)):
        return "", None
    is_dated = found["clock"] == "Z"
    return found["node"], datetime.fromisoformat(f"{found['time']}Z").timestamp() if is_dated else None


def _is_pondears(file: Path) -> bool:
    return (file.parent.parent / CLIPS_MARKER).exists()


class FolderEvidence:
    """A verdict moves a clip that pondear cut into `checked`, and copies any other there.

    With a gateway's database, a verdict on a node's clip also counts for that node's presence.
    """

    def __init__(self, folder: Path, checked: CheckedClips, db: sqlite3.Connection | None) -> None:
        self._folder, self._checked, self._db = folder, checked, db
        self._unchecked = dict(self._find_clips())
        self._clips = {
            f"{folder_name(label)},{name}": (label, name)
            for label, name in (*self._unchecked, *checked.clips())
        }
        if not self._clips:
            raise PondearError(
                f"{folder} holds neither a survey nor clips in a folder for each species. Give the folder of "
                "`pondear survey -o` or `pondear classify --clips`, or a node's folder of clips."
            )
        self.entries = {key: self._entry(*clip) for key, clip in self._clips.items()}
        empty = [unquote(each.name) for each in folder.glob("[!-.]*/") if (folder / CLIPS_MARKER).exists()]
        heard = [checked.heard(*clip) or BACKGROUND for clip in checked.clips()]
        names = {*(label for label, _ in self._clips.values()), *empty, *heard}
        self.species = sorted(names - {BACKGROUND, CHECKED}, key=str.casefold)

    def _find_clips(self) -> Iterator[tuple[tuple[str, str], Path]]:
        """What a person has sorted into `background` or `-LABEL` is no question."""
        for file in audio_files(self._folder):
            *above, name = file.relative_to(self._folder).parts
            if above and CHECKED not in above and above[-1] != BACKGROUND and not above[-1].startswith("-"):
                unique = name if _is_pondears(file) else "_".join([*above[:-1], name])
                yield (unquote(above[-1]), unique), file

    def _entry(self, label: str, name: str) -> Entry:
        pile = Pile.TO_CHECK if self._checked.heard(label, name) is None else Pile.CHECKED
        return Entry(pile, -(_confidence(name) or 0), label, _origin(name)[0])

    def item(self, key: str) -> Item:
        label, name = self._clips[key]
        clip = Clip(_CLIP, _confidence(name), "", self._checked.heard(label, name))
        return Item(label, name, self.entries[key].pile, [clip])

    def audio(self, key: str, clip: str) -> Path:
        file = self._checked.file(*self._clips[key]) or self._unchecked.get(self._clips[key])
        if file is None or not file.is_file():
            raise PondearError(f"{self._clips[key][1]} has been moved or deleted since the review began.")
        return file

    def judge(self, key: str, clip: str, heard: str) -> None:
        label, name = self._clips[key]
        self._tell_gateway(label, name, heard)
        self._checked.save(self.audio(key, clip), label, name, heard)
        if (original := self._unchecked.get((label, name))) and _is_pondears(original):
            original.unlink(missing_ok=True)
        self.entries[key] = self._entry(label, name)
        if heard and heard not in (*self.species, BACKGROUND):
            self.species = sorted([*self.species, heard], key=str.casefold)

    def withdraw(self, key: str) -> None:
        label, name = self._clips[key]
        self._tell_gateway(label, name, None)
        original = self._unchecked.get((label, name), self._folder / folder_name(label) / name)
        copy_clip(self.audio(key, _CLIP), original)
        self._unchecked[label, name] = original
        self._checked.remove(label, name)
        self.entries[key] = self._entry(label, name)

    def _tell_gateway(self, label: str, name: str, heard: str | None) -> None:
        """None withdraws the verdict."""
        node_name, time = _origin(name)
        if self._db is None or time is None:
            return
        node = self._db.execute("SELECT id FROM nodes WHERE name = ?", (node_name,)).fetchone()
        if node is None:
            raise PondearError(
                f"The gateway has no node {node_name!r}, which kept this clip. Import that node's log first, "
                "or review without --database."
            )
        night, (label,) = night_of(time, zone_of(self._db)), respelt(self._db, [label])
        with transaction(self._db):
            if heard is None:
                verdicts.forget_verdicts(self._db, node[0], night, label, time)
            else:
                verdicts.save_verdict(
                    self._db, node[0], night, label, respelt(self._db, [heard])[0] or None, time
                )

    def best_clips(self, label: str) -> Iterator[Path]:
        waiting = {
            key: entry.rank
            for key, entry in self.entries.items()
            if entry.label == label and entry.pile == Pile.TO_CHECK
        }
        return (self._unchecked[self._clips[key]] for key in sorted(waiting, key=waiting.__getitem__))

    def problems(self) -> list[str]:
        return []
