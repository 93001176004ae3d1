"""One real call, however it was recorded and stored, gets one label from the shipped model."""

from collections import Counter

import numpy as np
import pytest
import soxr

from pondear import api
from pondear.recordings import audio

CALLS = ["american-toad/834171a6.mp3", "gray-treefrog-complex/325f4ab2.mp3", "wood-frog/25cc79a3.mp3"]
# Ending, encoding, rate, peak in dBFS, and each channel's gain. FFmpeg writes the wider WAVs as extensible.
FORMS = [
    *((".wav", "pcm_s16le", rate, -3, [1]) for rate in (8000, 16000, 44100, 48000)),
    *((".wav", codec, 48000, -3, [1]) for codec in ("pcm_u8", "pcm_s24le", "pcm_s32le", "pcm_f32le")),
    *((ending, None, 48000, -3, [1]) for ending in (".flac", ".mp3", ".aiff")),
    *((".wav", "pcm_s16le", 48000, level, [1]) for level in (-20, -40, -60)),
    (".wav", "pcm_f32le", 48000, -60, [1]),
    (".wav", "pcm_f32le", 48000, 12, [1]),
    (".wav", "pcm_s32le", 48000, -51, [1]),  # 24-bit samples at the bottom of 32-bit words
    *((".wav", "pcm_s16le", 48000, -3, gains) for gains in ([1, 1], [0, 1], [1, -1])),
]


@pytest.mark.filterwarnings("ignore:.*holds no sound above")
@pytest.mark.parametrize("name", CALLS)
def test_the_label_survives_any_rate_format_level_and_layout(data, tmp_path, save, name):
    model = api.load_model("us-frogs")
    call = audio.read(data / "frogs" / name, 48000, end=8).astype(float)
    labels = {}
    for ending, codec, rate, level, gains in FORMS:
        samples = soxr.resample(call, 48000, rate) / np.abs(call).max() * 10 ** (level / 20)
        evidence = Counter()
        for found in api.classify(
            model, save(tmp_path / f"a{ending}", np.outer(samples, gains), rate, codec)
        ):
            evidence[found.label] += found.confidence * (found.end - found.start)
        labels[ending, codec, rate, level, *gains] = max(evidence, key=evidence.get, default=None)
    assert labels == dict.fromkeys(labels, name.split("/")[0])
