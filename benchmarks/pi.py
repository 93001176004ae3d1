"""Counts the core's instructions on a 64-bit Raspberry Pi, in an emulator, with NEON and without.

python benchmarks/pi.py RECORDINGS
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import unicorn
from chips import calling_audio, spread_over, table
from contenders import RIVALS
from elftools.elf.elffile import ELFFile
from numpy.typing import NDArray
from unicorn import arm64_const

from pondear.export.c_source import core_files, model_files
from pondear.export.templating import write_texts
from pondear.export.toolchain import compile_c
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import Model, load_model

FLAGS = ("-target", "aarch64-freestanding", "-mcpu=cortex_a53", "-O2", "-fPIC", "-g", "-Wl,--entry=hear")
BUILDS = {
    "As shipped": (),
    "NEON by the compiler alone": ("-DPONDEAR_NO_INTRINSICS",),
    "No NEON": ("-mcpu=cortex_a53-neon", "-U__ARM_NEON"),
}
MEMORY_BYTES = 64 << 20
AUDIO, STACK = 32 << 20, MEMORY_BYTES
SECONDS = 8
MOST_ROWS = 8


def count(model: Model, samples: NDArray[np.int16], flags: tuple[str, ...]) -> Counter[str]:
    """The instructions executed in each function."""
    emulator: Any = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
    emulator.mem_map(0, MEMORY_BYTES)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program")
        write_texts(Path(folder), core_files() | model_files(model))
        sources = sorted(Path(folder).glob("*.c"))
        compile_c([*FLAGS, *flags, f"-I{folder}", *sources, RIVALS / "pi.c", "-o", program])
        with program.open("rb") as file:
            elf: Any = ELFFile(file)
            for segment in elf.iter_segments("PT_LOAD"):
                emulator.mem_write(segment["p_vaddr"], segment.data())
            functions = {
                range(symbol["st_value"], symbol["st_value"] + symbol["st_size"]): symbol.name
                for symbol in elf.get_section_by_name(".symtab").iter_symbols()
                if symbol["st_info"]["type"] == "STT_FUNC"
            }
            entry = elf["e_entry"]

    by_address: Counter[int] = Counter()

    def add_block(_emulator: object, address: int, size: int, _data: object) -> None:
        by_address[address] += size // 4

    emulator.hook_add(unicorn.UC_HOOK_BLOCK, add_block)
    emulator.mem_write(AUDIO, samples.tobytes())
    for register, value in {"X0": AUDIO, "X1": len(samples), "SP": STACK, "LR": 0}.items():
        emulator.reg_write(getattr(arm64_const, f"UC_ARM64_REG_{register}"), value)
    emulator.emu_start(entry, 0)
    features = np.frombuffer(b"".join(event.features for event in Stream(model).push(samples)), np.uint16)
    assert emulator.reg_read(arm64_const.UC_ARM64_REG_W0) == features.sum(dtype=np.uint32) > 0

    counts: Counter[str] = Counter()
    for address, instructions in by_address.items():
        counts[next(name for span, name in functions.items() if address in span)] += instructions
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("recordings", type=Path, help="a folder of real audio")
    parser.add_argument("--model", default="us-frogs")
    arguments = parser.parse_args()
    model = load_model(arguments.model)
    rate = model.require_front_end().rate
    samples = calling_audio(spread_over(arguments.recordings), rate)[: SECONDS * rate]
    counts = [count(model, samples, flags) for flags in BUILDS.values()]
    rows = {"All": [each.total() for each in counts]}
    rows |= {
        name: [each[name] for each in counts] for name, _ in sum(counts, Counter()).most_common(MOST_ROWS)
    }
    table(
        "Instructions a second",
        BUILDS,
        {name: [f"{n / SECONDS:,.0f}" for n in row] for name, row in rows.items()},
    )


if __name__ == "__main__":
    main()
