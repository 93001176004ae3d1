"""What the Pi bundles of a node and of a gateway share: vendored Python, licences, an installer and checksums."""

import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from pondear.export.options import ExportOptions
from pondear.export.templating import TEMPLATES, render_folder, write_texts
from pondear.export.toolchain import build_library
from pondear.gateway.keys import write_key
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.outputs import digests
from pondear.node_runtime.wire.keys import Key

# The core needs no C library. A symbol that it lacks is an error here, and not on the Pi.
_ALONE = ("-nostdlib", "-ffreestanding", "-fno-unwind-tables", "-Wl,-z,defs")
_DIVIDE = Path(__file__).with_name("divide.c")
CORES: dict[str, tuple[str | Path, ...]] = {
    "armv6": ("-target", "arm-linux-gnueabihf", "-mcpu=arm1176jzf_s", *_ALONE, _DIVIDE),
    "armv7": ("-target", "arm-linux-gnueabihf", "-mcpu=cortex_a7", *_ALONE),
    "aarch64": ("-target", "aarch64-linux-gnu", "-mcpu=cortex_a53", *_ALONE),
}
# The package of each distribution. All run as pure Python.
LINK_PACKAGES = {"paho-mqtt": "paho.mqtt", "pyserial": "serial", "ecdsa": "ecdsa", "six": "six"}
_LEFT_OUT = {".pyc", ".pyi", ".so", ".dll", ".dylib", ".pyd", ".c", ".h", ".typed"}
_LICENCE = re.compile(r"\.dist-info/(licenses/|LICEN[CS]E|COPYING)")


class PiProgram(NamedTuple):
    """A program that can be installed on a Pi."""

    name: str
    target: str  # of `export`, and the folder of its templates
    account: str  # its user, and its folder in /opt, /etc and /var/lib
    groups: tuple[str, ...]
    data: str  # what an upgrade keeps, in a word
    timers: tuple[str, ...] = ()

    @property
    def settings(self) -> str:
        return f"{self.name}.conf"

    @property
    def service(self) -> str:
        return f"pondear-{self.name}.service"

    @property
    def enabled(self) -> tuple[str, ...]:
        return self.service, *self.timers


NODE = PiProgram("node", "rpi", "pondear", ("audio", "dialout"), "queue")
GATEWAY = PiProgram(
    "gateway", "gateway", "pondear-gateway", ("dialout",), "database", ("pondear-gateway-backup.timer",)
)


def copy_package(package: str, draft: Path) -> None:
    """Copies an installed package's Python and data into the bundle's `lib`."""
    spec = find_spec(package)
    assert spec and spec.origin
    source, parts = Path(spec.origin).parent, package.split(".")
    if Path(spec.origin).stem != "__init__":  # a single module
        shutil.copy(spec.origin, draft / "lib")
        return
    for file in source.rglob("*"):
        name = file.relative_to(source)
        if file.is_file() and file.suffix not in _LEFT_OUT and not file.name.startswith((".", "test_")):
            copy = draft.joinpath("lib", *parts, name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    for depth in range(1, len(parts)):
        draft.joinpath("lib", *parts[:depth], "__init__.py").touch()


def _copy_licences(distributions: Iterable[str], folder: Path) -> None:
    folder.mkdir()
    shutil.copyfile(TEMPLATES / "pi" / "pyserial.txt", folder / "pyserial.txt")  # its wheel has none
    for name in distributions:
        for file in metadata.files(name) or ():
            if _LICENCE.search(file.as_posix()):
                shutil.copyfile(str(file.locate()), folder / f"{name}-{file.name}")


@contextmanager
def bundling(
    part: PiProgram,
    model: Model | None,
    options: ExportOptions,
    vendored: Mapping[str, str],
    settings: bytes,
    keys: Mapping[str, Key],
) -> Iterator[Path]:
    """Yields a draft that holds `node_runtime`, its cores and the vendored packages, for the part to add to."""
    with options.draft(model, editable=[part.settings, *keys]) as draft:
        with ThreadPoolExecutor() as pool:
            libraries = [draft / "cores" / name / "libpondear.so" for name in CORES]
            list(pool.map(build_library, libraries, CORES.values()))
        for package in ("pondear.node_runtime", *vendored.values()):
            copy_package(package, draft)
        _copy_licences(("pondear", *vendored), draft / "licences")
        write_texts(draft, render_folder(part.target, part=part, parts=(NODE, GATEWAY)))
        for program in ("install.sh", "pondear"):
            (draft / program).chmod(0o755)
        yield draft
        sums = "".join(f"{digest}  {name}\n" for name, digest in digests(draft).items())
        (draft / "SHA256SUMS").write_bytes(sums.encode())
        (draft / part.settings).write_bytes(settings)  # users edit it, so it has no checksum
        for name, key in keys.items():  # nor have these, so that they stay out of /opt, which all can read
            write_key(draft / name, key)
