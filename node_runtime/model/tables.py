"""The constant tables of the kernels in core/kernels.h: window, FFT, filter bank, DCT and network."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from pondear.node_runtime.model.structs import DctConfig, NetworkConfig, SpectrumConfig

HIDDEN = 80
WINDOW_PEAK = 32700  # just under 1 in Q15, so that the FFT's rounding cannot overflow a half
# A level of 0 is this far below one squared sample step, which keeps the loudest under 16,384.
FLOOR_BITS = 10


class _Slope(NamedTuple):
    """The bins between two band centres, and their shares in the upper band."""

    bins: range
    first_q16: int
    rise_q16: int

    @property
    def upper_weight(self) -> float:
        return len(self.bins) * (self.first_q16 + self.rise_q16 * (len(self.bins) - 1) / 2) / 65536


def spectrum_work_words(frame: int) -> int:
    """Counts the FFT's complex points, each of which takes a word."""
    return (1 << (frame - 1).bit_length()) // 2


def network_work_words(inputs: int) -> int:
    return HIDDEN // 4 + max(inputs + -inputs % 4, HIDDEN)


def band_edges_hz(bands: int, low_hz: float, high_hz: float, corner_hz: float) -> list[float]:
    """Returns the bands' edges. Band b rises from edge b, peaks at edge b + 1 and falls to edge b + 2."""
    low, high = math.log1p(low_hz / corner_hz), math.log1p(high_hz / corner_hz)
    return [corner_hz * math.expm1(low + (high - low) * i / (bands + 1)) for i in range(bands + 2)]


def spectrum_config(
    rate: int, frame: int, bands: int, low_hz: float, high_hz: float, corner_hz: float
) -> SpectrumConfig:
    points = spectrum_work_words(frame)
    twiddles, place_of_bin = _plan_fft(points)
    edges = [hz * 2 * points / rate for hz in band_edges_hz(bands, low_hz, high_hz, corner_hz)]
    slopes = [_slope(low, high, points) for low, high in pairwise(edges)]
    gains_q8 = [0]  # of the band below each slope
    for band, (rising, falling) in enumerate(pairwise(slopes)):
        weight = rising.upper_weight + len(falling.bins) - falling.upper_weight
        area = (edges[band + 2] - edges[band]) / 2
        emphasis = 2 * math.sin(math.pi * edges[band + 1] / (2 * points))  # a first difference's gain
        scale = emphasis * points * 65536 / WINDOW_PEAK
        gains_q8.append(round(256 * (math.log2(scale**2 * area / weight) + FLOOR_BITS)))
    window = [round(WINDOW_PEAK * math.sin(math.pi * (i + 0.5) / frame) ** 2) for i in range(points)]
    return SpectrumConfig(
        frame=frame,
        points=points,
        bands=bands,
        window=[_pack(*window[i : i + 2]) for i in range(0, points, 2)],
        twiddles=twiddles,
        slopes=[
            value
            for slope, gain_q8 in zip(slopes, gains_q8, strict=True)
            for value in (len(slope.bins), slope.first_q16, slope.rise_q16, gain_q8 & 0xFFFF)
        ],
        places=[4 * place_of_bin[k] for slope in slopes for k in reversed(slope.bins)],
    )


def dct_config(bands: int, coefficients: int) -> DctConfig:
    def cosine_q14(row: int, i: int) -> int:
        # Folding counts a middle band twice, and padding not at all.
        share = max(0, min(bands - 2 * i, 2)) / 2
        scale = math.sqrt((2 if row else 1) / bands)
        return round(16384 * share * scale * math.cos(math.pi * row * (i + 0.5) / bands))

    cosines = [
        _pack(cosine_q14(row, i), cosine_q14(row, i + 1))
        for top in range(0, coefficients, 4)
        for i in range(0, (bands + 1) // 2, 2)
        for row in range(top, top + 4)
    ]
    return DctConfig(bands=bands, cosines=cosines)


def network_config(
    inputs: int, w1: bytes, b1: Sequence[int], shift1: int, w2: bytes, b2: Sequence[int], shift2: int
) -> NetworkConfig:
    """Lays a network out for the core. The weights are int8, with a row for each neuron."""
    signed = memoryview(w2).cast("b")  # the core holds the hidden activations less 128
    b2 = [bias + 128 * sum(signed[i * HIDDEN : (i + 1) * HIDDEN]) for i, bias in enumerate(b2)]
    return NetworkConfig(
        inputs=inputs,
        classes=len(b2),
        shift1=shift1,
        shift2=shift2,
        biases=_rounded(b1, shift1) + _rounded(b2, shift2),
        weights=_tiles(w1, inputs) + _tiles(w2, HIDDEN),
    )


def _pack(low: int, high: int) -> int:
    return low & 0xFFFF | (high & 0xFFFF) << 16


def _plan_fft(points: int) -> tuple[list[int], dict[int, int]]:
    """Follows core/dsp/fft.c as it splits its blocks. Gives the twiddles, and where each bin ends up."""
    turns, twiddles = [0.25], []  # for each block, the angle of the constant in its modulus
    while len(turns) < points:
        radix = 2 if (points // len(turns)).bit_length() % 2 == 0 else 4
        angles = [math.tau * turn * power / radix for turn in turns for power in range(1, radix)]
        twiddles += [_pack(round(32767 * math.cos(a)), round(32767 * math.sin(a))) for a in angles]
        turns = [(turn + part) / radix for turn in turns for part in range(radix)]
    return twiddles, {int(2 * points * min(turn, 1 - turn)): place for place, turn in enumerate(turns)}


def _slope(low: float, high: float, points: int) -> _Slope:
    """Weighs the bins of one slope. Bin k is centred on k + 1/2, and a slope with no bin borrows the nearest."""
    bins = range(math.ceil(low - 0.5), min(math.ceil(high - 0.5), points))
    if not bins:
        nearest = min(int((low + high) / 2), points - 1)
        return _Slope(range(nearest, nearest + 1), 32768, 0)
    first, last = (min(max((k + 0.5 - low) / (high - low), 1 / 256), 255 / 256) for k in (bins[0], bins[-1]))
    return _Slope(bins, int(65536 * first), int(65536 * (last - first) / max(len(bins) - 1, 1)))


def _rounded(biases: Sequence[int], shift: int) -> list[int]:
    return [bias + 1 + (1 << shift >> 1) for bias in biases] + [0] * (-len(biases) % 4)


def _tiles(weights: bytes, inputs: int) -> list[int]:
    width = inputs + -inputs % 4
    rows = [weights[i : i + inputs].ljust(width, b"\0") for i in range(0, len(weights), inputs)]
    rows += [bytes(width)] * (-len(rows) % 4)
    return [
        int.from_bytes((rows[r][i], rows[r + 1][i], rows[r][i + 1], rows[r + 1][i + 1]), "little")
        ^ 0x80808080
        for top in range(0, len(rows), 4)
        for i in range(0, width, 2)
        for r in (top, top + 2)
    ]
