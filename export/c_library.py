"""The `c` target: the core, the model and an example program, for any C99 compiler, CMake, ESP-IDF or Zephyr."""

from pathlib import Path

from pondear.export.c_source import write_sources
from pondear.export.templating import copy_templates
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.outputs import Outputs


def _columns(model: Model) -> list[tuple[str, float, float]]:
    """A table's features are real numbers, so their scaling stays outside the integer core."""
    scaling = model.scaling
    names = scaling.columns or tuple(str(number + 1) for number in range(len(scaling.gain)))
    return list(zip(names, map(float, scaling.centre), map(float, scaling.gain), strict=True))


def write(model: Model, output: Path, *, overwrite: bool = False) -> None:
    with Outputs("export", overwrite=overwrite).folder(output, editable=["example.c"]) as draft:
        sources = write_sources(model, draft)
        copy_templates("c/library", draft, sources=[source.name for source in sources])
        if model.front_end:
            copy_templates("c/audio", draft)
        else:
            copy_templates("c/table", draft, columns=_columns(model))
