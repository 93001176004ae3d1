"""`pondear export`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from pondear.node_runtime.errors import PondearError


class Target(StrEnum):
    rpi = "rpi"
    c = "c"
    arduino = "arduino"
    tflite = "tflite"
    onnx = "onnx"


def command(
    target: Annotated[Target, typer.Option(case_sensitive=False, help="What to write.")],
    model: Annotated[
        str | None,
        typer.Argument(help="A model file or a shipped model.", show_default="the only one in this folder"),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="Where to write.", show_default="MODEL-TARGET"),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="USER@PI", help="Also copy the rpi bundle there and install it, over ssh."),
    ] = None,
) -> None:
    """Write a model as a Raspberry Pi bundle, C, an Arduino library, TFLite or ONNX."""
    from pondear.export.targets import export

    if host is not None and target != Target.rpi:
        raise PondearError("--host installs on a Raspberry Pi. Use it with --target rpi.")
    path = export(model, target.value, output)
    print(path)
    if host is not None:
        from pondear.export.remote import install

        install(path, host)
    elif target == Target.rpi:
        print("Copy this folder to the Pi, and run there: sudo sh install.sh", file=sys.stderr)
