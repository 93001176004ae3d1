"""Each kernel against its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondear.node_runtime.model import tables

from . import float_reference as exact
from .kernel_cases import dct, dct_cases, infer, network_cases, on_host, sounds, spectrum, spectrum_cases

MEL = (20, 8000, 700)
Q8_PER_DB = 256 / (10 * np.log10(2))


def spectra(frames, bands=40):
    config = tables.spectrum_config(16000, frames.shape[1], bands, *MEL)
    return np.array([spectrum(config, frame.copy()) for frame in frames])


def test_log2_is_close_and_never_falls():
    xs = np.unique(np.geomspace(1, 2**32 - 1, 5000).astype(np.int64))
    logs = np.array([on_host("log2_q8", int(x)) for x in xs])
    assert abs(logs - 256 * np.log2(xs)).max() < 2
    assert (np.diff(logs) >= 0).all()
    assert [on_host("log2_q8", x) for x in (0, 1, 1024)] == [0, 0, 2560]


@pytest.mark.parametrize("dbfs", [-6, -30, -50, -66])
@pytest.mark.parametrize(("frame", "bands"), [(512, 40), (400, 44), (256, 32), (2048, 64)])
def test_the_front_end_keeps_its_precision_at_every_level(frame, bands, dbfs):
    frames = exact.frames_of(exact.chirp(dbfs), frame, frame // 2)
    coefficients = np.array([dct(row, 20) for row in spectra(frames, bands)])
    assert exact.snr_db(coefficients, exact.quarter_dct(exact.spectrum_q8(frames, 16000, bands, *MEL))) > 52


@pytest.mark.parametrize("offset", [0, 30000, -32000])
def test_levels_are_absolute_whatever_the_dc_offset(offset):
    frames = exact.frames_of(exact.chirp(-66), 512, 256)
    error_db = (spectra(frames + np.int16(offset)) - exact.spectrum_q8(frames, 16000, 40, *MEL)) / Q8_PER_DB
    assert abs(error_db.mean()) < 0.02
    assert np.percentile(abs(error_db), 99) < 0.2


def test_a_call_shows_above_a_hum_40_db_louder():
    time = np.arange(4096) / 16000
    sound = 30000 * np.sin(2 * np.pi * 50 * time) + 300 * np.sin(2 * np.pi * 3000 * time)
    frames = exact.frames_of(np.round(sound).astype(np.int16), 512, 256)
    levels, true = spectra(frames), exact.spectrum_q8(frames, 16000, 40, *MEL)
    call = 10 + true[0, 10:].argmax()
    assert abs(levels - true)[:, call].max() < 0.1 * Q8_PER_DB
    assert (levels[:, call] - levels[:, call + 3 :].max(axis=1)).min() > 25 * Q8_PER_DB


@given(st.sampled_from([400, 512, 1024]).flatmap(sounds))
def test_no_sound_overflows_the_spectrum(frame):
    """An overflow would throw power across all bands."""
    levels, true = spectra(frame[None], 24)[0], exact.spectrum_q8(frame[None], 16000, 24, *MEL)[0]
    peak = abs(frame - frame.mean()).max()
    rounding = 0.002 * peak * len(frame) * 2 ** (tables.FLOOR_BITS / 2)
    assert (abs(2 ** (levels / 512) - 2 ** (true / 512)) <= 0.01 * 2 ** (true / 512) + rounding).all()


@given(spectrum_cases())
def test_any_bands_give_levels_in_range_and_leave_the_frame_alone(case):
    config, frame = case
    before = frame.copy()
    levels = spectrum(config, frame)
    assert 0 <= levels.min() <= levels.max() < 16383
    assert (frame == before).all()
    assert frame.min() < frame.max() or not levels.any()


def test_bands_narrower_than_a_bin_still_hear():
    noise = np.random.default_rng(0).normal(0, 3000, (200, 64)).astype(np.int16)
    config = tables.spectrum_config(16000, 64, 64, 2000, 4000, 700)
    mean_db = np.mean([spectrum(config, frame) for frame in noise], axis=0) / Q8_PER_DB
    assert abs(np.diff(mean_db)).max() < 2


@given(dct_cases())
def test_dct(case):
    bands, count = case
    assert (
        abs(dct(bands, count) - exact.quarter_dct(bands)[:count]).max() < 0.5 + len(bands) / 8
    )  # Q14 cosines


@given(network_cases())
def test_the_network_follows_its_formula(case):
    (inputs, w1, b1, shift1, w2, b2, shift2), row = case

    def layer(weights, x, biases, shift):
        matrix = np.frombuffer(weights, np.int8).reshape(len(biases), -1).astype(np.int64)
        return (matrix @ x + biases + 1 + (1 << shift - 1)) >> shift

    hidden = layer(w1, row, b1, shift1).clip(0, 255)
    assert len(row) == inputs
    assert infer(*case) == (layer(w2, hidden, b2, shift2).clip(-128, 127).tolist(), hidden.sum())


@pytest.mark.parametrize("lag", [1, 2, 4, 8])
@pytest.mark.parametrize("amplitude", [16, 32767])
def test_the_gates_level_follows_the_whole_sum_at_every_pitch(lag, amplitude):
    for cycles in np.arange(1, 32) / 64:  # with the pitches at which evenly spaced samples would hear nothing
        tone = np.round(amplitude * np.sin(2 * np.pi * cycles * np.arange(264) + 0.1)).astype(np.int16)
        whole = abs(tone[lag:].astype(int) - tone[:-lag]).sum()
        assert on_host("change_energy", tone, len(tone), lag) == pytest.approx(whole, rel=0.45, abs=40)


@given(st.integers(0, 3), st.integers(1, 99), st.integers(0, 200))
def test_copying_samples_down_over_themselves(start, gap, count):
    samples = np.arange(start + gap + count, dtype=np.int16)
    expected = samples.copy()
    expected[start : start + count] = samples[start + gap :]
    on_host("copy_samples", samples[start:], samples[start + gap :], count)
    assert (samples == expected).all()
