"""Stores the events of the files that the database lacks, as they come, so that an interrupted run resumes."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pondear.database import analyses, recordings
from pondear.database.models import DIGITS, class_id
from pondear.database.recordings import StoredRecording
from pondear.database.settings import transaction
from pondear.node_runtime.errors import Reporter
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.structs import CERTAIN
from pondear.recordings.audio.provenance import content_id, fingerprint
from pondear.recordings.parallel import progress
from pondear.recordings.results.analysis import Analysis, analyse_files, in_batches
from pondear.recordings.results.detections import FileResult, report_problems
from pondear.recordings.results.events import Events, front_end_key, judge
from pondear.survey.cards.listing import CardFile

_CONFIDENCES = (np.arange(CERTAIN + 1) / CERTAIN).round(4)
_UNCOMPRESSED_BYTES_PER_SECOND = 150  # of features; left as they are, a search reads them five times faster
_AT_ONCE = 500  # recordings that are judged again in one transaction


class FileCounts(NamedTuple):
    new: int
    known: int
    unreadable: int


class CardReader:
    """Brings recordings into the database, with one model's detections. Channel 0 is the automatic choice."""

    def __init__(self, db: sqlite3.Connection, model: Model, channel: int) -> None:
        self._db, self._model, self._channel = db, model, channel
        self._front_end, self._stream = model.require_front_end(), Stream(model)
        self._key, self._digits = front_end_key(self._front_end), model.id[:DIGITS]
        self.seen: set[tuple[str, int]] = set()  # the path and the recording of each file that was found
        with transaction(db):
            self._classes = np.array([class_id(db, self._digits, at) for at in range(len(model.labels))])

    def read(
        self,
        cards: Sequence[CardFile],
        jobs: int | None,
        scheduler: str | None,
        report: Reporter,
    ) -> FileCounts:
        if not cards:
            return FileCounts(0, 0, 0)
        troubled: list[FileResult] = []
        pending = self._find_new(cards, troubled)
        known = len(self.seen)
        if known:
            report(f"{known:,} of {len(cards):,} file(s) are in the survey already.")
        files = {copies[0].file: (new, copies) for new, copies in pending.items()}
        results = analyse_files(self._front_end, list(files), self._channel or None, jobs, scheduler)
        for batch in in_batches(results if files else ()):  # with none, no cluster is waited for
            with transaction(self._db):
                for result in batch:
                    new, copies = files[result.file]
                    if result.error:
                        troubled += [FileResult(card.file, error=result.error) for card in copies]
                        continue
                    self._store(new, copies, result)
                    troubled += [FileResult(result.file, notes=result.notes)] if result.notes else []
        any_good = [FileResult("")] if recordings.has_files(self._db) else []  # without one, it is an error
        if troubled:
            report_problems([*sorted(troubled, key=lambda result: result.file), *any_good], report)
        unreadable = sum(result.error is not None for result in troubled)
        return FileCounts(len(cards) - known - unreadable, known, unreadable)

    def _find_new(
        self, cards: Sequence[CardFile], troubled: list[FileResult]
    ) -> dict[StoredRecording, list[CardFile]]:
        """Notes where the known recordings lie, and gives each of the others with its files."""
        known, new = analyses.analysed(self._db, self._key, self._channel), defaultdict(list)

        def found_again() -> Iterator[tuple[CardFile, int]]:
            for card in progress(cards, "Looking for new files", len(cards)):
                path = Path(card.path)
                try:
                    if (mark := (fingerprint(path), content_id(path))) in known:
                        yield card, known[mark]
                    else:
                        size, suffix = path.stat().st_size, path.suffix.lower()
                        new[StoredRecording(0, *mark, 0, suffix, size, 0, None)].append(card)
                except OSError as error:
                    troubled.append(FileResult(card.file, error=f"{error.strerror}. Check the card or disk."))

        for batch in in_batches(found_again()):
            with transaction(self._db):
                for card, recording in batch:
                    self._note(card, recording)
        return new

    def _note(self, card: CardFile, recording: int) -> None:
        recordings.save_file(self._db, card.path, recording, card.folder)
        self.seen.add((card.path, recording))

    def _store(self, new: StoredRecording, copies: Sequence[CardFile], result: Analysis) -> None:
        read = new._replace(seconds=result.seconds, header=result.header.to_json())
        recording = recordings.save_recording(self._db, read, result.sketch)
        for card in copies:
            self._note(card, recording)
        is_large = result.events.features.nbytes > _UNCOMPRESSED_BYTES_PER_SECOND * result.seconds
        facts = self._key, self._channel, result.silences, result.moved_at, result.events.pack(int(is_large))
        if analysis := analyses.save_analysis(self._db, recording, *facts):
            self._classify([(analysis, result.events, result.seconds)])

    def classify_stored(self) -> int:
        """Has the model judge the stored features that it has not judged yet. Returns how many recordings."""
        waiting = analyses.unclassified(self._db, self._key, self._channel, self._digits)
        shown = progress(waiting, "Judging stored features", len(waiting)) if waiting else iter(())
        while part := list(islice(shown, _AT_ONCE)):
            with transaction(self._db):
                stored = ((analysis, *analyses.packed_events(self._db, analysis)) for analysis in part)
                self._classify((key, Events.unpack(packed), seconds) for key, packed, seconds in stored)
        return len(waiting)

    def _classify(self, analysed: Iterable[tuple[int, Events, float]]) -> None:
        """Stores the model's detections. Each analysis comes with its events and its recording's seconds."""
        parts = []
        for analysis, events, seconds in analysed:
            if key := analyses.save_classification(self._db, analysis, self._digits):
                judged = judge(self._model, events, self._stream)
                parts.append((key, seconds, judged.label, judged.confidence, events.spans[judged.event]))
        if not parts:
            return
        keys, lengths, labels, levels, spans = zip(*parts, strict=True)
        counts = list(map(len, labels))
        times = np.concatenate(spans).T / self._front_end.rate
        times = np.minimum(times, np.repeat(lengths, counts)).round(4)
        classes, confidences = self._classes[np.concatenate(labels)], _CONFIDENCES[np.concatenate(levels)]
        columns = np.array([np.repeat(keys, counts), classes, *times, confidences])
        analyses.save_detections(self._db, columns.T[np.lexsort(columns[::-1])].ravel().tolist())
