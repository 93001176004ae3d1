"""Files and standard input. They are read with back-pressure, so none of their audio is dropped."""

import logging
import math
import os
import select
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.front_end import FrontEnd, missing_band
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.sources.blocks import PATIENCE_S, WAITING, Block, BlockStream
from pondear.node_runtime.sources.input_stage import BlockLevel, Format, InputStage, measure
from pondear.node_runtime.sources.wav import open_wav
from pondear.node_runtime.wire.packets import Flag

# Gives any audio file's seconds, and one channel of it as int16 for a front end. A Pi has none.
FileReader = Callable[[Path, FrontEnd, int | None], tuple[float, Iterable[bytes]]]
_Pieces = Iterator[tuple[bytes, BlockLevel] | Flag]

_GATHER_S = 0.2  # a live pipe is left to fill for this long, since waking costs more than analysing
log = logging.getLogger("pondear")


class RecordedSource(NamedTuple):
    blocks: BlockStream
    lead_s: float | None  # how far it will have run ahead of real time at its end; None for a pipe


def warn_of_missing_band(rate: int, front_end: FrontEnd) -> None:
    if note := missing_band(rate, front_end.high_hz):
        log.warning(f"The source: {note}.")


def measured(blocks: Iterable[bytes], rate: int) -> _Pieces:
    """Cuts mono int16 into pieces of up to a second, each with its level."""
    for block in blocks:
        for at in range(0, len(block), 2 * rate):
            piece = block[at : at + 2 * rate]
            yield piece, measure(piece, Format("S16_LE", rate, 1))


def _from_pipe(pipe: int, rate: int) -> _Pieces:
    odd, heard = b"", time.monotonic()
    while True:
        if not select.select([pipe], [], [], 0.5)[0]:
            yield Flag.STALLED if time.monotonic() - heard > PATIENCE_S else WAITING
            continue
        if not (data := os.read(pipe, 2 * rate)):
            return
        data, heard = odd + data, time.monotonic()
        odd = data[len(data) & ~1 :]
        yield from measured([data[: len(data) & ~1]], rate)
        if len(data) < 2 * rate * _GATHER_S and not select.select([pipe], [], [], 0.002)[0]:
            time.sleep(min(_GATHER_S, 16384 / rate))  # a pipe holds twice this many samples


def _from_file(
    settings: NodeSettings, front_end: FrontEnd, decoder: FileReader | None
) -> tuple[float, _Pieces]:
    path, rate = Path(settings.source), front_end.rate
    if not path.is_file():
        raise PondearError(f"There is no audio file {path}. Give a file, an ALSA device, or - for a pipe.")
    wav = open_wav(path)
    if wav and not wav.frames:
        raise PondearError(f"{path} holds no samples. Choose another file.")
    if wav and wav.format == ("S16_LE", rate, 1) and settings.gain is None and (settings.channel or 1) == 1:
        return wav.seconds, measured(wav.blocks(rate), rate)
    if decoder and settings.gain is None:
        seconds, blocks = decoder(path, front_end, settings.channel)
        return seconds, measured(blocks, rate)
    if not wav:
        raise PondearError(
            f"{path} is not an uncompressed WAV file, which is all that the input stage reads. "
            "Convert it, or use `pondear node` on a workstation, without a gain."
        )
    stage = InputStage(wav.format, rate, settings.channel, settings.gain)
    warn_of_missing_band(wav.format.rate, front_end)
    return wav.seconds, map(stage.convert, wav.blocks(wav.format.rate // 4))


def played(pieces: _Pieces, rate: int, speed: float | None) -> BlockStream:
    """Makes pieces into blocks, and holds them back to `speed` times real time if that is given."""
    position, began = 0, time.monotonic()
    for piece in pieces:
        if isinstance(piece, Flag):
            yield piece
            continue
        block = Block(piece[0], position, piece[1])
        position += len(block.samples) // 2
        while speed and (early := began + position / rate / speed - time.monotonic()) > 0:
            time.sleep(min(early, 0.5))
            yield WAITING
        yield block


def open_recorded(settings: NodeSettings, front_end: FrontEnd, decoder: FileReader | None) -> RecordedSource:
    seconds: float | None
    if settings.source == "-":
        status = os.fstat(0)
        seconds = status.st_size / 2 / front_end.rate if stat.S_ISREG(status.st_mode) else None
        pieces = _from_pipe(0, front_end.rate)
    else:
        seconds, pieces = _from_file(settings, front_end, decoder)
    lead_s = seconds and seconds * max(0.0, 1 - 1 / (settings.speed or math.inf))
    return RecordedSource(played(pieces, front_end.rate, settings.speed), lead_s)
