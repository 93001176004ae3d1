"""Mirrors of the structs in core/kernels.h and core/pondear.h. A test holds them to the headers."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Array,
    Structure,
    addressof,
    c_int,
    c_int16,
    c_int32,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

CERTAIN = 255  # the core's confidence of 1


def members(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class _Config(Structure):
    """A C structure whose list arguments become arrays, or null if they are empty."""

    def __init__(self, **values: Any) -> None:
        kinds: dict[str, Any] = {field[0]: field[1] for field in self._fields_}
        for name, value in values.items():
            if isinstance(value, list):
                values[name] = (kinds[name]._type_ * len(value))(*value) if value else None
        super().__init__(**values)


class SpectrumConfig(_Config):
    _fields_ = (
        ("frame", c_uint16),
        ("points", c_uint16),
        ("bands", c_uint16),
        ("window", POINTER(c_uint32)),
        ("twiddles", POINTER(c_uint32)),
        ("slopes", POINTER(c_uint16)),
        ("places", POINTER(c_uint16)),
    )


class DctConfig(_Config):
    _fields_ = (("bands", c_uint16), ("cosines", POINTER(c_uint32)))


class NetworkConfig(_Config):
    _fields_ = (
        ("inputs", c_uint16),
        ("classes", c_uint16),
        ("shift1", c_uint16),
        ("shift2", c_uint16),
        ("biases", POINTER(c_int32)),
        ("weights", POINTER(c_uint32)),
    )


class GateConfig(_Config):
    _fields_ = members(
        c_uint16, "lag open_q8 rise_q16 hangover longest patience smoothing_bits fall_bits idle"
    )


class DenoiseConfig(_Config):
    _fields_ = (
        *members(c_uint16, "smoothing_q12 rise_q8 decay_q8 start_q8"),
        ("cuts_q8", POINTER(c_uint16)),
    )


class FrontEndConfig(_Config):
    _fields_ = (
        ("rate", c_uint32),
        *members(c_uint16, "frame hop bands coefficients work_words blocks active_amplitude audible_gain"),
        ("gate", GateConfig),
        ("spectrum", SpectrumConfig),
        ("dct", DctConfig),
        ("denoise", DenoiseConfig),
    )


class DecisionConfig(_Config):
    _fields_ = (
        *members(c_uint16, "features classes work_words"),
        *members(POINTER(c_int16), "centre gain"),
        ("sharpness", c_uint16),
        ("threshold", POINTER(c_uint16)),
        *members(c_uint16, "activity stickiness"),
        ("half_life", c_uint32),
        *members(c_uint16, "independent carry_q8 carry_cap_q8"),
        ("carry_gap", c_uint32),
        ("offsets_q8", POINTER(c_int16)),
    )


class ModelConfig(_Config):
    _fields_ = (
        ("id", c_uint32),
        ("front_end", FrontEndConfig),
        ("network", NetworkConfig),
        ("decision", DecisionConfig),
    )


def arrays_of(config: Structure) -> dict[int, Any]:
    """Finds the arrays to which a config's members point, by address."""
    return _arrays_in(config._objects)


def _arrays_in(held: Any) -> dict[int, Any]:
    if isinstance(held, Array):
        return {addressof(held): held}
    parts = held.values() if isinstance(held, dict) else held if isinstance(held, tuple) else ()
    return {address: array for part in parts for address, array in _arrays_in(part).items()}


class EventState(Structure):
    _fields_ = (
        *members(c_uint64, "start end"),
        *members(c_void_p, "features inputs logits beliefs"),
        *members(c_uint8, "label confidence accepted"),
    )


class GateState(Structure):
    _fields_ = (*members(c_int32, "floor_q16 smooth_q16"), *members(c_uint16, "quiet length"))


class ExtentState(Structure):
    _fields_ = (("sum", c_int32), *members(c_int16, "lowest highest"))


class DenoiserState(Structure):
    _fields_ = (
        *members(c_void_p, "smooth_q8 floor_q8 clean_q8 level previous"),
        ("peak_q8", c_int16),
        *members(c_uint8, "idle top amplitude"),
    )


class FrameState(Structure):
    _fields_ = (
        *members(c_int, "length hop bands coefficients"),
        *members(c_void_p, "samples raw_q8 cepstrum clean_q8 level previous"),
        *members(c_int, "top amplitude active index"),
        *members(c_void_p, "spectrum bins groups"),
    )


FrameListener = CFUNCTYPE(None, POINTER(FrameState), c_uint64)


class NodeState(Structure):
    _fields_ = (
        ("event", EventState),
        *members(c_uint64, "clock last_end"),
        ("model", c_void_p),
        ("listener", FrameListener),
        *members(c_void_p, "frame bands coefficients work pool groups scores_q8"),
        ("denoiser", DenoiserState),
        ("gate", GateState),
        ("overlap", ExtentState),
        ("weight", c_int32),
        ("frames", c_uint32),
        ("filled", c_uint16),
        *members(c_uint8, "further_labels audible"),
    )
