"""The built-in test sound."""

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.front_end import FrontEnd

CALL_S = 0.6


def built_in_sound(front_end: FrontEnd) -> NDArray[np.int16]:
    """Makes three trills in the model's band over faint noise, far enough apart for the gate to close."""
    rate, random = front_end.rate, np.random.default_rng(0)
    time = np.arange(round(CALL_S * rate)) / rate
    pause = np.zeros(round((min(front_end.hangover_s, front_end.longest_s) + 0.7) * rate))
    parts = [pause]
    for place, pulse_hz in ((0.2, 12), (0.4, 25), (0.6, 40)):
        pitch_hz = front_end.low_hz + place * (front_end.high_hz - front_end.low_hz)
        trill = np.sin(2 * np.pi * pitch_hz * time * (1 + 0.1 * time)) * np.sin(np.pi * pulse_hz * time) ** 2
        parts += [8000 * trill, pause]
    sound = np.concatenate(parts)
    return np.round(sound + random.normal(0, 20, len(sound))).astype(np.int16)
