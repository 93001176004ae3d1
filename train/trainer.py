"""`train` and `evaluate`, as the Python API offers them and the commands call them."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from pondear.node_runtime.model.file import Model
from pondear.recordings.labels import dataset
from pondear.train.evaluate import scores
from pondear.train.evaluate.cross_validation import Evaluation, cross_validate, train_and_validate
from pondear.train.features import settings
from pondear.train.features.corpus import Corpus
from pondear.train.options import Options, Split

Data = Path | str | Sequence[Path | str]


def _silent(_: str) -> None:
    """The Python API shows no progress."""


def _paths(data: Data) -> list[Path]:
    return [Path(data)] if isinstance(data, Path | str) else [Path(path) for path in data]


def open_corpus(
    data: Data, *, scheduler: str | None = None, say: Callable[[str], None] = _silent, **choices: Any
) -> Corpus:
    """Reads DATA. `choices` are members of `Options`, and the keywords of `recordings.dataset.load`."""
    options = Options(
        **{member.name: choices.pop(member.name) for member in fields(Options) if member.name in choices}
    )
    loaded = dataset.load(
        _paths(data),
        background=_paths(choices.pop("background", None) or ()),
        channel=options.channel,
        **choices,
    )
    for message in dataset.messages(loaded):
        say(message)
    return Corpus(loaded, options, scheduler, say)


def train(data: Data, *, report: Path | str | None = None, **choices: Any) -> Model:
    """Fits a model to DATA. Its `evaluation` says how such a model does on recordings that it has not heard."""
    return train_on(open_corpus(data, **choices), report)


def train_on(corpus: Corpus, report: Path | str | None = None) -> Model:
    model, evaluation = train_and_validate(corpus)
    if model.front_end:
        corpus.say(f"Chosen: {settings.describe(model.front_end)}.")
    model = replace(
        model, evaluation=scores.summarise(evaluation) if evaluation else {"advice": scores.advice(corpus)}
    )
    if report:
        _report(Path(report), corpus, evaluation, model.evaluation, model)
    return model


def evaluate(
    data: Data,
    *,
    split: Split | str = Split.GROUP,
    folds: int | None = None,
    repeats: int = 1,
    report: Path | str | None = None,
    **choices: Any,
) -> dict[str, Any]:
    """Cross-validates on DATA, and returns what `pondear evaluate --json` prints."""
    if report:
        from pondear.train.report.page import check_replaceable

        check_replaceable(Path(report))  # now, rather than after the work
    evaluation = cross_validate(open_corpus(data, **choices), Split(split), folds, repeats)
    summary = scores.summarise(evaluation)
    if report:
        _report(Path(report), evaluation.corpus, evaluation, summary, None)
    return summary


def _report(
    path: Path, corpus: Corpus, evaluation: Evaluation | None, summary: dict[str, Any], model: Model | None
) -> None:
    """Whatever goes wrong with the page is a message, since the model or the scores must not be lost with it."""
    corpus.say("Writing the report.")
    try:
        from pondear.train.report.build import write_report

        write_report(path, corpus, evaluation, summary, model)
    except Exception as error:
        message = f"The report was not written to {path}: {error}"
        (warnings.warn if corpus.say is _silent else corpus.say)(message)
    else:
        corpus.say(f"The report is in {path}.")
