"""Makes a recording sound as if another animal had called, at another site, into another microphone.

Nothing from any other recording goes in, so a copy never carries a test fold into training.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy import signal

Floats = NDArray[np.float32]
SPEED = 0.15  # as a natural logarithm, either way
EQUALISER_DB = 4.0  # the deviation of each of two broad peaks or dips
QUIETEST_DB = (
    30.0,
    30.0,
    62.0,
)  # a copy peaks up to one of these under full scale; the last leaves five bits
SNR_DB = (6.0, 45.0)


class Copy(NamedTuple):
    samples: NDArray[np.int16]
    stretch: float  # a time t in the original is at lead + stretch * t in the copy
    lead: float  # seconds


def to_int16(samples: NDArray[np.floating]) -> NDArray[np.int16]:
    return np.asarray(np.rint(samples).clip(-32768, 32767), np.int16)


def coloured_noise(rng: np.random.Generator, count: int) -> Floats:
    """Noise of unit power with a random slope, and half the time a hump, such as insects or a stream give."""
    place = np.linspace(0, 1, count // 2 + 1)
    level_db = -rng.uniform(0, 20) * np.log10(place + 0.01)
    if rng.random() < 0.5:
        level_db += rng.uniform(5, 25) * np.exp(-(((place - rng.random()) / rng.uniform(0.02, 0.2)) ** 2))
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(count)) * 10 ** (level_db / 20), count)
    return np.asarray(noise / noise.std(), np.float32)


@cache
def _noises() -> list[Floats]:
    rng = np.random.default_rng(0)
    return [coloured_noise(rng, 1 << 17) for _ in range(32)]


def stock_noise(rng: np.random.Generator, count: int) -> Floats:
    """Like `coloured_noise`, but cut from loops made once, which is far quicker."""
    loop = _noises()[rng.integers(len(_noises()))]
    return np.resize(np.roll(loop, rng.integers(len(loop)))[:count], count)


def _equaliser(rng: np.random.Generator) -> NDArray[np.float32]:
    """A tilt and two peaking filters, as second-order sections."""
    sections = [[1, rng.uniform(-0.5, 0.5), 0, 1, 0, 0]]
    for _ in range(2):
        angle = np.pi * np.exp(rng.uniform(np.log(0.04), np.log(0.9)))
        gain, width, turn = 10 ** (rng.normal(0, EQUALISER_DB) / 40), np.sin(angle) / 2, -2 * np.cos(angle)
        section = np.array(
            [1 + width * gain, turn, 1 - width * gain, 1 + width / gain, turn, 1 - width / gain]
        )
        sections.append(list(section / section[3]))
    return np.array(sections, np.float32)


def augment(
    samples: NDArray[np.int16], rate: int, rng: np.random.Generator, margin_s: float = 0, chorus: bool = False
) -> Copy:
    """A copy at another speed and colour, in noise that starts `margin_s` before it and ends as long after.

    In a chorus, a slightly deeper copy of the same sound joins in at another time.
    """
    stretch = float(np.exp(rng.uniform(-SPEED, SPEED)))
    sound = samples.astype(np.float32)
    sound -= sound.mean()
    if chorus:
        other = np.resize(soxr.resample(sound, rate, rate * rng.uniform(1, 1.06), "LQ"), len(sound))
        sound += np.roll(other, rng.integers(len(sound))) * np.float32(rng.uniform(0.2, 1))
    # A trace of noise keeps the filter's state from decaying into denormal numbers, which are slow.
    sound = signal.sosfilt(
        _equaliser(rng), soxr.resample(sound, rate, rate * stretch, "LQ") + np.float32(1e-3)
    )
    noise_level = sound.std() * 10 ** (-rng.uniform(*SNR_DB) / 20)
    margin = round(margin_s * rate)
    mixed = stock_noise(rng, len(sound) + 2 * margin) * np.float32(noise_level)
    mixed[margin : margin + len(sound)] += sound
    peak = 32767 * 10 ** (-rng.uniform(0, rng.choice(QUIETEST_DB)) / 20)
    return Copy(to_int16(mixed * np.float32(peak / max(np.abs(mixed).max(), 1e-2))), stretch, margin / rate)
