"""Finds the clips of a survey that are worth hearing: to teach from, to sign an absence, or like an example."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pondear.database import sites
from pondear.database.models import shown_model_file
from pondear.database.nights import span
from pondear.database.recordings import locate
from pondear.database.settings import setting
from pondear.database.teaching import placings_mark
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Model
from pondear.survey.audio import clip_file
from pondear.survey.clips import Clip
from pondear.survey.presence import CLIPS_OFFERED, Status, presences
from pondear.survey.species import left_out_species
from pondear.survey.teaching.audio import events_of_file
from pondear.survey.teaching.judged import JudgedEvents, judged_in, rows_of, species_of
from pondear.survey.teaching.likeness import SearchTarget, most_alike, prominence
from pondear.survey.teaching.season import Floats, Rows, SeasonEvents, beliefs_of, load_season

if TYPE_CHECKING:
    from pondear.survey.teaching.asking import ClipChooser


class SuggestedClip(NamedTuple):
    clip: Clip
    reason: str  # a sentence


def surveys_model(db: sqlite3.Connection, folder: Path) -> Model:
    model = shown_model_file(db)
    if model is None:
        raise PondearError(
            f"{folder} has no stored features. To store them, run `pondear survey MODEL CARDS -o {folder}`."
        )
    return model


class _ScoredSeason:
    """A season, and what one model makes of it."""

    def __init__(self, db: sqlite3.Connection, folder: Path) -> None:
        self.model = surveys_model(db, folder)
        self.season = load_season(db, folder, self.model.require_front_end())
        self.species = species_of(db, self.model)
        self.chooser: ClipChooser | None = None

    @cached_property
    def beliefs(self) -> Floats:
        """The model's beliefs, as [events, classes]."""
        return self.season.beliefs(self.model, np.arange(len(self.season)))

    def example(self, rows: Rows) -> SearchTarget:
        return SearchTarget(self.season.standardised(rows), self.season.beliefs(self.model, np.sort(rows)))

    def clip(self, db: sqlite3.Connection, row: int, label: str | None) -> Clip:
        """Makes a clip of an event, with the model's belief in `label` if it has that species."""
        confidence = None
        if label in self.species:
            context = np.arange(max(row - 3, 0), row + 1)
            confidence = round(float(self.season.beliefs(self.model, context)[-1, self.species[label]]), 2)
        return self.season.clip(db, row, label, confidence)


class Teacher:
    """Keeps a survey's features at hand between calls, and reads them again when its model or its cards change."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._kept: tuple[object, _ScoredSeason] | None = None

    def _scored(self, db: sqlite3.Connection) -> _ScoredSeason:
        mark = setting(db, "model"), setting(db, "species"), placings_mark(db)
        if self._kept is None or self._kept[0] != mark:
            self._kept = mark, _ScoredSeason(db, self._folder)
        return self._kept[1]

    def to_learn(self, db: sqlite3.Connection, count: int) -> list[SuggestedClip]:
        """Lists the unjudged clips from whose verdicts a model would learn most, best first."""
        # These need SciPy, which a search must not wait for.
        from pondear.survey.teaching.asking import ClipChooser
        from pondear.survey.teaching.pool import EventPool

        with self._lock:
            scored = self._scored(db)
            if not len(scored.season):
                return []
            left_out = set(left_out_species(db))
            labels = [label for label in scored.species if label not in left_out]
            clips = judged_in(db, scored.season)
            if scored.chooser is None or not scored.chooser.pool.holds(rows_of(clips)):
                columns = [scored.species[label] for label in labels]
                pool = EventPool(scored.season, scored.beliefs[:, columns], rows_of(clips))
                scored.chooser = ClipChooser(pool, prominence(scored.season, pool.rows))
            pool = scored.chooser.pool
            labels += sorted({label for clip in clips for label in clip.finding.heard} - set(labels))
            suggested = []
            for place, species, reason in scored.chooser.questions(pool.answers(clips, labels), count):
                label = None if species is None else labels[species]
                suggested.append(SuggestedClip(scored.clip(db, pool.rows[place], label), reason))
            return suggested

    def missed(
        self,
        db: sqlite3.Connection,
        label: str,
        site_id: int | None = None,
        night: int | None = None,
        n: int = CLIPS_OFFERED,
    ) -> list[Clip]:
        """Lists a species' best evidence that nobody has judged, from separate minutes, best first.

        With no site, it gives `n` from each site at which the species is neither present nor to be checked.
        """
        with self._lock:
            scored = self._scored(db)
            season, clips = scored.season, judged_in(db, scored.season)
            if label in scored.species:
                scores = scored.beliefs[:, scored.species[label]]
            else:  # a species that only a person has heard
                scores = np.full(len(season), -np.inf)
                if len(examples := rows_of([clip for clip in clips if label in clip.finding.heard])):
                    example = scored.example(examples)
                    rows, alike = most_alike(season, scored.model, example, _against(clips, label))
                    scores[rows] = alike
            found = []
            for site in _without(db, label) if site_id is None else [site_id]:
                is_wanted = (season.site == site) & np.isfinite(scores)
                if night is not None:
                    start, end = span(night, night, sites.site(db, site).zone)
                    is_wanted &= (start <= season.time) & (season.time < end)
                rows = np.flatnonzero(is_wanted)
                best = _one_a_minute(season, rows, scores[rows], _answered(clips, label))
                found += [scored.clip(db, row, label) for row in islice(best, max(n, 0))]
            return found

    def similar(
        self, db: sqlite3.Connection, like: Clip | Path | str, n: int = 10, label: str | None = None
    ) -> list[Clip]:
        """Lists the unjudged clips that are most like a clip or a recording, from separate minutes, best first.

        With `label` they are suggested as that species, and the verdicts on it sharpen the search.
        """
        with self._lock:
            scored = self._scored(db)
            season, clips = scored.season, judged_in(db, scored.season)
            own = np.zeros(0, np.intp)
            if isinstance(like, Clip) and like.recording and (places := locate(db, like.recording)):
                own = season.rows_in(places[0].sound, like.start, like.end)
            example = scored.example(own) if len(own) else self._example_from_audio(db, scored, like)
            if not len(season):
                return []
            confirmed = np.setdiff1d(rows_of([clip for clip in clips if label in clip.finding.heard]), own)
            example = SearchTarget(*map(np.concatenate, zip(example, scored.example(confirmed), strict=True)))
            rows, scores = most_alike(season, scored.model, example, _against(clips, label))
            best = _one_a_minute(season, rows, scores, np.r_[own, _answered(clips, label)])
            named = label or (like.suggested if isinstance(like, Clip) else None)
            return [scored.clip(db, row, named) for row in islice(best, max(n, 0))]

    def _example_from_audio(
        self, db: sqlite3.Connection, scored: _ScoredSeason, like: Clip | Path | str
    ) -> SearchTarget:
        path = clip_file(db, self._folder, like) if isinstance(like, Clip) else Path(like)
        events = events_of_file(scored.season.front_end, path)
        if not len(events.spans):
            raise PondearError(f"No sound stands out in {path}. Give a recording in which the call is clear.")
        return SearchTarget(scored.season.standardise(events.features), beliefs_of(scored.model, events))


def _answered(clips: Sequence[JudgedEvents], label: str | None) -> Rows:
    """Returns the rows that have a verdict on a species, or with no species those that have any verdict."""
    return rows_of([c for c in clips if label is None or c.finding.complete or label in c.finding.named])


def _against(clips: Sequence[JudgedEvents], label: str | None) -> Rows:
    return rows_of([clip for clip in clips if label in clip.finding.ruled_out])


def _one_a_minute(season: SeasonEvents, rows: Rows, scores: Floats, answered: Rows) -> Iterator[int]:
    """Yields rows by falling score, at most one from each minute, and none from a minute that has been answered."""
    used = set(season.minute(answered).tolist())
    ranked = rows[np.argsort(-scores, kind="stable")]
    for row, minute in zip(ranked, season.minute(ranked), strict=True):
        if minute not in used:
            used.add(minute)
            yield int(row)


def _without(db: sqlite3.Connection, label: str) -> list[int]:
    """Lists the sites with cards at which a species is neither present nor to be checked."""
    rows = presences(db, labels=[label], sparse=True)
    claimed = {row.site_id for row in rows if row.status in (Status.PRESENT, Status.TO_CHECK)}
    return [site.id for site in sites.sites(db) if site.has_cards and site.id not in claimed]
