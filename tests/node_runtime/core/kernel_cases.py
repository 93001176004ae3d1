"""Seeded inputs for the kernels, shared by the tests on the host and on the chips."""

import ctypes

import numpy as np
from hypothesis import strategies as st

from pondear.node_runtime.model import tables
from pondear.node_runtime.model.binding import library

SEEDS = st.integers(0, 2**32 - 1)
FRAMES = st.sampled_from([64, 66, 128, 256, 400, 402, 512, 1024, 1026, 2048]) | st.integers(32, 1024).map(
    lambda half: 2 * half
)


@st.composite
def sounds(draw, length):
    """Ordinary sound, and the kinds that could overflow a fixed-point FFT."""
    random, time = np.random.default_rng(draw(SEEDS)), np.arange(length)
    tone = np.sin(time * random.uniform(0, np.pi) + random.uniform(0, 7))
    click = time == random.integers(length)
    kinds = [
        np.zeros(length),
        np.full(length, -32768),
        random.integers(-32768, 32768, length),
        random.choice([-32768, 32767], length),
        random.integers(0, 2, length) + 32766,
        random.normal(0, 2 ** random.uniform(0, 13), length) + random.uniform(-30000, 30000),
        32767 * tone,
        np.where(tone > 0, 32767, -32768),
        np.where(time % 2, 32767, -32768),
        np.where(abs(time - length // 2) < length // 4, 32767, -32768),
        np.where(click, 32767, -32768),
        np.where(click, -32768, 32767),
    ]
    return np.clip(kinds[draw(st.integers(0, len(kinds) - 1))], -32768, 32767).astype(np.int16)


@st.composite
def spectrum_cases(draw):
    frame, low = draw(FRAMES), draw(st.integers(0, 7999))
    band = (draw(st.sampled_from([0, low])), draw(st.just(8000) | st.integers(low + 1, 8000)))
    config = tables.spectrum_config(
        16000, frame, draw(st.integers(8, 64)), *band, draw(st.integers(1, 10**6))
    )
    return config, draw(sounds(frame))


@st.composite
def dct_cases(draw):
    random, count = np.random.default_rng(draw(SEEDS)), draw(st.integers(8, 64))
    kinds = [random.integers(0, 16384, count), random.choice([-16383, 16383], count), np.full(count, 16383)]
    return kinds[draw(st.integers(0, 2))].astype(np.int16), draw(st.integers(1, count))


@st.composite
def network_cases(draw):
    """The arguments of `network_config`, and a row of inputs."""
    random = np.random.default_rng(draw(SEEDS))
    inputs, classes = draw(st.integers(1, 40) | st.just(1001)), draw(st.integers(1, 12) | st.just(250))
    values = draw(st.sampled_from([range(-128, 128), [-128, 127], [-128], [127]]))
    w1, w2, row = (random.choice(values, n).astype(np.int8) for n in (80 * inputs, 80 * classes, inputs))
    limit = draw(st.sampled_from([1, 5000, 2**29]))
    b1, b2 = (random.integers(-limit, limit + 1, count).tolist() for count in (80, classes))
    shift1, shift2 = (draw(st.integers(7, 11) | st.integers(1, 24)) for _ in range(2))
    return (inputs, w1.tobytes(), b1, shift1, w2.tobytes(), b2, shift2), row


def on_host(name, *arguments):
    """Calls a kernel, which changes its NumPy arguments in place."""
    passed = [
        ctypes.c_void_p(a.ctypes.data)
        if isinstance(a, np.ndarray)
        else a
        if isinstance(a, int)
        else ctypes.byref(a)
        for a in arguments
    ]
    return getattr(library(), f"pondear_{name}")(*passed)


def spectrum(config, frame, run=on_host):
    bands = np.zeros(config.bands, np.int16)
    run("spectrum", config, frame, np.zeros(tables.spectrum_work_words(len(frame)), np.uint32), bands)
    return bands


def dct(bands, count, run=on_host):
    out = np.zeros(count, np.int16)
    run("dct", tables.dct_config(len(bands), count), bands, count, out)
    return out


def infer(network, row, run=on_host):
    config = tables.network_config(*network)
    logits = np.zeros(config.classes, np.int8)
    total = run("infer", config, row, np.zeros(tables.network_work_words(len(row)), np.uint32), logits)
    return logits.tolist(), total
