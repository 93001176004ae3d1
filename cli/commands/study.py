from pathlib import Path
from typing import Annotated, Any

import typer

from pondear.commands import say
from pondear.commands.data_options import Data, Overwrite
from pondear.commands.training_options import with_training_options
from pondear.study.names import Name


@with_training_options
def command(
    data: Data,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="For the page and CSV files. A study resumes there."
        ),
    ] = Path("study"),
    experiments: Annotated[
        list[Name] | None,
        typer.Option(
            "--experiment", "-e", metavar="NAME", help=f"May be repeated; all by default. {', '.join(Name)}."
        ),
    ] = None,
    full: Annotated[bool, typer.Option("--full/--quick", help="Hours in place of minutes.")] = False,
    folds: Annotated[int | None, typer.Option(help="Default: the data's fold column, or 5.")] = None,
    repeats: Annotated[
        int | None, typer.Option(help="With other folds and seeds. Default: 1, or 3 if full.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(help="Of each network. Default: 600, or 4,000 if full.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Folds to fit at once. Default: one a core.")
    ] = None,
    overwrite: Overwrite = False,
    **choices: Any,
) -> None:
    """Compare the 80 neurons with other methods, on your data."""
    from pondear.study.output import PAGE, tables
    from pondear.study.runner import study

    rows = study(
        data,
        output,
        experiments=experiments or (),
        full=full,
        folds=folds,
        repeats=repeats,
        steps=steps,
        jobs=jobs,
        overwrite=overwrite,
        say=say,
        **choices,
    )
    print("\n".join(tables(rows)).lstrip())
    say(f"\nPlots and all figures: {output / PAGE}")
