"""Lines of JSON with a checksum each, and what can be saved from damaged ones."""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pondear.node_runtime.errors import PondearError

VERSION = 2
_START = re.compile(rb"[0-9a-f]{8} [\[{]")
TEXT_AT = 9  # after the checksum and a space


def encode_line(value: Any) -> bytes:
    text = json.dumps(value, separators=(",", ":")).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)


def decode_line(line: bytes, path: Path) -> Any:
    """Returns a line's value, or None if it is damaged. An object of a newer format version is refused."""
    text = line[TEXT_AT:].removesuffix(b"\n")
    if not text or line[:TEXT_AT] != b"%08x " % zlib.crc32(text):
        return None
    value = json.loads(text)
    if isinstance(value, dict) and value.pop("version") > VERSION:
        raise PondearError(f"{path} was written by a newer pondear. Upgrade, or choose another state folder.")
    return value


def intact_values(damaged: bytes, path: Path) -> Iterator[tuple[int, Any]]:
    """Finds the whole lines in damaged bytes, with their offsets, even if the line ends around them are gone."""
    text, decoder = damaged.decode("latin-1"), json.JSONDecoder()
    for start in _START.finditer(damaged):
        with suppress(ValueError, RecursionError):
            _, end = decoder.raw_decode(text, start.start() + TEXT_AT)
            if (value := decode_line(damaged[start.start() : end], path)) is not None:
                yield start.start(), value
