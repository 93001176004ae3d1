import json

import av
import numpy as np
import pytest

from pondear.recordings.audio import reader
from pondear.train.features import fingerprints
from pondear.train.features.fingerprints import Fingerprinter, Fingerprints


def marks(samples, rate, to_keep=False):
    fingerprinter = Fingerprinter(rate, to_keep=to_keep)
    list(fingerprinter.watch(np.array_split(samples, 3)))
    return fingerprinter.marks


def as_mp3(samples, path):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libmp3lame", rate=16000, layout="mono")
        stream.bit_rate = 48000
        frame = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
        frame.sample_rate = 16000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return reader.read(path, 24000)


@pytest.fixture(scope="module")
def frogs(data):
    """Five recordings that were trained on, five more of the same species, and the fingerprints as stored."""
    paths = sorted((data / "frogs" / "eastern-cricket-frog").iterdir())[:10]
    sounds = [reader.read(path, 16000, end=15) for path in paths]
    known = fingerprints.gather([], [marks(sound, 16000, to_keep=True) for sound in sounds[:5]])
    return sounds[:5], sounds[5:], Fingerprints.from_json(json.loads(json.dumps(known.to_json())))


def test_a_recording_is_known_when_encoded_anew_or_cut(frogs, tmp_path):
    trained_on, _, known = frogs
    for sound in trained_on:
        assert known.has_sound(marks(as_mp3(sound, tmp_path / "copy.mp3"), 24000))
        assert known.has_sound(marks(sound[12345 : 12345 + 6 * 16000] // 3, 16000))


def test_other_recordings_and_silence_are_not(frogs):
    _, others, known = frogs
    for sound in [*others, np.zeros(32000, np.int16), np.zeros(0, np.int16), others[0][:10]]:
        assert not known.has_sound(marks(sound, 16000))


def test_a_model_keeps_a_bounded_share_of_every_recording():
    rng = np.random.default_rng(0)
    long, short = (rng.integers(256, size=(count, 16), dtype=np.uint8) for count in (100_000, 1))
    kept = fingerprints.gather([rng.bytes(6) for _ in range(50_000)], [long, short])
    assert len(json.dumps(kept.to_json())) < 250_000
    assert kept.has_sound(short)
