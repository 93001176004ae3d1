"""Writes the UF2 files to copy to a XIAO, and the page that sets its clock."""

import sys
from functools import cache
from pathlib import Path

from pondear.export import board, flash_records
from pondear.export.flash_records import XIAO
from pondear.export.linking import BOARD_FOLDERS, CORTEX_M4, Firmware, link_firmware
from pondear.export.metadata import write_credits
from pondear.export.templating import TEMPLATES, copy_templates
from pondear.export.toolchain import core_sources
from pondear.export.xiao.options import DAILY_MINUTES, XiaoSettings, xiao_settings
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.outputs import Outputs
from pondear.recordings.flash_log import uf2
from pondear.recordings.flash_log.records import END_ADDRESS, LOG_ADDRESS


@cache
def firmware() -> Firmware:
    """Builds the XIAO's firmware, which is the same for every model and setting."""
    sources = [*core_sources(), *(file for folder in BOARD_FOLDERS for file in sorted(folder.glob("*.c")))]
    return link_firmware(CORTEX_M4, sources, (TEMPLATES / "xiao/src/link.ld").read_text("utf-8"))


def microphone(model: Model) -> board.Microphone:
    front_end = model.require_front_end()
    if 2 * front_end.high_hz > board.PDM_RATE:
        raise PondearError(
            f"This model listens up to {front_end.high_hz} Hz, and a XIAO hears up to {board.PDM_RATE // 2}. "
            f"Train with --rate {board.PDM_RATE}, or use a Pico or a Pi."
        )
    return board.design_microphone(front_end, board.PDM_RATE)


def node_uf2(model: Model, settings: XiaoSettings) -> bytes:
    """The firmware, the settings and the model. It leaves the log's pages alone."""
    parts = {
        XIAO.model_address: flash_records.model_part(model, microphone(model), XIAO),
        XIAO.settings_address: settings.packed(),
        XIAO.firmware_address: firmware().flash,
    }
    return uf2.encode(parts, XIAO.family)


def write(model: Model, output: Path, *, config: Path | str | None = None, overwrite: bool = False) -> None:
    settings = xiao_settings(board.settings_file(output, config))
    node, erased = node_uf2(model, settings), {LOG_ADDRESS: b"\xff" * (END_ADDRESS - LOG_ADDRESS)}
    with Outputs("export", overwrite=overwrite).folder(output, editable=[board.SETTINGS]) as draft:
        (draft / "node.uf2").touch(0o600)  # the settings can hold a key
        (draft / "node.uf2").write_bytes(node)
        (draft / "erase-log.uf2").write_bytes(uf2.encode(erased, XIAO.family))
        copy_templates("xiao/top", draft)
        write_credits(model, draft)
        board.offer_settings(draft, output, config, takes_key=True, daily_minutes=DAILY_MINUTES)
    advice = [
        settings.describe(),
        f"Plug the XIAO in, press its reset button twice, and copy {output / 'node.uf2'} to its drive.",
        f"Once its batteries are in, give it the time: open {output / 'clock.html'} and play the chime.",
    ]
    if settings.daily_minutes and not settings.shared.link.hours.window_count:
        advice.insert(1, f"If its species call at night, it finds more with `hours` set in {board.SETTINGS}.")
    print("\n".join(advice), file=sys.stderr)
