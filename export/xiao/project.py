"""Writes the UF2 files to copy to a XIAO, and the page that sets its clock."""

import sys
from functools import cache

from pondear.export import board, flash_records
from pondear.export.flash_records import XIAO
from pondear.export.linking import BOARD_FOLDERS, CORTEX_M4, Firmware, link_firmware
from pondear.export.options import ExportOptions
from pondear.export.templating import TEMPLATES, render_folder, write_texts
from pondear.export.toolchain import core_sources
from pondear.export.xiao.options import DAILY_MINUTES, XiaoSettings, xiao_settings
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Model
from pondear.recordings.flash_log import uf2
from pondear.recordings.flash_log.records import END_ADDRESS, LOG_ADDRESS


@cache
def firmware() -> Firmware:
    """Builds the XIAO's firmware, which is the same for every model and setting."""
    sources = [*core_sources(), *(file for folder in BOARD_FOLDERS for file in sorted(folder.glob("*.c")))]
    return link_firmware(CORTEX_M4, sources, (TEMPLATES / "xiao/src/link.ld").read_text("utf-8"))


def microphone(model: Model) -> board.MicrophoneConfig:
    front_end = model.require_front_end()
    if 2 * front_end.high_hz > board.PDM_RATE:
        raise PondearError(
            f"This model listens up to {front_end.high_hz} Hz, and a XIAO hears up to {board.PDM_RATE // 2}. "
            f"Train with --rate {board.PDM_RATE}, or use a Pico or a Pi."
        )
    return board.design_microphone(front_end, board.PDM_RATE)


def node_uf2(model: Model, settings: XiaoSettings) -> bytes:
    """Packs the firmware, the settings and the model into a UF2 file, which leaves the log's pages alone."""
    parts = {
        XIAO.model_address: flash_records.model_part(model, microphone(model), XIAO),
        XIAO.settings_address: settings.packed(),
        XIAO.firmware_address: firmware().flash,
    }
    return uf2.encode(parts, XIAO.family)


def write(model: Model, options: ExportOptions) -> None:
    output, settings = options.output, xiao_settings(board.settings_file(options))
    node, erased = node_uf2(model, settings), {LOG_ADDRESS: b"\xff" * (END_ADDRESS - LOG_ADDRESS)}
    with options.draft(model, editable=[board.SETTINGS]) as draft:
        (draft / "node.uf2").touch(0o600)  # the settings can hold a key
        (draft / "node.uf2").write_bytes(node)
        (draft / "erase-log.uf2").write_bytes(uf2.encode(erased, XIAO.family))
        write_texts(draft, render_folder("xiao/top"))
        write_texts(draft, board.settings_template(options, takes_key=True, daily_minutes=DAILY_MINUTES))
    advice = [
        settings.describe(),
        f"Plug the XIAO in, press its reset button twice, and copy {output / 'node.uf2'} to its drive.",
        f"Once its batteries are in, give it the time: open {output / 'clock.html'} and play the chime.",
    ]
    if settings.daily_minutes and not settings.shared.link.hours.window_count:
        advice.insert(1, f"If its species call at night, it finds more with `hours` set in {board.SETTINGS}.")
    print("\n".join(advice), file=sys.stderr)
