"""The `arduino` target: a library for the Arduino IDE and PlatformIO, with an example sketch."""

import re
import textwrap
from importlib import metadata
from pathlib import Path

from pondear.export.c_source import write_sources
from pondear.export.templating import TEMPLATES
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.node_runtime.outputs import Outputs
from pondear.node_runtime.sources.input_stage import design_filter, rate_ratio

SKETCH = "examples/Listen/Listen.ino"
USUAL_RATE = 16000  # the one rate that every board's PDM microphone offers
MAX_RATIO = 8  # of the microphone's rate to the model's: the filter's length and RAM grow with it


def _microphone(front_end: FrontEnd, rate: int | None) -> dict[str, object]:
    """The microphone's rate, and the filter from it to the model's."""
    low, high = 2 * front_end.high_hz, MAX_RATIO * front_end.rate
    if rate is None:
        rate = USUAL_RATE if low <= USUAL_RATE else front_end.rate
    if not low <= rate <= high:
        raise PondearError(
            f"This model listens up to {front_end.high_hz} Hz, so it takes a microphone rate from {low} "
            f"to {high}, not {rate}. Choose another, or train with a --rate that suits the microphone."
        )
    ratio = rate_ratio(rate, front_end.rate)
    taps = design_filter(ratio)
    return {
        "MICROPHONE": rate,
        "INPUTS": ratio.inputs,
        "OUTPUTS": ratio.outputs,
        "LENGTH": len(taps) // ratio.outputs,
        "TAPS": "\n    ".join(textwrap.wrap(", ".join(map(str, taps)), 106)),
    }


def write(model: Model, output: Path, *, microphone_rate: int | None = None, overwrite: bool = False) -> None:
    values = _microphone(model.require_front_end(), microphone_rate)
    values |= {"MODEL": model.id, "VERSION": metadata.version("pondear")}
    with Outputs("export", overwrite=overwrite).folder(output, editable=[SKETCH]) as draft:
        # Below src/, which is on every sketch's include path: the core's headers have common names.
        write_sources(model, draft / "src" / "pondear")
        for template in (TEMPLATES / "arduino").rglob("*.*"):
            file = draft / template.relative_to(TEMPLATES / "arduino")
            file.parent.mkdir(parents=True, exist_ok=True)
            text = re.sub(
                "@([A-Z]+)@", lambda name: str(values[name[1]]), template.read_text(encoding="utf-8")
            )
            file.write_text(text, encoding="utf-8")
