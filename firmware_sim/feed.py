"""The audio that the emulated chip gets, and what the host makes of the same."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from pondear.export.board import BoardSettings, MicrophoneConfig
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.binding import Event, Stream
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.node_runtime.sources.input_stage import Format, InputStage

MAX_SECONDS = 3600
_I2S_SHIFT = 12  # puts a recording as far below an I2S word's full scale as the default gain lifts it


class Wiring(NamedTuple):
    """How a board's export takes its audio."""

    microphone: MicrophoneConfig
    sample_bytes: int
    settings: BoardSettings


def read_audio(audio: Any, front_end: FrontEnd, rate: int, notes: list[str]) -> Iterable[Any]:
    """Returns pieces of int16 at `rate`, from a file, from samples at the model's rate, or from the built-in sound."""
    pieces = filter(len, _pieces(audio, front_end, rate, notes))
    if (first := next(pieces, None)) is None:
        raise PondearError("The audio is empty. Give a recording, or none for the built-in test sound.")
    return chain([first], pieces)


def _pieces(audio: Any, front_end: FrontEnd, rate: int, notes: list[str]) -> Iterable[Any]:
    if isinstance(audio, str | Path):
        from pondear.recordings.audio.reader import probe, stream

        if (probe(Path(audio)).seconds or 0) > MAX_SECONDS:
            raise PondearError(
                f"{audio} is longer than the hour that can be simulated. Cut a typical part from it."
            )
        return stream(Path(audio), rate, notes=notes, high_hz=front_end.high_hz)
    import numpy as np

    if audio is None:
        from pondear.firmware_sim.sound import built_in_sound

        notes.append("the audio is the built-in synthetic test sound")
        audio = built_in_sound(front_end)
    Stream(front_end).push(audio[:0])  # refuses what is not mono int16
    samples = np.frombuffer(memoryview(audio).tobytes(), np.int16)
    if rate == front_end.rate:
        return [samples]
    import soxr

    return [soxr.resample(samples, front_end.rate, rate)]


def feed(
    pieces: Iterable[Any], wiring: Wiring | None, host: Stream, rate: int, heard: list[Event]
) -> Iterator[bytes]:
    """Yields the microphone's bytes, and adds the events that the host finds in them, at its `rate`, to `heard`."""
    wide = wiring is not None and wiring.sample_bytes == 4
    stage = None
    if wiring and (wide or wiring.microphone.rate != rate):
        format = Format("S32_LE" if wide else "S16_LE", wiring.microphone.rate, 1)
        stage = InputStage(format, rate, gain_db=wiring.settings.gain_db(wiring.sample_bytes), for_chip=True)
    for piece in pieces:
        data = (piece.astype("<i4") << _I2S_SHIFT if wide else piece).tobytes()
        heard += host.push(stage.convert(data)[0] if stage else data)
        yield data
    heard += host.flush()
