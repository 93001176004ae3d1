"""Finds which new recordings are versions of another: the same sound converted, or a copy that was cut off.

Two files that both exist are versions only if they are namesakes, in folders of one name. A recording whose file
is gone may have a version anywhere.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath

import numpy as np
from numpy.typing import NDArray

from pondear.database import recordings
from pondear.database.recordings import File, StoredRecording
from pondear.recordings.audio.header import Header
from pondear.recordings.audio.provenance import fingerprint
from pondear.recordings.audio.recorders import origin
from pondear.recordings.labels.grouping import joined_groups
from pondear.survey.sites.folders import name_in_sites

SAME_LENGTH_S = 0.25  # codecs pad by less
_CONVERTED, _REWRITTEN = 0.7, 0.98  # the least correlation of sketches in two formats, and in one
_FEWEST_SAMPLES = 32
_AT_ONCE = 512

Pairs = Iterator[tuple[int, int]]


def namesake_key(name: str) -> str:
    """Makes a key that is equal for names with one recorder and time, as `x.wav` and `x (1).wav`, or one stem."""
    said = origin(Header(), name)
    time = said.start or said.unset
    return (f"{said.recorder}/{time}" if time else PurePath(name).stem).casefold()


def find_sounds(
    db: sqlite3.Connection,
    known: Mapping[int, StoredRecording],
    files: Sequence[File],
    is_there: Callable[[File], bool],
) -> dict[int, int]:
    """Numbers the sound of each new recording, and renumbers any that a new one shows to be a version of another."""
    if all(each.sound for each in known.values()):
        return {}
    search = _Search(db, known, files, is_there)
    by_sound = sorted(known.values(), key=lambda each: each.sound or each.id)  # the lowest number is kept
    index = {each.id: at for at, each in enumerate(by_sound)}
    pairs = *search.namesakes(), *search.converted(), *search.cut_off()
    links = [(index[one], index[other]) for one, other in pairs]
    sounds = joined_groups([each.sound or each.id for each in by_sound], links)
    return {each.id: sound for each, sound in zip(by_sound, sounds, strict=True) if sound != each.sound}


class _Search:
    def __init__(
        self,
        db: sqlite3.Connection,
        known: Mapping[int, StoredRecording],
        files: Sequence[File],
        is_there: Callable[[File], bool],
    ) -> None:
        self._db, self._known, self._files, self._is_there = db, known, files, is_there
        self._files_of: dict[int, list[File]] = defaultdict(list)
        for file in files:
            self._files_of[file.recording].append(file)
        self._listed = [known[key] for key in self._files_of]

    def _sketch(self, recording: StoredRecording) -> NDArray[np.float32]:
        return np.frombuffer(recordings.sketch_of(self._db, recording.id), "<i2").astype(np.float32)

    def _suffix(self, recording: StoredRecording) -> str:
        return recording.suffix or PurePath(self._files_of[recording.id][0].path).suffix.lower()

    def _is_gone(self, recording: StoredRecording) -> bool:
        return not any(map(self._is_there, self._files_of[recording.id]))

    def namesakes(self) -> Pairs:
        by_name, names = defaultdict(set), cache(name_in_sites)
        for file in self._files:
            name = namesake_key(file.name)
            for place in (names(file.folder), file.directory):  # an earlier run may have taken another site
                by_name[place, name].add(file.recording)
        for keys in {frozenset(keys) for keys in by_name.values() if len(keys) > 1}:
            for new in (self._known[key] for key in keys if not self._known[key].sound):
                others = (self._known[key] for key in keys - {new.id})
                yield from ((new.id, other.id) for other in others if self._sound_alike(new, other))

    def _sound_alike(self, new: StoredRecording, other: StoredRecording) -> bool:
        is_converted = self._suffix(new) != self._suffix(other)
        if other.header is None:  # pondear 0.2.0 took no sketch, and no size
            is_replaced = self._is_gone(other) and other.seconds < new.seconds - SAME_LENGTH_S
            return is_replaced or (is_converted and abs(new.seconds - other.seconds) <= SAME_LENGTH_S)
        if self._begins_with(new, other) or self._begins_with(other, new):
            return True
        one, two = self._sketch(new), self._sketch(other)
        shared = min(len(one), len(two))
        one, two = _unit(one[:shared]), _unit(two[:shared])
        if not one.any() and not two.any():
            return is_converted
        return shared >= _FEWEST_SAMPLES and bool(one @ two >= (_CONVERTED if is_converted else _REWRITTEN))

    def converted(self) -> Pairs:
        """Pairs new recordings with those of another format and the same length whose files are gone."""
        by_kind: dict[tuple[int, str], list[StoredRecording]] = defaultdict(list)
        for each in self._listed:
            if each.header is not None:
                by_kind[round(each.seconds), each.suffix].append(each)
        suffixes = {suffix for _, suffix in by_kind}
        for (seconds, suffix), group in by_kind.items():
            near = [(seconds + step, other) for step in (-1, 0, 1) for other in suffixes - {suffix}]
            if new := [each for each in group if not each.sound]:
                gone = [each for kind in near for each in by_kind.get(kind, ()) if self._is_gone(each)]
                yield from self._correlated(new, gone)

    def _correlated(self, new: list[StoredRecording], gone: list[StoredRecording]) -> Pairs:
        sketches = [self._sketch(each) for each in (*new, *gone)] if gone else []
        shared = min(map(len, sketches), default=0)
        if shared < _FEWEST_SAMPLES:
            return
        rows = np.array([_unit(sketch[:shared]) for sketch in sketches])
        for at in range(0, len(new), _AT_ONCE):
            alike = rows[at : min(at + _AT_ONCE, len(new))] @ rows[len(new) :].T
            for row, column in enumerate(alike.argmax(axis=1)):
                one, other = new[at + row], gone[column]
                if alike[row, column] >= _CONVERTED and abs(one.seconds - other.seconds) <= SAME_LENGTH_S:
                    yield one.id, other.id

    def cut_off(self) -> Pairs:
        """Pairs new recordings with those whose bytes are the first of theirs, and whose files are gone.

        A cut can take the header, which some recorders write last, so that only tells apart those that open silently.
        """
        by_opening = defaultdict(list)
        openings = recordings.sketch_openings(self._db)
        for each in self._listed:
            by_opening[openings[each.id], None if any(openings[each.id] or b"") else each.header].append(each)
        for group in by_opening.values():
            if len(group) > 1 and (new := [each for each in group if not each.sound]):
                gone = [each for each in group if self._is_gone(each)]
                for one in new:
                    yield from ((one.id, other.id) for other in gone if self._begins_with(one, other))

    def _begins_with(self, whole: StoredRecording, part: StoredRecording) -> bool:
        for file in self._files_of[whole.id] if part.size < whole.size else ():
            with suppress(OSError):
                if fingerprint(Path(file.path), part.size) == part.fingerprint:
                    return True
        return False


def _unit(sketch: NDArray[np.float32]) -> NDArray[np.float32]:
    """Scales a sketch so that the product of two is their correlation. Roots keep one loud call from deciding it."""
    centred = sketch - (np.median(sketch) if len(sketch) else 0)
    flattened = np.sign(centred) * np.sqrt(np.abs(centred))
    scaled: NDArray[np.float32] = flattened / (np.linalg.norm(flattened) or 1)
    return scaled
