"""`train` and `evaluate`, as the Python API offers them and the commands call them.

The report needs Matplotlib, so that is imported only where it is used.
"""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from pondear.node_runtime.errors import PondearError, Reporter
from pondear.node_runtime.model.file import Model, load_model
from pondear.node_runtime.outputs import Outputs
from pondear.recordings.audio.discovery import Paths, as_paths
from pondear.recordings.labels import dataset
from pondear.recordings.labels.records import AudioSet, FeatureTable
from pondear.train.arguments import ModelSource, models_and_data
from pondear.train.credits import credited
from pondear.train.evaluate import advice, field, learning_curve, left_out, scores
from pondear.train.evaluate.cross_validation import cross_validate, train_and_validate
from pondear.train.evaluate.results import Results
from pondear.train.evaluate.saved import difference, fixed_test
from pondear.train.features import settings
from pondear.train.features.corpus import Corpus, say_faults
from pondear.train.options import Options, Split
from pondear.train.report.contents import Report

_FOR_A_SAVED_MODEL = ("seed", "precision", "channel")  # the members of `Options` that do more than fit


def _silent(_: str) -> None:
    """Discards a message, since the Python API shows no progress."""


def report_outputs(overwrite: bool = False) -> Outputs:
    return Outputs("report", overwrite=overwrite)


def _take_options(choices: dict[str, Any]) -> Options:
    """Removes the members of `Options` from `choices`."""
    return Options(
        **{member.name: choices.pop(member.name) for member in fields(Options) if member.name in choices}
    )


def _load(data: Paths, options: Options, say: Reporter, **choices: Any) -> AudioSet | FeatureTable:
    background = as_paths(choices.pop("background", None) or ())
    loaded = dataset.load(as_paths(data), background=background, channel=options.channel, **choices)
    for message in dataset.messages(loaded):
        say(message)
    return loaded


def open_corpus(
    data: Paths, *, scheduler: str | None = None, say: Reporter = _silent, **choices: Any
) -> Corpus:
    """Reads DATA. `choices` are members of `Options`, and the keywords of `recordings.dataset.load`."""
    options = _take_options(choices)
    return Corpus(_load(data, options, say, **choices), options, scheduler, say)


def train(
    data: Paths,
    *,
    report: Path | str | None = None,
    overwrite: bool = False,
    model_name: str = "MODEL",
    **choices: Any,
) -> Model:
    """Fits a model to DATA. Its `evaluation` says how such a model does on recordings that it has not heard."""
    report_outputs(overwrite).check(report)
    return train_on(open_corpus(data, **choices), report, overwrite=overwrite, model_name=model_name)


def train_on(
    corpus: Corpus,
    report: Path | str | None = None,
    *,
    overwrite: bool = False,
    model_name: str = "MODEL",
    notice: str = "",
) -> Model:
    """Trains and scores a model. Its report opens with `notice`, and calls it `model_name` in commands."""
    _, fingerprints, faults = corpus.read
    model, results = train_and_validate(corpus)
    model = credited(model, corpus)
    summary = _score(corpus, results) if results else {"advice": advice.on_data(corpus)}
    if report:
        shown = results or fixed_test.run(model, corpus.data, corpus.options, corpus.scheduler)[0]
        contents = Report(shown, summary, faults, model, model_name, notice, _preset(corpus))
        _report(Path(report), overwrite, corpus.say, contents)
    return replace(model, evaluation=summary | {"fingerprints": fingerprints.to_json()})


def evaluate(
    *arguments: ModelSource | Sequence[ModelSource],
    data: Paths = (),
    split: Split | str = Split.GROUP,
    folds: int | None = None,
    repeats: int = 1,
    report: Path | str | None = None,
    overwrite: bool = False,
    **choices: Any,
) -> dict[str, Any]:
    """Returns what `pondear evaluate --json` prints.

    `evaluate(data)` cross-validates, `evaluate(model, data)` tests a saved model, and
    `evaluate(first, second, data)` compares two.
    """
    models, given = models_and_data(*arguments)
    given += as_paths(data)
    if not given and not (models and choices.get("background")):
        raise PondearError("No DATA was given. Name labelled recordings or a table, after any model.")
    report_outputs(overwrite).check(report)
    page = Path(report) if report else None
    if models:
        if (Split(split), folds, repeats) != (Split.GROUP, None, 1):
            raise PondearError(
                "A saved model is tested on all of DATA, so leave out --split, --folds and --repeats."
            )
        return _test(models, given, page, overwrite, **choices)
    corpus = open_corpus(given, **choices)
    results = cross_validate(corpus, Split(split), folds, repeats)
    summary = _score(corpus, results)
    if page:
        _report(
            page, overwrite, corpus.say, Report(results, summary, corpus.read.faults, preset=_preset(corpus))
        )
    return summary


def _score(corpus: Corpus, results: Results) -> dict[str, Any]:
    """Summarises a cross-validation. For audio it adds mixtures, left-out classes and a learning curve."""
    measured = curve = None
    if corpus.recordings:
        measured = field.measure(results)
        measured.playbacks.extend(left_out.play(corpus, results))
        curve = learning_curve.measure(corpus, results)
    return scores.summarise(results, measured) | {"learning_curve": curve}


def _preset(corpus: Corpus) -> str:
    return settings.describe_preset(corpus.settings) if corpus.settings else ""


def _test(
    sources: Sequence[ModelSource],
    data: Sequence[Path],
    report: Path | None,
    overwrite: bool,
    *,
    scheduler: str | None = None,
    say: Reporter = _silent,
    **choices: Any,
) -> dict[str, Any]:
    options, models = _take_options(choices), [load_model(source) for source in sources]
    _refuse_fitting_options(options)
    names = ["MODEL" if isinstance(source, Model) else str(source) for source in sources]
    try:
        loaded = _load(data, options, say, **choices)
    except PondearError as error:
        if not models[-1].front_end:
            raise
        raise PondearError(
            f"{error}\nFor recordings without labels: pondear classify {names[-1]} AUDIO"
        ) from None

    tests = fixed_test.score(models, loaded, options, scheduler)
    for test in tests:
        if test.warning:
            _warn(say, test.warning)
    say_faults(tests[-1].results.recordings, tests[-1].faults, say)
    compared = None
    if len(tests) == 2:
        compared = {"models": [test.summary for test in tests], "difference": difference.paired(*tests)}
    if report:
        last = tests[-1]
        contents = Report(last.results, last.summary, last.faults, models[-1], names[-1], comparison=compared)
        _report(report, overwrite, say, contents)
    return compared or tests[0].summary


def _refuse_fitting_options(options: Options) -> None:
    usual = asdict(Options())
    for name, value in asdict(options).items():
        if name not in _FOR_A_SAVED_MODEL and value != usual[name]:
            raise PondearError(
                f"A saved model keeps the {name} that it was trained with. Leave that option out."
            )


def _warn(say: Reporter, message: str) -> None:
    (warnings.warn if say is _silent else say)(message)


def _report(path: Path, overwrite: bool, say: Reporter, contents: Report) -> None:
    """Writes the report. A failure is only a warning, since the model and the scores must not be lost with it."""
    say("Writing the report.")
    try:
        from pondear.train.report.build import write_report

        write_report(report_outputs(overwrite), path, contents)
    except Exception as error:
        _warn(say, f"The report was not written to {path}: {error}")
    else:
        say(f"The report is in {path}.")
