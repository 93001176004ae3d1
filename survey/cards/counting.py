"""Decides which files count, and by which version of their sound, so that each recording counts once."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from pondear.database import analyses, recordings
from pondear.database.analyses import Classification
from pondear.database.recordings import File, StoredRecording
from pondear.recordings.audio.header import AUDIOMOTH, Header
from pondear.recordings.audio.provenance import content_id, fingerprint
from pondear.recordings.audio.recorders import NEVER_SET, NO_TIME, Origin, origin
from pondear.survey.cards.versions import SAME_LENGTH_S, find_sounds, namesake_key
from pondear.survey.sites.folders import name_in_sites, stored_path

_header = cache(Header.from_json)


class CountedFile(NamedTuple):
    file: File
    folder: str  # as sites.csv names it
    origin: Origin  # what its header and its name say
    recording: StoredRecording  # the best version of its sound
    classification: Classification


class FileCounter:
    """Finds which files count as they lie now. `seen` has the path and recording of those that this run found."""

    def __init__(self, db: sqlite3.Connection, channel: int, seen: Collection[tuple[str, int]]) -> None:
        self._db, self._seen = db, seen
        self._known, self.files = recordings.recordings(db), recordings.files(db)
        self._is_there = cache(self._is_in_place)
        self._name = cache(name_in_sites)
        self.moved: Counter[tuple[str, str]] = Counter()  # by the new folder's name and the old one's
        self.copies: Counter[tuple[str, str]] = Counter()  # by the copy's folder and the original's
        self.lost_header: set[int] = set()  # the files that lost their header's time when they were converted
        sounds = find_sounds(db, self._known, self.files, self._is_there)
        recordings.set_sounds(db, sounds)
        self._known |= {key: self._known[key]._replace(sound=sound) for key, sound in sounds.items()}
        classifications = analyses.classifications(db)
        ranked = sorted(classifications, key=lambda each: (each.used, each.channel == channel, each.id))
        self._shown = {each.recording: each for each in ranked}
        self._forget_moved()

    def _is_in_place(self, file: File) -> bool:
        """Tells whether a recording is where it was last seen. Another card may be mounted there now."""
        if (file.path, file.recording) in self._seen:
            return True
        path, known = Path(file.path), self._known[file.recording]
        try:
            return fingerprint(path) == known.fingerprint and content_id(path) == known.content
        except OSError:
            return False

    def _by_sound(self) -> dict[int, list[File]]:
        found = defaultdict(list)
        for file in self.files:
            found[self._known[file.recording].sound].append(file)
        return found

    def _forget_moved(self) -> None:
        """Forgets the files whose sound now lies elsewhere. Other absent files stay, since cards get unmounted."""
        gone: set[File] = set()
        for files in self._by_sound().values():
            seen = {file for file in files if (file.path, file.recording) in self._seen}
            if seen and len(seen) < len(files):
                real_paths = {_real_path(file): file for file in seen}
                others = set(files) - seen
                absent = {file for file in others if not self._is_there(file) or _is_alias(file, real_paths)}
                gone |= absent
                names = {self._name(file.folder) for file in set(files) - absent}
                left = {self._name(file.folder) for file in absent} - names
                self.moved.update((self._name(min(seen).folder), old) for old in left)
        recordings.remove_files(self._db, gone)
        self.files = [file for file in self.files if file not in gone]

    def folders(self) -> set[str]:
        return {self._name(file.folder) for file in self.files}

    def counted(self, is_left_out: Callable[[CountedFile], bool]) -> Iterator[CountedFile]:
        """Yields each file that is no copy. A file that is left out is yielded too, and displaces no other."""
        versions = defaultdict(list)
        for key in self._shown:
            versions[self._known[key].sound].append(self._known[key])
        collections = Counter(_collection(file.folder) for file in self.files)
        for sound, files in self._by_sound().items():
            if not versions[sound]:
                continue
            best = self._best(versions[sound])
            files.sort(key=lambda file: (file.recording not in best, -self._known[file.recording].size))
            found = []
            for file in files:
                version = best.get(file.recording) or max(best.values(), key=lambda each: each.size)
                folder, said = self._name(file.folder), self._origin(file)
                found.append(CountedFile(file, folder, said, version, self._shown[version.id]))
            if len(found) == 1:
                if versions[sound][1:]:
                    self._check_header(found[0], versions[sound])
                yield found[0]
            else:
                yield from filter(is_left_out, found)
                yield from self._without_copies(list(filterfalse(is_left_out, found)), collections)

    def _check_header(self, each: CountedFile, versions: Sequence[StoredRecording]) -> None:
        """Notes a file that has lost the time or the zone that another version of it had in its header."""
        starts = [_header(version.header or "{}").start for version in versions]
        zones = {start.utcoffset() for start in starts if start}
        if zones and (not each.origin.start or each.origin.start.utcoffset() not in zones):
            self.lost_header.add(each.file.id)

    def _best(self, versions: Sequence[StoredRecording]) -> dict[int, StoredRecording]:
        """Picks the versions of a sound that are whole, and that the latest model has classified."""
        if len(versions) == 1:
            return {versions[0].id: versions[0]}
        longest = max(each.seconds for each in versions)
        whole = [each for each in versions if each.seconds >= longest - SAME_LENGTH_S]
        latest = max(self._shown[each.id].used for each in whole)
        return {each.id: each for each in whole if self._shown[each.id].used == latest}

    def _origin(self, file: File) -> Origin:
        header = self._known[file.recording].header
        if header is not None:
            return origin(_header(header), file.name)
        start = datetime.fromisoformat(file.clock) if file.clock else None
        problem = NEVER_SET if file.problem == NEVER_SET else NO_TIME
        return origin(Header(), "")._replace(start=start, problem=None if start else problem)

    def _without_copies(
        self, found: Sequence[CountedFile], collections: Counter[str]
    ) -> Iterator[CountedFile]:
        """Keeps those of one sound's files that have different starts, or lie in sites' folders side by side."""
        by_name: dict[tuple[str, str], CountedFile] = {}
        for each in found:  # a conversion may have lost the header, and with it the start
            by_name.setdefault((each.file.folder, namesake_key(each.file.name)), each)
        by_start = defaultdict(list)
        for each in sorted(by_name.values(), key=lambda each: each.file.id):
            by_start[each.origin.start or each.origin.unset].append(each)
        if len(by_start) > 1:
            by_start.pop(None, None)
        for same in by_start.values():
            home = max((_collection(each.file.folder) for each in same), key=collections.__getitem__)
            kept = {each.folder: each for each in reversed(same) if _collection(each.file.folder) == home}
            self.copies.update((each.folder, min(kept)) for each in same if each.folder not in kept)
            yield from kept.values()


def _real_path(file: File) -> str:
    return str(Path(file.path).resolve()).casefold()


def _is_alias(file: File, real_paths: Mapping[str, File]) -> bool:
    """Tells whether a file is one of these by another path: through a link, or in another letter case."""
    other = real_paths.get(_real_path(file))
    return other is not None and Path(file.path).samefile(other.path)


def is_cut_from(part: CountedFile, whole: CountedFile) -> bool:
    """Tells whether a file that lies within another's time, and has its recorder, was split or expanded from it.

    That is so if the other's file is now only its first part, and for the files that AudioMoth's app derives.
    """
    if whole.file.recording != whole.recording.id and part.file.directory == whole.file.directory:
        return True
    own, other = (_header(each.recording.header or "{}") for each in (part, whole))
    is_derived = own.start is None or whole.file.name.upper().endswith("T.WAV")
    is_same_audiomoth = own.make == other.make == AUDIOMOTH and own.serial == other.serial
    return is_derived and is_same_audiomoth and bool(other.start)


@cache
def _collection(folder: str) -> str:
    """Returns the folder that holds a site's folder. A copy counts in the one that has the most files."""
    return str(stored_path(folder).parent)
