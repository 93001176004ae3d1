import json
import subprocess
import sys
import wave

import numpy as np
import pytest

from pondear.firmware_sim import node
from pondear.firmware_sim.boards import BOARDS, Load, estimate
from pondear.firmware_sim.chips import CHIPS
from pondear.firmware_sim.simulate import simulate
from pondear.firmware_sim.sound import built_in_sound
from pondear.firmware_sim.summary import summary
from pondear.node_runtime.errors import PondearError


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
        ({"board": "uno"}, "Choose from nrf52840"),
        ({"board": "rp2040", "chip": "rv32"}, "is a cortex-m0plus"),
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


def test_the_estimate_adds_up():
    load = Load(rate=16000, cycles_per_second=2e6, lowest_clock_mhz=8, packets_per_second=0.01)
    result = estimate(BOARDS["stm32l476"], 4000, 20000, load, 2400)
    labels = result["sending_labels"]
    assert labels["processor_ma"] == pytest.approx((2 * 100 + 8 * 37) / 1000)  # at 10 MHz
    assert labels["radio_ma"] == pytest.approx(0.01 * 0.205824 * 45)
    assert labels["battery_days"] == pytest.approx(100 / (0.23 + 0.496 + 0.09262), rel=1e-4)
    assert result["sending_audio"]["airtime_share"] == pytest.approx(32000 / 242 * 0.399616)


def test_a_node_that_does_not_fit_is_told_why():
    result = estimate(BOARDS["stm32wle5"], 70_000, 20_000, Load(48000, 1e6, 60, 0), 2500)
    assert not result["fits"]
    assert "70,000 bytes of RAM" in result["problems"][0]
    assert "60 MHz" in result["problems"][1]


def test_the_command_on_a_file(make_model, tmp_path):
    model = make_model()
    model.save(tmp_path / "m.pondear")
    with wave.open(str(tmp_path / "call.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(built_in_sound(model.front_end))
    command = [sys.executable, "-m", "pondear", "simulate", "m.pondear", "call.wav", "--json"]
    result = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert result | {"notes": []} == simulate(model) | {"notes": []}
