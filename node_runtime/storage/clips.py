"""Keeps the few best clips of each species each night on the node's own card. Nothing here reaches an uplink."""

import logging
import os
import re
import time
import zlib
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from pondear.node_runtime.clip_tag import (
    CLIPS_MARKER,
    LEAD_SECONDS,
    TAIL_SECONDS,
    ClipTag,
    clip_bytes,
    folder_name,
)
from pondear.node_runtime.clock import Clock
from pondear.node_runtime.files import replacing
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.sources.blocks import Block
from pondear.node_runtime.wire.sender import DetectedEvent

FOLDER = "clips"  # in the state folder
CLIPS_PER_NIGHT = 3  # of one species
_APART_S = 60  # false labels come in bursts, so a minute gives one clip
_THINNED_TO = 0.9  # of the limit, so that the folder is not read for every new clip
_SPARE_MB = 50  # left free on the card, besides room for a full queue
NAME = re.compile(
    r"(?P<confidence>\d\.\d\d)_(?P<node>.+)_(?P<time>\d{8}T\d{6})(?P<clock>Z|_clock-unset)\.wav"
)
_STAMP = "%Y%m%dT%H%M%S"
log = logging.getLogger("pondear")


class _KeptClip(NamedTuple):
    confidence: float
    time: float
    path: str
    size: int


def _night(moment: float) -> date:
    """Returns the evening's date of a night, which runs from noon to noon in the Pi's time zone."""
    return (datetime.fromtimestamp(moment) - timedelta(hours=12)).date()


def _clips_in(folder: Path) -> list[_KeptClip]:
    """Lists only the clips that a node has written, so that nothing else is ever deleted."""
    clips = []
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") and NAME.search(entry.name):  # cut off by a power cut
                Path(entry.path).unlink()
            elif named := NAME.fullmatch(entry.name):
                with suppress(ValueError):
                    moment = datetime.fromisoformat(f"{named['time']}Z").timestamp()
                    confidence = float(named["confidence"])
                    clips.append(_KeptClip(confidence, moment, entry.path, entry.stat().st_size))
    return clips


class ClipKeeper:
    """Cuts and keeps clips. Give it each block before the core, then each detection. A bad card only costs clips."""

    def __init__(self, settings: NodeSettings, clock: Clock) -> None:
        self._folder, self._node, self._clock = settings.state_folder() / FOLDER, settings.node_name(), clock
        self._limit, self._reserve = settings.clips_mb * 1e6, (settings.queue_mb + _SPARE_MB) * 1e6
        self._audio, self._end = bytearray(), 0  # the latest samples, and the position at which they end
        self._night: date | None = None
        self._tonight: dict[str, list[_KeptClip]] = {}
        self._size = 0  # of all clips, in bytes
        self._quiet_until = 0.0

    def hear(self, block: Block, model: Model) -> None:
        front_end = model.require_front_end()
        held_s = LEAD_SECONDS + front_end.longest_s + front_end.hangover_s + TAIL_SECONDS
        del self._audio[: -2 * round(held_s * front_end.rate) if block.follows_on else None]
        self._audio += block.samples
        self._end = block.position + len(block.samples) // 2

    def offer(self, event: DetectedEvent, model: Model) -> None:
        try:
            self._consider(event, model.labels[event.label])
        except OSError as error:
            self._night = None  # the folder is read afresh
            self._warn(f"No clip can be kept in {self._folder} ({error.strerror}).")

    def _consider(self, event: DetectedEvent, label: str) -> None:
        moment = int(self._clock.wall() - (self._clock.now() - event.start) / self._clock.rate)
        confidence, kept = round(event.confidence, 2), self._kept(label, _night(moment))
        rivals = [clip for clip in kept if abs(clip.time - moment) < _APART_S]
        if not rivals and len(kept) >= CLIPS_PER_NIGHT:
            rivals = [min(kept)]
        if any(rival.confidence >= confidence for rival in rivals):
            return
        content = self._cut(event, moment)
        if not self._make_room(len(content)):
            return
        suffix = "Z" if self._clock.synchronised() else "_clock-unset"
        name = f"{confidence:.2f}_{self._node}_{datetime.fromtimestamp(moment, UTC):{_STAMP}}{suffix}.wav"
        with replacing(self._folder / folder_name(label) / name) as partial:
            partial.write_bytes(content)
        self._size += len(content)
        for rival in rivals:
            with suppress(FileNotFoundError):  # thinned out, or collected
                Path(rival.path).unlink()
                self._size -= rival.size
        self._tonight.pop(label, None)

    def _kept(self, label: str, night: date) -> list[_KeptClip]:
        if night != self._night:
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / CLIPS_MARKER).touch()
            self._night, self._tonight, self._size = night, {}, self._thin(self._limit)
        if label not in self._tonight:
            clips = _clips_in(self._folder / folder_name(label))
            self._tonight[label] = [clip for clip in clips if _night(clip.time) == night]
        return self._tonight[label]

    def _cut(self, event: DetectedEvent, moment: float) -> bytes:
        """Cuts an event's WAV. A node's clips of one night share a source, so training keeps them in one fold."""
        rate, held_from = self._clock.rate, self._end - len(self._audio) // 2
        first = max(event.start - round(LEAD_SECONDS * rate), held_from)
        last = event.end + round(TAIL_SECONDS * rate)
        source = f"{zlib.crc32(self._node.encode()):08x}{_night(moment).toordinal():08x}"
        tag = ClipTag(source, max(event.start - first, 0) / rate, (event.end - first) / rate, self._node)
        return clip_bytes(bytes(self._audio[2 * (first - held_from) : 2 * (last - held_from)]), rate, tag)

    def _make_room(self, size: int) -> bool:
        """Thins the clips to fit a new one, and returns whether it fits. It leaves the room that the queue may need."""
        disk = os.statvfs(self._folder)
        allowed = min(self._limit, self._size + disk.f_bavail * disk.f_frsize - self._reserve)
        if size > allowed:
            self._warn("No clip can be kept: the card is nearly full, or clips_mb is less than one clip.")
            return False
        if self._size + size > allowed:
            self._size = self._thin(_THINNED_TO * allowed - size)
            self._tonight.clear()
        return True

    def _thin(self, most: float) -> int:
        """Deletes clips down to `most` bytes, worst rank and then oldest first. Returns the bytes left."""
        nights: dict[tuple[str, date], list[_KeptClip]] = defaultdict(list)
        for folder in self._folder.iterdir():
            for clip in _clips_in(folder):
                nights[folder.name, _night(clip.time)].append(clip)
        ranked = [
            (-rank, clip.time, clip)
            for clips in nights.values()
            for rank, clip in enumerate(sorted(clips, reverse=True))
        ]
        size = sum(clip.size for *_, clip in ranked)
        for *_, clip in sorted(ranked):
            if size <= most:
                break
            Path(clip.path).unlink(missing_ok=True)
            size -= clip.size
        return size

    def _warn(self, message: str) -> None:
        """Warns once a day at most, since the journal is on the card too."""
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + 86_400
            log.warning(f"{message} The node goes on listening.")
