"""Drives the core's input stage: designs its filter, and chooses its channel and gain."""

import ctypes
import math
from array import array
from ctypes import byref, c_int16, c_int32, c_size_t, c_uint16, c_uint32, c_uint64, c_void_p
from functools import cache
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.binding import library
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.node_runtime.model.structs import members
from pondear.node_runtime.sources.channel_choice import (
    FRAME_SECONDS,
    WINDOW_SECONDS,
    better_channel,
    channel_power,
)

# ALSA's names, best first, with the bytes that a sample takes up and the bytes that hold it.
ENCODINGS = {"S32_LE": (4, 4), "S24_3LE": (3, 3), "S24_LE": (4, 3), "S16_LE": (2, 2), "S8": (1, 1)}
MIN_RATE, MAX_RATE = 2000, 768_000
MAX_CHANNELS = 64
MAX_GAIN_DB = 60

_CHUNK = 256  # PONDEAR_INPUT_CHUNK
_FILTER_PERIODS = 80  # the filter's length, in samples of the lower rate
_CUTOFF = 0.95  # of the lower rate's Nyquist frequency
_MAX_PHASES = 640  # enough for an exact ratio between any two usual rates
_FLOOR_TARGET_DB = -66.0  # noise of 16 steps of an int16 loses nothing to rounding
_PEAK_TARGET_DB = -3.0
_RISE_DB_PER_S = 0.25  # slower than the gate's floor, so that a change of gain opens no event
# Channels are compared by one pair of samples in this many: a prime, so that no usual tone keeps in step.
_PAIRS_APART = 13
_INT16_STEP_DB = -20 * math.log10(2**15)
_BLANK_DB = 20 * math.log10(FrontEnd.blank_steps)  # a peak no higher above the last bit is only its flicker


class Format(NamedTuple):
    encoding: str
    rate: int
    channels: int

    @property
    def stride(self) -> int:
        return ENCODINGS[self.encoding][0] * self.channels

    def __str__(self) -> str:
        return f"{self.encoding}, {self.rate} Hz, {self.channels} channel{'s' * (self.channels > 1)}"


class BlockLevel(NamedTuple):
    """One block of one channel, as the source gave it."""

    rms_db: float  # without its DC; minus infinity if the samples never changed
    peak_db: float
    clipped: int
    last_bit_db: float = _INT16_STEP_DB  # of the lowest bit that changes, and at most an int16's

    @property
    def silent(self) -> bool:
        return self.rms_db == -math.inf


class _Format(ctypes.Structure):
    _fields_ = members(c_uint16, "stride offset width")


class _Resampler(ctypes.Structure):
    _fields_ = (("taps_q14", c_void_p), *members(c_uint16, "length phases whole part"))


class _Input(ctypes.Structure):
    _fields_ = (
        ("format", _Format),
        ("resampler", _Resampler),
        *members(c_int16, "gain_bits gain_q7"),
        ("history", c_void_p),
        ("clipped", c_uint32),
        *members(c_int32, "dc dc_rest"),
        *members(c_uint16, "started filled phase"),
        ("decimator", c_int32 * 23),
    )


class _Level(ctypes.Structure):
    _fields_ = (
        *members(c_uint64, "sum squares"),
        *members(c_int32, "lowest highest"),
        *members(c_uint32, "shift clipped changed"),
    )


def _channel(format: Format, index: int) -> _Format:
    size, width = ENCODINGS[format.encoding]
    return _Format(format.stride, index * size, width)


def _decibels(amplitude: float) -> float:
    return 20 * math.log10(amplitude / 2**31) if amplitude > 0 else -math.inf


def measure(data: bytes, format: Format, index: int = 0) -> BlockLevel:
    """Measures the level of a block of at least one sample. `index` counts channels from 0."""
    level, count = _Level(), len(data) // format.stride
    library().pondear_input_measure(byref(_channel(format, index)), data, c_size_t(count), byref(level))
    step = 1 << level.shift
    deviation = math.sqrt(count * level.squares - level.sum**2) / count * step
    mean = level.sum / count * step
    peak = max(mean, level.highest - level.lowest - mean)
    changed = level.changed | 1 << 16
    return BlockLevel(_decibels(deviation), _decibels(peak), level.clipped, _decibels(changed & -changed))


class Ratio(NamedTuple):
    """So many inputs to so many outputs. The fractions module would cost a megabyte of memory."""

    inputs: int
    outputs: int


@cache
def rate_ratio(source: int, target: int) -> Ratio:
    """Returns the nearest ratio between two rates, in the lowest terms and within the filter's limit."""
    candidates = (Ratio(round(source * outputs / target), outputs) for outputs in range(1, _MAX_PHASES + 1))
    return min(
        candidates, key=lambda ratio: abs(ratio.inputs * target - source * ratio.outputs) / ratio.outputs
    )


@cache
def design_filter(step: Ratio) -> "array[int]":
    """Designs a Blackman-windowed sinc in Q14, with a row for each place of an output between two inputs."""
    if step == (1, 1):
        return array("h", [1 << 14])
    stretch = max(step.inputs / step.outputs, 1.0)
    length = 8 * math.ceil(_FILTER_PERIODS * stretch / 8)
    taps = array("h")
    for phase in range(step.outputs):
        row = []
        for tap in range(length):
            distance = tap - (length - 1) // 2 - phase / step.outputs
            angle, turn = math.pi * _CUTOFF * distance / stretch, math.tau * distance / length
            window = 0.42 + 0.5 * math.cos(turn) + 0.08 * math.cos(2 * turn)
            row.append(window * (math.sin(angle) / angle if angle else 1))
        scale = (1 << 14) / sum(row)
        taps.extend(round(value * scale) for value in row)
    return taps


class Resampler(NamedTuple):
    """The members of a `pondear_resampler`."""

    taps_q14: "array[int]"  # empty for a recursive filter
    length: int
    phases: int
    whole: int
    part: int

    @property
    def history_length(self) -> int:
        """How many zeros `pondear_input.history` must point to."""
        return self.length + _CHUNK if self.length > 1 else 0


def design_resampler(source: int, target: int, *, for_chip: bool = False) -> Resampler:
    """Designs the filter between two rates. On a chip, a ratio of 2 or 3 takes the core's recursive filters."""
    step = rate_ratio(source, target)
    taps = array("h") if for_chip and step in ((2, 1), (3, 1)) else design_filter(step)
    return Resampler(taps, len(taps) // step.outputs, step.outputs, *divmod(step.inputs, step.outputs))


def integer_gain(gain_db: float) -> tuple[int, int]:
    """Turns decibels into the `gain_bits` and `gain_q7` of a `pondear_input`."""
    fraction, exponent = math.frexp(10 ** (gain_db / 20))
    return exponent - 1, round(256 * fraction)


class _AutomaticGain:
    """Follows the least gain that lifts the noise clear of an int16's rounding, as far as the peaks leave room.

    It never lifts the source's last bit above an int16's, so that near-blank audio stays near-blank.
    """

    def __init__(self) -> None:
        self._floor_db = self._room_db = math.inf
        self._most_db = 0.0

    def follow(self, level: BlockLevel, seconds: float) -> float:
        if not level.silent:
            rise = _RISE_DB_PER_S * seconds
            if self._floor_db == math.inf:
                self._floor_db = level.rms_db
            self._floor_db += max(-rise, min(level.rms_db - self._floor_db, rise))
            self._room_db = min(self._room_db + rise, _PEAK_TARGET_DB - level.peak_db)
            self._most_db = max(self._most_db, _INT16_STEP_DB - level.last_bit_db)
        return max(0.0, min(_FLOOR_TARGET_DB - self._floor_db, self._room_db, self._most_db, MAX_GAIN_DB))


def _spaced_samples(data: bytes, format: Format, index: int, first: int) -> list[int]:
    """Takes every `_PAIRS_APART`th sample of one channel, at the scale of an int32."""
    size, width = ENCODINGS[format.encoding]
    at, step = first * format.stride + index * size, _PAIRS_APART * format.stride
    words = bytearray(4 * len(range(at, len(data), step)))
    for byte in range(width):
        words[4 - width + byte :: 4] = data[at + byte :: step]
    return memoryview(words).cast("i").tolist()


class _ChannelComparison:
    """Measures all channels for `channel_choice`, on a share of their samples, since a Pi has no NumPy."""

    def __init__(self, format: Format) -> None:
        self._format, self._unmeasured = format, b""
        self._pairs = max(1, round(FRAME_SECONDS * format.rate / _PAIRS_APART))  # in a frame
        self._frames: list[list[float]] = [[] for _ in range(format.channels)]

    def follow(self, data: bytes, channel: int) -> int:
        """Returns the channel to listen to, which can change only at the end of a window."""
        data, pairs = self._unmeasured + data, self._pairs
        whole = len(data) - len(data) % (pairs * _PAIRS_APART * self._format.stride)
        data, self._unmeasured = data[:whole], data[whole:]
        for index, frames in enumerate(self._frames):
            earlier, later = (_spaced_samples(data, self._format, index, first) for first in (0, 1))
            for at in range(0, len(later), pairs):
                frames.append(math.dist(earlier[at : at + pairs], later[at : at + pairs]) ** 2)
        if len(self._frames[0]) * FRAME_SECONDS < WINDOW_SECONDS:
            return channel
        powers = [channel_power(frames) for frames in self._frames]
        self._frames = [[] for _ in powers]
        return better_channel(channel, powers)


class InputStage:
    """Converts one unbroken run of audio to mono int16 at `rate`.

    `channel` counts from 1; without it, `channel_choice` decides, and a near-blank channel is left at once.
    Without `gain_db`, samples of more than 16 bits get an automatic gain, and others none.
    `for_chip` gives the integers of a microcontroller: see `design_resampler`.
    """

    def __init__(
        self,
        format: Format,
        rate: int,
        channel: int | None = None,
        gain_db: float | None = None,
        *,
        for_chip: bool = False,
    ) -> None:
        if not (MIN_RATE <= format.rate <= MAX_RATE and 1 <= format.channels <= MAX_CHANNELS):
            raise PondearError(
                f"The audio is {format}. "
                f"A node takes {MIN_RATE} to {MAX_RATE} Hz and up to {MAX_CHANNELS} channels."
            )
        if channel and channel > format.channels:
            raise PondearError(f"The audio is {format}, so it has no channel {channel}. Choose another.")
        self.format, self.gain_db = format, gain_db or 0.0
        self._choices = [channel - 1] if channel else list(range(format.channels))
        self._comparison = _ChannelComparison(format) if len(self._choices) > 1 else None
        self._automatic = _AutomaticGain() if gain_db is None and ENCODINGS[format.encoding][1] > 2 else None
        self._step = rate_ratio(format.rate, rate)
        self._design = design_resampler(format.rate, rate, for_chip=for_chip)
        self._history = (c_int16 * self._design.history_length)()
        resampler = _Resampler(self._design.taps_q14.buffer_info()[0], *self._design[1:])
        self._state = _Input(resampler=resampler, history=ctypes.addressof(self._history))

    @property
    def channel(self) -> int:
        return self._choices[0] + 1

    def _choose_channel(self, data: bytes) -> BlockLevel:
        """Moves to the first channel that holds sound, or else to the first that changes at all."""
        if self._comparison:
            self._prefer(self._comparison.follow(data, self._choices[0]))
        measured = {}
        for index in self._choices:
            level = measured[index] = measure(data, self.format, index)
            if level.peak_db > level.last_bit_db + _BLANK_DB:
                break
        else:
            index = min(measured, key=lambda index: measured[index].silent)
        self._prefer(index)
        return measured[index]

    def _prefer(self, index: int) -> None:
        if index != self._choices[0]:
            self._choices.remove(index)
            self._choices.insert(0, index)
            self._state.started = 0  # the DC filter starts from this channel's offset, so no step clicks

    def convert(self, data: bytes) -> tuple[bytes, BlockLevel]:
        """Converts a block, which has at least one sample of every channel. Returns its samples and its level."""
        level = self._choose_channel(data)
        count, state = len(data) // self.format.stride, self._state
        if self._automatic:
            self.gain_db = self._automatic.follow(level, count / self.format.rate)
        state.gain_bits, state.gain_q7 = integer_gain(self.gain_db)
        state.clipped = 0
        state.format = _channel(self.format, self._choices[0])
        output = array("h", bytes(2 * (count * self._step.outputs // self._step.inputs + 1)))
        address = c_void_p(output.buffer_info()[0])
        written = library().pondear_input_convert(byref(state), data, c_size_t(count), address)
        return output[:written].tobytes(), level._replace(clipped=max(level.clipped, state.clipped))
