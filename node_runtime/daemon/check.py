"""Tries each part of a node once, and says what is wrong and how to fix it."""

import math
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from pondear.node_runtime.clock import Clock
from pondear.node_runtime.daemon.node import node_model
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.health import Monitor, find_battery, read_battery_mv
from pondear.node_runtime.link.radio import MODEM_BAUDS
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.front_end import FrontEnd, missing_band
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.sources import alsa
from pondear.node_runtime.sources.blocks import Block
from pondear.node_runtime.sources.input_stage import InputStage
from pondear.node_runtime.sources.microphone import silence
from pondear.node_runtime.sources.recorded import FileReader, open_recorded
from pondear.node_runtime.storage.outbox import new_boot_id
from pondear.node_runtime.storage.store import check_folder
from pondear.node_runtime.uplinks.choice import choose_uplink
from pondear.node_runtime.wire.keys import SHARED, read_node_key
from pondear.node_runtime.wire.packets import Flag
from pondear.node_runtime.wire.sender import Sender

_LISTEN_S = 3
_MOST_CLIPPED = 0.001


class PartCheck(NamedTuple):
    part: str
    passed: bool
    text: str


class _Trial:
    def __init__(self, settings: NodeSettings, decoder: FileReader | None) -> None:
        self._settings, self._decoder = settings, decoder
        self._model: Model | None = None
        self._front_end = FrontEnd()  # lets the other parts be tried without a model
        self._clock = Clock(self._front_end.rate, settings.clock == "trusted")
        self._blocks: list[Block] = []

    def model(self) -> str:
        self._model = model = node_model(self._settings)
        self._front_end = model.require_front_end()
        Stream(model)
        return f"{model.id}, with {len(model.labels)} classes at {self._front_end.rate} Hz"

    def source(self) -> str:
        if self._settings.source == "-":
            return "standard input, which is not tried"
        heard = self._capture() if alsa.is_device(self._settings.source) else self._read()
        levels = [block.level for block in self._blocks]
        count = sum(len(block.samples) // 2 for block in self._blocks)
        if sum(level.clipped for level in levels) > _MOST_CLIPPED * count:
            raise PondearError(f"{heard} clips. Lower the gain, here or in alsamixer.")
        floor = statistics.median(level.rms_db for level in levels if not level.silent)
        text = f"{heard}; level {floor:.0f} dBFS, peak {max(level.peak_db for level in levels):.0f} dBFS"
        if self._model:
            stream, began = Stream(self._model), time.process_time()
            for block in self._blocks:
                stream.push(block.samples)
            share = (time.process_time() - began) * self._front_end.rate / max(count, 1)
            text += f"; analysis took {share:.2%} of a core"
        return text

    def _capture(self) -> str:
        settings, front_end = self._settings, self._front_end
        device = alsa.find_device(settings.source)
        with closing(alsa.Capture(device, alsa.choose_format(device, settings, front_end.rate))) as capture:
            pieces = [capture.read() for _ in range(math.ceil(_LISTEN_S / alsa.BLOCK_S))]
        stage = InputStage(capture.format, front_end.rate, settings.channel, settings.gain)
        self._blocks = [Block(samples, 0, level) for samples, level in map(stage.convert, pieces)]
        if all(block.level.silent for block in self._blocks):
            raise silence(device)
        if missing_band(capture.format.rate, front_end.high_hz):
            raise PondearError(
                f"{device} gives {capture.format.rate} Hz, but the model listens up to "
                f"{front_end.high_hz} Hz. Use a microphone that gives {2 * front_end.high_hz} Hz or more."
            )
        return f"{device} ({capture.format}; channel {stage.channel}, gain {stage.gain_db:.0f} dB)"

    def _read(self) -> str:
        with closing(open_recorded(self._settings, self._front_end, self._decoder).blocks) as source:
            sound = (item for item in source if isinstance(item, Block) and not item.level.silent)
            self._blocks = list(islice(sound, _LISTEN_S))
        if not self._blocks:
            raise PondearError(f"{self._settings.source} holds no sound. Choose another file or channel.")
        return self._settings.source

    def clock(self) -> str:
        hours = self._settings.listening_hours()
        now = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"
        if self._clock.synchronised():
            return (
                f"{now}, {'within' if hours.include(self._clock.wall()) else 'outside'} the listening hours"
            )
        if hours.around_the_clock:
            return f"{now}, not synchronised; the gateway will date the detections"
        if self._settings.uplink.strip().lower().startswith(tuple(MODEM_BAUDS)):
            return f"{now}, not synchronised; the node will ask the LoRaWAN network for the time"
        raise PondearError(
            f"The clock says {now} but is not synchronised, so the node will listen around the clock. "
            "Connect it to a network, or fit a clock with a battery and set clock = trusted."
        )

    def queue(self) -> str:
        if not self._settings.keeps_state():
            return "none, since detections are only printed"
        folder = self._settings.state_folder()
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        try:
            with tempfile.TemporaryFile(dir=nearest) as file:
                file.write(b"\n")
        except OSError as error:
            raise PondearError(
                f"{folder} cannot be written ({error.strerror}). Run as the node's user, or choose another."
            ) from None
        check_folder(folder)
        free_mb = shutil.disk_usage(nearest).free // 10**6
        return f"{folder}, limited to {self._settings.queue_mb:g} MB, with {free_mb} MB free"

    def uplink(self) -> str:
        name = self._settings.node_name()
        if not (uplink := choose_uplink(self._settings.uplink, name)):
            return "standard output"
        flags = Flag(0) if self._blocks or self._settings.source == "-" else Flag.NO_MICROPHONE
        monitor = Monitor(self._front_end.rate, self._settings.heartbeat)
        for block in self._blocks:
            monitor.hear(block)
        # No detection of this audio is sent, so it is no effort.
        health = monitor.beat(0, flags, 0, 0, self._battery_mv())._replace(listened_s=0)
        sender = Sender(self._model.id if self._model else "0", self._front_end.rate, new_boot_id())
        text = f"node {name}: {uplink.check(sender, health)}"
        if not uplink.takes_models:
            return text
        if not self._settings.update_key:
            return f"{text}; it has no update key, so it takes no models"
        if read_node_key(self._settings.update_key).kind == SHARED:
            return f"{text}; its update key is a shared one of 0.2.0, which installing a new bundle replaces"
        return f"{text}; it takes models"

    def _battery_mv(self) -> int | None:
        return read_battery_mv(self._settings.battery or find_battery())

    def power(self) -> str:
        if not (millivolts := self._battery_mv()):
            raise PondearError(
                f"{self._settings.battery} gives no voltage. Name a file that holds a number of volts, "
                "millivolts or microvolts."
            )
        return f"the battery gives {millivolts / 1000:.2f} V"


def check(settings: NodeSettings, decoder: FileReader | None = None) -> Iterator[PartCheck]:
    """Tries each part in turn. It goes on after a failure, so that one run shows every fault."""
    trial = _Trial(settings, decoder)
    parts: list[Callable[[], str]] = [trial.model, trial.source, trial.clock, trial.queue, trial.uplink]
    if settings.battery:
        parts.insert(-1, trial.power)
    for part in parts:
        try:
            yield PartCheck(part.__name__, True, part())
        except (PondearError, OSError) as error:
            yield PartCheck(part.__name__, False, str(error))
