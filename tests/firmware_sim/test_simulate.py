import json
import subprocess
import sys
import wave
from itertools import groupby

import numpy as np
import pytest

from pondear.firmware_sim import node, season
from pondear.firmware_sim.boards import find_board
from pondear.firmware_sim.chips import CHIPS
from pondear.firmware_sim.link_run import LinkRun
from pondear.firmware_sim.simulate import simulate
from pondear.firmware_sim.sound import built_in_sound
from pondear.firmware_sim.summary import summary
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import load_model

from .mixtures import mixed_chorus


@pytest.fixture
def no_season(monkeypatch):
    """Leaves out the simulated days of a board's radio, which test_season.py covers."""
    monkeypatch.setattr(season, "run_link", lambda *_: LinkRun())


@pytest.mark.parametrize("chip", CHIPS)
def test_every_chip_sends_what_the_host_would(make_model, chip):
    model = make_model(frame=400, hop=160, bands=44, coefficients=22)
    result = simulate(model, chip=chip)
    assert result["matches_host"]
    assert len(result["detections"]) >= 3
    assert result["uart_bytes"] > 40 * len(result["detections"])
    stages = result["stages"].values()
    for key in ("ram_bytes", "flash_bytes"):
        assert sum(stage[key] for stage in stages) == result[key]
    assert result["stages"]["shared"]["instructions"] < 5  # helpers are charged to their callers
    assert 0 < result["worst_latency_ms"] - 1000 * model.front_end.hangover_s < 20
    assert result["worst_block_cycles"] > result["cycles_per_inference"]


def test_longer_blocks_trade_ram_for_a_slower_clock(make_model):
    short, long = (simulate(make_model(), block=block) for block in (64, 256))
    assert long["matches_host"]
    assert long["ram_bytes"] - short["ram_bytes"] == 2 * 2 * (256 - 64)
    assert long["lowest_clock_mhz"] == pytest.approx(short["lowest_clock_mhz"] / 4, rel=0.05)


def test_a_chip_that_differs_is_noticed(make_model, monkeypatch):
    write = node.model_source
    monkeypatch.setattr(
        node, "model_source", lambda model: write(model).replace(".shift2 = 10", ".shift2 = 11")
    )
    assert not simulate(make_model())["matches_host"]


def test_a_model_without_a_front_end_measures_its_network(make_model):
    model = make_model(inputs=22)
    result = simulate(model, board="RP2040")
    assert result["matches_host"] and result["chip"] == "cortex-m0plus" and result["board"]["fits"]
    assert result["instructions_per_frame"] is None
    assert "network alone" in summary(result)
    with pytest.raises(PondearError, match="no front end"):
        simulate(model, np.zeros(100, np.int16))


@pytest.mark.parametrize("samples", [np.zeros(5000, np.int16), np.arange(7, dtype=np.int16)])
def test_audio_with_little_or_nothing_to_hear(make_model, samples):
    result = simulate(make_model(), samples, board="nrf52840")
    assert result["matches_host"]
    assert result["seconds"] == len(samples) / 16000
    assert "Days on 2,500 mAh" in summary(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chip": "z80"}, "Choose from cortex-m4"),
        ({"board": "uno"}, "Choose from xiao, nrf52840"),
        ({"board": "rp2040", "chip": "rv32"}, "is a cortex-m0plus"),
        ({"duty": "1/10"}, "needs a --board"),
        ({"board": "rp2040", "hours": "all night"}, "cannot be read"),
        ({"board": "rp2040", "hours": "30"}, "no 30 hours"),
        ({"board": "rp2040", "duty": "11/10"}, "duty"),
        ({"board": "rp2040", "region": "Europe"}, "Choose from EU868"),
        ({"board": "rp2040", "sf": 6}, "from 7 to 12"),
        ({"board": "rp2040", "microphone_rate": 8000}, "microphone rate from 16000"),
        ({"block": 33}, "even number"),
        ({"battery_mah": 0}, "holds no charge"),
        ({"audio": "missing.wav"}, "missing.wav"),
        ({"audio": np.zeros(0, np.int16)}, "empty"),
        ({"audio": np.zeros(99)}, "int16"),
    ],
)
def test_bad_input_is_refused_with_its_cause(make_model, options, message):
    with pytest.raises(PondearError, match=message):
        simulate(make_model(), **options)


@pytest.mark.parametrize(
    ("board", "rate", "microphone_rate"),
    [
        ("nrf52840", 16000, 16000),
        ("nrf52840", 8000, 16000),
        ("stm32l476", 22050, 44100),
        ("pico", 16000, 16000),
    ],
)
@pytest.mark.usefixtures("no_season")
def test_a_board_runs_the_input_stage_and_the_link_of_its_export(make_model, board, rate, microphone_rate):
    model = make_model(rate=rate, high_hz=4000)
    bare, whole = simulate(model, chip=find_board(board).chip), simulate(model, board=board, duty="1/100")
    assert whole["matches_host"] and len(whole["detections"]) == len(bare["detections"]) >= 3
    assert whole["microphone_rate"] == microphone_rate
    assert whole["seconds"] == pytest.approx(bare["seconds"], abs=0.001)
    assert whole["latency_ms"] == pytest.approx(bare["latency_ms"], abs=20)
    converts = board != "nrf52840" or rate != microphone_rate
    assert (whole["stages"]["input"]["instructions"] > 10 * rate * whole["seconds"]) == converts
    assert "input" not in bare["stages"] and "link" not in bare["stages"]
    link = whole["stages"]["link"]
    assert 500 < link["ram_bytes"] <= 1536 and 4096 < link["flash_bytes"] <= 12_288
    assert sum(stage["ram_bytes"] for stage in whole["stages"].values()) == whole["ram_bytes"]


@pytest.mark.parametrize("board", [None, "rp2040"])
@pytest.mark.usefixtures("no_season")
def test_a_mixed_recording_sends_two_species_from_one_event(data, board):
    mixed, species = mixed_chorus(data, load_model("us-frogs"), 9)
    result = simulate("us-frogs", mixed, board=board, duty=board and "1/100")
    assert result["matches_host"] and result["events"] < len(result["detections"])
    events = groupby(result["detections"], key=lambda detection: (detection["start"], detection["end"]))
    assert species in [{detection["label"] for detection in labels} for _, labels in events]


def test_the_command_on_a_file(make_model, tmp_path):
    model = make_model()
    model.save(tmp_path / "m.pondear")
    with wave.open(str(tmp_path / "call.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(built_in_sound(model.front_end))
    command = [sys.executable, "-m", "pondear", "simulate", "m.pondear", "call.wav", "--json"]
    result = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert result | {"notes": []} == simulate(model) | {"notes": []}
