"""`pondear node`. Its options are defined in the runtime, which must also work on a Pi without Typer."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pondear.node_runtime.front_end import FrontEnd


def _decode(path: Path, front_end: "FrontEnd", channel: int | None) -> Iterator[bytes]:
    """Reads a file exactly as `classify` does."""
    from pondear.recordings import audio

    notes: list[str] = []
    for block in audio.stream(path, front_end.rate, channel=channel, notes=notes, high_hz=front_end.high_hz):
        yield block.tobytes()
    for note in notes:
        print(f"{path}: {note}", file=sys.stderr)


def main(arguments: list[str]) -> int:
    from pondear.node_runtime import command_line

    return command_line.main(arguments, _decode)


def __getattr__(name: str) -> Any:
    """Makes `command` on demand: Typer would take 13 MB of a node's 30."""
    if name != "command":
        raise AttributeError(name)
    import typer.core

    class HandOver(typer.core.TyperGroup):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            raise typer.Exit(main(args))

    return typer.Typer(cls=HandOver, help="Listen on a sensor node, and send labels to a gateway.")
