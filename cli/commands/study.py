"""`pondear study`"""

from pathlib import Path
from typing import Annotated, Any

from pondear.commands import say
from pondear.commands.options import Data, Folds, Jobs, Overwrite, option, output_option
from pondear.commands.training_options import with_training_options
from pondear.study.names import Name

_FOLDER = Path("study")


@with_training_options
def command(
    data: Data,
    output: Annotated[Path, output_option("DIR", "The folder for its results, where it resumes.")] = _FOLDER,
    experiments: Annotated[
        list[Name] | None,
        option("NAME", f"Run only this one of {', '.join(Name)}. It may be repeated.", "-e", "--experiment"),
    ] = None,
    full: Annotated[
        bool, option("", "Take hours in place of minutes, for surer figures.", "--full/--quick")
    ] = False,
    folds: Folds = None,
    repeats: Annotated[
        int | None, option("N", "How often to repeat it (default: 1, or 3 with --full).")
    ] = None,
    steps: Annotated[
        int | None, option("N", "Training steps of a network (default: 600, or 4,000 with --full).")
    ] = None,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
    **choices: Any,
) -> None:
    """Compare pondear's network with other methods, on your data."""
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
