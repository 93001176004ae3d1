import ctypes

import numpy as np
import pytest

from pondear.node_runtime.model.binding import CORES, library
from pondear.recordings.audio import decimation


def lowered(samples, ratio, pieces=1):
    blocks = decimation.decimated(iter(np.array_split(samples, pieces)), ratio)
    return np.concatenate([samples[:0], *blocks])


@pytest.mark.parametrize("ratio", decimation.RATIOS)
def test_the_band_passes_at_its_own_time_and_nothing_folds_into_it(ratio):
    def tone(share_of_nyquist, ratio):
        phase = np.pi * share_of_nyquist * np.arange(2000 * ratio) / ratio
        return np.rint(30000 * np.cos(phase)).astype(np.int16)

    assert set(lowered(tone(0, ratio), ratio)) == {30000}
    for share in (0.01, 0.5, 0.93):
        assert np.abs(lowered(tone(share, ratio), ratio) - tone(share, 1))[40:-40].max() < 30
    for share in np.linspace(1.07, ratio, 100):
        assert np.abs(lowered(tone(share, ratio), ratio)[40:-40]).max() < 30000 * 10 ** (-63 / 20)


@pytest.mark.parametrize("ratio", decimation.RATIOS)
@pytest.mark.parametrize("count", [7, 9001, 9002])
def test_any_blocks_and_any_processor_give_the_same_integers(monkeypatch, ratio, count):
    samples = np.random.default_rng(0).choice([-32768, 32767, 5], count).astype(np.int16)
    whole = lowered(samples, ratio)
    assert abs(len(whole) - count / ratio) < 1
    for core in (library(), ctypes.CDLL(str(next(CORES.glob("libpondear.*"))))):
        monkeypatch.setattr(decimation, "_fastest_kernel", lambda core=core: core.pondear_decimate)
        assert np.array_equal(lowered(samples, ratio, 7 if count > 7 else 1), whole)
