"""Compiles C with the zig toolchain. The wheel's build runs this file too, so it imports nothing of ours."""

import platform
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
CORE = ROOT / "node_runtime" / "core"
# Each wheel's platform tag, and zig's name for that target.
WHEELS = {
    "manylinux_2_28_x86_64": "x86_64-linux-gnu.2.28",
    "manylinux_2_28_aarch64": "aarch64-linux-gnu.2.28",
    "win_amd64": "x86_64-windows-gnu",
    "macosx_14_0_arm64": "aarch64-macos.14.0",
}
# The core's files name each other without folders, so that an export can lay them side by side.
INCLUDES = tuple(sorted({f"-I{header.parent}" for header in CORE.rglob("*.h")}))
WARNINGS = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror")
# For each new target, zig first takes seconds to build its library of helpers, such as division in software.
# Of ours, only the Cortex-M0+ needs them.
NO_HELPERS = "-rtlib=none"
# The hot loops are unrolled in the source, so building for size costs no speed.
CHIP_FLAGS = (
    *("-Os", "-fomit-frame-pointer", "-ffreestanding", "-fno-unwind-tables", "-g"),
    *("-ffunction-sections", "-fdata-sections"),
)


def core_sources() -> list[Path]:
    return sorted(CORE.rglob("*.c"))


def core_file(name: str) -> Path:
    (path,) = CORE.rglob(name)
    return path


def compile_c(arguments: Sequence[str | Path]) -> None:
    """Runs `zig cc` with warnings as errors."""
    command = [sys.executable, "-m", "ziglang", "cc", *WARNINGS, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise ChildProcessError(f"The C compiler failed:\n{done.stderr}")


def build_library(output: Path, flags: Sequence[str | Path] = ("-mcpu=baseline",)) -> None:
    """Builds the core as a shared library, for this machine unless the flags name another target."""
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=output.parent, prefix=".") as folder:  # a DLL comes with other files
        draft = Path(folder, output.name)
        compile_c([*flags, *INCLUDES, "-O2", "-s", "-shared", "-fPIC", *core_sources(), "-o", draft])
        draft.replace(output)


def host_libraries(wheel: str | None = None) -> dict[str, Sequence[str | Path]]:
    """Lists the file and flags of each library that model/binding.py can load, here or on one of `WHEELS`.

    The first runs on any processor of its kind. Each also holds the C that only a laptop runs.
    """
    system = WHEELS[wheel] if wheel else f"{platform.machine()}-{platform.system()}".lower()
    suffix = ".dll" if "windows" in system else ".dylib" if "macos" in system or "darwin" in system else ".so"
    common: list[str | Path] = ["-target", system] if wheel else []
    common += [*ROOT.glob("recordings/*/*.c"), *ROOT.glob("firmware_sim/hooks/*.c")]
    if suffix == ".dll":  # nothing needs a C library, and zig would take minutes to build one
        common += ["-nostdlib", "-ffreestanding", "-lcompiler_rt", ROOT / "export" / "dll_entry.c"]
    if suffix == ".so":
        common.append(NO_HELPERS)
    if not system.startswith(("x86_64", "amd64")):
        return {f"libpondear{suffix}": [*common, "-mcpu=baseline"]}
    whole_program = ["-flto"] if suffix == ".so" else []
    return {
        f"libpondear{suffix}": [*common, "-mcpu=baseline", CORE.parent / "model" / "processor.c"],
        f"libpondear_avx2{suffix}": [
            *common,
            "-mcpu=baseline+avx2+bmi2+lzcnt",
            "-fomit-frame-pointer",
            *whole_program,
        ],
    }


if __name__ == "__main__":
    for name, options in host_libraries().items():
        build_library(CORE.parent / name, options)
