"""A pond of invented callers, as synthetic audio for the demo."""

import wave
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pondear.train.features.augmentation import coloured_noise
from pondear.train.features.background import Generator, harmonic_tone, log_uniform, with_noise

# Each invented caller's pitch, rise over a call, pulses a second, and the seconds of a call and between calls.
_CALLERS = {
    "peeper": (2900, 0.25, 0, 0.15, 0.8),
    "triller": (1700, 0.0, 28, 1.5, 2.5),
    "boomer": (260, -0.1, 0, 0.6, 1.4),
    "rattler": (3300, 0.1, 14, 0.8, 1.6),
}


def pond_call(name: str, rng: Generator, rate: int = 16000, seconds: float = 6) -> NDArray[np.int16]:
    """Synthesises one individual of an invented caller, in noise."""
    hz, rise, pulses, length, period = np.array(_CALLERS[name]) * rng.uniform(0.9, 1.1, 5)
    time = np.arange(round(seconds * rate)) / rate
    place = np.minimum((time + rng.uniform(0, period)) % period / length, 1)
    envelope = np.sin(np.pi * place) ** 2 * np.cos(np.pi * pulses * time) ** 4
    return with_noise(
        envelope * harmonic_tone(hz * (1 + rise * place), rate, 4, 1.5),
        coloured_noise(rng, len(time) + 1)[: len(time)],
        rng.uniform(5, 25),
        log_uniform(rng, 2000, 30000),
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
