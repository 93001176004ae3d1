"""The `rpi` target: one folder that installs a node on Raspberry Pi OS with no network, pip or compiler."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pondear.export.pi_bundle import LINK_PACKAGES, NODE, bundling
from pondear.export.toolchain import CORE, build_library
from pondear.node_runtime.model.file import Model

CORES = {
    "armv6": ("-target", "arm-linux-gnueabihf.2.28", "-mcpu=arm1176jzf_s"),
    "armv7": ("-target", "arm-linux-gnueabihf.2.28", "-mcpu=cortex_a7"),
    "aarch64": ("-target", "aarch64-linux-gnu.2.28", "-mcpu=cortex_a53"),
}


def write(model: Model, output: Path, *, overwrite: bool = False) -> None:
    model.require_front_end()
    settings = (CORE.parent / "daemon" / "templates" / NODE.settings).read_bytes()
    settings = settings.replace(b"# model = ", b"model = ")
    with bundling(NODE, output, LINK_PACKAGES, settings, overwrite=overwrite) as draft:
        model.save(draft / "model.pondear")
        with ThreadPoolExecutor() as pool:
            libraries = [draft / "cores" / name / "libpondear.so" for name in CORES]
            list(pool.map(build_library, libraries, CORES.values()))
