"""Fits a model to surveys' verdicts, beside reference recordings or an earlier model, and tries it by nights."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pondear.database.models import false_labels_per_hour
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import BACKGROUND, MAX_CLASSES, Model
from pondear.recordings.results.events import Events, judge
from pondear.survey.teaching import comparison
from pondear.survey.teaching.comparison import Outcomes
from pondear.survey.teaching.lesson import Lesson
from pondear.survey.teaching.season import variation_of
from pondear.train.features import settings
from pondear.train.features.corpus import FeatureSet
from pondear.train.features.stored import with_labels, without_recordings
from pondear.train.fit import fitting, further, verdicts
from pondear.train.options import Options

FOLDS = 4
Step = Callable[[float, str], None]  # is told the share that is done, and what is being done


class Learner:
    """Fits models to verdicts. It needs `references`, which are labelled recordings, or a model to `start` from."""

    def __init__(
        self,
        lessons: Sequence[Lesson],
        references: FeatureSet | None,
        start: Model | None,
        options: Options,
    ) -> None:
        self._lessons, self._start, self._options = lessons, start, options
        if start and references:  # a class may be in both, under two of its names
            named = tuple(start.matcher.find(label) or label for label in references.labels)
            references = replace(references, labels=named) if len(set(named)) == len(named) else references
        self._rng, front_end = np.random.default_rng(options.seed), lessons[0].model.require_front_end()
        given = [*(start.labels if start else ()), *(references.labels if references else ())]
        self.species = _species(lessons, given)
        labels = (*self.species, BACKGROUND)
        if references:
            base = with_labels(references, labels)
        else:
            base = without_recordings(labels, settings.of_front_end(front_end), options.seed)
            base = base if options.wildlife else replace(base, wildlife=None)
        if start and not start.decision.independent:
            raise PondearError("This model gives each sound one label, so teaching it takes its recordings.")
        self._first = start
        if references and references.independent and not start:
            self._first = fitting.fit(references, np.arange(len(references.items.label)), options).model
        self._base = base
        self._variation = variation_of(front_end, np.concatenate([each.events.features for each in lessons]))

    def fit(self, held_out: Sequence[int] = (), base: FeatureSet | None = None) -> Model:
        """Fits a model that learns from every night but those held out."""
        parts = [part for lesson in self._lessons for part in lesson.examples(self.species, held_out)]
        varied = (verdicts.varied(each, self._variation, self._rng) for each in parts)
        taught = (base or self._base).with_examples(*varied)
        if not self._first:
            return fitting.fit(taught, np.arange(len(taught.items.label)), self._options).model
        count = sum(len(lesson.checked) for lesson in self._lessons)
        return further.teach_further(self._first, taught, count, self._rng)

    def evaluate(self, step: Step) -> dict[str, Any]:
        """Cross-validates by holding out the nights in turn, and a share of the built-in wildlife with them."""
        lessons, wildlife, species = self._lessons, self._base.wildlife, self.species
        night = np.array([clip.night for lesson in lessons for clip in lesson.checked])
        nights = np.unique(night)
        folds = min(max(len(nights), 2), FOLDS)
        heard, known = map(np.concatenate, zip(*(lesson.answers(species) for lesson in lessons), strict=True))
        old = np.concatenate([lesson.said_by(lesson.model, species) for lesson in lessons])
        new, false_labels = np.zeros_like(old), np.zeros(len(species) + 1)
        for fold in range(folds):
            step(
                fold / (folds + 1), f"Trying it on nights that it does not learn from: {fold + 1} of {folds}"
            )
            held_out, base = nights[fold::folds], self._base
            if wildlife:
                base = replace(base, wildlife=wildlife.only(wildlife.fold(folds) != fold))
            model = self.fit(held_out.tolist(), base)
            is_tested = np.isin(night, held_out)
            new[is_tested] = np.concatenate([lesson.said_by(model, species) for lesson in lessons])[is_tested]
            if wildlife:
                unheard = wildlife.only((wildlife.fold(folds) == fold) & wildlife.as_recorded)
                spans = unheard.bounds + (unheard.clip[:, None].astype(np.int64) << 36)
                said = judge(model, Events(spans, unheard.features, np.ones(len(spans), bool)))
                false_labels += np.bincount(said.label, minlength=len(false_labels))
        step(folds / (folds + 1), "Learning from every night")

        trial = Outcomes(heard, known, old, new, night)
        is_new = np.array([clip.verdict > _last_learned(each) for each in lessons for clip in each.checked])
        is_fair = is_new & (len(nights) > 1)
        # A model that is taught further has learned its earlier verdicts, so their earlier counts stand.
        earlier = _teaching(self._start).get("species", {}) if self._start and not is_new.all() else {}
        learned = {each.survey: max((clip.verdict for clip in each.checked), default=0) for each in lessons}
        teaching = {
            "clips": len(night),
            "last_verdicts": _teaching(self._start).get("last_verdicts", {}) | learned,
            "comparison": comparison.compare(trial.where(is_fair)),
            "species": comparison.tallies(trial.where(is_new) if self._start else trial, species, earlier),
        }
        hours = wildlife.seconds[wildlife.as_recorded].sum() / 3600 if wildlife and wildlife.exact else 0
        classes = {
            label: {"false_labels_per_hour": self._false_rate(label, count, hours)}
            for label, count in zip(species, false_labels, strict=False)
        }
        return {"teaching": teaching, "classes": classes}

    def _false_rate(self, label: str, count: float, hours: float) -> float | None:
        """Returns a class's false labels an hour. A known class keeps at least its old, held-out figure."""
        measured, old = float(count / hours) if hours else None, self._lessons[0]
        own = {old.name(each): each for each in old.model.labels}.get(old.name(label))
        if not self._first or label not in self._first.labels:
            return measured
        earlier = false_labels_per_hour(old.model, own) if own else None
        return earlier if earlier is None or measured is None else max(earlier, measured)


def _teaching(model: Model | None) -> dict[str, Any]:
    return dict(model.evaluation.get("teaching", {})) if model else {}


def _last_learned(lesson: Lesson) -> int:
    """Returns the id of the latest of a survey's verdicts that the old model has learned from."""
    return int(_teaching(lesson.model).get("last_verdicts", {}).get(lesson.survey, 0))


def _species(lessons: Sequence[Lesson], labels: Sequence[str]) -> list[str]:
    """Lists the classes that are given, and then those that only a person has named."""
    species = [label for label in dict.fromkeys(labels) if label != BACKGROUND]
    for lesson in lessons:
        heard = {label for clip in lesson.checked for label in clip.finding.heard}
        species += sorted(heard - set(map(lesson.name, species)))
    if len(species) >= MAX_CLASSES:
        raise PondearError(
            f"With background there are {len(species) + 1} classes; the limit is {MAX_CLASSES}."
        )
    return species
