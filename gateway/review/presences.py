"""A survey's presences as evidence. Verdicts go into its database, from which its files are written."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime
from itertools import islice
from pathlib import Path

from pondear.gateway.review.checked import CheckedClips
from pondear.gateway.review.items import NO, Clip, Entry, Item, Pile
from pondear.gateway.review.results import ResultsWriter
from pondear.node_runtime.errors import PondearError
from pondear.survey import verdicts
from pondear.survey.clips import A_PRESENCE, CardMissing, evidence_clip, evidence_path, name_ending
from pondear.survey.nights import zone_of
from pondear.survey.presence import Presence, Status, presences, species_list
from pondear.survey.schema import transaction


class SurveyEvidence:
    def __init__(
        self, db: sqlite3.Connection, folder: Path, checked: CheckedClips, results: ResultsWriter
    ) -> None:
        self._db, self._folder, self._checked, self._results = db, folder, checked, results
        sites = [node for (node,) in db.execute("SELECT DISTINCT node FROM recordings")]
        if not sites:
            raise PondearError(
                f"The database in {folder} has nothing from a recorder's card, and nodes send no audio. "
                "Give the folder that `pondear survey` wrote, or a node's folder of clips."
            )
        self.species, self.entries = species_list(db), dict[str, Entry]()
        self._rows: dict[str, Presence] = {}
        self._take(presences(db, sites))
        if verdicts.verdicts(db):
            results.update()  # an earlier review may have been cut off before it wrote them

    def _take(self, rows: Iterable[Presence]) -> None:
        """The strongest evidence leads those to check, and the weakest those that count as present."""
        for row in rows:
            key = f"{row.node}:{row.night}:{row.label}"
            if row.detections and (row.checked or row.status in (Status.TO_CHECK, Status.PRESENT)):
                pile = Pile.CHECKED if row.checked else Pile(row.status)
                rank = row.strength if pile == Pile.PRESENT else -row.strength
                self._rows[key], self.entries[key] = row, Entry(pile, rank, row.label, row.site)

    def _clips(self, row: Presence) -> dict[str, verdicts.Clip]:
        clips = verdicts.strongest(self._db, row.node, row.night, row.label, A_PRESENCE)
        return {repr(clip.time): clip for clip in clips if clip.file}

    def _checked_name(self, row: Presence, clip: verdicts.Clip) -> str:
        """It may have been checked under an earlier name of its site or its recording."""
        earlier = self._checked.named(row.label, name_ending(clip.offset or 0, clip.content or ""))
        return earlier[0] if earlier else evidence_path(self._folder, row, clip).name

    def item(self, key: str) -> Item:
        row, zone = self._rows[key], zone_of(self._db)
        query = "SELECT time, coalesce(heard, ?) FROM verdicts WHERE node = ? AND label = ?"
        said = dict(self._db.execute(query, (NO, row.node, row.label)))
        clips = []
        for name, clip in self._clips(row).items():
            heard = said.get(clip.time)
            if heard == NO:  # the database does not tell background from no
                heard = self._checked.heard(row.label, self._checked_name(row, clip)) or NO
            clips.append(
                Clip(name, clip.confidence, f"{datetime.fromtimestamp(clip.time, zone):%H:%M:%S}", heard)
            )
        place = (
            f"{row.site}, night of {date.fromordinal(row.night)}: "
            f"{row.detections:,} detection{'s' * (row.detections > 1)} in {row.minutes_listened:,.0f} min"
        )
        return Item(row.label, place, f"{row.status}{', checked' * row.checked}", clips)

    def audio(self, key: str, clip: str) -> Path:
        row = self._rows[key]
        found = self._clips(row)[clip]
        kept = self._checked.file(row.label, self._checked_name(row, found))
        return kept or evidence_clip(self._folder, row, found)

    def judge(self, key: str, clip: str, heard: str) -> None:
        row, source = self._rows[key], self.audio(key, clip)
        found = self._clips(row)[clip]
        with transaction(self._db):
            verdicts.save_verdict(self._db, row.node, row.night, row.label, heard or None, found.time)
            self._checked.save(source, row.label, self._checked_name(row, found), heard)
        self._after_verdict(row)

    def withdraw(self, key: str) -> None:
        row = self._rows[key]
        with transaction(self._db):
            for place in verdicts.judged_places(self._db, row.node, row.night, row.label):
                for name in self._checked.named(row.label, name_ending(*place)):
                    self._checked.remove(row.label, name)
            verdicts.forget_verdicts(self._db, row.node, row.night, row.label)
        self._after_verdict(row)

    def _after_verdict(self, row: Presence) -> None:
        """Naming another species changes that one's presence too."""
        self.species = species_list(self._db)
        self._take(presences(self._db, [row.node], None, row.night, row.night))
        self._results.update()

    def best_clips(self, label: str) -> Iterator[Path]:
        """From the presences that the rule is sure of, as far as their cards allow."""
        keys = [
            key for key, entry in self.entries.items() if (entry.pile, entry.label) == (Pile.PRESENT, label)
        ]
        for row in sorted((self._rows[key] for key in keys), key=lambda row: -row.strength):
            for clip in islice(self._clips(row).values(), 1):
                with suppress(CardMissing):
                    yield evidence_clip(self._folder, row, clip)

    def problems(self) -> list[str]:
        return [self._results.problem] if self._results.problem else []
