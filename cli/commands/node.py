"""`pondear node`. Its options are defined in the runtime, which must also work on a Pi without Typer."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pondear.node_runtime.model.front_end import FrontEnd


def _decode(path: Path, front_end: "FrontEnd", channel: int | None) -> tuple[float, Iterator[bytes]]:
    """Reads a file exactly as `classify` does."""
    from pondear.recordings.audio import reader

    def blocks() -> Iterator[bytes]:
        notes: list[str] = []
        samples = reader.stream(path, front_end.rate, channel=channel, notes=notes, high_hz=front_end.high_hz)
        yield from (block.tobytes() for block in samples)
        for note in notes:
            print(f"{path}: {note}", file=sys.stderr)

    return reader.probe(path).seconds, blocks()


def main(arguments: list[str]) -> int:
    from pondear.node_runtime.daemon import command_line

    return command_line.main(arguments, _decode)


def command() -> None:
    """Listen on a sensor node, and send labels to a gateway."""
    sys.exit(main([]))  # this only lists it in `pondear --help`: a command line goes straight to `main`
