"""The `c` target: the core, the model and an example program, for any C99 compiler."""

import shutil
from pathlib import Path

from pondear.export.c_source import c_string, write_sources
from pondear.export.folder import TEMPLATES, exporting
from pondear.node_runtime.model.file import Model


def _scaling_header(model: Model) -> str:
    """A table's features are real numbers, so their scaling stays outside the integer core."""
    scaling = model.scaling
    names = scaling.columns or tuple(str(number + 1) for number in range(len(scaling.gain)))
    rows = "".join(
        f"    {{{c_string(name)}, {float(centre)!r}, {float(gain)!r}}},\n"
        for name, centre, gain in zip(names, scaling.centre, scaling.gain, strict=True)
    )
    template = (TEMPLATES / "c" / "pondear_scaling.h").read_text(encoding="utf-8")
    return template.replace("@ROWS@\n", rows)


def write(model: Model, output: Path) -> None:
    with exporting(output, editable=["example.c"]) as draft:
        write_sources(model, draft)
        shutil.copyfile(TEMPLATES / "c" / "README.md", draft / "README.md")
        shutil.copyfile(TEMPLATES / "c" / ("audio.c" if model.front_end else "table.c"), draft / "example.c")
        if not model.front_end:
            (draft / "pondear_scaling.h").write_text(_scaling_header(model), encoding="utf-8")
