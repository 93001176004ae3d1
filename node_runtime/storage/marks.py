"""The mark of what has been sent. Two files hold it, and are rewritten in place, one after the other.

So it outlasts damage to either file and a power cut between them, and can be saved on a full disk.
The copy with the higher `saves` counts. On LoRaWAN both are on the card before a frame goes to the modem.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pondear.node_runtime.storage.lines import VERSION, decode_line, encode_line
from pondear.node_runtime.storage.segments import sync_folder

FILES = ("sent-copy", "sent")  # in the order of writing; format 1 had only the second
_RESERVED_BYTES = 1 << 15  # for notes, which grow


class Mark(NamedTuple):
    run: int  # with `sequence`, the first record that is not yet sent
    sequence: int
    notes: dict[str, Any]  # the uplink's own state
    owner: Sequence[str] | None = None  # the name and the board of the node that sent; None in format 1
    kept: Sequence[Sequence[int]] = ()  # the keys of segments before the mark that may never have been sent
    saves: int = 0


def read_mark(folder: Path) -> Mark | None:
    """Reads the newer of the intact copies, if there is one."""
    found = []
    for path in (folder / name for name in FILES):
        with suppress(OSError), path.open("rb") as file:
            if stored := decode_line(file.readline(), path):
                found.append(Mark(**stored))
    return max(found, key=lambda mark: mark.saves, default=None)


def write_mark(folder: Path, mark: Mark) -> None:
    """Writes both copies through to the disk, or raises OSError."""
    line = encode_line({"version": VERSION, **mark._asdict()})
    for name in FILES:
        with os.fdopen(os.open(folder / name, os.O_RDWR | os.O_CREAT, 0o666), "rb+") as file:
            size = os.fstat(file.fileno()).st_size
            file.write(line)
            file.flush()
            if mark.notes and size < _RESERVED_BYTES:
                with suppress(OSError):
                    os.write(file.fileno(), b"\n" * (_RESERVED_BYTES - len(line)))
            os.fsync(file.fileno())
        if not size:
            sync_folder(folder)
