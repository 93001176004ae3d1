"""What the tests play to a XIAO."""

import struct
import zlib

import numpy as np

from pondear.recordings.audio import reader

RATE = 16000
GAIN = 10 ** (24 / 20)  # the firmware's
FROGS = ("spring-peeper", "american-toad")


def chime(unix_s, level=300):
    """As chime.h describes it. It lasts 4.2 s, and tells the time at 4 s."""
    bits = unix_s << 32 | zlib.crc32(struct.pack("<I", unix_s))
    pitches = np.cumsum([0, *(1 + (bits >> shift & 3) for shift in range(62, -1, -2))]) % 5
    hertz = np.repeat(2300 + 400 * pitches, round(0.12 * RATE))
    return np.pad(level * np.sin(2 * np.pi * np.cumsum(hertz) / RATE), (640, 3200))


def two_frogs(data, seconds):
    """So long of each, as far under its own level as the firmware lifts it."""
    calls = [reader.read(min((data / "frogs" / name).iterdir()), RATE, end=seconds) for name in FROGS]
    return np.concatenate(calls) / GAIN


def hiss(first, count):
    return np.random.default_rng(first).normal(0, 2, count)


def looped(samples):
    return lambda first, count: samples[np.arange(first, first + count) % len(samples)]


def played_at(start_s, samples):
    """Once, over hiss."""

    def sound(first, count):
        places = np.arange(first, first + count) - round(start_s * RATE)
        return hiss(first, count) + samples.take(places, mode="clip") * (places >= 0) * (
            places < len(samples)
        )

    return sound
