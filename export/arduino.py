"""The `arduino` target: a library for the Arduino IDE and PlatformIO, with example sketches."""

from importlib import metadata

from pondear.export import board
from pondear.export.c_source import core_files, model_files
from pondear.export.options import ExportOptions
from pondear.export.templating import render_folder, write_texts
from pondear.node_runtime.model.file import Model

SKETCHES = [f"examples/{name}/{name}.ino" for name in ("Listen", "Esp32I2s")]


def write(model: Model, options: ExportOptions) -> None:
    front_end, settings = model.require_front_end(), board.read_settings(options)
    rate = board.pdm_rate(front_end) if options.microphone_rate is None else options.microphone_rate
    listener = board.listener_files(board.design_microphone(front_end, rate), settings)
    files = render_folder("arduino", model=model.id, version=metadata.version("pondear"), rate=rate)
    with options.draft(model, editable=[*SKETCHES, board.SETTINGS]) as draft:
        # Below src/, which is on every sketch's include path: the core's headers have common names.
        write_texts(draft / "src" / "pondear", core_files() | model_files(model) | listener)
        write_texts(draft, files | board.settings_template(options, takes_key=False))
