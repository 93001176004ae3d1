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

from pondear.node_runtime.daemon.command_line import TEMPLATES
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.health import Monitor
from pondear.node_runtime.settings import SETTINGS, Settings, load_settings
from pondear.node_runtime.sources.blocks import Block
from pondear.node_runtime.sources.input_stage import Level
from pondear.node_runtime.wire.packets import Flag

ROOT = Path(__file__).parents[3]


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
    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "pondear", *arguments], capture_output=True, check=True
        ).stdout

    file = sorted((data / "frogs/american-toad").iterdir())[0]
    classified = json.loads(run("classify", model_file, file, "--format", "json"))
    heard = printed(run("node", "run", model_file, "--source", file))
    assert len(heard) > 1
    assert heard == [{key: row[key] for key in heard[0]} for row in classified]


def test_the_log_becomes_csv_and_holds_no_audio(node_command, model_file, recording, expected, tmp_path):
    state = tmp_path / "state"
    node_command(
        "run", model_file, "--source", recording[0], "--state", state, "--name", "east", "--clock", "trusted"
    )
    assert node_command("log", "--state", state, "-o", tmp_path / "log.csv")[0] == 0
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
def test_bad_input_gives_a_message_and_no_traceback(node_command, model_file, options, message):
    status, output, said = node_command("run", model_file, *options)
    assert (status, output, len(said.splitlines())) == (1, "", 1)
    assert message in said


def test_audio_given_without_its_option_gets_a_hint(node_command, model_file):
    status, _, said = node_command("run", model_file, "night.wav")
    assert status == 2
    assert "night.wav. Give audio with --source" in said


def test_a_model_of_a_table_is_refused_by_run_and_by_check(node_command, make_model, tmp_path):
    make_model(inputs=22).save(tmp_path / "table.pondear")
    for command in ("run", "check"):
        status, output, said = node_command(command, tmp_path / "table.pondear", "--source", "-")
        assert status == 1
        assert "no front end" in output + said


def test_a_file_as_people_save_it_gives_the_same_settings(tmp_path):
    (tmp_path / "m.pondear").touch()
    text = "\ufeff# mine\r\n\r\nModel=m.pondear\r\n  Queue-MB = 2,5  # small\r\n"
    text += 'hours = "7pm to 2am"\r\ngain = Auto\r\n'
    (tmp_path / "node.conf").write_text(
        f"{text}state = here\r\nname = old\r\nsource = hw:CARD=Mic,DEV=0", newline=""
    )
    assert load_settings({"name": "new"}, tmp_path / "node.conf") == Settings(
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
    assert load_settings({}, TEMPLATES / "node.conf") == Settings()
    shown = dict(
        reversed(re.findall(r"^# (\w+) = (.*)", (TEMPLATES / "node.conf").read_text(), re.MULTILINE))
    )
    assert SETTINGS.keys() - shown.keys() == {"speed", "linger"}  # these are for files
    examples = ("model", "name", "latitude", "longitude", "state", "update_key", "timezone")
    assert load_settings({name: text for name, text in shown.items() if name not in examples}) == Settings()
    manual = (ROOT / "docs/node.md").read_text()
    assert [name for name in SETTINGS if f"| `{name}`" not in manual] == []


def test_a_heartbeat_tells_a_quiet_night_from_a_deaf_node_and_hurries_when_that_changes():
    monitor, beats = Monitor(100, 600), []
    for second in range(1, 1500):
        level = -20 if second % 3 else -70  # calls, most of the time, over a floor
        monitor.hear(Block(bytes(200), 0, Level(level if second < 900 else float("-inf"), 0, 1)))
        if monitor.due(100 * second):
            beat = monitor.beat(100 * second, Flag(0), 0, 0)
            beats.append((second, beat.flags, beat.floor_db, beat.clipped))
    assert beats == [(10, 0, 70, 10), (610, 0, 70, 600), (904, Flag.SILENT, 70, 294)]
