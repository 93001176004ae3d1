"""Synthetic background: the sounds that every model learns to ignore."""

from collections.abc import Callable

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy import signal

from pondear.recordings.audio.levels import to_int16
from pondear.train.features.augmentation import overlap_add, short_time_spectra, stock_noise

Sound = NDArray[np.floating]
Generator = np.random.Generator


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draws a value whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _wander(rng: Generator, time: Sound, hz: float) -> Sound:
    """Makes a random curve of about unit size that changes at about this rate."""
    knots = np.arange(0, time[-1] + 2 / hz, 1 / hz)
    return np.interp(time, knots, rng.standard_normal(len(knots)))


def harmonic_tone(pitch_hz: Sound, rate: int, harmonics: int, falloff: float) -> Sound:
    phase = (2 * np.pi * (np.cumsum(pitch_hz / rate) % 1)).astype(np.float32)
    count = max(1, min(harmonics, int(rate / 2 / pitch_hz.max())))
    return np.asarray(sum(np.sin(k * phase) / np.float32(k**falloff) for k in range(1, count + 1)))


def _hiss(rng: Generator, time: Sound, rate: int) -> Sound:
    white = rng.standard_normal(len(time))
    if rng.random() < 0.5:
        return stock_noise(rng, len(time))
    return np.asarray(signal.lfilter([1], [1, -rng.choice([0, -0.8, 0.9, 0.999])], white))


def _wind(rng: Generator, time: Sound, rate: int) -> Sound:
    gusts: Sound = np.exp(rng.uniform(0.2, 1.2) * _wander(rng, time, log_uniform(rng, 0.3, 4)))
    return _hiss(rng, time, rate) * gusts


def _hum(rng: Generator, time: Sound, rate: int) -> Sound:
    hz = rng.choice([50.0, 60.0, 100.0, 120.0, log_uniform(rng, 25, 300)])
    return harmonic_tone(np.full(len(time), hz), rate, int(log_uniform(rng, 1, 30)), rng.uniform(0.3, 2))


def _deep_hum(rng: Generator, time: Sound, rate: int) -> Sound:
    """Makes mains hum below the band, over faint hiss. The band shows only the hiss, which then buzzes like a toad."""
    phase = 2 * np.pi * rng.choice([50, 60, 100, 120]) * time
    sizes = [1, *(rng.uniform(0, 0.5, 2) * (rng.random(2) < 0.5))]
    offsets = rng.uniform(0, 7, 3)
    hum = sum(size * np.sin((k + 1) * phase + offsets[k]) for k, size in enumerate(sizes) if size)
    return np.asarray(hum + rng.standard_normal(len(time)) * log_uniform(rng, 1e-4, 0.1))


def _whine(rng: Generator, time: Sound, rate: int) -> Sound:
    """Makes an electronic tone, steady or in beeps."""
    tone = harmonic_tone(
        np.full(len(time), log_uniform(rng, 150, 0.45 * rate)), rate, rng.choice([1, 1, 5]), 1.5
    )
    return np.where(time * log_uniform(rng, 0.3, 3) % 1 < rng.choice([0.5, 1, 1]), tone, 0)


def _glide(rng: Generator, time: Sound, rate: int) -> Sound:
    """Makes an unbroken tone that drifts through the callers' pitches, as a motor or a test sweep does."""
    pitch_hz = rng.uniform(0.02, 0.4) * rate * np.exp(rng.uniform(-0.4, 0.4) * (time - time.mean()))
    return harmonic_tone(np.minimum(pitch_hz, 0.48 * rate), rate, rng.choice([1, 1, 3]), 1.5)


def _siren(rng: Generator, time: Sound, rate: int) -> Sound:
    phase = 2 * np.pi * (log_uniform(rng, 0.1, 4) * time + rng.random())
    swing = [np.sin, np.sin, signal.square, signal.sawtooth][rng.integers(4)](phase)
    pitch_hz = log_uniform(rng, 500, 1300) * (1 + rng.uniform(0.1, 0.5) * swing)
    return harmonic_tone(pitch_hz, rate, rng.choice([1, 3, 7]), rng.uniform(1, 2))


def _clicks(rng: Generator, time: Sound, rate: int) -> Sound:
    """Makes drips, knocks, crackle or electrical ticks."""
    sound, gap = np.zeros(len(time)), log_uniform(rng, 0.02, 2) * rate
    count = int(len(time) / gap) + 1
    regular = rng.random() < 0.3
    places = (np.arange(count) + rng.random()) * gap if regular else rng.uniform(0, len(time), count)
    sound[places.astype(int) % len(time)] = 1 if regular else rng.lognormal(0, 0.8, count)
    if rng.random() < 0.4:
        return sound
    decay = np.exp(-1 / (log_uniform(rng, 0.0005, 0.05) * rate))
    return np.asarray(signal.lfilter([1], [1, -decay], sound) * _hiss(rng, time, rate))


def _rustle(rng: Generator, time: Sound, rate: int) -> Sound:
    """Makes rough swells of noise, often deep, like handling, footsteps and thunder."""
    low_pass = signal.butter(2, min(log_uniform(rng, 100, 8000), 0.45 * rate), fs=rate)
    swells = np.exp(
        rng.uniform(0.5, 1.5) * (_wander(rng, time, log_uniform(rng, 0.5, 3)) + _wander(rng, time, 20))
    )
    return np.asarray(signal.lfilter(*low_pass, _hiss(rng, time, rate)) * swells)


def _vowels(rng: Generator, moments: Sound, hz: Sound) -> Sound:
    """Returns the gain, [moments, hz], of a vocal tract whose five resonances glide."""
    tract = rng.uniform(0.9, 1.2)
    power_loss = 1 + (hz / log_uniform(rng, 150, 1500)) ** 2
    for centre, swing in ((480, 0.3), (1450, 0.3), (2500, 0.1), (3500, 0.05), (4500, 0.05)):
        formant = tract * centre * np.exp(swing * _wander(rng, moments, 6).clip(-1.7, 1.7))[:, None]
        detuning, damping = (hz / formant) ** 2, (rng.uniform(60, 200) / formant) ** 2
        power_loss = power_loss * ((1 - detuning) ** 2 + detuning * damping)
    return np.asarray(1 / np.sqrt(power_loss))


def _babble(rng: Generator, time: Sound, rate: int) -> Sound:
    """Makes syllables as a voice does: a buzz through gliding resonances, between hisses and pauses."""
    hop = round(rate * 0.008)
    window = np.hanning(2 * hop + 1)[:-1]
    pitch_hz = log_uniform(rng, 80, 280) * np.exp(rng.uniform(0.03, 0.2) * _wander(rng, time, 3))
    sources = np.diff(np.floor(np.cumsum(pitch_hz / rate)), prepend=0), rng.standard_normal(len(time)) * 0.1
    buzz, breath = (short_time_spectra(np.pad(source, (0, 2 * hop - 1)), window) for source in sources)
    hz, moments = np.fft.rfftfreq(2 * hop, 1 / rate), np.arange(1, len(buzz) + 1) * hop / rate - hop / rate
    vowel = _vowels(rng, moments, hz)
    hiss = np.exp(-(((hz - 4500 * np.exp(0.3 * _wander(rng, moments, 3))[:, None]) / 2000) ** 2))
    voiced, unvoiced = np.zeros((2, len(moments)))
    start, pause_s = 0.0, log_uniform(rng, 0.02, 1)
    while start < moments[-1]:
        length = rng.uniform(0.2, 0.6)
        place = ((moments - start) / length).clip(0, 1)
        voiced += rng.lognormal(0, 0.4) * np.sin(np.pi * place ** rng.uniform(0.5, 1.3)) ** 2
        consonant = (rng.random() < 0.6) * log_uniform(rng, 0.03, 1)
        unvoiced += consonant * (np.abs(moments - start - length * rng.choice([0.1, 1])) < 0.05)
        start += length + rng.exponential(pause_s)
    vowel *= voiced[:, None]
    spectra = buzz * vowel + breath * (rng.uniform(0, 0.3) * vowel + hiss * unvoiced[:, None])
    return overlap_add(spectra, window / (window**2 + np.roll(window, hop) ** 2))[: len(time)]


NUISANCES: tuple[Callable[[Generator, Sound, int], Sound], ...] = (
    *(_hiss, _hiss, _wind, _rustle, _rustle, _hum, _deep_hum, _deep_hum, _deep_hum, _deep_hum, _whine),
    *(_glide, _glide, _glide, _siren, _clicks, _clicks),
    *[_babble] * 8,
)


def with_noise(sound: Sound, noise: Sound, snr_db: float, peak: float) -> NDArray[np.int16]:
    mixed = sound + noise * sound.std() * 10 ** (-snr_db / 20)
    return to_int16(mixed * peak / max(np.abs(mixed).max(), 1e-9))


def nuisance(number: int, rate: int, seconds: float, rng: Generator) -> NDArray[np.int16]:
    """Synthesises the kind of nuisance sound that `number` picks, from barely audible to full scale.

    Some are made at a lower rate, as a cheap recorder or a loudspeaker would give them.
    """
    made_at = min(rate, rng.choice([8000, 11025, rate, rate, rate]))
    make = NUISANCES[number % len(NUISANCES)]
    sound = make(rng, np.arange(round(seconds * made_at)) / made_at, made_at)
    # A deep hum brings its own hiss, which more noise would bury.
    snr_db = rng.uniform(25, 100) if make is _deep_hum else rng.uniform(-15, rng.choice([15, 70]))
    peak = log_uniform(rng, 3, 40000) if rng.random() < 0.5 else 10000
    recorded = with_noise(sound, stock_noise(rng, len(sound)), snr_db, peak)
    return to_int16(soxr.resample(recorded.astype(np.float32), made_at, rate))
