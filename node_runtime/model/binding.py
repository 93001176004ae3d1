"""Runs the C core from Python."""

import ctypes
import sys
from ctypes import byref, c_size_t, c_uint32, c_void_p
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model import structs
from pondear.node_runtime.model.config import front_end_config, model_config
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.front_end import FrontEnd

CORES = Path(__file__).parents[1]  # a Pi bundle points this at the core for its board
_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")


class Event(NamedTuple):
    """A sound and one label for it. A sound with several accepted labels gives an Event for each."""

    start: int  # in samples
    end: int
    label: int  # an index into the model's labels
    confidence: float
    accepted: bool  # whether a node would transmit it
    features: bytes  # int16
    inputs: bytes  # int8
    logits: bytes  # int8
    beliefs: bytes  # uint16, of 32,768


class Frame(NamedTuple):
    """One frame of an event, as the pooling blocks get it. Spectra hold 256 log2 of each band's power."""

    start: int  # in samples
    spectrum: bytes  # int16
    cepstrum: bytes  # int16
    denoised: bytes  # int16
    levels: bytes  # uint8: the same, 255 at the running peak and 0 from 48 dB under it
    top: int  # the strongest band
    amplitude: int  # and its amplitude, 255 at the running peak
    active: bool  # whether it is part of the sound, rather than of the quiet that closes the event


def _frame_listener(frames: list[Frame]) -> Any:
    def keep(pointer: Any, start: int) -> None:
        frame, read = pointer.contents, ctypes.string_at
        spectrum, denoised = read(frame.raw_q8, 2 * frame.bands), read(frame.clean_q8, 2 * frame.bands)
        cepstrum, levels = read(frame.cepstrum, 2 * frame.coefficients), read(frame.level, frame.bands)
        frames.append(
            Frame(start, spectrum, cepstrum, denoised, levels, frame.top, frame.amplitude, bool(frame.active))
        )

    return structs.FrameListener(keep)


@cache
def library() -> ctypes.CDLL:
    core = ctypes.CDLL(str(CORES / f"libpondear{_SUFFIX}"))
    if hasattr(core, "pondear_has_avx2") and core.pondear_has_avx2():
        core = ctypes.CDLL(str(CORES / f"libpondear_avx2{_SUFFIX}"))
    core.pondear_feature_count.restype = core.pondear_arena_words.restype = c_size_t
    core.pondear_push.restype = core.pondear_flush.restype = c_void_p
    return core


@lru_cache(maxsize=16)
def configure(model: Model | FrontEnd) -> structs.ModelConfig:
    """Converts a model to the core's struct. A bare front end gives events and their features, but no labels."""
    if isinstance(model, FrontEnd):
        config = structs.ModelConfig(front_end=front_end_config(model))
        config.decision.features = library().pondear_feature_count(byref(config.front_end))
        return config
    if model.front_end and feature_count(model.front_end) != model.network.inputs:
        raise PondearError("The model's network does not fit its front end. Train it again.")
    return model_config(model)


def feature_count(front_end: FrontEnd) -> int:
    return int(configure(front_end).decision.features)


def arena_words(model: Model | FrontEnd) -> int:
    return int(library().pondear_arena_words(byref(configure(model))))


class Stream:
    """One run of audio through the core. Use each from one thread; several can run in parallel.

    Given a list as `frames`, it appends each frame of each event to it.
    """

    def __init__(self, model: Model | FrontEnd, frames: list[Frame] | None = None) -> None:
        self._listener = None if frames is None else _frame_listener(frames)
        self._model = model
        self._config = configure(model)
        self._arena = (c_uint32 * arena_words(model))()
        self.node = structs.NodeState()
        self.accepted: tuple[int, ...] = ()  # the classes that the last `judge` accepted, likeliest first
        self._reset()
        event, sizes = self.node.event, self._config.decision
        self._arrays = (
            self._view(event.features, 2 * sizes.features),
            self._view(event.inputs, sizes.features if sizes.classes else 0),
            self._view(event.logits, sizes.classes),
            self._view(event.beliefs, 2 * sizes.classes),
        )

    def push(self, samples: Any) -> list[Event]:
        """Takes a buffer of mono int16 at the model's rate, and returns the events that closed in it."""
        if isinstance(self._model, Model):
            self._model.require_front_end()
        view = memoryview(samples)
        if view.format not in ("h", "<h", "B") or view.nbytes % 2 or view.ndim != 1:
            raise PondearError("The core takes mono int16 samples. Convert the audio first.")
        kind = ctypes.c_char * view.nbytes
        is_usable = view.contiguous and not view.readonly
        held = kind.from_buffer(view) if is_usable else kind.from_buffer_copy(bytes(view))
        position, count = c_void_p(ctypes.addressof(held)), c_size_t(view.nbytes // 2)
        events = []
        while library().pondear_push(byref(self.node), byref(position), byref(count)):
            events.append(self._event())
        return events

    def flush(self) -> list[Event]:
        """Ends the audio and returns the event that was open, if any. The stream then starts afresh."""
        events = []
        while library().pondear_flush(byref(self.node)):
            events.append(self._event())
        self._reset()
        return events

    def judge(self, features: bytes, start: int, end: int) -> Event:
        """Labels stored int16 features as `push` would have, had this event just closed.

        It returns the first label's Event, and leaves all the accepted classes in `self.accepted`.
        """
        self._place(self.node.event.features, features, 2 * self._config.decision.features, start, end)
        library().pondear_judge(byref(self.node))
        return self._first_label()

    def judge_inputs(self, inputs: bytes, start: int = 0, end: int = 0) -> Event:
        """Labels an event as `judge` does, from the network's int8 inputs."""
        self._place(self.node.event.inputs, inputs, self._config.decision.features, start, end)
        library().pondear_judge_inputs(byref(self.node))
        return self._first_label()

    def judge_scores(self, scores_q8: bytes, start: int, end: int) -> Event:
        """Labels an event as `judge` does, from 256 log2 of each class's odds, as int16."""
        self._place(self.node.pool, scores_q8, 2 * self._config.decision.classes, start, end)
        library().pondear_judge_scores(byref(self.node), c_void_p(self.node.pool))
        return self._first_label()

    def _first_label(self) -> Event:
        event = self._event()
        self.accepted = (event.label,) if event.accepted else ()
        while self.node.further_labels:
            library().pondear_next_label(byref(self.node))
            self.accepted += (self.node.event.label,)
        return event

    def _place(self, address: int, values: bytes, size: int, start: int, end: int) -> None:
        if not self._config.decision.classes or len(values) != size:
            raise PondearError(f"Judging needs a model with a network and {size} bytes, not {len(values)}.")
        ctypes.memmove(address, values, size)
        self.node.event.start, self.node.event.end = start, end

    def _reset(self) -> None:
        library().pondear_init(byref(self.node), byref(self._config), self._arena)
        if self._listener:
            self.node.listener = self._listener

    def _view(self, address: int, size: int) -> memoryview:
        offset = address - ctypes.addressof(self._arena)
        return memoryview(self._arena).cast("B")[offset : offset + size]

    def _event(self) -> Event:
        event, arrays = self.node.event, map(bytes, self._arrays)
        confidence = event.confidence / structs.CERTAIN
        return Event(event.start, event.end, event.label, confidence, bool(event.accepted), *arrays)
