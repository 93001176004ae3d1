"""Holds the logs in temporary tables, so that memory stays flat and a bad file changes nothing."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from pondear.gateway.logs.reading import FIGURES, Call, Device, Item, Labels, Logged, Newest, Source
from pondear.node_runtime.storage.segments import UNKNOWN_DEVICE, SentFrame

_FIRST_BEAT_S = 10
_USUAL_INTERVAL_S = 600
_COMMON = "run INTEGER, sequence INTEGER, model TEXT, second REAL, time REAL, dated INTEGER"
_TABLES = {
    "calls": "label, duration REAL, confidence REAL, class INTEGER",
    "beats": f"flags, {', '.join(FIGURES)}",
}


@dataclass
class Run:
    """One start of a node. Its rows in `temp.calls` and `temp.beats` have its `number`."""

    number: int
    source: Source
    frames: set[SentFrame] = field(default_factory=set)
    device: str = ""  # on LoRaWAN its DevEUI, or UNKNOWN_DEVICE
    is_newest: bool = False  # of its log


@dataclass
class Staged:
    runs: list[Run]
    labels: dict[str, Sequence[str]]  # of the models that a state folder described


def rows_of(runs: Iterable[Run]) -> str:
    """As a condition in SQL."""
    return f"run IN ({', '.join(str(run.number) for run in runs)})"


def stage(db: sqlite3.Connection, items: Iterable[Item]) -> Staged:
    """Of a record that is given twice, the copy with a certain time counts."""
    for table, columns in _TABLES.items():
        db.execute(f"DROP TABLE IF EXISTS temp.{table}")
        db.execute(
            f"CREATE TEMP TABLE {table} ({_COMMON}, {columns}, PRIMARY KEY (run, sequence)) WITHOUT ROWID"
        )
    runs: dict[Source, Run] = {}
    labels: dict[str, Sequence[str]] = {}
    db.execute("BEGIN")  # it locks only the temporary tables
    with db:
        for item in items:
            if isinstance(item, Labels):
                labels[item.model] = item.labels
                continue
            if item[0] not in runs:
                runs[item[0]] = Run(len(runs), item[0])
            run = runs[item[0]]
            if isinstance(item, Logged):
                _insert(db, run, item)
            elif isinstance(item, Device):
                run.device = item.eui if item.eui != UNKNOWN_DEVICE else run.device or item.eui
            elif isinstance(item, Newest):
                run.is_newest = True
            else:
                run.frames.add(item[1])
        for run in runs.values():
            _complete_beats(db, run)
    return Staged(list(runs.values()), labels)


def _insert(db: sqlite3.Connection, run: Run, logged: Logged) -> None:
    record = logged.record
    table, fields = (
        ("calls", (*record, None)) if isinstance(record, Call) else ("beats", (record.flags, *record.figures))
    )
    values = run.number, logged.sequence, logged.model, logged.second, logged.time, logged.certain, *fields
    db.execute(
        f"""INSERT INTO temp.{table} VALUES ({", ".join("?" * len(values))})
        ON CONFLICT DO UPDATE SET time = excluded.time, dated = 1 WHERE excluded.dated""",
        values,
    )


def _complete_beats(db: sqlite3.Connection, run: Run) -> None:
    """The CSV of 0.1.0 has neither a heartbeat's second nor its interval, so they are worked out from the times."""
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
