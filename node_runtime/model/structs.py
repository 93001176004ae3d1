"""The structs of core/pondear.h, and a model laid out in them. The host runs this layout; exports print it."""

import math
from collections.abc import Iterable
from ctypes import POINTER, Structure, c_int16, c_int32, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

from pondear.node_runtime.model import tables
from pondear.node_runtime.model.file import BACKGROUND, GAIN_ONE, Model
from pondear.node_runtime.model.front_end import BLOCKS, MAX_EVENT_HOPS, FrontEnd

CERTAIN = 255  # the core's confidence of 1
AMPLITUDE_Q8_PER_DB = 256 / (20 * math.log10(2))
POWER_Q8_PER_DB = 2 * AMPLITUDE_Q8_PER_DB
GATE_RISE_DB_PER_S = 2.0
NOISE_SMOOTHING_S = 0.06
NOISE_RISE_DB_PER_S = 5.0
PEAK_DECAY_DB_PER_S = 4.0
NOISE_MULTIPLE = 4.0  # denoised power is max(power - NOISE_MULTIPLE floor, 0) + NOISE_KEPT power
NOISE_KEPT = 0.1
POOLED_ROWS = 16  # the most coefficients that a pooling block takes
CUTS = 16  # the length of the table that does this in logarithms


def _members(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class GateConfig(Structure):
    _fields_ = _members(c_uint16, "lag open_q8 rise_q16 hangover longest patience")


class DenoiseConfig(Structure):
    _fields_ = (*_members(c_uint16, "smoothing_q12 rise_q8 decay_q8"), ("cuts_q8", POINTER(c_uint16)))


class FrontEndConfig(Structure):
    _fields_ = (
        ("rate", c_uint32),
        *_members(c_uint16, "frame hop bands coefficients work_words blocks"),
        ("gate", GateConfig),
        ("spectrum", tables.SpectrumConfig),
        ("dct", tables.DctConfig),
        ("denoise", DenoiseConfig),
    )


class DecisionConfig(Structure):
    _fields_ = (
        *_members(c_uint16, "features classes work_words"),
        *_members(POINTER(c_int16), "centre gain"),
        *_members(c_uint16, "sharpness activity stickiness"),
        ("threshold", POINTER(c_uint16)),
    )


class ModelConfig(Structure):
    _fields_ = (
        ("id", c_uint32),
        ("front_end", FrontEndConfig),
        ("network", tables.NetworkConfig),
        ("decision", DecisionConfig),
    )


class EventState(Structure):
    _fields_ = (
        *_members(c_uint64, "start end"),
        *_members(c_void_p, "features inputs logits beliefs"),
        *_members(c_uint8, "label confidence accepted"),
    )


class GateState(Structure):
    _fields_ = (*_members(c_int32, "floor_q16 smooth_q16"), *_members(c_uint16, "quiet length"))


class DenoiserState(Structure):
    _fields_ = (
        *_members(c_void_p, "smooth_q8 floor_q8 clean_q8 level previous"),
        ("peak_q8", c_int16),
        *_members(c_uint8, "idle top amplitude"),
    )


class NodeState(Structure):
    _fields_ = (
        ("event", EventState),
        *_members(c_uint64, "clock last_end"),
        *_members(c_void_p, "model frame bands coefficients work pool"),
        ("denoiser", DenoiserState),
        ("gate", GateState),
        ("weight", c_int32),
        ("frames", c_uint32),
        ("filled", c_uint16),
    )


def _array(kind: Any, values: Iterable[float]) -> Any:
    integers = [round(value) for value in values]
    return (kind * len(integers))(*integers)


def _denoise_config(hop_s: float) -> DenoiseConfig:
    shares = (max(1 - NOISE_MULTIPLE * 2 ** (-(i + 0.5) / 2), 0) + NOISE_KEPT for i in range(CUTS))
    return DenoiseConfig(
        smoothing_q12=math.ceil(4096 * min(hop_s / NOISE_SMOOTHING_S, 1)),
        rise_q8=math.ceil(NOISE_RISE_DB_PER_S * POWER_Q8_PER_DB * hop_s),
        decay_q8=math.ceil(PEAK_DECAY_DB_PER_S * POWER_Q8_PER_DB * hop_s),
        cuts_q8=_array(c_uint16, (-256 * math.log2(share / (1 + NOISE_KEPT)) for share in shares)),
    )


def front_end_config(settings: FrontEnd) -> FrontEndConfig:
    hop_s = settings.hop / settings.rate
    return FrontEndConfig(
        rate=settings.rate,
        frame=settings.frame,
        hop=settings.hop,
        bands=settings.bands,
        coefficients=settings.coefficients,
        work_words=tables.spectrum_work_words(settings.frame),
        blocks=sum(1 << BLOCKS.index(name) for name in set(settings.blocks)),
        gate=GateConfig(
            lag=settings.gate_lag,
            open_q8=round(settings.gate_db * AMPLITUDE_Q8_PER_DB),
            rise_q16=math.ceil(256 * GATE_RISE_DB_PER_S * AMPLITUDE_Q8_PER_DB * hop_s),
            hangover=settings.hops(settings.hangover_s),
            longest=settings.hops(settings.longest_s, MAX_EVENT_HOPS),
            patience=settings.hops(settings.patience_s),
        ),
        spectrum=tables.spectrum_config(
            settings.rate,
            settings.frame,
            settings.bands,
            settings.low_hz,
            settings.high_hz,
            settings.corner_hz,
        ),
        dct=tables.dct_config(settings.bands, min(max(settings.coefficients, POOLED_ROWS), settings.bands)),
        denoise=_denoise_config(hop_s),
    )


def build(model: Model) -> ModelConfig:
    """The filled `pondear_model`."""
    net = model.network
    thresholds = (
        CERTAIN + 1 if label == BACKGROUND else math.ceil(threshold * CERTAIN - 1e-6)
        for label, threshold in zip(model.labels, model.decision.thresholds, strict=True)
    )
    decision = DecisionConfig(
        features=net.inputs,
        classes=len(model.labels),
        work_words=max(tables.network_work_words(net.inputs), len(model.labels) // 2 + 1),
        sharpness=model.decision.sharpness,
        activity=model.decision.activity,
        stickiness=model.decision.stickiness,
        threshold=_array(c_uint16, thresholds),
    )
    if model.front_end:
        decision.centre = _array(c_int16, model.scaling.centre)
        decision.gain = _array(c_int16, (gain * GAIN_ONE for gain in model.scaling.gain))
    return ModelConfig(
        id=int(model.id[:8], 16),
        front_end=front_end_config(model.front_end) if model.front_end else FrontEndConfig(),
        network=tables.network_config(net.inputs, net.w1, net.b1, net.shift1, net.w2, net.b2, net.shift2),
        decision=decision,
    )
