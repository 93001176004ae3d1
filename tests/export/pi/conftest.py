"""Debian's Arm Pythons under qemu-user, and a scratch root that stands for a Pi's card."""

import os
import shutil
import subprocess

import pytest

from pondear.api import export
from pondear.export import pi_bundle

ARCHIVE = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian"
RELEASES = {"3.11": "bookworm", "3.13": "trixie"}
EMULATORS = {"arm64": ["qemu-aarch64", "-cpu", "cortex-a53"], "armhf": ["qemu-arm", "-cpu", "cortex-a7"]}

# Debian's 32-bit Python needs ARMv7, so a Pi Zero's core runs on that, under the Zero's name.
PRETEND = """
import os, runpy, sys
uname = os.uname_result((*os.uname()[:4], sys.argv[1]))
os.uname = lambda: uname
sys.argv = sys.argv[2:]
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
finally:
    print(sys.modules["pondear.node_runtime.model.binding"].CORES.name, file=sys.stderr)
"""


@pytest.fixture(scope="session", autouse=True)
def cores_built_once(tmp_path_factory):
    """Every bundle has the same three cores."""
    build, folder = pi_bundle.build_library, tmp_path_factory.mktemp("cores")

    def copy(output, flags):
        if not (built := folder / output.parent.name).exists():
            build(built, flags)
        output.parent.mkdir(parents=True)
        shutil.copy(built, output)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pi_bundle, "build_library", copy)
        yield


@pytest.fixture(scope="session")
def bundle(model, tmp_path_factory):
    """A node's."""
    return export(model, "rpi", tmp_path_factory.mktemp("a bundle"))


@pytest.fixture(scope="session")
def arm_python(cached, run):
    """The command for a board's Python. apt gets a state of its own, so this machine's is not touched."""

    def command(architecture, version, machine=None):
        def unpack(folder):
            for name in ("lists/partial", "archives/partial", "none"):
                (folder / "apt" / name).mkdir(parents=True, exist_ok=True)
            (folder / "apt/status").touch()
            (folder / "apt/sources.list").write_text(f"deb {ARCHIVE} {RELEASES[version]} main\n")
            settings = {
                "APT::Architecture": architecture,
                "APT::Architectures": architecture,
                "Acquire::Languages": "none",
                "Debug::NoLocking": 1,
                "Dir::Cache": folder / "apt",
                "Dir::State": folder / "apt",
                "Dir::State::status": folder / "apt/status",
                "Dir::Etc::SourceList": folder / "apt/sources.list",
                "Dir::Etc::SourceParts": folder / "apt/none",
            }
            apt = ["apt-get", *(f"-o{name}={value}" for name, value in settings.items())]
            run(*apt, "-opkgCacheFile::Generate=false", "update")  # the next command builds that again
            run(*apt, "install", "--yes", "--download-only", "--no-install-recommends", f"python{version}")
            for package in folder.glob("apt/archives/*.deb"):
                run("dpkg-deb", "--extract", package, folder)
            shutil.rmtree(folder / "apt")
            if not (folder / "lib").exists():  # from trixie on, packages leave this link to the system
                (folder / "lib").symlink_to("usr/lib")

        root = cached(f"debian-{RELEASES[version]}-{architecture}", unpack)
        python = [*EMULATORS[architecture], "-L", root, root / f"usr/bin/python{version}", "-IS"]
        return [*python, "-c", PRETEND, machine] if machine else python

    return command


@pytest.fixture
def root(tmp_path):
    """As much of a Pi's card as the installer touches."""
    root = tmp_path / "a card"
    (root / "etc").mkdir(parents=True)
    (root / "etc/passwd").write_text("root:x:0:0:root:/root:/bin/sh\nana:x:1000:1000::/home/ana:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\naudio:x:29:\ndialout:x:20:\nana:x:1000:\n")
    return root


@pytest.fixture(scope="session")
def as_root():
    return [] if os.geteuid() == 0 else ["fakeroot"]


@pytest.fixture
def install(root, as_root):
    def install(folder, *options):
        command = [*as_root, "sh", folder / "install.sh", "--root", root, *options]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"SUDO_USER": "ana"})

    return install
