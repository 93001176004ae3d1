import json
from pathlib import Path
from typing import Annotated, Any

import typer

from pondear.commands import say
from pondear.commands.data_options import Data
from pondear.commands.training_options import with_training_options
from pondear.train.options import Split


@with_training_options
def command(
    data: Data,
    split: Annotated[
        Split, typer.Option(help="`group` keeps each recording on one side; `random` does not, and flatters.")
    ] = Split.GROUP,
    folds: Annotated[int | None, typer.Option(help="Default: the data's fold column, or 5.")] = None,
    repeats: Annotated[int, typer.Option(help="Repeat with other folds and seeds.")] = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="PAGE", help="Write an HTML report.")] = None,
    **choices: Any,
) -> None:
    """Cross-validate the whole int8 pipeline."""
    from pondear.train import trainer
    from pondear.train.evaluate import summary

    scores = trainer.evaluate(
        data, split=split, folds=folds, repeats=repeats, report=report, say=say, **choices
    )
    if as_json:
        print(json.dumps(scores, indent=2))
        for note in scores["notes"]:
            say(note)
    else:
        print(*summary.headline(scores), *summary.tables(scores), *summary.remarks(scores), sep="\n")
