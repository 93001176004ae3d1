"""The records of a model and its settings in a board's flash. templates/board/stored/stored.c reads them."""

import struct
import zlib
from typing import NamedTuple

from pondear.export.board import BoardSettings, MicrophoneConfig
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.binary import pack_model
from pondear.node_runtime.model.binding import arena_words, configure
from pondear.node_runtime.model.file import Model

_VERSION = 1


class FlashLayout(NamedTuple):
    """The addresses and sizes in a board's flash, as its layout.h gives them."""

    board: str
    family: int  # of its chip, in a UF2 file
    firmware_address: int
    settings_address: int
    model_address: int
    model_slot_bytes: int
    arena_words: int


PICO = FlashLayout("Pico", 0xE48BFF56, 0x1000_0000, 0x1008_0000, 0x1010_0000, 0x8_0000, 16384)
XIAO = FlashLayout("XIAO", 0xADA52840, 0x27000, 0x37000, 0x38000, 0x1_0000, 4096)


def record(magic: bytes, content: bytes) -> bytes:
    content += bytes(-len(content) % 4)
    covered = struct.pack("<II", _VERSION, len(content)) + content
    return magic + struct.pack("<I", zlib.crc32(covered)) + covered


def settings_part(settings: BoardSettings) -> bytes:
    return record(b"PNDS", settings.packed())


def model_part(model: Model, microphone: MicrophoneConfig, layout: FlashLayout) -> bytes:
    head = struct.pack(
        "<3I4H", configure(model).id, microphone.rate, microphone.chunk, *microphone.resampler[1:]
    )
    part = record(b"PNDI", head + microphone.resampler.taps_q14.tobytes()) + pack_model(model)
    if len(part) > layout.model_slot_bytes or arena_words(model) > layout.arena_words:
        raise PondearError(
            f"The {layout.board}'s firmware has {layout.model_slot_bytes:,} bytes of flash and "
            f"{4 * layout.arena_words:,} of RAM for a model and its resampler. This one needs {len(part):,} and "
            f"{4 * arena_words(model):,}. The resampler is smallest when the microphone's rate is a multiple of "
            "the model's."
        )
    return part
