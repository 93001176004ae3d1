"""Compiles and links firmware for a bare chip, with zig."""

import io
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from pondear.export.templating import TEMPLATES
from pondear.export.toolchain import CHIP_FLAGS, INCLUDES, NO_HELPERS, compile_c

CORTEX_M4 = ("-target", "thumb-freestanding-eabi", "-mcpu=cortex_m4", NO_HELPERS)  # with no FPU
BOARD_FOLDERS = [TEMPLATES / name for name in ("xiao/src", "board/listener", "board/log", "board/stored")]
# Every build has the same flags, so zig compiles the core once for each chip and then finds it in its cache.
_FLAGS = (*CHIP_FLAGS, *INCLUDES, *(f"-I{folder}" for folder in BOARD_FOLDERS), "-Wl,--gc-sections")


class Firmware(NamedTuple):
    """A linked program. Its symbols and sections give the addresses that each occupies."""

    flash: bytes
    symbols: dict[str, range]
    sections: dict[str, range]


def link_firmware(target: Sequence[str], sources: Sequence[Path], linker_script: str) -> Firmware:
    with TemporaryDirectory(prefix="pondear-") as folder:
        script, output = Path(folder, "link.ld"), Path(folder, "firmware.elf")
        script.write_text(linker_script, "utf-8")
        compile_c([*target, *_FLAGS, *sources, "-T", script, "-o", output])
        elf = ELFFile(io.BytesIO(output.read_bytes()))
    # A segment at the very start of the file holds only the file's own headers.
    segments = [part for part in elf.iter_segments("PT_LOAD") if part["p_filesz"] and part["p_offset"]]
    loaded = {segment["p_paddr"]: segment.data() for segment in segments}
    flash = b""
    for address, data in sorted(loaded.items()):
        flash = flash.ljust(address - min(loaded), b"\0") + data
    symbols = {}
    for symbol in elf.get_section_by_name(".symtab").iter_symbols():  # type: ignore[union-attr]
        start = symbol["st_value"] & ~(symbol["st_info"]["type"] == "STT_FUNC")  # without the Thumb bit
        symbols[symbol.name] = range(start, start + symbol["st_size"])
    sections = {
        part.name: range(part["sh_addr"], part["sh_addr"] + part["sh_size"]) for part in elf.iter_sections()
    }
    return Firmware(flash, symbols, sections)
