"""`pondear simulate`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from pondear.firmware_sim.boards import BATTERY_MAH, BLOCK_SAMPLES, BOARDS


def command(
    model: Annotated[str, typer.Argument(help="A model file or a shipped model.")],
    audio: Annotated[
        Path | None, typer.Argument(help="A recording.", show_default="a built-in test sound")
    ] = None,
    chip: Annotated[
        str | None,
        typer.Option(help="cortex-m4, cortex-m0plus or rv32.", show_default="the board's, or cortex-m4"),
    ] = None,
    board: Annotated[
        str | None, typer.Option(help=f"Estimate battery life on one of {', '.join(BOARDS)}.")
    ] = None,
    battery_mah: Annotated[float, typer.Option(help="The battery's usable capacity.")] = BATTERY_MAH,
    block: Annotated[
        int, typer.Option(help="Samples in each of the two audio buffers. More RAM allows a slower clock.")
    ] = BLOCK_SAMPLES,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Run a model's firmware on an emulated microcontroller, and measure its cost."""
    from pondear.firmware_sim.simulate import simulate
    from pondear.firmware_sim.summary import summary

    result = simulate(model, audio, chip=chip, board=board, battery_mah=battery_mah, block=block)
    for note in result["notes"]:
        print(f"Note: {note}.", file=sys.stderr)
    print(json.dumps(result, indent=2) if as_json else summary(result))
    if not result["matches_host"]:
        sys.exit("pondear: the chip's integers differ from the host's. Please report this fault.")
