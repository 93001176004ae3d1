"""The `rpi` target: one folder that installs a node on Raspberry Pi OS with no network, pip or compiler."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from pondear.export.folder import TEMPLATES, digests, exporting
from pondear.export.toolchain import CORE, build_library
from pondear.node_runtime.model.file import Model

RUNTIME = CORE.parent
SETTINGS = "node.conf"
CORES = {
    "armv6": ("-target", "arm-linux-gnueabihf.2.28", "-mcpu=arm1176jzf_s"),
    "armv7": ("-target", "arm-linux-gnueabihf.2.28", "-mcpu=cortex_a7"),
    "aarch64": ("-target", "aarch64-linux-gnu.2.28", "-mcpu=cortex_a53"),
}
VENDORED = {"paho-mqtt": "paho.mqtt", "pyserial": "serial"}  # both are pure Python


def _copy(source: Path, pattern: str, destination: Path) -> None:
    for file in source.glob(pattern):
        if file.is_file() and "__pycache__" not in file.parts:
            copy = destination / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


def _copy_python(draft: Path) -> None:
    for pattern in ("**/*.py", "*/templates/*"):
        _copy(RUNTIME, pattern, draft / "lib/pondear/node_runtime")
    for package in VENDORED.values():
        spec = find_spec(package)
        assert spec and spec.origin
        _copy(Path(spec.origin).parent, "**/*.py", draft.joinpath("lib", *package.split(".")))
    for package in ("pondear", "paho"):
        (draft / "lib" / package / "__init__.py").touch()


def _copy_licences(draft: Path) -> None:
    """pyserial's wheel has no licence file, so the templates hold one."""
    for name in ("pondear", *VENDORED):
        for file in metadata.files(name) or ():
            if file.parent.name == "licenses":
                shutil.copyfile(str(file.locate()), draft / "licences" / f"{name}-{file.name}")


def write(model: Model, output: Path) -> None:
    model.require_front_end()
    with exporting(output, editable=[SETTINGS]) as draft, ThreadPoolExecutor() as pool:
        builds = pool.map(
            lambda name: build_library(draft / "cores" / name / "libpondear.so", CORES[name]), CORES
        )
        _copy(TEMPLATES / "rpi", "**/*", draft)
        _copy_python(draft)
        _copy_licences(draft)
        model.save(draft / "model.pondear")
        list(builds)
        sums = "".join(f"{digest}  {name}\n" for name, digest in digests(draft).items())
        (draft / "SHA256SUMS").write_bytes(sums.encode())
        settings = (RUNTIME / "daemon" / "templates" / SETTINGS).read_bytes()
        (draft / SETTINGS).write_bytes(settings.replace(b"# model = ", b"model = "))
        for program in ("install.sh", "pondear"):
            (draft / program).chmod(0o755)
