"""Hands the log in a microcontroller's CURRENT.UF2 to the database, for `survey` and `gateway import` alike."""

import hashlib
import math
import sqlite3
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from pondear.database.nodes.clocks import NOTED_ERROR_S
from pondear.database.nodes.flash_copies import FlashCopy, add_copies, set_copies, stored_copies
from pondear.database.nodes.logs import Imported
from pondear.database.nodes.staging import (
    Described,
    Item,
    Labels,
    Logged,
    LoggedAudio,
    LoggedBeat,
    LoggedCall,
    RunKey,
)
from pondear.node_runtime.clip_tag import ClipTag, clip_bytes
from pondear.node_runtime.errors import PondearError, Reporter
from pondear.node_runtime.outputs import file_digest
from pondear.node_runtime.storage.segments import SentFrame
from pondear.recordings.flash_log.clips import LoggedClip
from pondear.recordings.flash_log.reader import FlashLog, FlashRun, read_flash_log

SUFFIX = ".uf2"


def read(path: Path, report: Reporter) -> FlashLog:
    log = read_flash_log(path)
    for note in log.notes:
        report(f"{path}: {note}")
    return log


def items(log: FlashLog) -> Iterator[Item]:
    """Yields all that a log holds. A run whose clock was never set has no certain time."""
    for run in log.runs:
        key = RunKey(log.name, run.boot, log.board)
        if run.model:
            yield Labels(run.model, run.labels)
        errors = [run.clock.error_s(beat.time) or 0 for beat in run.heartbeats]
        yield Described(key, run.dev_eui or "", error_s=max(errors, default=None))
        yield from (Described(key, frame=SentFrame(*frame)) for frame in run.frames)
        for sequence, second, record in _records(log, run):
            moment = run.clock.unix(second)
            yield Logged(key, sequence, run.model, second, moment or 0, moment is not None, record)


def _records(
    log: FlashLog, run: FlashRun
) -> Iterator[tuple[int, float, LoggedCall | LoggedBeat | LoggedAudio]]:
    """Yields each record of a run, after its sequence number and its second."""
    for call in run.detections:
        yield call.sequence, call.time, LoggedCall(call.label, call.duration, call.confidence)
    for count in run.counts:
        yield count.sequence, count.time, LoggedCall(count.label, count.duration, None, count.detections)
    for beat, following in zip(run.heartbeats, run.heartbeats[1:] + run.heartbeats[-1:], strict=True):
        floor = None if beat.floor_db is None else -abs(beat.floor_db)
        interval_s = round(following.duration)
        figures = floor, beat.clipped, 0, beat.dropped_s, 0, 0, interval_s, beat.battery_mv, beat.listened_s
        yield beat.sequence, beat.time, LoggedBeat(int(beat.flags), figures)
    for clip in run.clips:
        if clip.label < len(run.labels):
            audio = LoggedAudio(clip.label, clip.duration, clip.confidence, partial(_wav, log.board, clip))
            yield round(1000 * clip.time) << 8 | clip.label, clip.time, audio


def _wav(board: str, clip: LoggedClip) -> bytes:
    """Makes a logged clip's WAV file. Its tag makes all of a board's clips one group in training."""
    source = hashlib.sha256(board.encode()).hexdigest()[:16]
    return clip_bytes(clip.samples().tobytes(), clip.rate, ClipTag(source, 0, clip.duration))


def remarks(result: Imported) -> Iterator[str]:
    """Yields what the user should know of the times in an imported flash log."""
    if result.dated_by_link:
        yield f"{result.node}: what it sent to the gateway has dated {result.dated_by_link:,} detections all the same."
    if result.undated:
        yield f"{result.node}: its clock was not set, so {result.undated:,} detections belong to no night."
    if result.error_s == math.inf:
        yield f"{result.node}: its clock was not set, so its times are estimated from that of its export."
    elif result.error_s > NOTED_ERROR_S:
        minutes = math.ceil(result.error_s / 60)
        yield f"{result.node}: its clock ran unchecked for long, so its times may be up to {minutes} minutes out."


def add(db: sqlite3.Connection, files: Sequence[tuple[Path, str]], report: Reporter) -> int:
    """Takes in the copies that a survey has found, each with its site's folder. Returns how many were new.

    A bad one is named and passed over. One that is merely absent stays, and one that has moved takes its runs along.
    """
    stored = stored_copies(db)
    known = {copy.digest: copy for copy in stored}
    found, logs = [], []
    for path, folder in files:
        try:
            digest = file_digest(path)
            if digest not in known:
                logs.append(log := read(path, report))
                boots = [run.boot for run in log.runs]
                known[digest] = FlashCopy(digest, path, folder, log.board, log.name, boots)
            found.append(known[digest]._replace(path=path.resolve(), folder=folder))
        except (PondearError, OSError) as error:
            report(str(error))
    seen = {copy.digest for copy in found}
    copies = [copy for copy in stored if copy.digest not in seen] + found
    if sorted(copies) != sorted(stored):
        for result in add_copies(db, copies, map(items, logs), time.time()):
            for remark in remarks(result):
                report(remark)
    return len(logs)


def forget(db: sqlite3.Connection, paths: Sequence[Path]) -> int:
    """Withdraws the copies at or below these paths or in folders of these names, and returns how many.

    Their runs go too, unless another copy has them. It needs a transaction.
    """
    stored = stored_copies(db)
    kept = [
        copy
        for copy in stored
        if not any(copy.path.is_relative_to(path.resolve()) or copy.folder == str(path) for path in paths)
    ]
    if len(kept) < len(stored):
        set_copies(db, kept)
    return len(stored) - len(kept)
