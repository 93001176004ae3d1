import os
import re
from pathlib import Path

import pytest

from pondear.node_runtime.daemon.command_line import TEMPLATES
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.settings import SETTINGS, NodeSettings, load_settings

ROOT = Path(__file__).parents[2]


def test_a_file_as_people_save_it_gives_the_same_settings(tmp_path):
    (tmp_path / "m.pondear").touch()
    text = "\ufeff# mine\r\n\r\nModel=m.pondear\r\n  Queue-MB = 2,5  # small\r\n"
    text += 'hours = "7pm to 2am"\r\ngain = Auto\r\n'
    (tmp_path / "node.conf").write_text(
        f"{text}state = here\r\nname = old\r\nsource = hw:CARD=Mic,DEV=0", newline=""
    )
    assert load_settings({"name": "new"}, tmp_path / "node.conf") == NodeSettings(
        model=str(tmp_path / "m.pondear"),
        source="hw:CARD=Mic,DEV=0",
        state=tmp_path / "here",
        name="new",
        hours="7pm to 2am",
        queue_mb=2.5,
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("password = hunter2", "no setting"),
        ("hunter2", "no setting"),
        ("[node]", "no setting"),
        ("    hunter2", "no setting"),
        ("g\0a\0i\0n\0", "UTF-8"),
        ("name = b", "second time"),
        ("gain = nan", "60"),
    ],
)
def test_a_bad_line_is_named_but_not_shown(tmp_path, line, message):
    (tmp_path / "node.conf").write_text(f"name = a\n{line}\n")
    with pytest.raises(PondearError, match=f"line 2: .*{message}") as refusal:
        load_settings({}, tmp_path / "node.conf")
    assert "hunter2" not in str(refusal.value)


def test_the_commented_file_and_the_manual_match_the_settings(tmp_path):
    assert load_settings({}, TEMPLATES / "node.conf") == NodeSettings()
    shown = dict(
        reversed(re.findall(r"^# (\w+) = (.*)", (TEMPLATES / "node.conf").read_text(), re.MULTILINE))
    )
    assert SETTINGS.keys() - shown.keys() == {"speed", "linger"}  # these are for files
    examples = ("model", "name", "latitude", "longitude", "state", "update_key", "timezone")
    assert (
        load_settings({name: text for name, text in shown.items() if name not in examples}) == NodeSettings()
    )
    manual = (ROOT / "docs/node.md").read_text()
    assert [name for name in SETTINGS if f"`{name}`" not in manual] == []


def test_no_value_is_altered(tmp_path):
    text = b"# caf\xe9\nstate = r\xe3s\n  uplink = mqtt://a%20b@host/x#y;z?password_file=%(name)s ; too\n"
    (tmp_path / "node.conf").write_bytes(text)
    settings = load_settings({}, tmp_path / "node.conf")
    assert os.fsencode(settings.state.name) == b"r\xe3s"
    assert settings.uplink == "mqtt://a%20b@host/x#y;z?password_file=%(name)s ; too"


def test_keys_are_found_beside_the_file(tmp_path):
    (folder := tmp_path / "a&b").mkdir()
    for name in ("appkey", "update.key"):
        (folder / name).touch()
    (folder / "node.conf").write_text("uplink = wio-e5://uart?key_file=appkey&region=EU868")
    settings = load_settings({}, folder / "node.conf")
    assert settings.uplink == f"wio-e5://uart?key_file={tmp_path}/a%26b/appkey&region=EU868"
    assert settings.update_key == folder / "update.key"
    assert load_settings({"update_key": "None"}, folder / "node.conf").update_key is None
