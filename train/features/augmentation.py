"""Makes a recording sound as if another animal had called, at another site, into another microphone.

Nothing from any other recording goes in, so a copy never carries a test fold into training.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy import fft, signal

from pondear.recordings.audio.levels import Floats, to_int16

SPEED = 0.15  # as a natural logarithm, either way
BACKGROUND_SPEED = 0.8
EQUALISER_DB = 4.0  # the deviation of each of two broad peaks or dips
# A window has its rhythm to go by, so it can lose more of its colour than one call can.
WINDOW_EQUALISER_DB = 6.0
CHORUSED = 0.4  # the share of copies with a second caller, where that is allowed
# A copy peaks up to one of these under full scale; the last leaves five bits.
QUIETEST_DB = (30.0, 30.0, 62.0)
SNR_DB = (6.0, 45.0)
CLEANED = 0.4  # the share of windows' copies that lose their own steady noise
ECHOED = 0.4  # the share of copies
NARROWED = 0.15  # the share of copies that pass through a lower rate, if the sound lies under it
NARROW_RATES = (8000, 11025)
ECHO_S = (0.05, 0.6)
ECHO_DB = (-15.0, 3.0)  # against the direct sound


class Copy(NamedTuple):
    samples: NDArray[np.int16]
    stretch: float  # a time t in the original is at lead + stretch * t in the copy
    lead: float  # seconds


def decibels(rng: np.random.Generator, low: float, high: float) -> np.float32:
    """Draws a gain between two levels in decibels."""
    return np.float32(10 ** (rng.uniform(low, high) / 20))


def looped(sound: Floats, start: int, count: int) -> Floats:
    if start + count <= len(sound):
        return sound[start : start + count]
    return np.resize(np.roll(sound, -start), count)


def slowed(sound: Floats, stretch: float) -> Floats:
    """Resamples a sound to be `stretch` times as long, and as much deeper."""
    return np.asarray(soxr.resample(sound, 1, stretch, "LQ"))


def background_stretch(rng: np.random.Generator) -> float:
    """Draws a stretch for background. It may be large, so that one insect can stand for many."""
    spread = rng.choice([SPEED, BACKGROUND_SPEED])
    return float(np.exp(rng.uniform(-spread, spread)))


def coloured_noise(rng: np.random.Generator, count: int) -> Floats:
    """Makes noise of unit power with a random slope. Half the time it has a hump, as insects or a stream give."""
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
    """Cuts coloured noise from loops that are made once, which is far quicker than making it afresh."""
    loop = _noises()[rng.integers(len(_noises()))]
    return looped(loop, int(rng.integers(len(loop))), count)


def _equaliser(rng: np.random.Generator, deviation_db: float) -> NDArray[np.float32]:
    """Draws a tilt and two peaking filters, as second-order sections."""
    sections = [[1, rng.uniform(-0.5, 0.5), 0, 1, 0, 0]]
    for _ in range(2):
        angle = np.pi * np.exp(rng.uniform(np.log(0.04), np.log(0.9)))
        gain, width, turn = 10 ** (rng.normal(0, deviation_db) / 40), np.sin(angle) / 2, -2 * np.cos(angle)
        section = np.array(
            [1 + width * gain, turn, 1 - width * gain, 1 + width / gain, turn, 1 - width / gain]
        )
        sections.append(list(section / section[3]))
    return np.array(sections, np.float32)


def _echoed(sound: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """Adds reverberation, which blurs a sound's pulses as distance among trees or walls does."""
    count = round(rate * rng.uniform(*ECHO_S))
    response = rng.standard_normal(count) * np.exp(-6 * np.arange(count) / count)
    response *= 10 ** (rng.uniform(*ECHO_DB) / 20) / np.linalg.norm(response)
    response[0] = 1
    return np.asarray(signal.oaconvolve(sound, response.astype(np.float32))[: len(sound)])


def short_time_spectra(sound: NDArray[np.floating], window: NDArray[np.floating]) -> NDArray[Any]:
    """Returns the spectra, [frames, bins], of frames that overlap by half. SciPy's `stft` is several times slower."""
    hop = len(window) // 2
    halves = np.pad(sound, (hop, 2 * hop - len(sound) % hop)).reshape(-1, hop)
    return np.asarray(fft.rfft(np.hstack([halves[:-1], halves[1:]]) * window))


def overlap_add(spectra: NDArray[Any], window: NDArray[np.floating]) -> NDArray[Any]:
    """Turns short-time spectra back into sound. It is exact if the squares of overlapping windows sum to 1."""
    frames, hop = fft.irfft(spectra) * window, len(window) // 2
    return np.asarray((frames[1:, :hop] + frames[:-1, hop:]).ravel())


def _cleaned(sound: Floats, rng: np.random.Generator) -> Floats:
    """Gates out the steady noise, so that a site's noise is not learned as part of its frog."""
    hop = 256
    if len(sound) < 8 * hop:
        return sound
    window = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)).astype(np.float32)
    spectrum = short_time_spectra(sound, window)
    power = spectrum.real**2 + spectrum.imag**2
    for view in power, power.T:  # smoothed in time and in frequency
        view[1:-1] = (view[:-2] + view[1:-1] + view[2:]) / 3
    lower_quartile = np.sort(power[::8], axis=0)[len(power) // 32]
    floor = lower_quartile * np.float32(rng.uniform(2, 6))
    return overlap_add(spectrum * (power / (power + floor + np.float32(1e-12))) ** 2, window)[: len(sound)]


def coloured(sound: Floats, rate: int, rng: np.random.Generator, windowed: bool) -> Floats:
    """Passes a sound through a random equaliser, and sometimes cleans it or adds an echo."""
    if windowed and rng.random() < CLEANED:
        sound = _cleaned(sound, rng)
    if rng.random() < ECHOED:
        sound = _echoed(sound, rate, rng)
    equaliser = _equaliser(rng, WINDOW_EQUALISER_DB if windowed else EQUALISER_DB)
    # A trace of signal keeps the filter's state from decaying into denormal numbers, which are slow.
    return np.asarray(signal.sosfilt(equaliser, sound + np.float32(1e-3)))


def _narrowed(sound: Floats, rate: int, lower_rate: int) -> Floats:
    """Removes what a recorder at the lower rate would miss, unless that would take the call away."""
    if lower_rate >= rate:
        return sound
    narrow = np.resize(soxr.resample(soxr.resample(sound, rate, lower_rate), lower_rate, rate), len(sound))
    return narrow if np.diff(narrow).var() > 0.6 * np.diff(sound).var() else sound


def recorded(sound: Floats, rate: int, rng: np.random.Generator, margin: int = 0) -> NDArray[np.int16]:
    """Sets a sound at a random level, in noise that starts `margin` samples before it and ends as long after."""
    noise_level = sound.std() * 10 ** (-rng.uniform(*SNR_DB) / 20)
    mixed = stock_noise(rng, len(sound) + 2 * margin) * np.float32(noise_level)
    mixed[margin : margin + len(sound)] += sound
    if rng.random() < NARROWED:
        mixed = _narrowed(mixed, rate, int(rng.choice(NARROW_RATES)))
    peak = 32767 * decibels(rng, -rng.choice(QUIETEST_DB), 0)
    return to_int16(mixed * np.float32(peak / max(np.abs(mixed).max(), 1e-2)))


def augment(
    samples: NDArray[np.int16],
    rate: int,
    rng: np.random.Generator,
    *,
    margin_s: float = 0.0,
    windowed: bool = False,
    background: bool = False,
) -> Copy:
    """Makes a copy at another speed and colour, in noise that starts `margin_s` before it and ends as long after.

    `windowed` says that one label holds for a stretch of many calls. Then a slightly deeper copy of the same
    sound may join in at another time, as in a chorus.
    """
    stretch = background_stretch(rng) if background else float(np.exp(rng.uniform(-SPEED, SPEED)))
    sound = samples.astype(np.float32)
    sound -= sound.mean()
    if windowed and rng.random() < CHORUSED:
        other = looped(slowed(sound, rng.uniform(1, 1.06)), int(rng.integers(len(sound))), len(sound))
        sound += other * np.float32(rng.uniform(0.2, 1))
    margin = round(margin_s * rate)
    sound = coloured(slowed(sound, stretch), rate, rng, windowed)
    return Copy(recorded(sound, rate, rng, margin), stretch, margin / rate)
