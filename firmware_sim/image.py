"""Cross-compiles firmware, with each stage's code and tables in a section of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Template

from pondear.export.linking import link_firmware
from pondear.firmware_sim.chips import Chip

FIRMWARE = Path(__file__).with_name("firmware")
FLASH_BYTES = 1 << 20  # as in link.ld
RAM_START, RAM_BYTES = 0x2000_0000, 256 << 10
SHARED = "shared"  # helpers that several stages call
_LINKER_SCRIPT = Template((FIRMWARE / "link.ld").read_text("utf-8"))


@dataclass(frozen=True)
class Image:
    chip: Chip
    flash: bytes
    symbols: dict[str, range]  # the addresses that each occupies
    stages: dict[str, range]
    static_bytes: int  # of RAM


def build_image(chip: Chip, sources: Sequence[Path], stages: Mapping[str, str]) -> Image:
    """Links sources or objects with the start-up code. `stages` lists each stage's files and .tables."""
    script = _LINKER_SCRIPT.render(stages=stages)
    flash, symbols, sections = link_firmware(chip.flags, [FIRMWARE / "startup.c", *sources], script)
    spans = {stage: span for stage in stages if (span := sections.get(f"stage {stage}"))}
    return Image(chip, flash, symbols, spans, symbols["bss_end"].start - RAM_START)
