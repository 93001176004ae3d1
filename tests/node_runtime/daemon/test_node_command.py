import csv
import json
import os
import re
import resource
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pondear.commands import build_app


def printed(output):
    return [json.loads(line) for line in output.splitlines()]


@pytest.fixture
def expected(recording, node_model):
    return [
        {
            "start": round(event.start / 16000, 4),
            "end": round(event.end / 16000, 4),
            "label": node_model.labels[event.label],
            "confidence": round(event.confidence, 4),
        }
        for event in recording[1]
    ]


@pytest.fixture
def raw(recording):
    return Path(recording[0]).read_bytes()[44:]


@contextmanager
def piped_node(*arguments, **more):
    command = [sys.executable, "-m", "pondear.node_runtime", "run", *map(str, arguments), "--source", "-"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes, **more) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_file_and_a_pipe_give_the_cores_detections_and_leave_nothing_on_disk(
    node_command, model_file, recording, raw, expected, tmp_path
):
    home = os.environ | {"HOME": str(tmp_path), "XDG_STATE_HOME": str(tmp_path)}
    for source, data in (recording[0], b""), ("-", raw + b"x"):
        status, output, said = node_command(
            "run", model_file, "--source", source, input=data, env=home, cwd=tmp_path
        )
        assert (status, printed(output)) == (0, expected)
        assert '"noise_floor": -' in said
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("entry", [["pondear.node_runtime"], ["pondear", "node"]])
def test_a_node_needs_nothing_beyond_the_standard_library(entry, model_file, recording):
    command = [sys.executable, "-Ximporttime", "-m", *entry, "run", model_file, "--source", recording[0]]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = set(re.findall(r"\| +([A-Za-z_]\w*)", said.partition("| site")[2]))
    assert "pondear" in modules
    assert modules - sys.stdlib_module_names <= {"pondear", "org"}  # the copy module looks for Jython


def test_the_workstations_command_hears_any_file_as_classify_does(data, model_file):

    file = sorted((data / "frogs/american-toad").iterdir())[0]
    classified = json.loads(
        CliRunner()
        .invoke(build_app(["classify"]), ["classify", model_file, str(file), "--format", "json"])
        .stdout
    )
    command = [sys.executable, "-m", "pondear", "node", "run", model_file, "--source", file]
    heard = printed(subprocess.run(command, capture_output=True, check=True).stdout)
    assert len(heard) > 1
    assert heard == [{key: row[key] for key in heard[0]} for row in classified]


def test_the_log_becomes_csv_and_holds_no_audio(node_main, model_file, recording, expected, tmp_path):
    state = tmp_path / "state"
    node_main(
        "run", model_file, "--source", recording[0], "--state", state, "--name", "east", "--clock", "trusted"
    )
    assert node_main("log", "--state", state, "-o", tmp_path / "log.csv")[0] == 0
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    assert [(row["label"], float(row["start"]), row["node"], row["time_certain"]) for row in rows] == [
        (detection["label"], detection["start"], "east", "yes") for detection in expected
    ]
    assert sum(path.stat().st_size for path in state.iterdir()) < 200 * len(rows)
    assert state.stat().st_mode & 0o007 == 0


def test_a_real_write_failure_does_not_stop_classifying(
    node_command, model_file, recording, expected, tmp_path
):
    def allow_no_bytes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    options = "run", model_file, "--source", recording[0], "--state", tmp_path
    status, output, said = node_command(*options, preexec_fn=allow_no_bytes)
    assert (status, printed(output)) == (0, expected)
    assert "cannot be written" in said
    unplugged = "--uplink", f"serial://{tmp_path}/none", "--linger", 0
    status, _, said = node_command(*options, *unplugged, preexec_fn=allow_no_bytes)
    assert status == 1
    assert "neither sent nor stored" in said


def test_systemd_hears_from_it_and_a_stop_closes_the_open_event(model_file, raw, expected, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0pondear-test-{os.getpid()}")
        manager.settimeout(60)
        unit = {
            "NOTIFY_SOCKET": f"@pondear-test-{os.getpid()}",
            "WATCHDOG_USEC": "300000",
            "STATE_DIRECTORY": str(tmp_path),
        }
        with piped_node(model_file, env=os.environ | unit) as process:
            assert [manager.recv(99) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
            process.stdin.write(raw[: 2 * round(16000 * (expected[2]["start"] + 0.1))])
            assert [json.loads(process.stdout.readline()) for _ in range(2)] == expected[:2]
            manager.setblocking(False)
            with pytest.raises(BlockingIOError):
                while manager.recv(99):
                    pass
            manager.settimeout(60)
            assert [manager.recv(99) for _ in range(2)] == [b"WATCHDOG=1"] * 2
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
            assert [row["start"] for row in printed(process.stdout.read())] == [expected[2]["start"]]
            assert b"STOPPING=1" in iter(lambda: manager.recv(99), None)
    assert list(tmp_path.glob("*.log"))


def test_a_reader_that_leaves_ends_the_node_quietly(model_file, raw):
    with piped_node(model_file) as process:
        process.stdout.close()
        process.stdin.write(raw[:64000])
        assert process.wait(60) == 128 + signal.SIGPIPE
        assert b"Error" not in process.stderr.read()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--source", "missing.wav"], "There is no audio file missing.wav"),
        (["--source", __file__], "not an uncompressed WAV"),
        (["--name", "a/#"], "letters, digits"),
        (["--hours", "sunset to sunrise"], "latitude and longitude"),
        (["--source", "-", "--state", __file__], "cannot be used"),
        (["--config", "missing.conf"], "not a configuration file"),
    ],
)
def test_bad_input_gives_a_message_and_no_traceback(node_main, model_file, options, message):
    status, output, said = node_main("run", model_file, *options)
    assert (status, output, len(said.splitlines())) == (1, "", 1)
    assert message in said


def test_audio_given_without_its_option_gets_a_hint(node_main, model_file):
    status, _, said = node_main("run", model_file, "night.wav")
    assert status == 2
    assert "night.wav. Give audio with --source" in said


def test_a_model_of_a_table_is_refused_by_run_and_by_check(node_main, make_model, tmp_path):
    make_model(inputs=22).save(tmp_path / "table.pondear")
    for command in ("run", "check"):
        status, output, said = node_main(command, tmp_path / "table.pondear", "--source", "-")
        assert status == 1
        assert "no front end" in output + said


def test_the_log_replaces_only_its_own_unedited_file(node_main, model_file, recording, tmp_path):
    node_main("run", model_file, "--source", recording[0], "--state", tmp_path / "state")
    output = tmp_path / "log.csv"
    command = "log", "--state", tmp_path / "state", "--all", "-o", output
    assert [node_main(*command)[0] for _ in range(2)] == [0, 0]
    assert sum(int(row["listened_s"] or 0) for row in csv.DictReader(output.read_text().splitlines())) == 30
    output.write_text("my notes")
    status, _, said = node_main(*command)
    assert (status, output.read_text()) == (1, "my notes")
    assert "log.csv" in said and "--overwrite" in said
    assert node_main(*command, "--overwrite")[0] == 0


def test_the_battery_is_in_the_heartbeats_and_in_check(node_main, model_file, recording, tmp_path):
    options = model_file, "--source", recording[0], "--battery", tmp_path / "volts"
    assert "FAILED power" in node_main("check", *options)[1]
    (tmp_path / "volts").write_text("12480000\n")
    assert "12.48 V" in node_main("check", *options)[1]
    assert '"battery_mv": 12480' in node_main("run", *options)[2]
