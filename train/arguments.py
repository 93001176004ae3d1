"""Tells models from data among the arguments of `evaluate`. It imports little, so that a mistake is refused at once."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import FORMAT, SUFFIX, Model, shipped_models

ModelSource = Model | Path | str


def models_and_data(*arguments: ModelSource | Sequence[ModelSource]) -> tuple[list[ModelSource], list[Path]]:
    """Sorts arguments into models and data. A folder with a shipped model's name is data, unless given twice."""
    given = list(_flattened(arguments))
    models: list[ModelSource] = []
    data = []
    for place, argument in enumerate(given):
        if isinstance(argument, Model) or _is_model(argument, given[place + 1 :]):
            models.append(argument)
        else:
            data.append(Path(argument))
    if len(models) > 2:
        raise PondearError(f"{len(models)} models were given. Give one to test, or two to compare.")
    return models, data


def _flattened(arguments: Sequence[ModelSource | Sequence[ModelSource]]) -> Iterator[ModelSource]:
    for argument in arguments:
        yield from [argument] if isinstance(argument, ModelSource) else argument


def _is_model(argument: Path | str, later: Sequence[ModelSource]) -> bool:
    path = Path(argument)
    if path.is_file():
        with path.open("rb") as file:
            return path.suffix.lower() == SUFFIX or f'"format": "{FORMAT}"'.encode() in file.read(64)
    if str(argument) in shipped_models():
        folders = [Path(other).resolve() for other in later if not isinstance(other, Model)]
        return not path.exists() or any(folder.is_relative_to(path.resolve()) for folder in folders)
    return path.suffix.lower() == SUFFIX and not path.exists()
