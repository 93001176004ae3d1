"""Plays the teaching loop on synthetic cards, whose truth stands in for the listener.

    python benchmarks/teaching.py DATA --cache DIR [--sets frogs insects] [--seeds 1 2 3]

A first model learns two recordings a species and surveys the cards. Each way of teaching it is then scored on
recordings from neither the cards nor the references. Seeds from 100 up are for development. DIR keeps each
season's features: empty it when the front end or the augmentation changes.
"""

import argparse
import pickle
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
import teaching_cards as cards

from pondear import api
from pondear.database.file import DATABASE, opened
from pondear.node_runtime.model.file import Model
from pondear.recordings.results.events import Events, find_events
from pondear.survey.clips import Clip
from pondear.survey.findings import Finding
from pondear.survey.presence import Status
from pondear.survey.session import OpenSurvey
from pondear.survey.teaching.audio import events_of_file
from pondear.survey.teaching.learning import Learner
from pondear.survey.teaching.lesson import JudgedExample, Lesson
from pondear.survey.teaching.season import beliefs_of, load_season
from pondear.train.evaluate.ranking import average_precision, file_scores, found_at
from pondear.train.features.corpus import FeatureSet
from pondear.train.fit import judging
from pondear.train.fit.fitting import fit
from pondear.train.options import Options
from pondear.train.trainer import open_corpus

VERDICTS = 60
Figures = dict[str, float]


class World(NamedTuple):
    references: FeatureSet
    marks: dict[Path, np.ndarray]  # of each file on the cards
    test: list[Events]
    test_truth: np.ndarray  # [files, species]

    @property
    def species(self) -> list[str]:
        return list(self.references.labels[:-1])

    def heard_in(self, clip: Clip) -> list[str]:
        first = int(clip.start * cards.MARKS_PER_SECOND)
        last = int(np.ceil(clip.end * cards.MARKS_PER_SECOND))
        marks = self.marks[Path(clip.site, clip.file.name)][first:last].any(axis=0)
        return [label for label, is_heard in zip(self.species, marks, strict=True) if is_heard]

    def first_model(self) -> Model:
        return fit(self.references, np.arange(len(self.references.items.label)), Options()).model


def with_false_labels(world: World, model: Model) -> Model:
    """Measures what the presence rule needs, on half of the built-in wildlife, and spares the rest of `train`."""
    wildlife, items = world.references.wildlife, np.arange(len(world.references.items.label))
    other = fit(
        replace(world.references, wildlife=wildlife.only(wildlife.fold(2) == 0)), items, Options()
    ).model
    unheard = wildlife.only((wildlife.fold(2) == 1) & wildlife.as_recorded)
    sent = judging.judge(other, judging.wildlife_events(unheard), np.arange(len(unheard.clip))).sent
    rates = zip(model.labels, sent.sum(axis=0) * 3600 / unheard.seconds.sum(), strict=True)
    return replace(
        model, evaluation={"classes": {label: {"false_labels_per_hour": rate} for label, rate in rates}}
    )


def quiet(*_: object) -> None:
    pass


def prepare(data: Path, name: str, seed: int, folder: Path) -> World:
    """Makes the references, the test and a survey of the cards, or reads them from `folder`."""
    if (folder / "world.pickle").exists():
        return World(*pickle.loads((folder / "world.pickle").read_bytes()))
    shutil.rmtree(folder, ignore_errors=True)
    dealt = cards.deal(data, name, seed)
    cards.copy_references(dealt.references, folder / "references")
    corpus = open_corpus(folder / "references")
    references = corpus.feature_set()
    front_end = references.front_end
    mixer = cards.Mixer(data, name, list(corpus.labels[:-1]), np.random.default_rng([seed, 1]))
    world = World(references, cards.write_season(mixer, dealt, folder / "cards"), [], np.zeros(0))
    truth = []
    for scene in cards.test_scenes(mixer, dealt):
        world.test.append(find_events(front_end, [soxr.resample(scene.samples, mixer.rate, front_end.rate)]))
        truth.append(scene.marks.any(axis=0))
    api.survey(world.first_model(), folder / "cards", folder / "survey", timezone="UTC", jobs=1, report=quiet)
    shutil.rmtree(folder / "cards")
    shutil.rmtree(folder / "survey" / "evidence")
    world = world._replace(test_truth=np.array(truth))
    (folder / "world.pickle").write_bytes(pickle.dumps(tuple(world)))
    return world


def scored(title: str, world: World, model: Model) -> Figures:
    scores = np.array([file_scores(beliefs_of(model, events))[:-1] for events in world.test])
    sure = scores >= 0.5
    return {
        f"{title}: average precision": average_precision(scores, world.test_truth),
        f"{title}: found at 90% right": found_at(scores, world.test_truth),
        f"{title}: mean confidence from 0.5 up": scores[sure].mean(),
        f"{title}: right from 0.5 up": world.test_truth[sure].mean(),
    }


def by_strength(survey: OpenSurvey) -> Iterator[Clip]:
    """The order of pondear 0.2.0: each presence to check, strongest first, and then the sure ones, weakest first."""
    rows = [row for row in survey.presences() if row.detections]
    rows.sort(key=lambda row: (row.status != Status.TO_CHECK, abs(row.strength)))
    evidence = [survey.evidence(row) for row in rows]
    clips = (its[rank] for rank in range(3) for its in evidence if rank < len(its))
    return iter({clip.key: clip for clip in clips}.values())


def listened(world: World, survey: OpenSurvey, clips: Iterable[Clip], model: Model) -> Lesson:
    for clip in clips:
        survey.judge(clip, world.heard_in(clip))
    return Lesson(survey.db, survey.folder, model)


def fully_labelled(world: World, folder: Path, model: Model) -> Lesson:
    """A lesson with a verdict on every event. The season is so small that a lesson holds all of it, in order."""
    with opened(folder / DATABASE) as db:
        lesson, season = Lesson(db, folder, model), load_season(db, folder, model.front_end)
        clips = [season.clip(db, row, None, None) for row in range(len(season))]
    lesson.checked = [
        JudgedExample(
            row, Finding(frozenset(world.heard_in(clip)), complete=True), clip.night, np.array([row])
        )
        for row, clip in enumerate(clips)
    ]
    return lesson


def seasons_list(title: str, world: World, folder: Path, model: Model) -> Figures:
    true = {
        (path.parent.name, cards.evening_of(path), label)
        for path, marks in world.marks.items()
        for label in np.array(world.species)[marks.any(axis=0)]
    }
    rows = api.survey(model, output=folder, report=quiet).presences
    present, doubtful = (
        {(row.site, row.evening, row.label) for row in rows if row.status == status}
        for status in (Status.PRESENT, Status.TO_CHECK)
    )
    return {
        f"{title}: right": len(present & true) / len(present),
        f"{title}: found": len(present & true) / len(true),
        f"{title}: found or to check": len((present | doubtful) & true) / len(true),
    }


def searches(world: World, survey: OpenSurvey, references: Path, model: Model) -> Figures:
    """The share of the first ten that hold the species, from each reference of a species in five files or more."""
    season = load_season(survey.db, survey.folder, model.front_end)
    rows = season.standardised(slice(None))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    files, ours, plain = sum(marks.any(axis=0) for marks in world.marks.values()), [], []
    for label in np.array(world.species)[files >= 5]:
        for path in sorted((references / label).iterdir()):
            ours += [label in world.heard_in(clip) for clip in survey.similar(path, 10)]
            query = season.standardise(events_of_file(model.front_end, path).features).mean(axis=0)
            order = np.argsort(-(rows @ query))
            best = order[np.sort(np.unique(season.recording[order], return_index=True)[1])[:10]]
            plain += [label in world.heard_in(season.clip(survey.db, row, None, None)) for row in best]
    return {"search: pondear": np.mean(ours), "search: plain cosines": np.mean(plain)}


def play(world: World, cached: Path, scratch: Path) -> Figures:
    first, options = with_false_labels(world, world.first_model()), Options()
    taught, usual = scratch / "taught", scratch / "usual"
    before = seasons_list("the list before", world, shutil.copytree(cached / "survey", taught), first)
    shutil.copytree(taught, usual)
    figures = scored("two recordings", world, first)
    with api.open_survey(taught) as survey:
        figures |= searches(world, survey, cached / "references", first)
        lesson = listened(world, survey, survey.to_learn(VERDICTS), first)
    with api.open_survey(usual) as survey:
        in_order = listened(world, survey, islice(by_strength(survey), 2 * VERDICTS), first)

    learner = Learner([lesson], world.references, first, options)
    model = replace(learner.fit(), evaluation=learner.evaluate(quiet))
    figures |= scored(f"{VERDICTS} verdicts", world, model)
    figures |= scored(
        f"{VERDICTS} verdicts, no references", world, Learner([lesson], None, first, options).fit()
    )
    others = {f"{2 * VERDICTS} by strength": in_order, "fully labelled": fully_labelled(world, taught, first)}
    for title, each in others.items():
        figures |= scored(title, world, Learner([each], world.references, first, options).fit())
    low, high = model.evaluation["teaching"]["comparison"]["interval"]
    figures |= {"says that it is better": low > 0, "says that it is worse": high < 0}
    return figures | before | seasons_list("the list after", world, taught, model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=list(cards.RATES), default=list(cards.RATES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    given = parser.parse_args()
    for name in given.sets:
        runs = []
        for seed in given.seeds:
            folder = given.cache.resolve() / f"{name}-{seed}"
            with tempfile.TemporaryDirectory() as scratch:
                runs.append(play(prepare(given.data.resolve(), name, seed, folder), folder, Path(scratch)))
        print(f"| {name}, % | Mean | Seeds {', '.join(map(str, given.seeds))} |\n|---|---|---|")
        means = {title: 100 * np.mean([run[title] for run in runs]) for title in runs[0]}
        for title, mean in means.items():
            print(f"| {title} | {mean:.1f} | {', '.join(f'{100 * run[title]:.1f}' for run in runs)} |")
        before, after, most = (
            means[f"{title}: average precision"]
            for title in ("two recordings", f"{VERDICTS} verdicts", "fully labelled")
        )
        print(
            f"| the gap that {VERDICTS} verdicts close | {100 * (after - before) / (most - before):.0f} | |\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
