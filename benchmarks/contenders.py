"""Fetches, builds and runs the contenders of chips.py. Downloads and objects are kept in build/rivals."""

import ctypes
import hashlib
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.export import c_source
from pondear.export.toolchain import CHIP_FLAGS, INCLUDES
from pondear.firmware_sim.chips import CHIPS
from pondear.firmware_sim.image import build_image
from pondear.firmware_sim.machine import Machine
from pondear.node_runtime.model.structs import arrays_of

RIVALS = Path(__file__).resolve().with_name("rivals")
BUILD = RIVALS.parents[1] / "build" / "rivals"
GCC = "arm-none-eabi-gcc"
ZIG = (sys.executable, "-m", "ziglang", "cc")
HARD_FLOAT = ("-target", "thumb-freestanding-eabihf", "-mcpu=cortex_m4+vfp4d16sp")
TARGETS = {  # each chip, with its FPU if it has one, and GCC's name for it
    "cortex-m4": (
        replace(CHIPS["cortex-m4"], flags=HARD_FLOAT),
        ("-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"),
    ),
    "cortex-m0plus": (CHIPS["cortex-m0plus"], ("-mcpu=cortex-m0plus", "-mthumb")),
}
RIVAL_COMPILERS = ("gcc -O2", "gcc -O3", "zig -O2", "zig -O2 without libgcc")
WARM_UP_STEPS = 3  # until the microfrontend has a whole frame
OUR_COMPILER = "zig, as simulate"


@dataclass(frozen=True)
class Contender:
    harness: str  # a file in rivals/
    tables: str  # the text of its tables.h
    inputs: NDArray[Any]  # a row for each step
    output_type: Any = np.int16
    library: Sequence[Path] = ()
    flags: Sequence[str] = field(default_factory=tuple)


class Cost(NamedTuple):
    instructions: float  # the mean of a step
    flash: int
    ram: int
    compiler: str
    outputs: NDArray[Any]


@cache
def fetch(name: str, version: str, source: bool = True) -> Path:
    """A package from PyPI, unpacked."""
    folder = BUILD / f"{name}-{version}"
    if not (folder / "unpacked").exists():
        kind = "--no-binary" if source else "--only-binary"
        download = ["download", "-q", "--no-deps", kind, name, "-d", str(folder), f"{name}=={version}"]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        archive = next(folder.glob("*.tar.gz" if source else "*.whl"))
        shutil.unpack_archive(archive, folder / "unpacked", "gztar" if source else "zip")
    return next((folder / "unpacked").glob(f"*-{version}" if source else name))


def c_tables(*, arrays: dict[str, NDArray[Any]] | None = None, **macros: Any) -> str:
    lines = ["#include <stdint.h>", *(f"#define {name} {value}" for name, value in macros.items())]
    for name, values in (arrays or {}).items():
        kind = "float" if values.dtype == np.float32 else f"{values.dtype}_t"
        lines.append(f"static const {kind} {name}[] = {{{', '.join(map(str, values.ravel().tolist()))}}};")
    return "\n".join(lines) + "\n"


def c_struct(kind: str, name: str, config: ctypes.Structure) -> str:
    arrays: list[str] = []
    value = c_source._initialiser(config, [name], arrays_of(config), arrays)
    return "\n".join(['#include "kernels.h"', *arrays, f"static const {kind} {name} = {value};\n"])


@cache
def _newlib(chip: str) -> tuple[Path, list[Path]]:
    """The headers and the libraries that come with GCC."""
    found = [
        Path(subprocess.check_output([GCC, *TARGETS[chip][1], f"-print-file-name={name}"], text=True).strip())
        for name in ("libm.a", "libc_nano.a", "libgcc.a")
    ]
    includes = subprocess.check_output([GCC, "-M", "-include", "math.h", "-xc", "/dev/null"], text=True)
    return next(Path(name).parent for name in includes.split() if name.endswith("/math.h")), found


def _compile(source: Path, chip: str, compiler: str, flags: Iterable[str]) -> Path:
    target, gcc_flags = TARGETS[chip]
    name, level, *_ = compiler.split()
    if compiler == OUR_COMPILER:
        command = [*ZIG, *target.flags, *CHIP_FLAGS]
    elif name == "gcc":
        command = [GCC, *gcc_flags, level]
    else:
        command = [
            *ZIG,
            *target.flags,
            level,
            "-fbuiltin",
            "-fno-unwind-tables",
            "-isystem",
            str(_newlib(chip)[0]),
        ]
    command += [
        "-w",
        "-fomit-frame-pointer",
        "-ffunction-sections",
        "-fdata-sections",
        *flags,
        "-c",
        str(source),
    ]
    output = BUILD / "objects" / f"{hashlib.sha256(repr(command).encode()).hexdigest()[:16]}.o"
    if not output.exists() or not source.is_relative_to(BUILD):
        output.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([*command, "-o", output], check=True)
    return output


def measure(contender: Contender, chip: str, compiler: str) -> Cost:
    folder = BUILD / "tables" / hashlib.sha256(contender.tables.encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tables.h").write_text(contender.tables)
    flags = [*contender.flags, f"-I{RIVALS}", *INCLUDES]
    objects = [_compile(source, chip, compiler, flags) for source in contender.library]
    objects.append(_compile(RIVALS / contender.harness, chip, compiler, [*flags, f"-I{folder}"]))
    libraries = [] if compiler == OUR_COMPILER else _newlib(chip)[1]
    if compiler.endswith(
        "without libgcc"
    ):  # zig's own long multiply is the faster, and its soft float the slower
        libraries = [path for path in libraries if path.stem != "libgcc"]
    image = build_image(TARGETS[chip][0], [RIVALS / "bench.c", *objects, *libraries], {})
    machine, rows, marks, outputs = Machine(image), iter(contender.inputs), [], []

    def feed(_address: int) -> int:
        row = next(rows, None)
        if row is not None:
            machine.write(image.symbols["input"].start, row.tobytes())
        marks.append(sum(machine.instructions.values()))
        return row is not None

    def collect(_address: int, _value: int) -> None:
        place = image.symbols["output"]
        outputs.append(np.frombuffer(machine.read(place.start, len(place)), contender.output_type))

    machine.attach(0x4000_0000, feed, collect)  # BOARD in bench.c
    machine.run()
    ram = image.static_bytes + machine.stack_bytes
    if "heap" in image.symbols:
        ram -= len(image.symbols["heap"]) - machine.word(image.symbols["heap_used"].start)
    steps = np.diff(marks)[WARM_UP_STEPS:]
    return Cost(float(steps.mean()), len(image.flash), ram, compiler, np.array(outputs))


def best(contender: Contender, chip: str) -> Cost:
    """A rival, under whichever compiler gives it the fewest instructions."""
    costs = [measure(contender, chip, compiler) for compiler in RIVAL_COMPILERS]
    return min(costs, key=lambda cost: cost.instructions)
