"""The Pi bundle: run by Debian's Arm Python under qemu-user, and installed into a scratch root."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from elftools.elf.elffile import ELFFile

from pondear.api import Gateway, PondearError, export, load_model
from pondear.gateway.database.file import opened

AS_ROOT = [] if os.geteuid() == 0 else ["fakeroot"]
DEBIAN = (
    "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian bookworm main"
)


@pytest.fixture(scope="module")
def bundle(model, tmp_path_factory):
    return export(model, "rpi", tmp_path_factory.mktemp("a bundle"))


@pytest.fixture(scope="module")
def recording(chorus, write_pcm16, tmp_path_factory):
    return write_pcm16(tmp_path_factory.mktemp("audio") / "chorus.wav", chorus)


@pytest.fixture(scope="module")
def arm_python(cached, run):
    """The command for a board's Python. apt gets a state of its own, so this machine's is not touched."""

    def command(architecture, processor, machine=None):
        def unpack(folder):
            for name in ("lists/partial", "archives/partial", "none"):
                (folder / "apt" / name).mkdir(parents=True, exist_ok=True)
            (folder / "apt/status").touch()
            (folder / "apt/sources.list").write_text(f"deb {DEBIAN}\n")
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
            run(*apt, "update")
            run(*apt, "install", "--yes", "--download-only", "--no-install-recommends", "python3.11")
            for package in folder.glob("apt/archives/*.deb"):
                run("dpkg-deb", "--extract", package, folder)
            shutil.rmtree(folder / "apt")

        root = cached(f"debian-{architecture}", unpack)
        qemu = "qemu-aarch64" if architecture == "arm64" else "qemu-arm"
        python = [qemu, "-cpu", processor, "-L", root, root / "usr/bin/python3.11", "-IS"]
        return [*python, "-c", PRETEND, machine] if machine else python

    return command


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


@pytest.mark.parametrize(
    ("board", "core"),
    [
        (("arm64", "cortex-a53", "aarch64"), "aarch64"),
        (("armhf", "cortex-a7", "armv7l"), "armv7"),
        (("armhf", "cortex-a7", "aarch64"), "armv7"),
        (("armhf", "cortex-a7", "armv6l"), "armv6"),
    ],
)
def test_every_board_gives_the_hosts_detections(
    bundle, arm_python, recording, model, chorus, events, tmp_path, board, core
):
    command = [
        *arm_python(*board),
        bundle / "pondear",
        "node",
        "run",
        "--source",
        recording,
        "--state",
        tmp_path,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.split()[-1]) == (0, core), done.stderr
    heard = [line for line in map(json.loads, done.stdout.splitlines()) if "label" in line]
    expected = events(model, chorus)
    assert [line["label"] for line in heard] == [model.labels[event.label] for event in expected]
    assert [line[key] for line in heard for key in ("start", "end", "confidence")] == pytest.approx(
        [value for e in expected for value in (e.start / 16000, e.end / 16000, e.confidence)], abs=0.00051
    )


def test_the_zeros_core_holds_nothing_newer_than_armv6(bundle):
    with (bundle / "cores/armv6/libpondear.so").open("rb") as file:
        section = ELFFile(file).get_section_by_name(".ARM.attributes")
        tags = {tag.tag: tag.value for tag in section.subsections[0].subsubsections[0].attributes}
    assert (tags["TAG_CPU_ARCH"], tags["TAG_FP_ARCH"], tags["TAG_THUMB_ISA_USE"]) == (6, 2, 1)


@pytest.mark.parametrize("board", [("arm64", "cortex-a53"), ("armhf", "cortex-a7")])
def test_the_bundles_own_paho_reaches_the_gateway(
    bundle, arm_python, recording, model, chorus, events, mosquitto, run, tmp_path, board
):
    mosquitto.start()
    with Gateway(tmp_path / "db", [mosquitto.url], [model]):
        options = ["--source", recording, "--state", tmp_path / "state", "--uplink", mosquitto.url]
        run(*arm_python(*board), bundle / "pondear", "node", "run", *options)
    with opened(tmp_path / "db") as db:
        rows = db.execute(
            "SELECT label, confidence FROM detections JOIN classes ON id = class ORDER BY sequence"
        )
        assert [tuple(row) for row in rows] == [
            (model.labels[e.label], e.confidence) for e in events(model, chorus)
        ]


def test_the_runtime_needs_nothing_outside_the_bundle(bundle, run):
    modules = [
        ".".join(file.relative_to(bundle / "lib").with_suffix("").parts)
        for file in bundle.glob("lib/pondear/**/[!_]*.py")
    ]
    assert "pondear.node_runtime.uplinks.serial_link" in modules
    run(sys.executable, "-SB", "-c", f"import serial, {', '.join(modules)}", cwd=bundle / "lib")
    assert {"paho-mqtt-edl-v10", "pyserial.txt"} <= {file.name for file in bundle.glob("licences/*")}


@pytest.fixture
def root(tmp_path):
    """As much of a Pi's card as the installer touches."""
    root = tmp_path / "a card"
    (root / "etc").mkdir(parents=True)
    (root / "etc/passwd").write_text("root:x:0:0:root:/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\naudio:x:29:\ndialout:x:20:\n")
    return root


def install(folder, root, *options):
    return subprocess.run(
        [*AS_ROOT, "sh", folder / "install.sh", "--root", root, *options], capture_output=True, text=True
    )


def test_install_upgrade_and_uninstall(bundle, root, model, make_model, arm_python, run, tmp_path):
    done = install(bundle, root)
    assert done.returncode == 0, done.stderr
    assert (root / "etc/systemd/system/multi-user.target.wants/pondear-node.service").is_symlink()
    assert {"audio:x:29:pondear", "dialout:x:20:pondear"} <= set(
        (root / "etc/group").read_text().splitlines()
    )
    assert load_model(root / "etc/pondear/model.pondear") == model
    assert not (root / "etc/pondear").stat().st_mode & 0o007
    assert all(file.stat().st_mode & 0o004 for file in root.glob("opt/**/*"))
    assert b"model = " in run(
        *arm_python("arm64", "cortex-a53"), root / "usr/local/bin/pondear", "node", "config"
    )

    mine = {root / "etc/pondear/node.conf": "name = marsh\n", root / "var/lib/pondear/queue": "records"}
    for file, text in mine.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    (root / "opt/pondear/lib/retired.py").touch()
    newer = export(make_model(seed=1), "rpi", tmp_path / "newer")
    assert "Kept your /etc/pondear/node.conf" in install(newer, root).stdout
    assert not (root / "opt/pondear/lib/retired.py").exists()

    (newer / "model.pondear").write_text("cut off")
    assert "damaged" in install(newer, root).stderr
    assert load_model(root / "etc/pondear/model.pondear") == make_model(seed=1)

    assert install(root / "opt/pondear", root, "--uninstall").returncode == 0
    assert all(file.read_text() == text for file, text in mine.items())
    assert not [*root.glob("opt/*"), *root.glob("usr/local/bin/*"), *root.rglob("*.service")]
    assert install(bundle, root, "--purge").returncode == 0
    assert not list(root.rglob("pondear*")) and "pondear" not in (root / "etc/passwd").read_text()


def test_the_installer_leaves_what_is_not_its_own(bundle, root):
    (root / "opt/pondear").mkdir(parents=True)
    (root / "opt/pondear/notes").touch()
    for options in ([], ["--purge"]):
        assert "something else" in install(bundle, root, *options).stderr
    assert (root / "opt/pondear/notes").exists()


def test_the_unit_passes_systemds_check(bundle):
    unit = bundle / "pondear-node.service"
    done = subprocess.run(
        ["systemd-analyze", "verify", unit.name], cwd=bundle, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert {"User=pondear", "Type=notify", "WatchdogSec=60"} <= set(unit.read_text().splitlines())


@pytest.fixture
def home(root, tmp_path, monkeypatch):
    """A stand-in for a Pi: `ssh` runs its command in this folder, and `sudo` works on the scratch root."""
    home, programs = tmp_path / "home", tmp_path / "bin"
    home.mkdir()
    programs.mkdir()
    scripts = {
        "ssh": f'shift $(($# - 2)); [ "$1" = pi@pond ] || exit 255; cd "{home}" && exec sh -c "$2"',
        "sudo": f'ls -R > "{tmp_path}/copied"; exec {" ".join(AS_ROOT)} "$@" --root "{root}"',
    }
    for name, script in scripts.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    return home


def test_host_copies_the_bundle_and_installs_it(bundle, model, root, home, tmp_path):
    folder = shutil.copytree(bundle, tmp_path / "edited")
    (folder / "node.conf").write_text("name = marsh\n")
    (folder / "private-notes").touch()
    export(model, "rpi", folder, host="pi@pond")
    assert (root / "etc/pondear/node.conf").read_text() == "name = marsh\n"
    assert "private-notes" not in (tmp_path / "copied").read_text() and not list(home.iterdir())
    with pytest.raises(PondearError, match="could not log in"):
        export(model, "rpi", folder, host="pi@lake")
    (root / "opt/pondear/pondear-node.service").unlink()
    with pytest.raises(PondearError, match="Installing failed"):
        export(model, "rpi", folder, host="pi@pond")


@pytest.mark.parametrize("host", ["", "-V", "pi@pond; true", "pi@-V"])
def test_a_host_is_only_a_host(model, home, tmp_path, host):
    with pytest.raises(PondearError, match="is not a host"):
        export(model, "rpi", tmp_path / "bundle", host=host)
