import subprocess
from pathlib import Path

from pondear.export.toolchain import INCLUDES, core_file
from pondear.node_runtime.sources import input_stage


def test_the_input_stage_and_the_encoder_pass_the_sanitisers(tmp_path):
    sources = Path(__file__).with_name("edges.c"), core_file("input.c"), core_file("packet.c")
    checks = "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    subprocess.run(["gcc", *checks, *INCLUDES, *sources, "-o", tmp_path / "edges"], check=True)
    done = subprocess.run(
        tmp_path / "edges", capture_output=True, text=True, env={"ASAN_OPTIONS": "detect_leaks=0"}
    )
    assert (done.stderr, done.stdout) == ("", "10100\n")


def test_python_gives_the_input_stage_the_history_that_it_needs():
    assert f"PONDEAR_INPUT_CHUNK = {input_stage._CHUNK} " in core_file("input.h").read_text()
