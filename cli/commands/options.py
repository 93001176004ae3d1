"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

DATA_HELP = "A folder for each class, a labels.csv, audio with Raven, Audacity or BirdNET files, or features."


def checked_data(paths: list[Path]) -> list[Path]:
    """Refuses a mistyped path at once, since the trainer takes seconds to load."""
    from pondear.recordings.labels.layouts import check_data

    for path in paths:
        check_data(path)
    return paths


def option(metavar: str, help: str, *names: str, **settings: Any) -> Any:
    """Declares an option, whose value the help shows as `metavar`."""
    return typer.Option(*names, metavar=metavar, help=help, **settings)


def argument(metavar: str, help: str, **settings: Any) -> Any:
    return typer.Argument(metavar=metavar, help=help, **settings)


def output_option(metavar: str, help: str) -> Any:
    return option(metavar, help, "-o", "--output")


def _reading(metavar: str, help: str, *names: str, **settings: Any) -> Any:
    return option(metavar, help, *names, rich_help_panel="Reading data", **settings)


ModelName = Annotated[str, argument("MODEL", "A model file, or a shipped model's name, such as us-frogs.")]
Data = Annotated[list[Path], argument("DATA...", DATA_HELP, callback=checked_data)]
Label = Annotated[str | None, _reading("COLUMN", "The column of labels, if its name is not a usual one.")]
Group = Annotated[str | None, _reading("COLUMN", "The column, such as site, whose rows are never split up.")]
Background = Annotated[
    list[Path] | None, _reading("DIR", "Audio with none of the classes. It may be repeated.")
]
Complete = Annotated[
    bool, _reading("", "Every call is marked, so unmarked time is background.", "--complete")
]
MinConfidence = Annotated[
    float, _reading("X", "Use a model's labels, such as BirdNET's, from this confidence.", min=0, max=1)
]
Channel = Annotated[int | None, option("N", "Use this channel alone, counting from 1.", min=1)]
Folds = Annotated[
    int | None, option("N", "How many parts to test in turn (default: the data's own folds, or 5).")
]
Jobs = Annotated[int | None, option("N", "How many cores to use (default: all).", min=1, max=1024)]
Scheduler = Annotated[str | None, option("ADDRESS", "Run on this Dask cluster.")]
AsJson = Annotated[bool, option("", "Print JSON, for a program to read.", "--json")]
Overwrite = Annotated[
    bool, option("", "Replace files that pondear did not write, or that were edited.", "--overwrite")
]
