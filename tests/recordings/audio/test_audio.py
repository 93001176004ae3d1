import os
import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondear.recordings.audio import reader
from pondear.recordings.audio.discovery import audio_files
from pondear.recordings.audio.levels import fit_to_int16
from pondear.recordings.results.analysis import analyse_files
from pondear.recordings.results.detections import judged


def snr_db(found, expected):
    """After the best gain, since the core does not hear level."""
    found, expected = found.astype(float), expected[: len(found)]
    fitted = expected * (found @ expected) / (expected @ expected)
    return 10 * np.log10((fitted @ fitted) / max((found - fitted) @ (found - fitted), 1e-9))


@given(st.integers(1, 200_000), st.floats(0, 1), st.floats(0, 1))
def test_16_bit_mono_passes_bit_for_bit_from_any_start(write_pcm16, tmp_path, count, one, other):
    samples = np.random.default_rng(count).integers(-32768, 32768, count).astype(np.int16)
    path = write_pcm16(tmp_path / "a.wav", samples)
    first, last = sorted((int(one * count), int(other * count)))
    assert np.array_equal(reader.read(path, 16000), samples)
    assert np.array_equal(
        reader.read(path, 16000, start=first / 16000, end=last / 16000), samples[first:last]
    )


@pytest.mark.parametrize(
    ("name", "codec", "rate", "least_db"),
    [
        ("a.wav", "pcm_u8", 16000, 28),
        ("a.wav", "pcm_s24le", 48000, 38),
        ("a.wav", "pcm_s32le", 44100, 38),
        ("a.wav", "pcm_f32le", 96000, 38),
        ("a.wav", "pcm_f64le", 16000, 38),
        ("a.wav", "pcm_mulaw", 16000, 30),
        ("a.flac", None, 22050, 38),
        ("a.aiff", None, 8000, 30),
        ("a.mp3", None, 44100, 20),
        ("a.m4a", None, 48000, 20),
        ("a.opus", None, 48000, 15),
    ],
)
def test_every_encoding_gives_the_same_sound(tmp_path, save, name, codec, rate, least_db):
    def tones(rate):
        time = np.arange(3 * rate) / rate
        return (
            0.3
            * np.sin(np.pi * time) ** 2
            * (np.sin(2 * np.pi * 997 * time) + np.sin(2 * np.pi * 2503 * time))
        )

    notes = []
    found = reader.read(save(tmp_path / name, tones(rate), rate, codec), 16000, notes=notes)
    assert abs(len(found) - 48000) <= 400
    assert snr_db(found[:48000], tones(16000)) > least_db
    assert notes == []


@pytest.mark.parametrize(
    ("name", "codec"), [("a.flac", None), ("a.mp3", None), ("a.opus", None), ("a.wav", "adpcm_ima_wav")]
)
def test_a_piece_is_the_same_as_that_part_of_the_whole(tmp_path, save, calls, name, codec):
    path, notes = save(tmp_path / name, calls(20), codec=codec), []
    whole = reader.read(path, 16000, notes=notes).astype(float)
    piece = reader.read(path, 16000, start=13.25, end=15, notes=notes)
    assert len(piece) == 28000
    assert snr_db(piece, whole[212_000:]) > 40
    assert len(reader.read(path, 16000, start=25)) == 0
    assert notes == []


@pytest.mark.parametrize(
    ("codec", "peak"), [("pcm_f32le", 1e-4), ("pcm_s32le", 1e-3 / 256), ("pcm_f32le", 30000)]
)
def test_very_quiet_and_very_loud_audio_keeps_its_detail(tmp_path, save, calls, codec, peak):
    found = reader.read(save(tmp_path / "a.wav", calls(peak=peak), codec=codec), 16000)
    assert snr_db(found, calls()) > 55


def test_a_dc_offset_does_not_hold_the_gain_down(tmp_path, save, calls):
    found = reader.read(save(tmp_path / "a.wav", calls(peak=1e-4) + 0.05, codec="pcm_s32le"), 16000)
    assert snr_db(found - found.mean(), calls() - calls().mean()) > 45


def test_the_gain_glides_and_recovers_from_a_knock():
    quiet = np.tile(np.float32([3, -3]), 200_000)
    quiet[100_000] = 1e6
    found = np.concatenate(list(fit_to_int16([quiet], 1000))).astype(float)
    level = np.abs(found[:100_000])
    assert 16384 < found[100_000] < 32767
    assert min(level[0], abs(found[-1])) >= 2048
    assert np.abs(np.diff(level)).max() <= 2


def test_nan_is_silence(tmp_path, save, calls):
    samples = calls()
    samples[[5, 900]] = np.nan, np.inf
    assert snr_db(reader.read(save(tmp_path / "a.wav", samples, codec="pcm_f32le"), 16000), calls()) > 50


@pytest.mark.parametrize("gains", [(1, 1), (1, 0), (0, 1), (1, -1), (0, 1, -1, 0), (1,) * 8])
def test_dead_and_inverted_channels_lose_nothing(tmp_path, save, calls, gains):
    mono = reader.read(save(tmp_path / "mono.wav", calls()), 16000)
    mixed = reader.read(save(tmp_path / "many.wav", np.outer(mono / 32768, gains)), 16000)
    assert np.array_equal(mixed, mono)


def test_a_channel_can_be_chosen(tmp_path, save, calls):
    path = save(tmp_path / "a.wav", np.c_[calls(hz=1000), calls(hz=3000)])
    assert snr_db(reader.read(path, 16000, channel=2), calls(hz=3000)) > 60
    with pytest.raises(reader.UnreadableAudio, match=r"no channel 3. Choose from 1 to 2"):
        reader.read(path, 16000, channel=3)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.aiff"])
def test_a_cut_off_file_gives_what_it_holds(tmp_path, save, calls, name):
    path, notes = save(tmp_path / name, calls(10)), []
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert len(reader.read(path, 16000, notes=notes)) / 16000 == pytest.approx(5, abs=0.5)
    assert len(notes) == 1 and "cut off" in notes[0]


def test_a_wav_whose_header_was_never_finished_is_read(write_pcm16, tmp_path):
    samples = np.arange(20000, dtype=np.int16)
    content = write_pcm16(tmp_path / "a.wav", samples).read_bytes()
    (tmp_path / "a.wav").write_bytes(content[:4] + bytes(4) + content[8:40] + bytes(4) + content[44:])
    assert np.array_equal(reader.read(tmp_path / "a.wav", 16000), samples)
    assert reader.probe(tmp_path / "a.wav").seconds == 1.25


@pytest.mark.parametrize("name", ["a.flac", "a.opus"])
def test_audio_after_damage_keeps_its_time(tmp_path, save, calls, name):
    path, notes = save(tmp_path / name, calls(10)), []
    intact, content = reader.read(path, 16000), bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 500] = random.Random(0).randbytes(500)
    path.write_bytes(content)
    found = reader.read(path, 16000, notes=notes)
    assert snr_db(found[-32000:], intact[-32000:].astype(float)) > 30 and len(found) == len(intact)
    assert len(notes) == 1 and "damaged" in notes[0]


def test_joined_mp3s_may_change_rate(tmp_path, save, calls):
    bare = {"write_xing": "0", "id3v2_version": "0"}
    parts = [
        save(tmp_path / f"{rate}.mp3", calls(3, rate), rate, **bare).read_bytes() for rate in (44100, 22050)
    ]
    (tmp_path / "both.mp3").write_bytes(b"".join(parts))
    assert len(reader.read(tmp_path / "both.mp3", 16000)) / 16000 == pytest.approx(6, abs=0.15)


@given(
    st.sampled_from(["a.wav", "a.flac", "a.mp3", "a.m4a"]),
    st.integers(0, 6000),
    st.randoms(use_true_random=False),
)
def test_any_damage_gives_audio_or_a_message(tmp_path, save, calls, name, kept, rng):
    content = bytearray(save(tmp_path / name, calls(0.3)).read_bytes()[:kept])
    for _ in range(3 if content else 0):
        content[rng.randrange(min(len(content), 64))] = rng.randrange(256)
    (tmp_path / name).write_bytes(content)
    try:
        assert reader.read(tmp_path / name, 16000).dtype == np.int16
    except reader.UnreadableAudio as error:
        assert name in str(error)


def test_files_past_the_limits_are_refused(write_pcm16, tmp_path):
    path = write_pcm16(tmp_path / "a.wav", np.zeros(10), rate=10)
    with pytest.raises(reader.UnreadableAudio, match="10 Hz, is outside"):
        reader.probe(path)
    content = write_pcm16(path, np.zeros(10), rate=1000).read_bytes()
    path.write_bytes(content[:40] + (101 * 7_200_000).to_bytes(4, "little"))
    os.truncate(path, 44 + 101 * 7_200_000)  # sparse
    with pytest.raises(reader.UnreadableAudio, match="101 hours, and the limit is 100"):
        reader.probe(path)


def test_a_playlist_named_as_audio_is_not_followed(tmp_path, save, calls):
    save(tmp_path / "other.wav", calls())
    (tmp_path / "a.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(reader.UnreadableAudio, match="not audio"):
        reader.read(tmp_path / "a.wav", 16000)


def test_a_source_that_lacks_the_band_is_noted(tmp_path, save, calls):
    path, notes = save(tmp_path / "a.wav", calls(1, 8000), 8000), []
    list(reader.stream(path, 16000, notes=notes, high_hz=4000))
    assert notes == []
    list(reader.stream(path, 16000, notes=notes, high_hz=7000))
    assert "no sound above 4,000 Hz" in notes[0]


def test_memory_does_not_grow_with_length(tmp_path, save, calls):
    def peak(seconds):
        path = save(tmp_path / "a.wav", np.tile(calls(1, 8000), seconds), 8000, "pcm_s24le")
        tracemalloc.start()
        assert sum(map(len, reader.stream(path, 4000))) == seconds * 4000
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(900) < 1.3 * peak(150)


def test_litter_and_circles_are_passed_over(tmp_path):
    names = [
        "b/2.WAV",
        "a.flac",
        "b/._2.WAV",
        ".Trashes/3.wav",
        "System Volume Information/4.wav",
        "CONFIG.TXT",
    ]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "up").symlink_to(tmp_path)
    assert audio_files(tmp_path) == [tmp_path / "a.flac", tmp_path / "b/2.WAV"]


def test_every_real_format_is_read_whole(data):
    files = audio_files(data / "formats")
    assert len(files) == len(list((data / "formats").iterdir())) > 40
    for path in files:
        notes = []
        assert len(reader.read(path, 16000, notes=notes)) / 16000 == pytest.approx(
            reader.probe(path).seconds, abs=0.03
        )
        assert notes == [], path
    reference = reader.read(data / "formats/ffmpeg_reference_s16.wav", 16000)
    for name in ("ffmpeg_pipe_rf64.wav", "ffmpeg_pipe_s16.wav"):
        assert np.array_equal(reader.read(data / "formats" / name, 16000), reference)


def test_every_real_frog_recording_is_read_whole(data):
    notes, files = [], audio_files(data / "frogs")
    for path in files:
        assert len(reader.read(path, 8000, notes=notes)) / 8000 == pytest.approx(
            reader.probe(path).seconds, abs=0.1
        )
    assert len(files) == 100
    assert ["damaged" in note for note in notes] == [True] * 3


@pytest.mark.parametrize("delay", [1, 4, 8, 12, 40])
def test_spaced_microphones_give_one_channel_alone(tmp_path, save, calls, delay):
    left = calls(6, 48000)
    path = save(tmp_path / "a.wav", np.c_[left, 1.3 * np.roll(left, delay)], 48000)
    assert np.array_equal(reader.read(path, 16000), reader.read(path, 16000, channel=1))


@pytest.mark.parametrize("fault", ["hiss", "hum", "last bits", "crosstalk", "crackle"])
@pytest.mark.parametrize("good", [1, 2])
def test_a_faulty_microphone_is_not_taken(tmp_path, save, calls, fault, good):
    sound, rng = calls(6, peak=0.2), np.random.default_rng(1)
    bad = {
        "hiss": rng.normal(0, 0.2, len(sound)),
        "hum": 0.9 * np.sin(np.arange(len(sound)) / 50),
        "last bits": rng.integers(-1, 2, len(sound)) / 32768,
        "crosstalk": sound / 30,
        "crackle": rng.normal(0, 0.001, len(sound)) + (np.arange(len(sound)) % 17000 == 5),
    }[fault]
    path = save(tmp_path / "a.wav", np.c_[sound, bad] if good == 1 else np.c_[bad, sound])
    assert np.array_equal(reader.read(path, 16000), reader.read(path, 16000, channel=good))


def test_calls_are_followed_from_one_microphone_to_the_other(tmp_path, save, calls):
    sound, noise = calls(20), np.random.default_rng(1).normal(0, 0.0015, 320_000)
    early = np.arange(len(sound)) < 6 * 16000
    path = save(tmp_path / "a.wav", np.c_[np.where(early, sound, noise), np.where(early, noise, sound)])
    assert snr_db(reader.read(path, 16000), sound) > 40


@pytest.mark.parametrize("name", ["a.mp3", "a.aac"])
@pytest.mark.parametrize("filler", [bytes(16384), random.Random(0).randbytes(16384)], ids=["zeros", "noise"])
def test_after_a_hole_in_a_stream_without_times_there_is_no_clock(
    tmp_path, save, calls, make_model, name, filler
):
    path = save(tmp_path / f"20240412_200000_{name}", calls(30, 22050), 22050)
    content = path.read_bytes()
    at = len(content) // 3
    path.write_bytes(content[:at] + filler + content[at + len(filler) :])
    result = judged(make_model(), *analyse_files(make_model().front_end, [str(path)]))
    assert result.moved_at == pytest.approx(10, abs=0.5)
    assert len(result.notes) == 1 and "times have moved" in result.notes[0]
    found = list(result.detections(make_model().labels))
    assert {d.time is None for d in found if d.end < 9.5} == {False}
    assert {d.time is None for d in found if d.end > 10.5} == {True}


@pytest.mark.parametrize(
    ("name", "codec", "step"),
    [
        ("a.wav", "pcm_u8", 2**-7),
        ("a.wav", "pcm_s16le", 2**-15),
        ("a.wav", "pcm_s24le", 2**-23),
        ("a.wav", "pcm_s24le", 2**-15),
        ("a.wav", "pcm_f32le", 2**-15),
        ("a.wav", "pcm_f32le", 1e-9),
        ("a.mp3", None, 2**-15),
    ],
)
@pytest.mark.parametrize("rate", [16000, 48000])
def test_near_blank_audio_gets_no_label(tmp_path, save, make_model, name, codec, step, rate):
    flicker = np.random.default_rng(0).integers(-1, 2, 8 * rate) * (np.arange(8 * rate) // rate % 2)
    path = save(tmp_path / name, flicker * step, rate, codec)
    assert judged(make_model(), *analyse_files(make_model().front_end, [str(path)])).packed == b""


@pytest.mark.parametrize("codec", ["pcm_s16le", "pcm_f32le"])
def test_a_constant_does_not_click_when_it_is_resampled(tmp_path, save, codec):
    assert np.ptp(reader.read(save(tmp_path / "a.wav", np.full(96000, 0.01), 48000, codec), 16000)) == 0


def test_time_without_a_signal_is_found(tmp_path, save, calls, make_model):
    path = save(
        tmp_path / "a.wav", np.r_[calls(17), np.zeros(7 * 16000), calls(2), np.zeros(32000), calls(1)]
    )
    assert judged(make_model(), *analyse_files(make_model().front_end, [str(path)])).silences == ((17, 24),)
