"""`pondear thresholds`"""

from pathlib import Path
from typing import Annotated

from pondear.commands import say
from pondear.commands.options import ModelName, Overwrite, argument, output_option
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import BACKGROUND, Model, load_model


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


def _tuned_copy(model: Model, path: Path) -> Model | None:
    """Returns the model in the file, if it differs from this one in its thresholds alone."""
    if not path.is_file():
        return None
    try:
        stored = load_model(path)
    except PondearError:
        return None
    is_copy = stored.network == model.network and stored.labels == model.labels
    return stored if is_copy and stored.id != model.id else None


def command(
    model: ModelName,
    changes: Annotated[
        list[str] | None, argument("[LABEL=VALUE...]", "New thresholds, such as spring-peeper=0.6.")
    ] = None,
    output: Annotated[
        Path | None, output_option("FILE", "Write the changed model here. Earlier changes there are kept.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """List the confidence from which each class is reported, or change it without training again."""
    loaded = load_model(model)
    if changes and output and not overwrite and (earlier := _tuned_copy(loaded, output)):
        say(f"Keeping the other thresholds of {output}. --overwrite starts from {model}'s.")
        loaded = earlier
    loaded = loaded.with_thresholds(parse_thresholds(changes or [], loaded.labels))
    if changes or output:
        if not output and not Path(model).is_file():
            raise PondearError(f"{model} is a shipped model. Give -o a file for your copy.")
        loaded.save(output or model, overwrite=overwrite)
        say(f"Wrote {output or model} (model {loaded.id}). Its stored scores are for the trained thresholds.")
    for label, threshold in zip(loaded.labels, loaded.decision.thresholds, strict=True):
        if label != BACKGROUND:
            print(f"{threshold:.2f}  {label}")
