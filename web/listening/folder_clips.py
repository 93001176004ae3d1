"""A folder of clips to judge: from `classify --clips`, from a Pi, or any with a folder for each species."""

import re
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from pondear.node_runtime.clip_tag import CHECKED, CLIPS_MARKER, folder_name
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import BACKGROUND
from pondear.node_runtime.storage.clips import NAME as NODE_CLIP
from pondear.recordings.audio.discovery import audio_files
from pondear.survey.verdicts import Chosen, Finding
from pondear.web import current
from pondear.web.listening.folder_verdicts import ClipName, FolderVerdicts, JournalEntry, copy_clip
from pondear.web.listening.source import ClipContext, Question, Queue, SavedVerdict, UnknownClip, is_answered
from pondear.web.selection import Choice, Query

_CONFIDENCE = re.compile(r"(?:^|_)([01]\.\d{2,3})_")


def _confidence(clip: ClipName) -> float:
    found = _CONFIDENCE.search(clip.name)
    return float(found[1]) if found else 0


def _node(clip: ClipName) -> str:
    found = NODE_CLIP.fullmatch(clip.name)
    return found["node"] if found else ""


def _is_pondears(file: Path) -> bool:
    return (file.parent.parent / CLIPS_MARKER).exists()


def _unchecked(folder: Path) -> Iterator[tuple[ClipName, Path]]:
    """Yields the clips to ask about. Those that a person has sorted into `background` or `-LABEL` are left out."""
    for file in audio_files(folder):
        *above, name = file.relative_to(folder).parts
        if above and CHECKED not in above and above[-1] != BACKGROUND and not above[-1].startswith("-"):
            unique = name if _is_pondears(file) else "_".join([*above[:-1], name])
            yield ClipName(unquote(above[-1]), unique), file


def _asked(clip: ClipName) -> Question:
    return Question(clip.key, clip.label)


def _saved_verdict(entry: JournalEntry) -> SavedVerdict:
    return SavedVerdict(entry.id, entry.made, entry.person, _asked(entry.clip), entry.said)


class FolderClips:
    """The clips of a folder. A verdict moves one that pondear cut into `checked`, and copies any other there."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.RLock()
        self._verdicts, self._originals = FolderVerdicts(folder), dict(_unchecked(folder))
        clips = {*self._originals, *self._verdicts.clips()}
        most_confident_first = sorted(clips, key=lambda clip: (-_confidence(clip), clip))
        self._clips = {clip.key: clip for clip in most_confident_first}
        if not self._clips:
            raise PondearError(
                f"{folder} holds neither a survey nor clips in a folder for each species. Give the folder of "
                "`pondear survey -o` or `pondear classify --clips`, or a node's folder of clips."
            )
        empty = [unquote(each.name) for each in folder.glob("[!-.]*/") if (folder / CLIPS_MARKER).exists()]
        self._species = {*(clip.label for clip in self._clips.values()), *empty} - {BACKGROUND, CHECKED}
        self._nodes = sorted(set(map(_node, self._clips.values())) - {""}, key=str.casefold)
        self.queues: Mapping[str, Queue] = {
            "clips": Queue(
                "To check",
                "Each clip is one question, the most confident first.",
                self._waiting,
                lambda: len(self._waiting()),
            ),
            "judged": Queue(
                "Judged",
                "Clips that have a verdict, the latest first. A new answer corrects the old one.",
                self._judged,
                lambda: len(self._judged()),
            ),
        }

    def _is_open(self, clip: ClipName) -> bool:
        return not is_answered(self._verdicts.findings.get(clip), clip.label)

    def _selected(self) -> Iterator[ClipName]:
        sites, species = current.choice().query[:2]
        clips = (clip for clip in self._clips.values() if not species or clip.label in species)
        return (clip for clip in clips if not sites or _node(clip) in sites)

    def _waiting(self) -> list[Question]:
        return [_asked(clip) for clip in self._selected() if self._is_open(clip)]

    def _judged(self) -> list[Question]:
        latest = {entry.clip: entry.id for entry in self._verdicts.standing}
        judged = (clip for clip in self._selected() if not self._is_open(clip))
        return [_asked(clip) for clip in sorted(judged, key=lambda clip: -latest.get(clip, 0))]

    def _clip(self, key: str) -> ClipName:
        if key not in self._clips:
            raise UnknownClip(key)
        return self._clips[key]

    def choose(self, query: Query) -> Choice:
        heard = {label for finding in list(self._verdicts.findings.values()) for label in finding.heard}
        return Choice(query, self._nodes, self._species | heard, {})

    def context(self, question: Question) -> ClipContext:
        clip = self._clip(question.clip)
        return ClipContext(clip.name, f"Confidence {_confidence(clip):.2f}" if _confidence(clip) else "")

    def audio(self, question: Question) -> Path:
        clip = self._clip(question.clip)
        with self._lock:
            file = self._verdicts.file(clip) or self._originals.get(clip)
            if file is None or not file.is_file():
                raise PondearError(f"{clip.name} has been moved or deleted since the review began.")
        return file

    def finding(self, clip: str) -> Finding | None:
        return self._verdicts.findings.get(self._clip(clip))

    def verdicts_on(self, clip: str) -> list[SavedVerdict]:
        return [_saved_verdict(entry) for entry in self._verdicts.standing if entry.clip.key == clip]

    def last_verdict(self, person: str) -> SavedVerdict | None:
        own = (entry for entry in self._verdicts.standing[::-1] if entry.person == person)
        return next((_saved_verdict(entry) for entry in own if entry.clip.key in self._clips), None)

    def judge(self, question: Question, finding: Finding, person: str, chosen: Chosen) -> None:
        clip = self._clip(question.clip)
        if finding.complete:
            finding = finding._replace(ruled_out=finding.ruled_out | ({clip.label} - finding.named))
        with self._lock:
            source = self.audio(question)
            self._put_back(clip, source)
            self._verdicts.add(clip, source, finding, person)
            self._take_away(clip)

    def undo(self, verdict: SavedVerdict, person: str) -> None:
        clip = self._clip(verdict.question.clip)
        with self._lock:
            source = self.audio(verdict.question)
            self._put_back(clip, source)
            self._verdicts.take_back(verdict.id, source, person)
            self._take_away(clip)

    def _put_back(self, clip: ClipName, source: Path) -> None:
        """Restores a clip to its first place before any change, so that no failure can lose it."""
        original = self._originals.setdefault(clip, self._folder / folder_name(clip.label) / clip.name)
        copy_clip(source, original)

    def _take_away(self, clip: ClipName) -> None:
        if self._verdicts.file(clip) and _is_pondears(self._originals[clip]):
            self._originals[clip].unlink()

    def confirmed_clips(self, label: str) -> Iterator[Question]:
        findings = self._verdicts.findings.copy()  # another request may add one
        return (_asked(clip) for clip, finding in findings.items() if label in finding.heard)

    def best_clips(self, label: str) -> Iterator[Question]:
        return (_asked(clip) for clip in self._clips.values() if clip.label == label and self._is_open(clip))
