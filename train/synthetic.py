"""Synthetic audio: the sounds that every model learns to ignore, and a pond of invented callers for the demo."""

import wave
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from pondear.train.augment import stock_noise, to_int16

Sound = NDArray[np.floating]
Generator = np.random.Generator


def _between(rng: Generator, low: float, high: float) -> float:
    """A random value, even in its logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _wander(rng: Generator, time: Sound, hz: float) -> Sound:
    """A curve of about unit size that changes at about this rate."""
    knots = np.arange(0, time[-1] + 2 / hz, 1 / hz)
    return np.interp(time, knots, rng.standard_normal(len(knots)))


def _buzz(pitch_hz: Sound, rate: int, harmonics: int, falloff: float) -> Sound:
    phase = (2 * np.pi * (np.cumsum(pitch_hz / rate) % 1)).astype(np.float32)
    count = max(1, min(harmonics, int(rate / 2 / pitch_hz.max())))
    return np.sum([np.sin(k * phase) / np.float32(k**falloff) for k in range(1, count + 1)], axis=0)


def _resonance(sound: Sound, rate: int, hz: float, width_hz: float) -> Sound:
    hz = min(hz, 0.45 * rate)
    return np.asarray(signal.lfilter(*signal.iirpeak(hz, hz / min(width_hz, rate / 5), rate), sound))


def _hiss(rng: Generator, time: Sound, rate: int) -> Sound:
    white = rng.standard_normal(len(time))
    if rng.random() < 0.5:
        return stock_noise(rng, len(time))
    return np.asarray(signal.lfilter([1], [1, -rng.choice([0, -0.8, 0.9, 0.999])], white))


def _wind(rng: Generator, time: Sound, rate: int) -> Sound:
    return _hiss(rng, time, rate) * np.exp(rng.uniform(0.2, 1.2) * _wander(rng, time, _between(rng, 0.3, 4)))


def _hum(rng: Generator, time: Sound, rate: int) -> Sound:
    hz = rng.choice([50.0, 60.0, 100.0, 120.0, _between(rng, 25, 300)])
    return _buzz(np.full(len(time), hz), rate, int(_between(rng, 1, 30)), rng.uniform(0.3, 2))


def _whine(rng: Generator, time: Sound, rate: int) -> Sound:
    """An electronic tone, steady or in beeps."""
    tone = _buzz(np.full(len(time), _between(rng, 150, 0.45 * rate)), rate, rng.choice([1, 1, 5]), 1.5)
    return tone * (time * _between(rng, 0.3, 3) % 1 < rng.choice([0.5, 1, 1]))


def _siren(rng: Generator, time: Sound, rate: int) -> Sound:
    phase = 2 * np.pi * (_between(rng, 0.1, 4) * time + rng.random())
    swing = [np.sin, np.sin, signal.square, signal.sawtooth][rng.integers(4)](phase)
    pitch_hz = _between(rng, 500, 1300) * (1 + rng.uniform(0.1, 0.5) * swing)
    return _buzz(pitch_hz, rate, rng.choice([1, 3, 7]), rng.uniform(1, 2))


def _clicks(rng: Generator, time: Sound, rate: int) -> Sound:
    """Drips, knocks, crackle and electrical ticks."""
    sound, gap = np.zeros(len(time)), _between(rng, 0.02, 2) * rate
    count = int(len(time) / gap) + 1
    regular = rng.random() < 0.3
    places = (np.arange(count) + rng.random()) * gap if regular else rng.uniform(0, len(time), count)
    sound[places.astype(int) % len(time)] = 1 if regular else rng.lognormal(0, 0.8, count)
    if rng.random() < 0.4:
        return sound
    decay = np.exp(-1 / (_between(rng, 0.0005, 0.05) * rate))
    return np.asarray(signal.lfilter([1], [1, -decay], sound)) * _hiss(rng, time, rate)


def _babble(rng: Generator, time: Sound, rate: int) -> Sound:
    """Syllables as a voice makes them: a wandering buzz through three resonances, and some hissing."""
    pitch_hz = _between(rng, 85, 260) * np.exp(0.12 * _wander(rng, time, 4))
    voice = signal.lfilter(
        [1],
        [1, -np.exp(-_between(rng, 300, 3000) / rate)],
        np.diff(np.cumsum(pitch_hz / rate) // 1, prepend=0),
    )
    sound, start, pause_s = np.zeros(len(time)), 0, _between(rng, 0.05, 1)
    while start < len(time):
        part = voice[start : start + int(rng.uniform(0.12, 0.5) * rate)]
        formants = [
            (rng.uniform(low, high), rng.uniform(60, 200))
            for low, high in ((250, 850), (850, 2300), (2300, 3300))
        ]
        vowel = (
            sum(_resonance(part, rate, hz, width) for hz, width in formants) * np.hanning(len(part)) ** 0.7
        )
        if rng.random() < 0.4:
            fricative = _resonance(rng.standard_normal(len(part)), rate, rng.uniform(2500, 6000), 2000)
            vowel += (
                vowel.std()
                * rng.uniform(0.1, 1)
                * fricative
                * np.linspace(*rng.permutation([0, 1]), len(part)) ** 4
            )
        sound[start : start + len(part)] = vowel * rng.lognormal(0, 0.4)
        start += len(part) + int(rng.exponential(pause_s) * rate)
    return sound


NUISANCES: tuple[Callable[[Generator, Sound, int], Sound], ...] = (
    *(_hiss, _hiss, _wind, _hum, _whine, _siren),
    *(_clicks, _clicks, _babble, _babble),
)


def _recorded(sound: Sound, rng: Generator, snr_db: float, peak: float) -> NDArray[np.int16]:
    mixed = sound + stock_noise(rng, len(sound)) * sound.std() * 10 ** (-snr_db / 20)
    return to_int16(mixed * peak / max(np.abs(mixed).max(), 1e-9))


def nuisance(number: int, rate: int, seconds: float, rng: Generator) -> NDArray[np.int16]:
    """Noise, wind, hum, a tone, a siren, clicks or babble, by turns, from barely audible to full scale."""
    sound = NUISANCES[number % len(NUISANCES)](rng, np.arange(round(seconds * rate)) / rate, rate)
    return _recorded(sound, rng, rng.uniform(0, 70), _between(rng, 3, 40000))


# Each invented caller's pitch, rise over a call, pulses a second, and the seconds of a call and between calls.
_CALLERS = {
    "peeper": (2900, 0.25, 0, 0.15, 0.8),
    "triller": (1700, 0.0, 28, 1.5, 2.5),
    "boomer": (260, -0.1, 0, 0.6, 1.4),
    "rattler": (3300, 0.1, 14, 0.8, 1.6),
}


def pond_call(name: str, rng: Generator, rate: int = 16000, seconds: float = 6) -> NDArray[np.int16]:
    """One individual of an invented caller, in noise."""
    hz, rise, pulses, length, period = np.array(_CALLERS[name]) * rng.uniform(0.9, 1.1, 5)
    time = np.arange(round(seconds * rate)) / rate
    place = np.minimum((time + rng.uniform(0, period)) % period / length, 1)
    envelope = np.sin(np.pi * place) ** 2 * np.cos(np.pi * pulses * time) ** 4
    return _recorded(
        envelope * _buzz(hz * (1 + rise * place), rate, 4, 1.5),
        rng,
        rng.uniform(5, 25),
        _between(rng, 2000, 30000),
    )


def write_pond(folder: Path, seed: int = 0, recordings: int = 6) -> Path:
    """Writes a folder of synthetic recordings for each invented caller, and returns `folder`."""
    rng = np.random.default_rng(seed)
    for name in _CALLERS:
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(recordings):
            with wave.open(str(folder / name / f"{name}-{number + 1}.wav"), "wb") as file:
                file.setparams((1, 2, 16000, 0, "NONE", ""))
                file.writeframes(pond_call(name, rng).tobytes())
    return folder
