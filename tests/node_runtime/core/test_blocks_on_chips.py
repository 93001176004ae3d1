"""Every pooling block gives the host's integers on each chip, on the loudest and most abrupt sound too."""

import numpy as np
import pytest

from pondear.firmware_sim.chips import CHIPS
from pondear.firmware_sim.simulate import simulate
from pondear.node_runtime.model.front_end import BLOCKS

FRONT_ENDS = {
    "usual": {"frame": 256, "hop": 128},
    "odd sizes": {"frame": 402, "hop": 101, "bands": 9, "coefficients": 5, "gate_lag": 4},
    "shared bins": {"frame": 64, "hop": 64, "bands": 63, "corner_hz": 1, "gate_lag": 1},
}


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("kind", FRONT_ENDS)
def test_a_chip_matches_the_host(make_model, chip, kind):
    random, time = np.random.default_rng(0), np.arange(3000)
    pieces = [
        random.normal(0, 40, 3000),
        32767 * np.sin(time * 0.05),
        random.choice([-32768, 32767], 3000) * (time // 300 % 2),
        32767 * np.sin(time**2 / 2000),
    ]
    model = make_model(blocks=BLOCKS, longest_s=0.3, **FRONT_ENDS[kind])
    result = simulate(model, np.concatenate(pieces).astype(np.int16), chip=chip)
    assert result["matches_host"] and result["events"] >= 2
