"""What `export --target pico` writes with no compiler."""

import re
from dataclasses import replace

import pytest

from pondear.api import PondearError, export
from pondear.export.board import i2s_rate
from pondear.export.flash_records import PICO, XIAO
from pondear.export.pico import build
from pondear.export.templating import TEMPLATES
from pondear.node_runtime.model.front_end import FrontEnd

KEY = "8F3A61C25B7D90E4A1B2C3D4E5F60718"


@pytest.fixture(autouse=True)
def no_sdk(monkeypatch, tmp_path):
    monkeypatch.setenv("PICO_SDK_PATH", str(tmp_path))


def test_the_folders_own_settings_are_taken_and_the_key_is_in_no_source(make_model, tmp_path, capsys):
    folder = export(make_model(), "pico", tmp_path / "node")
    said, first = capsys.readouterr().err, (folder / "settings.uf2").read_bytes()
    assert "serial link" in said and "PICO_SDK_PATH" in said
    (folder / "appkey").touch(0o600)
    (folder / "appkey").write_text(f"{KEY}\n")
    settings = (folder / "node.conf").read_text().replace("# uplink = wio", "uplink = wio")
    (folder / "node.conf").write_text(settings)
    export(make_model(), "pico", folder)
    assert (
        "wio-e5 modem in EU868" in capsys.readouterr().err and (folder / "node.conf").read_text() == settings
    )
    contents = {file.name: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    holders = {
        name for name, data in contents.items() if bytes.fromhex(KEY) in data or KEY.encode() in data.upper()
    }
    assert holders == {"appkey", "settings.uf2"} and contents["settings.uf2"] != first
    assert not (folder / "settings.uf2").stat().st_mode & 0o077
    assert "*.uf2" in contents[".gitignore"].decode().split()


def test_every_example_in_the_settings_is_valid(make_model, tmp_path):
    folder = export(make_model(), "pico", tmp_path / "node")
    (folder / "appkey").touch(0o600)
    (folder / "appkey").write_text(KEY)
    examples = re.findall(r"^# (\w+ = .*)", (folder / "node.conf").read_text(), re.MULTILINE)
    assert len(examples) > 10
    for example in examples:
        (folder / "node.conf").write_text(example)
        assert export(make_model(), "pico", folder) == folder


def test_settings_that_were_there_first_stay_the_users(make_model, tmp_path, capsys):
    (tmp_path / "node.conf").write_text("duty = 1/7")
    export(make_model(), "pico", tmp_path)
    assert "1/7" in capsys.readouterr().err
    export(make_model(), "c", tmp_path)
    assert (tmp_path / "node.conf").read_text() == "duty = 1/7"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("hours = 19:00 to 02:00", "no clock"),
        ("uplink = mqtt://broker", "through its UART"),
        ("uplink = wio-e5://uart", "region"),
        (f"uplink = wio-e5://uart?region=EU868&key={KEY}", "key_file"),
        ("channel = 2", "left"),
    ],
)
def test_settings_that_a_pico_cannot_keep_are_refused(make_model, tmp_path, settings, cause):
    (tmp_path / "node.conf").write_text(settings)
    with pytest.raises(PondearError, match=cause) as refusal:
        export(make_model(), "pico", tmp_path / "node", config=tmp_path / "node.conf")
    assert KEY not in str(refusal.value) and not (tmp_path / "node").exists()


@pytest.mark.parametrize(
    ("rate", "high_hz", "expected"),
    [
        (16000, 8000, 16000),
        (4000, 2000, 8000),
        (22050, 11000, 44100),
        (2000, 900, 16000),
        (96000, 20000, 48000),
    ],
)
def test_the_microphone_runs_at_a_rate_that_it_offers(rate, high_hz, expected):
    assert i2s_rate(FrontEnd(rate=rate, high_hz=high_hz)) == expected


def test_ultrasound_needs_a_microphone_that_is_named(make_model, tmp_path):
    bats = make_model()
    bats = replace(bats, front_end=replace(bats.front_end, rate=192_000, high_hz=90_000))
    with pytest.raises(PondearError, match="--microphone-rate"):
        export(bats, "pico", tmp_path)
    assert export(bats, "pico", tmp_path, microphone_rate=192_000) == tmp_path


@pytest.mark.parametrize("layout", [PICO, XIAO], ids=["pico", "xiao"])
def test_the_firmware_and_the_export_agree_on_the_flash(layout):
    header = (TEMPLATES / layout.board.lower() / "src/layout.h").read_text()
    for name in ("SETTINGS_ADDRESS", "MODEL_ADDRESS", "MODEL_SLOT_BYTES", "ARENA_WORDS"):
        assert int(re.search(rf"{name} (?:= )?(\w+)", header)[1], 0) == getattr(layout, name.lower())


def test_the_firmware_is_built_with_the_users_own_pins(make_model, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "missing_tools", list)
    monkeypatch.setattr(build, "firmware", lambda project: project["pins.h"].encode())
    folder = export(make_model(), "pico", tmp_path / "node")
    (folder / "pins.h").write_text("my own pins")
    export(make_model(), "pico", folder)
    assert (folder / "pins.h").read_bytes() == b"my own pins" == (folder / "node.uf2").read_bytes()[32:43]
