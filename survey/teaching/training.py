"""`pondear train`, which learns from the verdicts of any survey that is among its DATA."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from html import escape
from itertools import count
from pathlib import Path
from typing import Any

from pondear.database.file import DATABASE, is_survey, opened
from pondear.database.models import shown_model_file, stored_models
from pondear.database.verdicts import standing_verdict
from pondear.node_runtime.errors import PondearError, Reporter
from pondear.node_runtime.model.about import About
from pondear.node_runtime.model.file import BACKGROUND, SUFFIX, Model, load_model
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.labels.licences import joined_licence
from pondear.recordings.results.events import front_end_key
from pondear.survey.teaching.comparison import TeachingSummary
from pondear.survey.teaching.learning import Learner, Step
from pondear.survey.teaching.lesson import Lesson
from pondear.survey.teaching.teacher import surveys_model
from pondear.train import trainer
from pondear.train.arguments import ModelSource, models_and_data
from pondear.train.credits import WILDLIFE, credited
from pondear.train.features.corpus import Corpus
from pondear.train.options import Options, PresetName

MODELS = "models"  # in the survey's folder
_FIXED_BY_A_SURVEY = ("preset", "recipe", *(member.name for member in fields(FrontEnd)))


def train(
    *given: ModelSource | Sequence[ModelSource],
    data: ModelSource | Sequence[ModelSource] = (),
    report: Path | str | None = None,
    overwrite: bool = False,
    model_name: str = "MODEL",
    **choices: Any,
) -> Model:
    """Fits a model to DATA. Its `evaluation` says how such a model does on recordings that it has not heard.

    With a survey's folder among DATA it also learns from that survey's verdicts, and the rest of DATA may be a
    model to teach further.
    """
    models, paths = models_and_data(*given, data)
    surveys = list(filter(is_survey, paths))
    recordings = [path for path in paths if path not in surveys]
    if len(models) > 1 or (models and not surveys):
        raise PondearError(
            "A model is taught further from a survey's verdicts. Give one model, and a survey's folder."
        )
    start = load_model(models[0]) if models else None
    old = start or next(filter(None, map(_shown_model, reversed(surveys))), None)
    page: dict[str, Any] = {"report": report, "overwrite": overwrite, "model_name": model_name}
    if old is None or not (start or recordings or old.decision.independent):
        # Of a survey by pondear 0.2.0, or a gateway's, only the checked clips are learned, as audio.
        return trainer.train(paths, **page | choices)
    if not recordings and not start:
        start = old
    if not start and not any(map(_has_verdicts, surveys)):
        choices.get("say", warnings.warn)(f"{surveys[0]} has no verdicts yet, so only its front end is used.")
        return trainer.train(recordings, **page | choices | vars(_options(old, choices)))
    trainer.report_outputs(overwrite).check(report)
    model = teach(old, surveys, recordings, start is not None, **choices)
    if report:
        _write_report(Path(report), overwrite, model_name, model)
    return model


def teach(
    old: Model,
    surveys: Sequence[Path],
    recordings: Sequence[Path] = (),
    further: bool = True,
    *,
    say: Reporter = lambda _: None,
    step: Step | None = None,
    **choices: Any,
) -> Model:
    """Makes a model with the front end of `old`, which it is compared with. With `further` it begins as that one."""
    step = step or (lambda _, words: say(f"{words}."))
    options = _options(old, choices)
    if further and (options.precision or options.false_labels):
        raise PondearError(
            "A model that is taught further keeps its thresholds. Set them with `pondear thresholds`."
        )
    for folder in surveys:
        _check_survey(folder, old)
    corpus = None
    if recordings or choices.get("background"):
        corpus = trainer.open_corpus(recordings, say=say, **choices | vars(options))
    step(0, "Reading the verdicts and the stored features")
    lessons = [_lesson(folder, old, corpus.labels if corpus else (), say) for folder in surveys]
    if not any(lesson.checked for lesson in lessons):
        raise PondearError(
            f"{surveys[0]} has no verdicts to learn from. Judge some clips first: `pondear review {surveys[0]}`."
        )
    references = corpus.feature_set() if corpus else None
    learner = Learner(lessons, references, old if further else None, options)
    _say_classes(old, learner.species, lessons[0], say)
    evaluation = learner.evaluate(step)
    model = learner.fit()
    if corpus:
        _, fingerprints, _ = corpus.read
        evaluation["fingerprints"] = fingerprints.to_json()
    elif "fingerprints" in old.evaluation:
        evaluation["fingerprints"] = old.evaluation["fingerprints"]
    about = _about(model, old, further, corpus, lessons[0], options)
    return replace(model, evaluation=evaluation, about=about)


def teach_own_model(folder: Path, step: Step) -> tuple[Path, TeachingSummary]:
    """Teaches a survey's own model further, and saves the new one in the survey's folder `models`."""
    with opened(folder / DATABASE) as db:
        old = surveys_model(db, folder)
        name = re.sub(r"-\d+$", "", stored_models(db, [old.id])[0].name) or "model"
    model = teach(old, [folder], step=step)
    paths = (folder / MODELS / f"{name}-{number}{SUFFIX}" for number in count(2))
    path = next(each for each in paths if not each.exists())
    model.save(path)
    return path, TeachingSummary(model.evaluation["teaching"])


def _shown_model(folder: Path) -> Model | None:
    with opened(folder / DATABASE, option="DATA") as db:
        return shown_model_file(db)


def _has_verdicts(folder: Path) -> bool:
    with opened(folder / DATABASE, option="DATA") as db:
        return standing_verdict(db) is not None


def _check_survey(folder: Path, old: Model) -> None:
    shown = _shown_model(folder)
    if shown and front_end_key(shown.require_front_end()) != front_end_key(old.require_front_end()):
        raise PondearError(
            f"The features in {folder} are of another front end than that of the model {old.id}. "
            f"Survey its cards with that model first: `pondear survey MODEL CARDS -o {folder}`."
        )


def _options(old: Model, choices: dict[str, Any]) -> Options:
    options = Options(**{name: value for name, value in choices.items() if name in asdict(Options())})
    for name in _FIXED_BY_A_SURVEY:
        if getattr(options, name, None) not in (getattr(Options(), name, None), []):
            raise PondearError(
                f"A model that learns from a survey keeps the survey's front end. Leave out the option {name}."
            )
    preset = None if old.decision.independent else PresetName.WORDS
    return replace(options, front_end=old.require_front_end(), preset=preset)


def _lesson(folder: Path, old: Model, labels: Sequence[str], say: Reporter) -> Lesson:
    with opened(folder / DATABASE, option="DATA") as db:
        lesson = Lesson(db, folder, old, labels)
    if lesson.without_sound:
        say(f"Judged clips in {folder} with no features and no sound are left out: {lesson.without_sound:,}.")
    return lesson


def _say_classes(old: Model, species: Sequence[str], lesson: Lesson, say: Reporter) -> None:
    before, now = ({lesson.name(label) for label in each} - {BACKGROUND} for each in (old.labels, species))
    if now - before:
        say(f"New classes: {', '.join(sorted(now - before))}.")
    if before - now:
        say(
            f"The survey's model has classes that DATA lacks: {', '.join(sorted(before - now))}. "
            "To keep them, give that model as well."
        )


def _about(
    model: Model, old: Model, further: bool, corpus: Corpus | None, lesson: Lesson, options: Options
) -> About:
    """Keeps the species' names, and the credits and the licence of all that the model has learned from."""
    sources = [old.about] * further + ([credited(model, corpus).about] if corpus else [])
    names = {
        lesson.name(label): each for about in (old.about, *sources) for label, each in about.species.items()
    }
    of_sources = [each for about in sources for each in about.credits]
    credits = tuple(dict.fromkeys(of_sources + [WILDLIFE] * options.wildlife))
    licence = sources[0].licence
    if len(sources) > 1 and any(each.licence for each in sources):
        licence = joined_licence(each.licence for each in credits)
    species = {label: names[lesson.name(label)] for label in model.labels if lesson.name(label) in names}
    return replace(sources[0], species=species, credits=credits, licence=licence)


def _write_report(path: Path, overwrite: bool, name: str, model: Model) -> None:
    lines = [*TeachingSummary(model.evaluation["teaching"]).lines(), model.about.notice()]
    with trainer.report_outputs(overwrite).file(path) as partial:
        partial.write_text(
            f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{escape(name)}</title>\n'
            '<meta name="viewport" content="width=device-width">\n'
            '<body style="font-family: system-ui; max-width: 45em; margin: 2em auto; padding: 0 1em">\n'
            f"<h1>{escape(name)}</h1>\n" + "".join(f"<p>{escape(line)}</p>\n" for line in lines if line),
            encoding="utf-8",
        )
