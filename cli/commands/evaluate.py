"""`pondear evaluate`"""

import json
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pondear.commands import say
from pondear.commands.options import AsJson, Folds, Overwrite, argument, checked_data, option
from pondear.commands.training_options import with_training_options
from pondear.train.arguments import models_and_data
from pondear.train.options import Split


@with_training_options
def command(
    arguments: Annotated[
        list[str],
        argument(
            "[MODEL [MODEL]] DATA...",
            "Labelled data, as for train. One model before it is tested on it, and two are compared.",
        ),
    ],
    split: Annotated[
        Split, option("HOW", "`group` never splits a recording. `random` does, and flatters.")
    ] = Split.GROUP,
    folds: Folds = None,
    repeats: Annotated[int, option("N", "How often to repeat it, with other folds and seeds.")] = 1,
    as_json: AsJson = False,
    report: Annotated[Path | None, option("PAGE", "Write an HTML report.")] = None,
    overwrite: Overwrite = False,
    **choices: Any,
) -> None:
    """Test a model on labelled data, compare two, or cross-validate the training."""
    checked_data(models_and_data(arguments)[1])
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
