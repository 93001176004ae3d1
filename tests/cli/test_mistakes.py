"""Ordinary mistakes end in one line that gives the cause and the fix."""

import errno
import os
import re
import sys
from importlib.metadata import version

import numpy as np
import pytest

from pondear.commands import COMMANDS
from pondear.commands.gateway import gateway_parser
from pondear.node_runtime.errors import PondearError, error_message
from pondear.node_runtime.files import replacing
from pondear.node_runtime.zones import zone_named
from pondear.serving import command_line
from pondear.web import downloads


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("export --target onnx -o notes.txt/a.onnx", "notes.txt/a.onnx: a part of it is a file"),
        ("export --target c -o notes.txt/c", "notes.txt/c: a part of it is a file"),
        ("thresholds frogs.pondear 0.5 -o folder", "folder: it is a folder, where a file is needed."),
        ("evaluate frogs.pondear folder", "pondear classify frogs.pondear AUDIO"),
        ("gateway csv --database frogs.pondear", "(file is not a database). Give another with --database."),
    ],
)
def test_the_message_names_the_cause(exit_of, line, message):
    assert message in exit_of(line)


@pytest.mark.parametrize("command", ["train", "evaluate", "study", "demo"])
def test_a_mistyped_path_is_refused_before_torch_loads(exit_of, monkeypatch, command):
    for module in ("torch", "pondear.train.trainer", "pondear.study.runner"):
        monkeypatch.setitem(sys.modules, module, None)  # importing it would fail
    assert exit_of(f"{command} missing") == "pondear: missing does not exist. Check the name."


def test_a_file_that_cannot_be_written_is_named_as_the_user_named_it(tmp_path):
    with pytest.raises(PermissionError) as refused, replacing(tmp_path / "a.csv") as partial:
        raise OSError(errno.EACCES, "Permission denied", str(partial))
    assert error_message(refused.value).startswith(f"{tmp_path / 'a.csv'}: permission is denied.")


def test_a_file_name_that_is_not_utf8_is_printed_escaped(exit_of, capsys, tmp_path, write_pcm16):
    (tmp_path / "folder/toad").mkdir()
    write_pcm16(tmp_path / "folder/toad/a.wav", np.arange(8000))
    (tmp_path / "folder/toad" / os.fsdecode(b"caf\xe9.wav")).touch()
    assert not exit_of("inspect folder")
    assert "caf\\udce9.wav: it is empty" in capsys.readouterr().out


def test_the_version(exit_of, capsys):
    assert not exit_of("--version")
    assert capsys.readouterr().out == f"pondear {version('pondear')}\n"


@pytest.mark.parametrize(
    "command", ["", *COMMANDS, *(f"gateway {name}" for name in gateway_parser().commands)]
)
def test_help_names_no_python_type(exit_of, capsys, command):
    assert not exit_of(f"{command} --help")
    shown = capsys.readouterr().out
    assert "--help" in shown
    assert not re.search(r"<\w|\.\.\.\]\.\.\.|None|[=<]x", shown)


def test_the_gateways_options_may_stand_between_its_files(exit_of, capsys):
    given = gateway_parser().parse(["import", "a.uf2", "--node", "mill", "b.uf2"])
    assert ([log.name for log in given.logs], given.node) == (["a.uf2", "b.uf2"], "mill")
    assert gateway_parser().parse(["csv", "--node", "mill", "Gaps"]).table == "gaps"
    assert exit_of("gateway run --port 70000") == 2
    assert "give a number from 0 to 65535" in capsys.readouterr().err


def test_the_gateways_options_take_a_value_that_starts_with_a_minus():
    given = gateway_parser().parse(["import", "--timezone", "-05:00", "a.uf2", "--node", "-1a"])
    assert (given.timezone, given.node, len(given.logs)) == ("-05:00", "-1a", 1)


def test_the_gateway_keeps_any_number_of_backups():
    assert gateway_parser().parse(["backup", "--keep", "3650"]).keep == 3650


def test_the_gateway_offers_every_table_of_the_dashboard():
    assert set(command_line.TABLES) == set(downloads.TABLES)


def test_a_city_alone_is_answered_with_its_time_zone():
    with pytest.raises(PondearError, match="such as America/New_York"):
        zone_named("new york")
