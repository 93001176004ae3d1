"""Kills, full disks, damaged bytes, renames, clones, wrong clocks and new models, in seeded random order."""

import logging
import re
import runpy
import sys
from pathlib import Path

import pytest

HISTORIES = Path(__file__).parents[2] / "benchmarks" / "histories"


@pytest.fixture
def play(monkeypatch, capsys):
    """Runs the benchmark, which raises if a history goes wrong. Returns the figures that it prints."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["histories", *arguments])
        runpy.run_path(str(HISTORIES))
        figures = re.findall(r"(\d[\d,]*) ([a-z]+)", capsys.readouterr().out)
        return {what: int(number.replace(",", "")) for number, what in figures}

    yield run
    logging.disable(logging.NOTSET)


@pytest.mark.parametrize("uplink", ["mqtt", "serial", "lorawan", "none"])
def test_no_history_loses_doubles_or_misdates_a_record(play, uplink):
    tally = play(f"--uplink={uplink}", "--faults=250")
    assert tally["faults"] == 250 and tally["stored"] > 800
    assert uplink in ("lorawan", "none") or tally["models"] > 3


RARE = {
    "modems are swapped with no clock set": 129,
    "a clone has a wrong clock": 198,
    "--node names a modem that the log has under another name": 305,
    "a run with no date has two modems": 629,
    "a clone's log comes first, and a node's id is used again": 182,
}


@pytest.mark.parametrize("seed", RARE.values(), ids=RARE)
def test_rare_histories_on_lorawan(play, seed):
    assert play("--uplink=lorawan", f"--first={seed}", "--faults=25")["stored"] > 50
