import json
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer

from pondear.commands import say
from pondear.commands.data_options import Overwrite
from pondear.commands.training_options import with_training_options
from pondear.train.arguments import models_and_data
from pondear.train.options import Split


@with_training_options
def command(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="[MODEL [MODEL]] DATA",
            help="Labelled data, as for `train`. A model before it is tested on it, and two are compared.",
        ),
    ],
    split: Annotated[
        Split, typer.Option(help="`group` keeps each recording on one side; `random` does not, and flatters.")
    ] = Split.GROUP,
    folds: Annotated[int | None, typer.Option(help="Default: the data's fold column, or 5.")] = None,
    repeats: Annotated[int, typer.Option(help="Repeat with other folds and seeds.")] = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="PAGE", help="Write an HTML report.")] = None,
    overwrite: Overwrite = False,
    **choices: Any,
) -> None:
    """Test a saved model on labelled data, compare two, or cross-validate the whole int8 pipeline."""
    from pondear.recordings.labels.layouts import check_data

    for path in models_and_data(arguments)[1]:
        check_data(path)  # now, since the trainer takes seconds to load
    from pondear.train import trainer
    from pondear.train.evaluate import summary

    say_once = cache(say)  # a warning is also among the notes
    scores = trainer.evaluate(
        arguments,
        split=split,
        folds=folds,
        repeats=repeats,
        report=report,
        overwrite=overwrite,
        say=say_once,
        **choices,
    )
    if as_json:
        print(json.dumps(scores, indent=2))
    elif "difference" in scores:
        print(*summary.comparison(scores), sep="\n")
    else:
        print(*summary.headline(scores), *summary.tables(scores), *summary.remarks(scores), sep="\n")
    if as_json or "difference" in scores:
        for each in scores.get("models", [scores]):
            for note in each["notes"]:
                say_once(note)
