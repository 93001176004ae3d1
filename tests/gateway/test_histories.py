"""Kills, full disks, damaged bytes, renames, clones, wrong clocks and new models, in seeded random order."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

HISTORIES = Path(__file__).parents[2] / "benchmarks" / "histories"


@pytest.mark.parametrize("uplink", ["mqtt", "serial", "lorawan", "none"])
def test_no_history_loses_doubles_or_misdates_a_record(uplink):
    command = [sys.executable, HISTORIES, "--uplink", uplink, "--faults", "250"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    tally = {
        what: int(number.replace(",", "")) for number, what in re.findall(r"(\d[\d,]*) ([a-z]+)", done.stdout)
    }
    assert tally["faults"] == 250 and tally["stored"] > 800
    assert uplink in ("lorawan", "none") or tally["models"] > 3
