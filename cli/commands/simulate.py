"""`pondear simulate`"""

import json
import sys
from pathlib import Path
from typing import Annotated

from pondear.commands import say
from pondear.commands.options import AsJson, ModelName, argument, option
from pondear.firmware_sim.boards import BATTERY_MAH, BLOCK_SAMPLES, BOARDS, XIAO


def command(
    model: ModelName,
    audio: Annotated[
        Path | None, argument("[AUDIO]", "A recording to play to it (default: a test sound).")
    ] = None,
    chip: Annotated[
        str | None, option("NAME", "cortex-m4, cortex-m0plus or rv32 (the board's, or cortex-m4).")
    ] = None,
    board: Annotated[str | None, option("NAME", f"Estimate a season on {XIAO}, {', '.join(BOARDS)}.")] = None,
    hours: Annotated[
        str | None,
        option("HOURS", 'When to listen, such as "19:00 to 02:00" or "sunset to sunrise" (default: always).'),
    ] = None,
    duty: Annotated[str | None, option("1/10", "Listen for only a minute in ten of those hours.")] = None,
    region: Annotated[str | None, option("NAME", "The LoRaWAN region (default: EU868).")] = None,
    sf: Annotated[int | None, option("N", "LoRaWAN's spreading factor, from 7 to 12 (9).")] = None,
    microphone_rate: Annotated[
        int | None, option("HZ", "The microphone's sample rate (default: as for export).")
    ] = None,
    battery_mah: Annotated[float, option("MAH", "The battery's usable capacity.")] = BATTERY_MAH,
    block: Annotated[
        int, option("N", "Samples in each audio buffer. More take more RAM, and allow a slower clock.")
    ] = BLOCK_SAMPLES,
    config: Annotated[str | None, option("FILE", "A XIAO's node.conf, whose season to estimate.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run a model's firmware on an emulated microcontroller, and measure its cost."""
    from pondear.firmware_sim.simulate import simulate
    from pondear.firmware_sim.summary import summary

    result = simulate(
        model,
        audio,
        chip=chip,
        board=board,
        hours=hours,
        duty=duty,
        region=region,
        sf=sf,
        microphone_rate=microphone_rate,
        battery_mah=battery_mah,
        block=block,
        config=config,
    )
    for note in result["notes"]:
        say(f"Note: {note}.")
    print(json.dumps(result, indent=2) if as_json else summary(result))
    if not result["matches_host"]:
        sys.exit("pondear: the chip's integers differ from the host's. Please report this fault.")
