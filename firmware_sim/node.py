"""Builds a model's firmware and plays the board around it: the microphone, the UART and a debug probe."""

import ctypes
import tempfile
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pondear.export.board import built_in_files
from pondear.export.c_source import model_header, model_source
from pondear.export.templating import TEMPLATES, write_texts
from pondear.export.toolchain import CORE, core_sources
from pondear.firmware_sim.chips import Chip
from pondear.firmware_sim.dma import Dma
from pondear.firmware_sim.feed import Wiring
from pondear.firmware_sim.image import FIRMWARE, Image, build_image
from pondear.firmware_sim.machine import Machine
from pondear.node_runtime.model import structs
from pondear.node_runtime.model.binding import Event
from pondear.node_runtime.model.file import Model

_BOARD = _UART = 0x4000_0000  # as in firmware/board.h
_RANDOM = 1  # what its generator gives

_LINK_SOURCES = sorted(set(CORE.glob("link/*.c")) - {CORE / "link/packet.c"})  # which bare.c does without
_LISTENER = TEMPLATES / "board/listener/listener.c"

# Each stage's source files and tables.
STAGES = {
    "firmware": "startup main",
    "input": "listener input .taps_q14",
    "framing": "node copy",
    "gate": "gate change",
    "window": "window .spectrum_window",
    "fft": "fft .spectrum_twiddles",
    "filter bank": "spectrum .spectrum_*",
    "denoising": "denoise",
    "dct": "dct .dct_*",
    "pooling": "pool* .pool_*",
    "network": "dense .network_*",
    "decision": "decide .decision_*",
    "packet": "packet",
    "link": " ".join([*(source.stem for source in _LINK_SOURCES), ".settings_stored"]),
}


class _ChipEvent(ctypes.Structure):
    _fields_ = tuple(
        (field[0], ctypes.c_uint32 if field[1] is ctypes.c_void_p else field[1])
        for field in structs.EventState._fields_
    )


class EventTiming(NamedTuple):
    """When the firmware was done with an event."""

    samples: int  # delivered by then
    cycles: int  # since the last block came
    flushed: bool  # the audio's end closed it, and not the gate


def build_firmware(model: Model, chip: Chip, block: int, wiring: Wiring | None) -> Image:
    """Compiles a model's firmware. With `wiring` it is the whole node, as exported to a board."""
    sizes = f"#define BLOCK_SAMPLES {block}\n#define SAMPLE_BYTES {wiring.sample_bytes if wiring else 2}\n"
    texts = {
        "pondear_model.h": sizes + model_header(model),
        "pondear_model.c": model_source(model),
        "main.c": (FIRMWARE / ("whole.c" if wiring else "bare.c")).read_text("utf-8"),
        "board.h": (FIRMWARE / "board.h").read_text("utf-8"),
    }
    if wiring:
        texts |= built_in_files(wiring.microphone, wiring.settings)
        sources = [*core_sources(), _LISTENER]
    else:
        sources = [source for source in core_sources() if source not in _LINK_SOURCES]
    return _compile(chip, tuple(sources), tuple(texts.items()))


@lru_cache(maxsize=16)
def _compile(chip: Chip, sources: tuple[Path, ...], texts: tuple[tuple[str, str], ...]) -> Image:
    """Links sources with generated files. No flag depends on the latter, so the former come from zig's cache."""
    with tempfile.TemporaryDirectory() as folder:
        write_texts(Path(folder), dict(texts))
        return build_image(chip, [*sources, *sorted(Path(folder).glob("*.c"))], STAGES)


class NodeRun:
    """One run of the firmware over pieces of audio, or over rows of inputs if the model has no front end."""

    def __init__(
        self, model: Model, chip: Chip, block: int, pieces: Iterable[bytes], wiring: Wiring | None = None
    ) -> None:
        self.machine = Machine(build_firmware(model, chip, block, wiring))
        self.block = block
        self.events: list[Event] = []
        self.timings: list[EventTiming] = []
        self.uart = bytearray()
        self._model = model
        if model.front_end:
            self.dma = Dma(self.machine, pieces, block, wiring.sample_bytes if wiring else 2)
        else:
            self.dma = Dma(self.machine, pieces, model.network.inputs, sample_bytes=1)
        self.machine.attach(_BOARD, lambda address: _RANDOM, self._write)
        self.machine.run()

    def _write(self, address: int, value: int) -> None:
        if address == _UART:
            self.uart.append(value)
        else:
            self.events.append(self._event(value))
            self.timings.append(EventTiming(self.dma.samples, self.dma.block_cycles, self.dma.ended))

    def _event(self, address: int) -> Event:
        event = _ChipEvent.from_buffer_copy(self.machine.read(address, ctypes.sizeof(_ChipEvent)))
        inputs, classes = self._model.network.inputs, len(self._model.labels)
        addresses = (event.features, event.inputs, event.logits, event.beliefs)
        arrays = map(self.machine.read, addresses, (2 * inputs, inputs, classes, 2 * classes))
        confidence = event.confidence / structs.CERTAIN
        return Event(event.start, event.end, event.label, confidence, bool(event.accepted), *arrays)
