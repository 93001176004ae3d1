"""The folder that is collected into: its audio, its labels.csv, and a log of all that was ever put there.

The log tells a recording or a label that the user has removed from one that was never fetched.
"""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pondear.collect import label_table
from pondear.collect.label_table import LabelRow
from pondear.collect.records import ArchiveSound, Taxon
from pondear.collect.service import BadReply
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.files import (
    RESERVED_NAME,
    append_json_line,
    check_not_in_use,
    read_json_lines,
    replacing,
)
from pondear.node_runtime.model.file import BACKGROUND
from pondear.node_runtime.model.names import binomial_key, name_key
from pondear.recordings.audio import reader
from pondear.recordings.audio.discovery import is_audio, walk
from pondear.recordings.audio.duplicates import CopyFinder

LABELS, LOG = "labels.csv", ".collected.jsonl"
_RESERVED = re.compile(f"|{BACKGROUND}|{RESERVED_NAME}")  # names that a species' folder cannot have
_RENAMED_SHARE = 0.75  # of a species' rows that must have a label for new rows to get it


class LogEntry(NamedTuple):
    """One line of the log: a label that was given to a file."""

    sound: str  # the key of the sound that showed it, which is not the file's if that was posted twice
    species: str  # the scientific name of the class, or of the birds or insects in the background
    is_subject: bool  # rather than also audible
    row: LabelRow
    digest: str
    seconds: float
    also: Sequence[str]
    commercial: bool


class Folder:
    """Knows what a folder holds, and adds recordings and labels to it."""

    def __init__(self, path: Path, commercial: bool) -> None:
        """Reads the folder, if it is there. Nothing is written until a recording is added."""
        if path.is_file():
            raise PondearError(f"{path} is a file. Give -o a folder.")
        self.path, self._table = path, path / LABELS
        self._audio = {file.stem: file for file in walk(path) if is_audio(file)} if path.exists() else {}
        if self._audio and not self._table.exists():  # a new table would hide them from `train`
            raise PondearError(
                f"{path} holds recordings, such as {min(self._audio.values())}, and no {LABELS}. "
                "Put that back, or collect into a new folder and give both folders to `pondear train`."
            )
        check_not_in_use(self._table)
        self._log: list[LogEntry] = []
        self._by_file: dict[str, list[LogEntry]] = defaultdict(list)
        self._by_sound: dict[str, LogEntry] = {}
        self._by_digest: dict[str, LogEntry] = {}
        self._copies = CopyFinder()
        for line in read_json_lines(path / LOG):
            with suppress(LookupError, TypeError):
                self._index_entry(LogEntry(**line | {"row": LabelRow(*line["row"])}))
        self.commercial = commercial or any(entry.commercial for entry in self._log)
        self._read_table()

    def knows(self, sound: ArchiveSound) -> bool:
        """Whether the sound has been fetched, even if the user has removed it since."""
        return sound.key in self._by_sound or sound.key in self._rows

    def rows(self) -> list[LabelRow]:
        """Lists the table's rows whose audio is there."""
        return [row for key, rows in self._rows.items() if key in self._audio for row in rows]

    def recordings_of(self, taxon: Taxon) -> list[LabelRow]:
        """Lists a row for each recording that was made of a taxon, however it is labelled now."""
        return list(self._by_subject[taxon.scientific].values())

    def was_removed(self, taxon: Taxon) -> bool:
        """Whether the user has taken out every recording of a taxon."""
        had = any(entry.species == taxon.scientific and entry.is_subject for entry in self._log)
        return had and not self.recordings_of(taxon)

    def classes(self) -> list[Taxon]:
        """Lists the species that earlier runs collected, and that are still there."""
        subjects = (entry for entry in self._log if entry.is_subject and entry.row.label != BACKGROUND)
        taxa = {entry.species: Taxon(0, entry.species, entry.row.common_name) for entry in subjects}
        return [taxon for taxon in taxa.values() if self.recordings_of(taxon)]

    def label_of(self, taxon: Taxon) -> str:
        """Gives the label that the user has given a species, or else its common name, or its scientific one."""
        own = self.recordings_of(taxon)
        for label, count in Counter(row.label for row in own if row.label).most_common(1):
            # A lone row may have been corrected to another species' label, which renames nothing.
            if count >= _RENAMED_SHARE * len(own) and (count > 1 or label not in self._others_labels(taxon)):
                return label
        taken = {entry.row.label for entry in self._log if entry.species != taxon.scientific}
        names = map(_slug, (taxon.common, taxon.scientific, f"taxon {taxon.id}"))
        return next(name for name in names if name not in taken and not _RESERVED.fullmatch(name))

    def add(self, sound: ArchiveSound, taxon: Taxon, audio: bytes, background: bool) -> bool:
        """Saves and labels a download, and returns whether its audio is new. A copy labels the original."""
        digest = hashlib.sha256(audio).hexdigest()
        with TemporaryDirectory(prefix="pondear-", ignore_cleanup_errors=True) as scratch:
            trial = Path(scratch, sound.key + sound.suffix)
            trial.write_bytes(audio)
            seconds = _seconds(trial)
            original = self._by_digest.get(digest)
            if not original and (file := self._copies.original(trial, seconds)):
                original = self._by_file[file.stem][0]
        if original:
            again = original._replace(sound=sound.key, also=sound.also)
            if background or not self._add_label(again, taxon):
                self._write_log(again)  # so that it is not fetched again
            return False
        label = BACKGROUND if background else self.label_of(taxon)
        folder = _slug(label) if background or not _RESERVED.fullmatch(_slug(label)) else "recordings"
        named = sound.taxon if background or taxon.rank == "complex" else taxon
        names, source = (named.scientific, named.common), (sound.licence, sound.credit, sound.url)
        row = LabelRow(f"{folder}/{trial.name}", label, sound.recordist, *names, *source)
        if not self._table.exists():
            label_table.create(self._table)
        with replacing(self.path / row.file) as partial:
            partial.write_bytes(audio)
        self._audio[sound.key] = self.path / row.file
        entry = LogEntry(sound.key, taxon.scientific, True, row, digest, seconds, sound.also, self.commercial)
        self._record(entry)
        return True

    def label_shared(self, sounds: Iterable[ArchiveSound], taxon: Taxon) -> None:
        """Labels with this taxon those of its sounds that were fetched for another."""
        for sound in sounds:
            if entry := self._by_sound.get(sound.key):
                self._add_label(entry, taxon)

    def label_also_audible(self, taxa: Sequence[Taxon]) -> None:
        """Gives every recording the labels of these species, where its archive says that they are audible."""
        by_name = {key: taxon for taxon in taxa for key in _keys(taxon.scientific, taxon.common)}
        for entry in list(self._log):
            for name in entry.also:
                if taxon := next((by_name[key] for key in _keys(name, name) if key in by_name), None):
                    self._add_label(entry, taxon, is_subject=False)

    def _add_label(self, entry: LogEntry, taxon: Taxon, is_subject: bool = True) -> bool:
        """Adds a species to a file, unless it was given before, or the user has removed or rejected the file."""
        key = entry.row.key
        given, rows = self._by_file[key], self._rows.get(key)
        if not rows or key not in self._audio or any(old.species == taxon.scientific for old in given):
            return False
        was_background = all(old.row.label == BACKGROUND for old in given)
        is_rejected = not was_background and any(row.label.casefold() in ("", BACKGROUND) for row in rows)
        if is_rejected or (label := self.label_of(taxon)) == BACKGROUND:
            return False
        row = rows[0]._replace(label=label, scientific_name=taxon.scientific, common_name=taxon.common)
        if was_background:
            label_table.remove_rows(self._table, key, BACKGROUND)
            self._read_table()
        self._record(entry._replace(species=taxon.scientific, is_subject=is_subject, row=row))
        return True

    def _others_labels(self, taxon: Taxon) -> set[str]:
        rows = chain.from_iterable(self._rows.values())
        return {row.label for row in rows if row.scientific_name not in ("", taxon.scientific)}

    def _record(self, entry: LogEntry) -> None:
        """Writes a label to the table, and then to the log. A row alone also marks its sound as known."""
        label_table.add_row(self._table, entry.row)
        self._write_log(entry)
        self._index_row(entry.row)

    def _write_log(self, entry: LogEntry) -> None:
        append_json_line(self.path / LOG, entry._asdict())
        self._index_entry(entry)

    def _index_entry(self, entry: LogEntry) -> None:
        key = entry.row.key
        if key in self._audio and not self._by_file[key]:
            self._copies.add(self._audio[key], entry.seconds)
        self._log.append(entry)
        self._by_file[key].append(entry)
        self._by_sound.setdefault(entry.sound, entry)
        self._by_digest.setdefault(entry.digest, entry)

    def _read_table(self) -> None:
        self._rows: dict[str, list[LabelRow]] = {}  # by file
        self._by_subject: dict[str, dict[str, LabelRow]] = defaultdict(dict)  # by species, and then by file
        for row in label_table.read_rows(self._table).values() if self._table.exists() else ():
            self._index_row(row)

    def _index_row(self, row: LabelRow) -> None:
        """Files a row under the species that the log says was recorded, whatever the user has called it since."""
        self._rows.setdefault(row.key, []).append(row)
        logged = self._by_file[row.key]
        of_its_species = [entry for entry in logged if entry.row.scientific_name == row.scientific_name]
        entries = of_its_species[-1:] or logged
        if row.key in self._audio and (not entries or entries[0].is_subject):
            self._by_subject[entries[0].species if entries else row.scientific_name][row.key] = row


def _seconds(path: Path) -> float:
    """Decodes a download to be sure that it is whole audio, and returns its length."""
    notes: list[str] = []
    try:
        info = reader.probe(path)
        samples = sum(map(len, reader.stream(path, info.rate, channel=1, notes=notes)))
    except reader.UnreadableAudio:
        raise BadReply("it is not audio that can be read") from None
    if not samples or any("cut off" in note for note in notes):
        raise BadReply("it is cut off")
    return samples / info.rate


@cache
def _keys(scientific: str, common: str) -> tuple[str, ...]:
    return tuple(filter(None, (binomial_key(scientific), name_key(common))))


def _slug(name: str) -> str:
    """Gives `fowlers-toad` for `Fowler's Toad`, which is safe as a label and as a folder on any system."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower().replace("'", "")
    return "-".join(re.findall("[a-z0-9]+", plain[:80]))
