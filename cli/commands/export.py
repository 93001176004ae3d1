"""`pondear export`"""

from typing import Annotated, Literal, get_args

from pondear.commands import say
from pondear.commands.options import Overwrite, argument, option, output_option

Target = Literal["rpi", "gateway", "xiao", "pico", "arduino", "c", "tflite", "onnx"]


def command(
    model: Annotated[
        str | None,
        argument("[MODEL]", "A model file or a shipped model (default: the only one in this folder)."),
    ] = None,
    *,
    target: Annotated[
        Target, option("NAME", f"What to write: {', '.join(get_args(Target))}.", case_sensitive=False)
    ],
    output: Annotated[str | None, output_option("PATH", "Where to write (default: MODEL-TARGET).")] = None,
    host: Annotated[str | None, option("USER@PI", "Also install a Pi's bundle there, over ssh.")] = None,
    config: Annotated[
        str | None, option("FILE", "A microcontroller's settings (default: the output's node.conf).")
    ] = None,
    microphone_rate: Annotated[
        int | None,
        option(
            "HZ",
            "The microphone's sample rate (default: the model's; for arduino, 16000 if that holds the band).",
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model as a Raspberry Pi bundle, XIAO or Pico firmware, an Arduino library, C, TFLite or ONNX."""
    from pondear.export.targets import export

    written = export(
        model, target, output, host=host, config=config, microphone_rate=microphone_rate, overwrite=overwrite
    )
    print(written)
    if target in ("rpi", "gateway") and host is None:
        say("Copy this folder to the Pi, and run there: sudo sh install.sh")
