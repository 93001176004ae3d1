"""What one survey can teach: its judged clips, and the sounds of the season around them."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.database import sites
from pondear.database.models import respelt
from pondear.database.nights import night_of
from pondear.database.settings import setting
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import BACKGROUND, Model
from pondear.recordings.results.events import Events
from pondear.survey.audio import clip_file
from pondear.survey.clips import clip_judged
from pondear.survey.findings import Finding
from pondear.survey.teaching.audio import events_of_file
from pondear.survey.teaching.judged import JudgedEvents, answers_of, judged_in, rows_of
from pondear.survey.teaching.pool import EventPool
from pondear.survey.teaching.season import Floats, Rows, SeasonEvents, beliefs_of, load_season
from pondear.train.features.examples import Examples
from pondear.train.fit import verdicts
from pondear.train.fit.verdicts import Answers


class JudgedExample(NamedTuple):
    """A judged clip that has features."""

    verdict: int  # the id of the first on it
    finding: Finding
    night: int  # the ordinal of its evening; under 0 for an undated recording, which counts as a night
    places: Rows  # of its events, in the lesson


class Lesson:
    """One survey's judged clips and a pool of its events, read once so that the database can be closed."""

    def __init__(
        self, db: sqlite3.Connection, folder: Path, model: Model, labels: Sequence[str] = ()
    ) -> None:
        """Reads a survey that `model` has classified. `labels` are those of any recordings learned with it."""
        season = load_season(db, folder, model.require_front_end())
        self.survey, self.model = setting(db, "id") or "", model
        self._spelling = dict(zip(model.labels, respelt(db, model.labels), strict=True))
        for label, kept in zip(labels, respelt(db, labels), strict=True):
            self._spelling.setdefault(label, self._spelling.get(model.matcher.find(label) or "", kept))
        zones = {site.id: site.zone for site in sites.sites(db)}

        def night(site: int | None, time: float | None, sound: int | None) -> int:
            if site is None or time is None or np.isnan(time):
                return -(sound or 1)
            return night_of(time, zones[site])

        clips = [clip for clip in judged_in(db, season) if _says_anything(clip.finding)]
        species = np.array(model.labels) != BACKGROUND
        pool = EventPool(season, season.beliefs(model, np.arange(len(season)))[:, species], rows_of(clips))
        sounds = (season.recordings[number].sound for number in season.recording[pool.rows])
        nights = list(map(night, season.site[pool.rows].tolist(), season.time[pool.rows].tolist(), sounds))
        parts = [season.events(pool.rows)]
        self.checked: list[JudgedExample] = []
        self.without_sound = 0  # judged clips that have neither features nor audio
        for clip in clips:
            places, said = np.searchsorted(pool.rows, clip.rows), clip.verdict
            its_night = night(said.site, said.time, said.sound)
            if not len(places) and (events := _from_audio(db, folder, season, clip)):
                places = len(nights) + np.arange(len(events.spans))
                parts.append(events._replace(spans=events.spans + parts[-1].spans.max(initial=0) + (1 << 32)))
                nights += [its_night] * len(places)
            if len(places):
                self.checked.append(JudgedExample(said.id, clip.finding, its_night, places))
            else:
                self.without_sound += 1
        self.events, self._nights = Events(*map(np.concatenate, zip(*parts, strict=True))), np.array(nights)
        directions = season.directions(season.standardise(self.events.features))
        self._graph = verdicts.links(directions, season.followed(pool.rows)) if self.checked else None

    def name(self, label: str) -> str:
        """Spells a class's label as this survey's verdicts do."""
        return self._spelling.get(label, label)

    def answers(self, species: Sequence[str]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Returns two arrays of [checked clips, species]: what was heard, and what is known."""
        return answers_of([clip.finding for clip in self.checked], list(map(self.name, species)))

    def examples(self, species: Sequence[str], held_out: Sequence[int] = ()) -> list[Examples]:
        """Makes training examples from the verdicts and the site's other sounds, except on the nights held out."""
        if self._graph is None:
            return []
        counts, (heard, known) = [len(clip.places) for clip in self.checked], self.answers(species)
        places = np.concatenate([clip.places for clip in self.checked])
        is_learned = ~np.isin(self._nights, held_out)
        answers = Answers(places, heard.repeat(counts, axis=0), known.repeat(counts, axis=0))
        answers = answers.where(is_learned[places])
        features, beliefs = self.events.features, self._beliefs(self.model, species)
        around = verdicts.site_examples(features, self._graph, beliefs, answers).where(is_learned)
        return [verdicts.checked_examples(features, answers), around]

    def said_by(self, model: Model, species: Sequence[str]) -> NDArray[np.bool_]:
        """Returns the labels that a model gives, as [checked clips, species]."""
        thresholds = dict(zip(map(self.name, model.labels), model.decision.thresholds, strict=True))
        passes = self._beliefs(model, species) >= [thresholds.get(self.name(label), 1) for label in species]
        return np.array([passes[clip.places].any(axis=0) for clip in self.checked]).reshape(-1, len(species))

    def _beliefs(self, model: Model, species: Sequence[str]) -> Floats:
        """Returns a model's beliefs as [events, species], with zeros for the species that it lacks."""
        columns = dict(zip(map(self.name, model.labels), beliefs_of(model, self.events).T, strict=True))
        nothing = np.zeros(len(self._nights), np.float32)
        return np.transpose([columns.get(self.name(label), nothing) for label in species])


def _says_anything(finding: Finding) -> bool:
    return bool(finding.heard or finding.ruled_out or finding.complete)


def _from_audio(
    db: sqlite3.Connection, folder: Path, season: SeasonEvents, judged: JudgedEvents
) -> Events | None:
    """Finds the events of a node's clip, or of one whose recording was surveyed before features were stored."""
    with suppress(PondearError):
        if clip := clip_judged(db, judged.verdict):
            return events_of_file(season.front_end, clip_file(db, folder, clip))
    return None
