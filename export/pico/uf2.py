"""UF2 files for the RP2040's boot ROM, which writes them to the flash when they are dropped on its drive."""

import struct
from collections.abc import Mapping

_BLOCK = struct.Struct("<8I476sI")
_START_MAGIC, _END_MAGIC = (0x0A324655, 0x9E5D5157), 0x0AB16F30
_HAS_FAMILY, _RP2040 = 0x2000, 0xE48BFF56
_PAGE_BYTES, _SECTOR_BYTES = 256, 4096


def encode(parts: Mapping[int, bytes]) -> bytes:
    """`parts` gives the bytes for addresses that each begin a sector.

    Each is padded to whole sectors, or the ROM would write those that follow wrongly (erratum RP2040-E14).
    """
    pages = []
    for address, data in sorted(parts.items()):
        padded = data + b"\xff" * (-len(data) % _SECTOR_BYTES)
        pages += [(address + at, padded[at : at + _PAGE_BYTES]) for at in range(0, len(padded), _PAGE_BYTES)]
    return b"".join(
        _BLOCK.pack(
            *_START_MAGIC, _HAS_FAMILY, address, _PAGE_BYTES, number, len(pages), _RP2040, page, _END_MAGIC
        )
        for number, (address, page) in enumerate(pages)
    )
