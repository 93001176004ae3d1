"""The `c` target: the core, the model and an example program, for any C99 compiler, CMake, ESP-IDF or Zephyr."""

from pondear.export import board
from pondear.export.c_source import core_files, model_files
from pondear.export.options import ExportOptions
from pondear.export.templating import render_folder, write_texts
from pondear.node_runtime.model.file import Model


def _columns(model: Model) -> list[tuple[str, float, float]]:
    """Returns each table column's name, centre and gain. They are real numbers, so the core cannot apply them."""
    scaling = model.scaling
    names = scaling.columns or tuple(str(number + 1) for number in range(len(scaling.gain)))
    return list(zip(names, map(float, scaling.centre), map(float, scaling.gain), strict=True))


def write(model: Model, options: ExportOptions) -> None:
    files = core_files() | model_files(model)
    if model.front_end or options.config or options.microphone_rate is not None:
        front_end = model.require_front_end()
        rate = front_end.rate if options.microphone_rate is None else options.microphone_rate
        files |= board.listener_files(board.design_microphone(front_end, rate), board.read_settings(options))
        files |= board.settings_template(options, takes_key=False)
    files |= render_folder("c/library", sources=sorted(name for name in files if name.endswith(".c")))
    files |= (
        render_folder("c/audio") if model.front_end else render_folder("c/table", columns=_columns(model))
    )
    with options.draft(model, editable=["example.c", board.SETTINGS]) as draft:
        write_texts(draft, files)
