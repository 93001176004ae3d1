"""Builds the firmware with the Pico SDK, where that is installed."""

import hashlib
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pondear.export.templating import write_texts
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.files import replacing

_COMPILER = "arm-none-eabi-gcc"
_DEBIAN_SDK = "/usr/src/pico-sdk"  # of the package pico-sdk-source
_SHOWN_LINES, _LONGEST_LINE = 25, 500  # of a failure. Longer lines are commands.


def _sdk() -> Path:
    return Path(os.environ.get("PICO_SDK_PATH") or _DEBIAN_SDK).absolute()


def _compiler() -> str | None:
    given = os.environ.get("PICO_TOOLCHAIN_PATH")
    folders = [given, f"{given}/bin"] if given else []
    return shutil.which(_COMPILER, path=os.pathsep.join([*folders, *os.get_exec_path()]))


def missing_tools() -> list[str]:
    found = {
        "the Pico SDK (set PICO_SDK_PATH)": (_sdk() / "pico_sdk_init.cmake").is_file(),
        "cmake": shutil.which("cmake"),
        "make or ninja": shutil.which("ninja") or shutil.which("make"),
        _COMPILER: _compiler(),
    }
    return [name for name, present in found.items() if not present]


def _run(*command: str | Path) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if done.returncode:
        said = [
            line
            for line in done.stdout.splitlines()
            if not line.startswith("[") and len(line) < _LONGEST_LINE
        ]
        last = "\n".join(said[-_SHOWN_LINES:])
        raise PondearError(
            f"{last}\nThe firmware did not build. It needs version 2 or later of the Pico SDK, and {_COMPILER} "
            "with its C and C++ libraries. If you have edited pins.h, check that too."
        )
    return done.stdout


def _compile(project: dict[str, str]) -> bytes:
    generator = "Ninja" if shutil.which("ninja") else "Unix Makefiles"
    with TemporaryDirectory(prefix="pondear-") as folder:
        build = Path(folder, "build")
        write_texts(Path(folder), project)
        # Without this the SDK would download picotool, to do what uf2.py does.
        options = (f"-DPICO_SDK_PATH={_sdk()}", "-DPICO_NO_PICOTOOL=1")
        _run("cmake", "-S", folder, "-B", build, "-G", generator, *options)
        _run("cmake", "--build", build, "--parallel", str(os.cpu_count() or 1))
        return (build / "firmware.bin").read_bytes()


def firmware(project: dict[str, str]) -> bytes:
    """Builds a project's files into a flash image, which is cached for the same files and tools."""
    sdk_version = (_sdk() / "pico_sdk_version.cmake").read_bytes()
    compiler_version = _run(_compiler() or _COMPILER, "--version")
    name = hashlib.sha256(repr((project, _sdk(), sdk_version, compiler_version)).encode()).hexdigest()
    kept = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pondear" / f"pico-{name}.bin"
    if kept.is_file():
        return kept.read_bytes()
    image = _compile(project)
    with suppress(OSError), replacing(kept) as partial:
        partial.write_bytes(image)
    return image
