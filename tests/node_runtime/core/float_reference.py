"""The kernels' recipes in float64, written from their definitions."""

import numpy as np
import scipy.fft

from pondear.node_runtime.model.tables import FLOOR_BITS, band_edges_hz


def spectrum_q8(frames, rate, bands, low_hz, high_hz, corner_hz):
    """Needs bands wide enough to hold a bin."""
    length = frames.shape[1]
    bins = 2 ** int(np.ceil(np.log2(length))) // 2
    hann = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2
    centred = frames - frames.mean(axis=1, keepdims=True)
    power = abs(np.fft.rfft(centred * hann, 4 * bins)[:, 1::2]) ** 2  # at the frequencies k + 1/2
    edges = np.array(band_edges_hz(bands, low_hz, high_hz, corner_hz)) * 2 * bins / rate
    filters = np.array([np.interp(np.arange(bins) + 0.5, edges[b : b + 3], [0, 1, 0]) for b in range(bands)])
    area = (edges[2:] - edges[:-2]) / 2
    emphasis = (2 * np.sin(np.pi * edges[1:-1] / (2 * bins))) ** 2
    energy = power @ filters.T * area / filters.sum(axis=1) * emphasis
    return 256 * np.maximum(np.log2(energy + 1e-30) + FLOOR_BITS, 0)


def quarter_dct(bands):
    return scipy.fft.dct(np.asarray(bands, float), norm="ortho") / 4


def chirp(dbfs):
    """A second at 16 kHz, sweeping from 100 to 7,000 Hz over white noise that is 20 dB weaker."""
    time = np.arange(16000) / 16000
    sound = np.sin(2 * np.pi * (100 * time + 3450 * time**2)) + np.random.default_rng(0).normal(
        0, 0.0707, 16000
    )
    return np.round(32767 * 10 ** (dbfs / 20) * sound).astype(np.int16)


def frames_of(samples, frame, hop):
    return np.lib.stride_tricks.sliding_window_view(samples, frame)[::hop].copy()


def snr_db(measured, exact):
    """Of the coefficients from the first on: the zeroth is large, and would flatter."""
    exact = exact[:, 1 : measured.shape[1]]
    return 10 * np.log10((exact**2).sum() / ((measured[:, 1:] - exact) ** 2).sum())
