"""What a log's reader hands over, and the temporary tables that hold it.

The tables keep memory use flat, and ensure that a bad file changes nothing.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from pondear.database.sites import id_list
from pondear.node_runtime.storage.segments import UNKNOWN_DEVICE, SentFrame
from pondear.node_runtime.wire.packets import Heartbeat

FIGURES = Heartbeat._fields[2:]  # all but its age and its flags
_FIRST_BEAT_S = 10
_USUAL_INTERVAL_S = 600
_COMMON = "run INTEGER, sequence INTEGER, model TEXT, second REAL, time REAL, dated INTEGER"
TABLES = {
    "temp.calls": "label, duration REAL, confidence REAL, count INTEGER, class INTEGER",
    "temp.beats": f"flags, {', '.join(FIGURES)}",
    "temp.clips": "label, duration REAL, confidence REAL",
}


class RunKey(NamedTuple):
    """Names one start of a node."""

    node: str
    boot: int
    board: str = ""  # a microcontroller's serial number; its flash and its packets number records apart


class LoggedCall(NamedTuple):
    label: int | str  # a CSV has only the name
    duration: float
    confidence: float | None  # None for a count
    detections: int = 1


class LoggedBeat(NamedTuple):
    flags: int
    figures: tuple[int | None, ...]  # as FIGURES names them


class LoggedAudio(NamedTuple):
    label: int
    duration: float
    confidence: float
    wav: Callable[[], bytes]  # is called only if the clip is new


class Logged(NamedTuple):
    key: RunKey
    sequence: int
    model: str
    second: float | None  # since the node started; the heartbeats of 0.1.0's CSV have none
    time: float
    certain: bool
    record: LoggedCall | LoggedBeat | LoggedAudio


class Described(NamedTuple):
    """Anything else that a log says of a run."""

    key: RunKey
    device: str = ""  # on LoRaWAN its DevEUI, or UNKNOWN_DEVICE
    frame: SentFrame | None = None
    error_s: float | None = None  # a bound on the error of its certain times


class Labels(NamedTuple):
    model: str
    labels: Sequence[str]


Item = Logged | Described | Labels


class Anchor(NamedTuple):
    """A frame that a log lists and the gateway received."""

    second: float  # of the run
    began: float  # the Unix time at which the run must then have begun
    node: int


@dataclass(eq=False)
class LoggedRun:
    """One start of a node. Its rows in the temporary tables have its `number`.

    The log gives the fields up to `audio`. The steps of an import find the others, in their order.
    """

    number: int
    key: RunKey
    frames: set[SentFrame] = field(default_factory=set)
    devices: list[str] = field(default_factory=list)  # the DevEUIs of its modems, in order
    awaits_modem: bool = False  # for some of it, no modem had yet answered
    error_s: float | None = None
    audio: dict[int, Callable[[], bytes]] = field(default_factory=dict)  # of its clips, by sequence number
    anchors: list[Anchor] = field(default_factory=list)
    owner: int = 0  # the id of its node
    clock_ahead_s: float | None = None  # where its own frames, or other runs', show it
    carriers: dict[str, float] = field(default_factory=dict)  # the modems that may send it, and since when


@dataclass
class Staged:
    logs: list[list[LoggedRun]]  # the runs of each, in order
    labels: dict[str, Sequence[str]]  # of the models that they describe

    @property
    def runs(self) -> list[LoggedRun]:
        return list(dict.fromkeys(run for log in self.logs for run in log))

    def runs_by_name(self) -> Iterator[tuple[list[LoggedRun], bool]]:
        """Yields the runs of each log under each of its names, and whether the log ends with that name."""
        for log in self.logs:
            for name in dict.fromkeys(run.key.node for run in log):
                yield [run for run in log if run.key.node == name], name in (log[-1].key.node, "")


def rows_of(runs: Iterable[LoggedRun]) -> str:
    """Returns the SQL condition that selects these runs' rows."""
    return f"run IN ({id_list(run.number for run in runs)})"


def stage(db: sqlite3.Connection, logs: Iterable[Iterable[Item]]) -> Staged:
    """Reads logs into the temporary tables. Of a record that is given twice, the copy with a certain time counts."""
    for table, columns in TABLES.items():
        db.execute(f"DROP TABLE IF EXISTS {table}")
        db.execute(f"CREATE TABLE {table} ({_COMMON}, {columns}, PRIMARY KEY (run, sequence)) WITHOUT ROWID")
    runs: dict[RunKey, LoggedRun] = {}
    staged = Staged([], {})
    db.execute("BEGIN")  # it locks only the temporary tables
    with db:
        for log in logs:
            own: dict[RunKey, LoggedRun] = {}
            for item in log:
                if isinstance(item, Labels):
                    staged.labels[item.model] = item.labels
                    continue
                if item.key not in own:
                    own[item.key] = runs.setdefault(item.key, LoggedRun(len(runs), item.key))
                if isinstance(item, Logged):
                    _insert(db, own[item.key], item)
                else:
                    _describe(own[item.key], item)
            staged.logs.append(list(own.values()))
        for run in runs.values():
            _complete_beats(db, run)
    return staged


def _describe(run: LoggedRun, described: Described) -> None:
    if described.device == UNKNOWN_DEVICE:
        run.awaits_modem = True
    elif described.device and described.device not in run.devices:
        run.devices.append(described.device)
    if described.frame:
        run.frames.add(described.frame)
    run.error_s = described.error_s or run.error_s


def _insert(db: sqlite3.Connection, run: LoggedRun, logged: Logged) -> None:
    record = logged.record
    fields: tuple[object, ...]
    if isinstance(record, LoggedCall):
        table, fields = "temp.calls", (*record, None)
    elif isinstance(record, LoggedBeat):
        table, fields = "temp.beats", (record.flags, *record.figures)
    else:
        table, fields = "temp.clips", record[:3]
        run.audio[logged.sequence] = record.wav
    values = run.number, logged.sequence, logged.model, logged.second, logged.time, logged.certain, *fields
    db.execute(
        f"""INSERT INTO {table} VALUES ({", ".join("?" * len(values))})
        ON CONFLICT DO UPDATE SET time = excluded.time, dated = 1 WHERE excluded.dated""",
        values,
    )


def _complete_beats(db: sqlite3.Connection, run: LoggedRun) -> None:
    """Works out each heartbeat's second and interval from the times, for the CSV of 0.1.0, which has neither."""
    db.execute(
        f"""UPDATE temp.beats SET second = time - (
            SELECT coalesce((SELECT max(time - second) FROM temp.calls WHERE run = ?1), min(time) - {_FIRST_BEAT_S})
            FROM temp.beats WHERE run = ?1
        ) WHERE run = ?1 AND second IS NULL""",
        (run.number,),
    )
    query = "SELECT second FROM temp.beats WHERE run = ? AND interval_s IS NULL ORDER BY second"
    seconds = [second for (second,) in db.execute(query, (run.number,))]
    spacings = sorted(later - earlier for earlier, later in pairwise(seconds))
    zeros = ", ".join(
        f"{name} = coalesce({name}, 0)" for name in ("clipped", "lag_ms", "dropped_s", "queued", "lost")
    )
    db.execute(
        f"UPDATE temp.beats SET interval_s = coalesce(interval_s, ?), {zeros} WHERE run = ?",
        (round(spacings[len(spacings) // 2]) if spacings else _USUAL_INTERVAL_S, run.number),
    )
