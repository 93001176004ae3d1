"""The Pi bundle: run by Debian's Arm Python under qemu-user, and installed into a scratch root."""

import ctypes
import json
import random
import subprocess
import sys

import pytest
from elftools.elf.elffile import ELFFile

from pondear.api import Gateway, export, load_model
from pondear.database.file import opened
from pondear.export.toolchain import NO_HELPERS, ROOT, compile_c
from pondear.gateway.keys import public_key, signing_key
from pondear.node_runtime.wire.keys import read_key


@pytest.fixture(scope="module")
def recording(chorus, write_pcm16, tmp_path_factory):
    return write_pcm16(tmp_path_factory.mktemp("audio") / "chorus.wav", chorus)


@pytest.mark.parametrize(
    ("board", "core"),
    [
        (("arm64", "3.13", "aarch64"), "aarch64"),
        (("armhf", "3.13", "aarch64"), "armv7"),
        (("armhf", "3.11", "armv6l"), "armv6"),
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


def test_the_zeros_division_is_exact(tmp_path):
    compile_c(["-O2", "-shared", NO_HELPERS, ROOT / "export/divide.c", "-o", tmp_path / "divide.so"])
    library, rng = ctypes.CDLL(tmp_path / "divide.so"), random.Random(0)
    for by in (1, 3, 2**31 - 1, *(rng.randrange(1, 2**bits) for bits in range(1, 32))):
        for most in (2**31 - 1, 2**32 - 1):
            for value in (0, most, most // by * by, most // by * by - 1):
                assert library["__aeabi_uidiv"](value, by) % 2**32 == value // by
                assert value >= 2**31 or library["__aeabi_idiv"](-value, by) == -(value // by)


def test_the_bundles_own_paho_reaches_the_gateway(
    bundle, arm_python, recording, model, chorus, events, mosquitto, run, tmp_path
):
    mosquitto.start()
    with Gateway(tmp_path / "db", [mosquitto.url], [model]):
        options = ["--source", recording, "--state", tmp_path / "state", "--uplink", mosquitto.url]
        run(*arm_python("arm64", "3.13"), bundle / "pondear", "node", "run", *options)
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


def test_install_upgrade_and_uninstall(bundle, root, install, model, make_model, tmp_path):
    done = install(bundle)
    assert done.returncode == 0, done.stderr
    assert (root / "etc/systemd/system/multi-user.target.wants/pondear-node.service").is_symlink()
    assert {"audio:x:29:pondear", "dialout:x:20:pondear", "pondear:x:999:ana"} <= set(
        (root / "etc/group").read_text().splitlines()
    )
    assert load_model(root / "etc/pondear/model.pondear") == model
    assert not (root / "etc/pondear").stat().st_mode & 0o007
    assert read_key(root / "etc/pondear/update.key") == public_key(signing_key())
    assert not any(signing_key().content.hex().encode() in file.read_bytes() for file in bundle.glob("*.*"))
    assert not (bundle / "update.key").stat().st_mode & 0o077 and not list(root.glob("opt/**/*.key"))
    assert all(file.stat().st_mode & 0o004 for file in root.glob("opt/**/*"))
    assert (root / "usr/local/bin/pondear").resolve() == root / "opt/pondear/pondear"

    mine = {root / "etc/pondear/node.conf": "name = marsh\n", root / "var/lib/pondear/queue": "records"}
    (root / "etc/pondear/update.key").write_text("ab" * 32)  # as 0.2.0 left it
    assert install(bundle).returncode == 0
    assert read_key(root / "etc/pondear/update.key") == public_key(signing_key())
    mine[root / "etc/pondear/update.key"] = f"public {'cd' * 32}"
    for file, text in mine.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    (root / "opt/pondear/lib/retired.py").touch()
    newer = export(make_model(seed=1), "rpi", tmp_path / "newer")
    assert "Kept your /etc/pondear/node.conf" in install(newer).stdout
    assert not (root / "opt/pondear/lib/retired.py").exists()

    (newer / "model.pondear").write_text("cut off")
    assert "damaged" in install(newer).stderr
    assert load_model(root / "etc/pondear/model.pondear") == make_model(seed=1)

    assert install(root / "opt/pondear", "--uninstall").returncode == 0
    assert all(file.read_text() == text for file, text in mine.items())
    assert not [*root.glob("opt/*"), *root.glob("usr/local/bin/*"), *root.rglob("*.service")]
    assert install(bundle, "--purge").returncode == 0
    assert not list(root.rglob("pondear*"))
    assert "pondear" not in (root / "etc/passwd").read_text() + (root / "etc/group").read_text()


def test_the_installer_leaves_what_is_not_its_own(bundle, root, install):
    (root / "opt/pondear").mkdir(parents=True)
    (root / "opt/pondear/notes").touch()
    for options in ([], ["--purge"]):
        assert "something else" in install(bundle, *options).stderr
    assert (root / "opt/pondear/notes").exists()


def test_the_unit_passes_systemds_check(bundle):
    unit = bundle / "pondear-node.service"
    done = subprocess.run(
        ["systemd-analyze", "verify", unit.name], cwd=bundle, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert {"User=pondear", "Type=notify", "WatchdogSec=60"} <= set(unit.read_text().splitlines())
