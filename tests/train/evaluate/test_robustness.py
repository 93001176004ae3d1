import numpy as np
import pytest
from scipy import signal

from pondear.node_runtime.model.front_end import FrontEnd
from pondear.train.evaluate import metrics, robustness
from pondear.train.evaluate.robustness import CHANGES, Change
from pondear.train.features import background


def test_unchanged_audio_scores_as_in_the_evaluation(held_out):
    made, measured = metrics.choices(held_out), robustness.measure(held_out)
    expected = dict(zip(made.item, made.right, strict=True))
    assert dict(zip(measured.items, measured.right[0], strict=True)) == expected
    assert measured.found[0].sum() == metrics.transmitted(held_out).found.sum()


def test_it_samples_when_there_is_much_audio(held_out, monkeypatch):
    monkeypatch.setattr(robustness, "_work_a_second", lambda _: robustness._ITEM_WORK / 20)  # files last 6 s
    assert robustness.measure(held_out).right.shape == (len(CHANGES), 3)


def test_each_change_is_what_it_says():
    front_end, rng = FrontEnd(low_hz=0), np.random.default_rng(0)
    sound = (3000 * rng.standard_normal(160_000)).astype(np.int16)
    versions = dict(zip(CHANGES, robustness.changed(sound, slice(None), front_end, rng), strict=True))

    def db(samples, reference):
        return 20 * np.log10(samples.std() / reference.std())

    assert np.array_equal(versions[Change()], sound)
    assert db(versions[Change(gain_db=-40)], sound) == pytest.approx(-40, abs=0.05)
    assert (versions[Change(gain_db=12)][sound > 8300] == 32767).all()
    for snr in (20, 10, 0):
        assert db(sound, versions[Change(snr_db=snr)] - sound.astype(float)) == pytest.approx(snr, abs=0.3)
    for tilt in (-3, 3):
        hz, power = signal.welch(versions[Change(tilt_db=tilt)], front_end.rate)
        slope = np.polyfit(np.log2(hz[4:-1]), 10 * np.log10(power[4:-1]), 1)[0]
        assert slope == pytest.approx(tilt, abs=0.1)


def test_nuisances_are_counted_by_kind(make_model):
    talkative = make_model()
    kinds = robustness.nuisances([talkative], seed=0)
    assert {"hum", "siren", "clicks"} <= set(kinds)
    assert sum(kind.labels for kind in kinds.values()) > 0
    assert sum(kind.hours for kind in kinds.values()) == pytest.approx(len(background.NUISANCES) * 6 / 3600)
