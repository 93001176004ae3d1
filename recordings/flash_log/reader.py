"""Gathers a log's records and clips into the node's runs, and dates them."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError
from pondear.recordings.flash_log import uf2
from pondear.recordings.flash_log.clips import LoggedClip, slots
from pondear.recordings.flash_log.clock import BY_EXPORT, ClockSetting, RunClock
from pondear.recordings.flash_log.records import (
    CLIPS_ADDRESS,
    END_ADDRESS,
    LOG_ADDRESS,
    RUN,
    TICK_S,
    DamagedWord,
    FlashRecord,
    Kind,
    is_newer,
    pages,
    records,
)

_CERTAIN = _NO_AUDIO = 255
_UPLINKS = {1: "serial", 2: "lorawan"}
_SOURCES = {1: "network", 2: "chime", 3: BY_EXPORT}


class LoggedDetection(NamedTuple):
    sequence: int
    time: float
    duration: float
    label: int
    confidence: float


class LoggedCount(NamedTuple):
    sequence: int
    time: float  # at which its first detection began
    duration: float  # until its last began
    label: int
    detections: int
    confidence: float  # the highest


class LoggedHeartbeat(NamedTuple):
    sequence: int
    time: float
    duration: float  # since the heartbeat before
    listened_s: int  # in that time
    flags: int
    floor_db: int | None
    battery_mv: int | None
    clipped: int  # this and the next are rounded down to a power of two
    dropped_s: int


@dataclass
class FlashRun:
    """One start of the node. Its records' times are in seconds since then."""

    boot: int
    first_boot: int  # of the runs that share its clock, which outlasts a watchdog's reset
    began_s: float  # on that clock
    exported: int  # Unix time at which its settings were written
    board: str
    name: str
    model: str
    radio_boot: int
    uplink: str
    dev_eui: str | None = None
    labels: list[str] = field(default_factory=list)
    seconds: float = 0.0
    clock: RunClock = field(default_factory=RunClock)
    detections: list[LoggedDetection] = field(default_factory=list)
    counts: list[LoggedCount] = field(default_factory=list)
    heartbeats: list[LoggedHeartbeat] = field(default_factory=list)
    clips: list[LoggedClip] = field(default_factory=list)
    frames: list[tuple[int, float]] = field(default_factory=list)  # a payload's CRC-32, and its time


class FlashLog(NamedTuple):
    board: str  # the chip's serial number
    name: str
    runs: list[FlashRun]  # the oldest first
    notes: list[str]  # for the user


def _new_run(record: FlashRecord) -> FlashRun:
    boot, first_boot, board, model, exported, began, _, name = RUN.unpack(record.body)
    return FlashRun(
        boot,
        first_boot,
        began * TICK_S,
        exported,
        board=board[::-1].hex(),
        name=name.rstrip(b"\0").decode("ascii", "replace"),
        model=(model[3::-1] + model[:3:-1]).hex() if any(model) else "",
        radio_boot=record.tail & 255,
        uplink=_UPLINKS.get(record.tail >> 8, "none"),
    )


def _heartbeat(record: FlashRecord, word: int, time: float, since: float) -> LoggedHeartbeat:
    floor_db = word >> 17 & 255
    return LoggedHeartbeat(
        record.sequence,
        time,
        duration=max(time - since, 0),
        listened_s=word & 0x1FFFF,
        flags=word >> 25,
        floor_db=None if floor_db == _NO_AUDIO else floor_db,
        battery_mv=20 * (record.tail & 255) or None,
        clipped=1 << (record.tail >> 8 & 15) >> 1,
        dropped_s=1 << (record.tail >> 12) >> 1,
    )


def _add(run: FlashRun, record: FlashRecord) -> None:
    time, word = record.ticks * TICK_S - run.began_s, int.from_bytes(record.body, "little")
    label, confidence = record.tail & 255, (record.tail >> 8) / _CERTAIN
    run.seconds = max(run.seconds, time)
    match record.kind:
        case Kind.DETECTION:
            duration = record.small * TICK_S
            run.detections.append(LoggedDetection(record.sequence, time, duration, label, confidence))
        case Kind.COUNT:
            duration, count = 2.0 * (word >> 16), word & 0xFFFF
            run.counts.append(LoggedCount(record.sequence, time, duration, label, count, confidence))
        case Kind.HEARTBEAT:
            since = run.heartbeats[-1].time if run.heartbeats else 0
            run.heartbeats.append(_heartbeat(record, word, time, since))
        case Kind.CLOCK if record.tail in _SOURCES:
            run.clock.settings.append(ClockSetting(time, word, _SOURCES[record.tail]))
        case Kind.MODEM:
            run.dev_eui = record.body.hex().upper()
        case Kind.FRAME:
            run.frames.append((word, time))


def _read_runs(log: bytes, notes: list[str]) -> dict[int, FlashRun]:
    runs: dict[int, FlashRun] = {}
    labels: dict[str, dict[int, str]] = defaultdict(dict)
    damaged = [-2]
    for record in records(log):
        if isinstance(record, DamagedWord):
            damaged.append(record.sequence)
        elif record.kind == Kind.LABEL:
            text = record.body[4:].rstrip(b"\0").decode("utf-8", "replace")
            labels[record.body[3::-1].hex()][record.tail] = text
        elif record.kind == Kind.RUN:
            runs.setdefault(record.boot, _new_run(record))
        elif record.boot in runs:
            _add(runs[record.boot], record)
    for run in runs.values():
        known = labels[run.model[:8]]
        heard = [each.label for each in run.detections] + [each.label for each in run.counts]
        classes = 1 + max([*known, *heard], default=-1)
        run.labels = [known.get(label, f"class {label}") for label in range(classes)]
    if places := sum(later - earlier > 1 for earlier, later in pairwise(damaged)):
        notes.append(
            f"The log is damaged in {places} place(s), as a power cut leaves it. Only the records there are lost."
        )
    return runs


def _add_clips(runs: dict[int, FlashRun], flash: bytes, notes: list[str]) -> None:
    lost = 0
    for slot in slots(flash):
        if slot and (run := runs.get(slot.boot)) and slot.label < len(run.labels):
            time = max(slot.ticks * TICK_S - run.began_s, 0)
            run.clips.append(LoggedClip(time, slot.label, slot.confidence / _CERTAIN, slot.codes))
            run.clips.sort(key=lambda clip: clip.time)
        else:
            lost += 1
    if lost:
        notes.append(f"{lost} clip(s) are damaged, and are left out.")


def _share_settings(runs: list[FlashRun], notes: list[str]) -> None:
    """Gives each of the runs on one clock all of its settings. Where they disagree, the last one holds."""
    settings = [
        each._replace(second=each.second + run.began_s) for run in runs for each in run.clock.settings
    ]
    if runs[0].uplink != "none" or any(each.source != BY_EXPORT for each in settings):
        settings = [each for each in settings if each.source != BY_EXPORT]  # a link or a chime knows better
    kept = settings[-1:]
    for setting in reversed(settings[:-1]):
        if setting.agrees_with(kept[0]):
            kept.insert(0, setting)
    if len(kept) < len(settings):
        notes.append(
            "The node was given times that disagree by more than its clock can drift. The last one is used, "
            f"which was {_minute(kept[-1].unix)}."
        )
    for run in runs:
        run.clock.settings = [each._replace(second=each.second - run.began_s) for each in kept]


def _minute(unix: float) -> str:
    return f"{datetime.fromtimestamp(unix, UTC):%Y-%m-%d %H:%M} UTC"


def _note_undated(runs: list[FlashRun], notes: list[str]) -> None:
    """Names the runs with no date. Each began after its export, and after the run before had ended."""
    ended, earliest = 0.0, []
    for run in runs:
        if (start := run.clock.unix(0)) is None:
            start = max(ended, run.exported)
            if run.detections or run.counts:
                earliest.append(start)
        ended = start + run.seconds
    if earliest:
        notes.append(
            f"{len(earliest)} run(s) have no date, since the node heard no chime and no network. The first began on "
            f"or after {_minute(earliest[0])}. Play clock.html to the node when you set it out."
        )


def read_flash_log(path: Path | str) -> FlashLog:
    """Reads a CURRENT.UF2. Damaged records are left out, and counted in the notes."""
    blocks = uf2.read(Path(path))
    log, notes = uf2.image(blocks, LOG_ADDRESS, CLIPS_ADDRESS), list[str]()
    if is_newer(log):
        raise PondearError(f"{path} holds the log of a newer pondear. Upgrade pondear to read it.")
    by_boot = _read_runs(log, notes)
    if not (runs := list(by_boot.values())):
        raise PondearError(
            f"{path} holds no log. Give the CURRENT.UF2 of a node that has run: press its reset button twice, and "
            "copy that file from the drive that appears."
        )
    held = sum(len(data) for at, data in blocks.items() if LOG_ADDRESS <= at < END_ADDRESS)
    if held < END_ADDRESS - LOG_ADDRESS:
        notes.append(
            "A part of the node's flash is missing from the file, so records or clips may be. Copy it again. If it "
            "is still under 1.9 MB, update the node's bootloader."
        )
    if pages(log).stop == len(log):
        notes.append(
            "The node's log is full or nearly so. Once this file is safe, copy erase-log.uf2 to the node."
        )
    _add_clips(by_boot, uf2.image(blocks, CLIPS_ADDRESS, END_ADDRESS), notes)
    for first_boot in dict.fromkeys(run.first_boot for run in runs):
        _share_settings([run for run in runs if run.first_boot == first_boot], notes)
    _note_undated(runs, notes)
    newest = runs[-1]
    return FlashLog(newest.board, newest.name or f"xiao-{newest.board[-6:]}", runs, notes)
