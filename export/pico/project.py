"""Writes the Pico's project, and the UF2 files to copy to the board."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from pondear.export import board, flash_records
from pondear.export.flash_records import PICO
from pondear.export.metadata import write_credits
from pondear.export.pico import build
from pondear.export.templating import copy_templates
from pondear.export.toolchain import CORE
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.outputs import Outputs
from pondear.recordings.flash_log import uf2

PINS = "pins.h"
MAX_RATE = 250_000  # of the microphone, at the firmware's highest clock


def _write_project(folder: Path) -> None:
    (folder / "pondear").mkdir()
    for source in CORE.rglob("*.[ch]"):
        shutil.copyfile(source, folder / "pondear" / source.name)
    copy_templates("board/listener", folder / "pondear")
    copy_templates("pico/src", folder / "src")
    copy_templates("board/stored", folder / "src")
    sources = sorted(source.relative_to(folder).as_posix() for source in folder.rglob("*.c"))
    copy_templates("pico/top", folder, sources=sources)
    (folder / "gitignore").rename(folder / ".gitignore")  # a wheel leaves out hidden files


def _firmware(project: Path, pins: Path) -> bytes:
    """Builds the project's firmware, with the user's own pins."""
    with TemporaryDirectory(prefix="pondear-") as scratch:
        copy = shutil.copytree(project, Path(scratch, "project"))
        if pins.is_file():
            shutil.copyfile(pins, copy / PINS)
        return build.firmware(copy)


def _write_uf2(path: Path, parts: dict[int, bytes]) -> None:
    path.touch(0o600 if PICO.settings_address in parts else 0o666)  # the settings hold the key
    path.write_bytes(uf2.encode(parts, PICO.family))


def write(
    model: Model,
    output: Path,
    *,
    config: Path | str | None = None,
    microphone_rate: int | None = None,
    overwrite: bool = False,
) -> None:
    front_end, settings = model.require_front_end(), board.read_settings(output, config)
    if not settings.has_modem and settings.link.hours.window_count:
        raise PondearError(
            "A Pico has no clock, and only a LoRaWAN network can tell it the time. "
            "On a serial link, remove `hours` from the settings, and use `duty` to save the battery."
        )
    rate = board.i2s_rate(front_end) if microphone_rate is None else microphone_rate
    if rate > MAX_RATE:
        raise PondearError(
            f"The Pico can clock a microphone at up to {MAX_RATE} Hz, not {rate}. Choose less."
        )
    microphone = board.design_microphone(front_end, rate)
    model_part = {PICO.model_address: flash_records.model_part(model, microphone, PICO)}
    settings_part = {PICO.settings_address: flash_records.settings_part(settings)}
    missing = build.missing_tools()
    with Outputs("export", overwrite=overwrite).folder(output, editable=[board.SETTINGS, PINS]) as draft:
        _write_project(draft)
        if not missing:
            firmware = {PICO.firmware_address: _firmware(draft, output / PINS)}
            _write_uf2(draft / "node.uf2", firmware | settings_part | model_part)
        write_credits(model, draft)
        _write_uf2(draft / "model.uf2", model_part)
        _write_uf2(draft / "settings.uf2", settings_part)
        board.offer_settings(draft, output, config, takes_key=True)
    if missing:
        advice = (
            f"The firmware was not built, for want of {', '.join(missing)}: see README.md there. "
            "A Pico that already has it takes model.uf2 and settings.uf2."
        )
    else:
        advice = f"Hold BOOTSEL as you plug the Pico in, and copy {output / 'node.uf2'} to its drive."
    print(f"{settings.describe()} It samples at {rate} Hz.\n{advice}", file=sys.stderr)
