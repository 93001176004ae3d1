from pathlib import Path
from typing import Annotated

import typer

from pondear.commands.data_options import Overwrite
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import BACKGROUND, load_model


def parse_thresholds(settings: list[str], labels: tuple[str, ...]) -> dict[str, float]:
    """Reads LABEL=VALUE, and a bare VALUE for every class."""
    thresholds: dict[str, float] = {}
    for setting in sorted(settings, key=lambda setting: "=" in setting):  # a class's own value comes last
        label, named, value = setting.rpartition("=")
        try:
            thresholds |= dict.fromkeys([label] if named else set(labels) - {BACKGROUND}, float(value))
        except ValueError:
            raise PondearError(
                f'The threshold "{setting}" has no number. Write it like "{labels[0]}=0.8".'
            ) from None
    return thresholds


def command(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or a shipped model's name.")],
    changes: Annotated[
        list[str] | None, typer.Argument(metavar="[LABEL=VALUE]...", help="Such as spring-peeper=0.6.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the changed model here, not over MODEL.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """List the confidence at which each class is transmitted, or change it without training again."""
    loaded = load_model(model)
    loaded = loaded.with_thresholds(parse_thresholds(changes or [], loaded.labels))
    if changes or output:
        if not output and not Path(model).is_file():
            raise PondearError(f"{model} is a shipped model. Give -o a file for your copy.")
        loaded.save(output or model, overwrite=overwrite)
        typer.echo(
            f"Wrote {output or model} (model {loaded.id}). Its stored scores are for the trained thresholds.",
            err=True,
        )
    for label, threshold in zip(loaded.labels, loaded.decision.thresholds, strict=True):
        if label != BACKGROUND:
            print(f"{threshold:.2f}  {label}")
