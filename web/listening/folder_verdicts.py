"""The verdicts on a folder of clips. They lie in `checked`, laid out as DATA for `train`.

A clip lies in the folder of the species heard (`a`, `a,b` or `background`), and in `-a` for each that was ruled
out. Its name starts with the model's label and a comma. A journal beside them has each verdict, with who and when.
"""

import shutil
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from pondear.node_runtime.clip_tag import CHECKED, CLIPS_MARKER, folder_name
from pondear.node_runtime.files import append_json_line, read_json_lines, replacing
from pondear.node_runtime.model.file import BACKGROUND
from pondear.survey.verdicts import Finding, checked_folders

JOURNAL = ".verdicts.jsonl"


class ClipName(NamedTuple):
    label: str  # the model's
    name: str  # of its file

    @property
    def key(self) -> str:
        return f"{folder_name(self.label)},{self.name}"


class JournalEntry(NamedTuple):
    id: int
    made: float
    person: str
    clip: ClipName
    said: Finding
    before: Finding | None  # what was known of the clip until then


def copy_clip(source: Path, path: Path) -> None:
    """Copies a clip, unless it is there already."""
    if not path.exists():
        with replacing(path) as partial:
            shutil.copyfile(source, partial)


def _from_folders(names: list[str]) -> Finding:
    parts = [part for name in names for part in name.split(",")]
    heard = frozenset(unquote(part) for part in parts if not part.startswith("-"))
    ruled_out = frozenset(unquote(part[1:]) for part in parts if part.startswith("-"))
    return Finding(heard - {BACKGROUND}, ruled_out, frozenset(), BACKGROUND in heard)


def _from_json(stored: dict[str, Any]) -> Finding:
    heard, ruled_out, unsure = (frozenset(stored[name]) for name in ("heard", "ruled_out", "unsure"))
    return Finding(heard, ruled_out, unsure, stored["complete"])


class FolderVerdicts:
    """Keeps the verdicts. The folders say what was heard and ruled out, so a person may also sort clips by hand."""

    def __init__(self, parent: Path) -> None:
        self._folder = parent / CHECKED
        self._files: dict[ClipName, list[Path]] = defaultdict(list)
        for file in sorted(self._folder.glob("[!.]*/[!.]*,*")):
            label, _, name = file.name.partition(",")
            self._files[ClipName(unquote(label), name)].append(file)
        self.findings = {
            clip: _from_folders([file.parent.name for file in files]) for clip, files in self._files.items()
        }
        self.standing: list[JournalEntry] = []  # the oldest first
        self._last_id = 0
        self._read_journal()

    def _read_journal(self) -> None:
        entries: dict[int, JournalEntry] = {}
        for line in read_json_lines(self._folder / JOURNAL):
            with suppress(LookupError, TypeError):
                self._last_id = max(self._last_id, line["id"])
                if "undoes" in line:
                    del entries[line["undoes"]]
                    continue
                key, clip = line["id"], ClipName(*line["clip"])
                said, before = _from_json(line["said"]), line["before"] and _from_json(line["before"])
                entries[key] = JournalEntry(key, line["made"], line["person"], clip, said, before)
        self.standing = list(entries.values())
        for clip in {entry.clip for entry in self.standing}:
            journalled = self._replayed(clip)
            folders = {file.parent.name for file in self._files.get(clip, ())}
            if journalled and set(checked_folders(journalled)) == folders:
                self.findings[clip] = journalled  # which also knows what was unsure

    def _replayed(self, clip: ClipName, without: int | None = None) -> Finding | None:
        """Adds up a clip's verdicts, from what was known before the first of them."""
        entries = [entry for entry in self.standing if entry.clip == clip]
        finding = entries[0].before
        for entry in entries:
            if entry.id != without:
                finding = (finding or Finding()).after(entry.said)
        return finding

    def clips(self) -> list[ClipName]:
        return list(self._files)

    def file(self, clip: ClipName) -> Path | None:
        return next((file for file in self._files.get(clip, ()) if file.is_file()), None)

    def rename(self, clip: ClipName, ending: str) -> None:
        """Gives a clip's files the ending by which a database knows them, or removes them if it has its own."""
        has_own = any(self._folder.glob(f"*/*{ending}"))
        for file in self._files.pop(clip):
            if has_own:
                file.unlink()
            else:
                file.rename(file.with_name(file.stem + ending))

    def add(self, clip: ClipName, source: Path, said: Finding, person: str) -> None:
        before = self.findings.get(clip)
        line = {"clip": clip, "said": said._asdict(), "before": before and before._asdict()}
        made = self._change(clip, source, (before or Finding()).after(said), person, line)
        self.standing.append(JournalEntry(self._last_id, made, person, clip, said, before))

    def take_back(self, key: int, source: Path, person: str) -> None:
        (entry,) = (each for each in self.standing if each.id == key)
        self._change(entry.clip, source, self._replayed(entry.clip, without=key), person, {"undoes": key})
        self.standing.remove(entry)

    def _change(
        self, clip: ClipName, source: Path, finding: Finding | None, person: str, line: dict[str, Any]
    ) -> float:
        """Files a clip anew and journals the verdict, or on failure leaves both as they were. Returns the time."""
        old, made = self._files.get(clip, []), time.time()
        new = [self._folder / folder / clip.key for folder in checked_folders(finding or Finding())]
        kept = old
        try:
            self._folder.mkdir(exist_ok=True)
            (self._folder / CLIPS_MARKER).touch()
            for file in new:
                copy_clip(source, file)
            signed = {"id": self._last_id + 1, "made": made, "person": person, **line}
            append_json_line(self._folder / JOURNAL, signed)
            kept = new
        finally:
            for file in {*old, *new} - set(kept):
                with suppress(OSError):  # it may be gone, and only an empty folder goes with it
                    file.unlink()
                    file.parent.rmdir()
        self._last_id += 1
        self._files[clip] = new
        if finding:
            self.findings[clip] = finding
        else:
            self.findings.pop(clip, None)
        return made
