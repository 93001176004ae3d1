import struct
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import load_model
from pondear.node_runtime.sources.input_stage import (
    ENCODINGS,
    Format,
    InputStage,
    design_filter,
    measure,
    rate_ratio,
)
from pondear.node_runtime.sources.wav import open_wav
from pondear.recordings.audio import reader
from pondear.recordings.audio.channels import one_channel


def encode(signal, encoding):
    size, width = ENCODINGS[encoding]
    whole = np.clip(
        np.rint(signal * 2.0 ** (8 * width - 1)), -(2 ** (8 * width - 1)), 2 ** (8 * width - 1) - 1
    )
    return whole.astype("<i4").reshape(-1, 1).view(np.uint8)[:, :size].tobytes()


def convert(signal, rate, to=16000, encoding="S32_LE", **how):
    format = Format(encoding, rate, signal.shape[1] if signal.ndim > 1 else 1)
    stage, step = InputStage(format, to, **how), rate // 4
    pieces = [stage.convert(encode(signal[at : at + step], encoding)) for at in range(0, len(signal), step)]
    output = np.frombuffer(b"".join(samples for samples, _ in pieces), "<i2") / 32768
    return output, stage, sum(level.clipped for _, level in pieces)


def tone(hertz, rate, level=0.5, seconds=1):
    return level * np.sin(2 * np.pi * hertz * np.arange(seconds * rate) / rate)


def fit(output, hertz, rate=16000):
    """A tone's amplitude and delay in the settled output, and the decibels by which it exceeds all else."""
    angle = 2 * np.pi * hertz * np.arange(len(output))[rate // 2 :] / rate
    basis, settled = np.stack([np.sin(angle), np.cos(angle)], 1), output[rate // 2 :]
    weights = np.linalg.lstsq(basis, settled)[0]
    snr = 10 * np.log10(np.sum(weights**2) / 2 / np.mean((settled - basis @ weights) ** 2))
    return np.hypot(*weights), -np.arctan2(weights[1], weights[0]) / (2 * np.pi * hertz), snr


RATES = [
    (48000, 16000),
    (44100, 16000),
    (48000, 24000),
    (44100, 48000),
    (16000, 16000),
    (384000, 16000),
    (8000, 12000),
]


@pytest.mark.parametrize(("rate", "to"), RATES)
def test_the_band_passes_flat_clean_and_on_time(rate, to):
    for share in (0.05, 0.4, 0.87):
        hertz = share * min(rate, to) / 2
        output, _, _ = convert(tone(hertz, rate), rate, to)
        amplitude, delay, snr = fit(output, hertz, to)
        assert amplitude == pytest.approx(0.5, rel=0.01 if rate < 100_000 else 0.02)
        assert abs(delay) < (1e-5 if share > 0.1 else 1e-4)
        assert snr > 68
    assert 0 <= to - len(output) <= 64


@pytest.mark.parametrize("rate", [48000, 44100])
def test_sound_above_the_band_does_not_fold_into_it(rate):
    for hertz in range(8300, rate // 2, 1370):
        output, _, _ = convert(tone(hertz, rate), rate)
        assert 20 * np.log10(output[8000:].std() / (0.5 / np.sqrt(2)) + 1e-9) < -62


@pytest.mark.parametrize(("rate", "to"), [*RATES, (768000, 2000), (2000, 48000), (44101, 16000)])
def test_no_input_can_overflow_the_filter(rate, to):
    step = rate_ratio(rate, to)
    rows = np.array(design_filter(step), np.int64).reshape(step.outputs, -1)
    assert np.abs(rows).sum(axis=1).max() * 32768 + 8192 < 2**31
    assert step.inputs / step.outputs == pytest.approx(rate / to, rel=1e-4)
    assert rate / to <= rows.shape[1] < 65000


@pytest.mark.parametrize(
    ("rate", "to", "band", "rejection_db"), [(16000, 8000, 0.925, 68), (48000, 16000, 0.9, 53)]
)
def test_a_chips_filter_passes_the_band_flat_and_keeps_aliases_out_of_it(rate, to, band, rejection_db):
    for hertz in np.linspace(0.03, band, 12) * to / 2:
        amplitude, _, snr = fit(convert(tone(hertz, rate), rate, to, for_chip=True)[0], hertz, to)
        assert amplitude == pytest.approx(0.5, rel=0.003) and snr > 75
        for alias in (to - hertz, to + hertz)[: rate // to - 1]:
            output, _, _ = convert(tone(alias, rate), rate, to, for_chip=True)
            assert 20 * np.log10(output[to // 2 :].std() / (0.5 / np.sqrt(2)) + 1e-9) < -rejection_db


@pytest.mark.parametrize("to", [16000, 24000])
def test_a_chips_filter_adds_less_noise_than_a_microphone_has_and_no_thump(to):
    quiet = tone(1010, 48000, 10 ** (-70 / 20)) - 0.06
    output, _, clipped = convert(quiet, 48000, to, gain_db=40, for_chip=True)
    amplitude, _, snr = fit(output, 1010, to)
    assert amplitude == pytest.approx(10 ** (-30 / 20), rel=0.01) and not clipped
    assert -73 - snr < -105 and np.abs(output).max() < 1.2 * amplitude


@given(st.binary(min_size=1200, max_size=1200), st.integers(1, 200), st.sampled_from([16000, 24000]))
def test_a_chips_filter_gives_the_same_for_any_block_size_and_format(data, frames, to):
    def run(encoding, step):
        stage = InputStage(Format(encoding, 48000, 1), to, gain_db=0, for_chip=True)
        sound, size = encode(np.frombuffer(data, "<i2") / 32768, encoding), step * stage.format.stride
        return b"".join(stage.convert(sound[at : at + size])[0] for at in range(0, len(sound), size))

    assert run("S16_LE", frames) == run("S24_3LE", 600) == run("S32_LE", 600)


@pytest.mark.parametrize("bits", [16, 24])
def test_automatic_gain_leaves_near_blank_audio_near_blank(bits):
    flicker = np.random.default_rng(0).integers(-2, 3, 48000) / 2 ** (bits - 1)
    assert np.abs(convert(flicker, 48000)[0]).max() * 32768 <= 5


def test_an_unconnected_channel_that_flickers_is_passed_over():
    flicker = np.random.default_rng(0).integers(-1, 2, 48000) / 32768
    assert convert(np.stack([flicker, tone(1010, 48000, 0.01)], 1), 48000, encoding="S16_LE")[1].channel == 2
    assert convert(np.stack([0 * flicker, flicker], 1), 48000, encoding="S16_LE")[1].channel == 2


@pytest.mark.parametrize("encoding", ["S32_LE", "S24_3LE", "S24_LE", "S16_LE"])
@pytest.mark.parametrize(("first", "chosen"), [("hiss", 2), ("hum", 2), ("fainter calls", 1)])
def test_a_node_takes_the_channel_that_classify_takes(chirps, encoding, first, chosen):
    calls = chirps(3, 48000)
    other = {
        "hiss": 0.02 * np.random.default_rng(1).standard_normal(len(calls)),
        "hum": tone(50, 48000, seconds=3),
        "fainter calls": 0.7 * calls,
    }[first]
    both = np.stack([other, calls], 1)
    assert convert(both, 48000, encoding=encoding)[1].channel == chosen
    heard = np.concatenate(list(one_channel(iter([both.astype(np.float32)]), 48000)))
    assert np.allclose(heard[-48000:], both[-48000:, chosen - 1], atol=1e-6)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_same_sound(encoding):
    amplitude, _, snr = fit(convert(tone(1010, 48000), 48000, encoding=encoding)[0], 1010)
    assert amplitude == pytest.approx(0.5, rel=0.01)
    assert snr > (40 if encoding == "S8" else 80)


@given(
    st.binary(min_size=3000, max_size=3000),
    st.integers(1, 700),
    st.sampled_from(RATES[:5]),
    st.integers(-20, 60),
)
def test_block_size_changes_nothing(data, frames, rates, gain_db):
    def run(step):
        stage = InputStage(Format("S24_3LE", rates[0], 1), rates[1], gain_db=gain_db)
        return b"".join(stage.convert(data[at : at + step])[0] for at in range(0, len(data), step))

    assert run(3 * frames) == run(3000)


def test_a_quiet_i2s_microphone_with_an_offset_on_the_second_channel_loses_no_bits():
    quiet = tone(1010, 48000, 10 ** (-80 / 20))
    output, stage, clipped = convert(np.stack([0 * quiet, quiet - 0.06], 1), 48000, gain_db=50)
    amplitude, _, snr = fit(output, 1010)
    assert (stage.channel, clipped) == (2, 0)
    assert amplitude == pytest.approx(10 ** (-30 / 20), rel=0.01)
    assert snr > 60
    assert np.abs(output).max() < 1.1 * amplitude  # no thump from the offset


@pytest.mark.parametrize("level_db", [-40, -60, -75])
def test_automatic_gain_brings_quiet_audio_to_one_level(chirps, level_db):
    expected, _, _ = convert(chirps(3, 48000, 10 ** (-16 / 20)), 48000)
    output, _, clipped = convert(chirps(3, 48000, 10 ** (level_db / 20)), 48000)
    assert not clipped
    assert np.std(output - expected * output.std() / expected.std()) < 0.01 * output.std()
    assert output.std() == pytest.approx(expected.std(), rel=0.1)


def clearest(model, samples):
    stream = Stream(model)
    sent = [event for event in stream.push(samples) + stream.flush() if event.accepted]
    return max(((event.confidence, event.label) for event in sent), default=(0, None))


@pytest.fixture(scope="module")
def clear_frogs(data):
    """A model, and for each rate the recordings to which it gives a clear label. A near tie can go either way."""
    model, files = load_model("us-frogs"), sorted((data / "frogs").glob("*/*"))[::4]
    heard = {file: clearest(model, reader.read(file, model.front_end.rate, end=12)) for file in files}
    labels = {file: label for file, (confidence, label) in heard.items() if confidence > 0.6}
    return model, cache(lambda rate: [(reader.read(file, rate, end=12), labels[file]) for file in labels])


@pytest.mark.parametrize(
    ("encoding", "rate", "peak_db", "offset"),
    [("S32_LE", 48000, -20, 0.05), ("S24_3LE", 48000, -60, 0.05), ("S16_LE", 44100, -20, 0)],
)
def test_real_frogs_keep_their_labels_through_a_microphone(clear_frogs, encoding, rate, peak_db, offset):
    (model, recordings), agreed = clear_frogs, []
    for samples, label in recordings(rate):
        sound = samples.astype(float)
        sound = sound * 10 ** (peak_db / 20) / np.abs(sound).max() - offset
        heard, _, _ = convert(sound, rate, model.front_end.rate, encoding)
        agreed.append(clearest(model, (heard * 32768).astype("<i2"))[1] == label)
    assert len(agreed) >= 5
    assert agreed.count(False) <= 1


def test_automatic_gain_gives_way_to_a_sudden_loud_call(chirps):
    signal = np.concatenate([chirps(1, 48000, 1e-3), tone(1010, 48000, 0.9)])
    output, stage, clipped = convert(signal, 48000)
    assert (clipped, stage.gain_db) == (0, 0)
    assert fit(output[16000:], 1010)[2] > 68


def test_clipping_is_counted_in_the_source_and_after_the_gain():
    overdriven = tone(1010, 48000, 2)
    assert convert(overdriven, 48000, encoding="S16_LE")[2] == pytest.approx(32000, rel=0.01)
    assert convert(overdriven / 10, 48000, gain_db=20)[2] == pytest.approx(32000, rel=0.01)


def test_levels_are_measured_without_the_offset():
    format = Format("S32_LE", 48000, 1)
    level = measure(encode(tone(1000, 48000, 1e-5) + 0.3, "S32_LE"), format)
    assert level[:3] == pytest.approx((-103.01, -100, 0), abs=0.01)
    assert measure(encode(np.full(100, 0.3), "S32_LE"), format).silent
    assert measure(struct.pack("<2i", -(2**31), 2**31 - 1), format)[:3] == pytest.approx((0, 0, 2), abs=0.01)


@pytest.mark.parametrize(
    ("format", "channel", "message"),
    [
        (Format("S16_LE", 48000, 2), 3, "no channel 3"),
        (Format("S16_LE", 0, 1), 1, "2000"),
        (Format("S8", 8000, 0), 1, "64"),
    ],
)
def test_an_impossible_format_is_refused(format, channel, message):
    with pytest.raises(PondearError, match=message):
        InputStage(format, 16000, channel)


def wav_bytes(kind, bits, data, size=None, extensible=False):
    described = struct.pack("<HHIIHH", 0xFFFE if extensible else kind, 1, 48000, 6000 * bits, bits // 8, bits)
    described += struct.pack("<HHIH14x", 22, bits, 0, kind) if extensible else b""
    chunks = [(b"JUNK", 3, b"odd\0"), (b"fmt ", len(described), described)]
    chunks += [(b"data", len(data), data), (b"guan", 4, b"tail")] if size is None else [(b"data", size, data)]
    return b"RIFF\0\0\0\0WAVE" + b"".join(
        name + struct.pack("<I", size) + body for name, size, body in chunks
    )


SOUND = tone(1010, 48000)
WAVS = {
    "8-bit": wav_bytes(1, 8, np.rint(SOUND * 128 + 128).astype(np.uint8).tobytes()),
    "24-bit extensible": wav_bytes(1, 24, encode(SOUND, "S24_3LE"), extensible=True),
    "32-bit": wav_bytes(1, 32, encode(SOUND, "S32_LE")),
    "float": wav_bytes(3, 32, SOUND.astype("<f4").tobytes(), extensible=True),
    "double": wav_bytes(3, 64, SOUND.tobytes()),
    "no length": wav_bytes(1, 16, encode(SOUND, "S16_LE"), size=0),
    "cut off": wav_bytes(1, 16, encode(SOUND, "S16_LE") + b"x", size=10**6),
}


@pytest.mark.parametrize("kind", WAVS)
def test_every_ordinary_wav_is_read_without_numpy(kind, tmp_path):
    (tmp_path / "a.wav").write_bytes(WAVS[kind])
    wav = open_wav(tmp_path / "a.wav")
    data = b"".join(wav.blocks(7001))
    assert len(data) == 48000 * wav.format.stride
    output = np.frombuffer(InputStage(wav.format, 16000).convert(data)[0], "<i2") / 32768
    assert fit(output, 1010)[0] == pytest.approx(0.5, rel=0.01)
