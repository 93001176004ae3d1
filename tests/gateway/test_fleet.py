"""Real daemons and a real gateway: new models, and renamed and cloned cards."""

import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pondear.gateway import updates, writer
from pondear.gateway.service import GatewayService

FLEET = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "fleet.py"))


@pytest.fixture
def bursts(tmp_path, write_pcm16):
    """Synthetic noise with a burst each second."""

    def write(seconds):
        second = np.random.default_rng(0).normal(0, np.repeat([10, 3000], [14000, 2000])).astype("<i2")
        return write_pcm16(tmp_path / "bursts.wav", np.tile(second, seconds))

    return write


def test_four_daemons_take_a_model_without_a_restart(make_model, bursts, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(updates, "RETRY_S", 0.3)
    monkeypatch.setattr(writer, "_ROUND_S", 0.05)
    old, new = tmp_path / "old.pondear", tmp_path / "new.pondear"
    make_model().save(old)
    model = make_model(("owl", "bat"), seed=1, bands=24)
    sparse = model.network.w1[:3000].ljust(len(model.network.w1), b"\0")  # it takes fewer messages
    replace(model, network=replace(model.network, w1=sparse)).save(new)
    FLEET["send"](tmp_path, str(old), str(new), bursts(600), 4, 10)
    assert "2 nodes had the model" in capsys.readouterr().out


@pytest.mark.parametrize("link", ["mqtt", "serial"])
def test_a_renamed_or_cloned_card_delivers_its_queue_once_under_its_old_name(
    mosquitto, path, table, model, bursts, tmp_path, until, link
):
    def run(name, state, source, linger):
        options = (
            f"--name={name}",
            f"--state={state}",
            f"--source={source}",
            f"--uplink={far}",
            f"--linger={linger}",
        )
        command = [sys.executable, "-m", "pondear.node_runtime", "run", tmp_path / "model", *options]
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, timeout=120)

    model.save(tmp_path / "model")
    with FLEET["cable"]() as ends:
        near, far = ends if link == "serial" else (mosquitto.url, mosquitto.url)
        run("north", tmp_path / "card", bursts(10), 0)
        shutil.copytree(tmp_path / "card", tmp_path / "clone")
        mosquitto.start()
        with GatewayService(path, [near], [model]) as gateway:
            until(lambda: not gateway.problems())
            run("south", tmp_path / "clone", "-", 60)
            heard = table()
            run("east", tmp_path / "card", "-", 60)
    assert len(heard) >= 9 and table() == heard and {row["node"] for row in heard} == {"north"}
    assert {row["node"] for row in table("heartbeats")} == {"north", "south", "east"}
