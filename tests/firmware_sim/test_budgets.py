"""What a node may cost. Instruction counts are exact, so these tests cannot flake."""

import numpy as np
import pytest

from pondear.firmware_sim.chips import CHIPS
from pondear.firmware_sim.simulate import simulate
from pondear.node_runtime.model.file import load_model, shipped_models
from pondear.node_runtime.model.front_end import DEEP_CALL_BLOCKS, HIGH_CALL_BLOCKS, WINDOW_BLOCKS
from pondear.recordings.audio import reader

ARM_CHIPS = ["cortex-m4", "cortex-m0plus"]


@pytest.mark.parametrize(
    ("chip", "most"), [("cortex-m4", 15_500), ("cortex-m0plus", 46_500), ("rv32", 48_000)]
)
def test_a_frame(make_model, chip, most):
    model = make_model(rate=16000, frame=512, hop=256, bands=40, coefficients=20, low_hz=20, high_hz=8000)
    result = simulate(model, chip=chip)
    assert result["matches_host"]
    assert result["instructions_per_frame"] <= most
    assert result["ram_bytes"] <= 6144


@pytest.mark.parametrize(("chip", "most"), [("cortex-m4", 4_850), ("cortex-m0plus", 11_500)])
def test_an_inference_of_the_thesis_network(chip, most):
    result = simulate("anuran", chip=chip)
    assert result["matches_host"]
    assert result["instructions_per_inference"] <= most


@pytest.mark.parametrize("chip", ARM_CHIPS)
def test_the_frog_node_fits_a_small_chip(chip):
    result = simulate("us-frogs", chip=chip)
    assert result["matches_host"] and result["events"]
    assert result["ram_bytes"] <= 4096
    assert result["flash_bytes"] <= 40_960


@pytest.mark.parametrize("blocks", [WINDOW_BLOCKS, HIGH_CALL_BLOCKS, DEEP_CALL_BLOCKS])
def test_each_default_pooling_fits_a_small_chip_with_24_classes(make_model, blocks):
    model = make_model([f"species {number}" for number in range(24)], frame=256, hop=128, blocks=blocks)
    result = simulate(model, chip="cortex-m0plus")
    assert result["matches_host"]
    assert result["ram_bytes"] <= 4096
    assert result["flash_bytes"] <= 32_768


@pytest.mark.parametrize("chip", ARM_CHIPS)
def test_steady_noise_costs_a_fifth_of_calling(chip):
    rate = load_model("us-frogs").front_end.rate
    noise = np.random.default_rng(0).normal(0, 100, 30 * rate)
    time = np.arange(3 * rate) / rate
    calls = noise[: len(time)] + 5000 * np.sin(2 * np.pi * 2500 * time) * (time % 0.3 > 0.1)
    quiet, busy = (simulate("us-frogs", sound.astype(np.int16), chip=chip) for sound in (noise, calls))
    assert 5 * quiet["instructions_per_second"] <= busy["instructions_per_second"]


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", [name for name in shipped_models() if load_model(name).front_end])
def test_shipped_models_match_the_host_on_real_recordings(data, name, chip):
    rate = load_model(name).front_end.rate
    files = sorted((data / "frogs").glob("*/*.mp3"))[::20]
    result = simulate(name, np.concatenate([reader.read(path, rate, end=3) for path in files]), chip=chip)
    assert result["matches_host"]
    assert result["events"] >= 2
