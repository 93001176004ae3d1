"""`pondear node`. Its options are defined in the runtime, which must also work on a Pi without Typer."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperGroup


def _decode(path: Path, rate: int, channel: int | None) -> Iterator[bytes]:
    """Reads a file exactly as `classify` does."""
    from pondear.recordings import audio

    notes: list[str] = []
    yield from (block.tobytes() for block in audio.stream(path, rate, channel=channel, notes=notes))
    for note in notes:
        print(f"{path}: {note}", file=sys.stderr)


class _HandOver(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        from pondear.node_runtime.command_line import main

        raise typer.Exit(main(args, _decode))


command = typer.Typer(cls=_HandOver, help="Listen on a sensor node, and send labels to a gateway.")
