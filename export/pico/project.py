"""Writes the Pico's project, and the UF2 files to copy to the board."""

import sys
from pathlib import Path

from pondear.export import board, flash_records
from pondear.export.c_source import core_files
from pondear.export.flash_records import PICO
from pondear.export.options import ExportOptions
from pondear.export.pico import build
from pondear.export.templating import render_folder, write_texts
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Model
from pondear.recordings.flash_log import uf2

PINS = "pins.h"
MAX_RATE = 250_000  # of the microphone, at the firmware's highest clock


def _project() -> dict[str, str]:
    """Returns the text of each file of the CMake project, which is the same for every model and setting."""
    folders = {
        "pondear": core_files() | render_folder("board/listener"),
        "src": render_folder("pico/src") | render_folder("board/stored"),
    }
    files = {f"{folder}/{name}": text for folder, texts in folders.items() for name, text in texts.items()}
    files |= render_folder("pico/top", sources=sorted(name for name in files if name.endswith(".c")))
    files[".gitignore"] = files.pop("gitignore")  # a wheel leaves out hidden files
    return files


def _write_uf2(path: Path, parts: dict[int, bytes]) -> None:
    path.touch(0o600 if PICO.settings_address in parts else 0o666)  # the settings hold the key
    path.write_bytes(uf2.encode(parts, PICO.family))


def write(model: Model, options: ExportOptions) -> None:
    front_end, settings, output = model.require_front_end(), board.read_settings(options), options.output
    if not settings.has_modem and settings.link.hours.window_count:
        raise PondearError(
            "A Pico has no clock, and only a LoRaWAN network can tell it the time. "
            "On a serial link, remove `hours` from the settings, and use `duty` to save the battery."
        )
    rate = board.i2s_rate(front_end) if options.microphone_rate is None else options.microphone_rate
    if rate > MAX_RATE:
        raise PondearError(
            f"The Pico can clock a microphone at up to {MAX_RATE} Hz, not {rate}. Choose less."
        )
    microphone = board.design_microphone(front_end, rate)
    model_part = {PICO.model_address: flash_records.model_part(model, microphone, PICO)}
    settings_part = {PICO.settings_address: flash_records.settings_part(settings)}
    project, missing = _project(), build.missing_tools()
    with options.draft(model, editable=[board.SETTINGS, PINS]) as draft:
        write_texts(draft, project | board.settings_template(options, takes_key=True))
        _write_uf2(draft / "model.uf2", model_part)
        _write_uf2(draft / "settings.uf2", settings_part)
        if not missing:
            if (output / PINS).is_file():  # the user's own
                project[PINS] = (output / PINS).read_text("utf-8", errors="replace")
            firmware = {PICO.firmware_address: build.firmware(project)}
            _write_uf2(draft / "node.uf2", firmware | settings_part | model_part)
    if missing:
        advice = (
            f"The firmware was not built, for want of {', '.join(missing)}: see README.md there. "
            "A Pico that already has it takes model.uf2 and settings.uf2."
        )
    else:
        advice = f"Hold BOOTSEL as you plug the Pico in, and copy {output / 'node.uf2'} to its drive."
    print(f"{settings.describe()} It samples at {rate} Hz.\n{advice}", file=sys.stderr)
