"""Stores what nodes' logs hold, and doubles nothing that is there."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pondear.database.intake import Intake
from pondear.database.models import DIGITS, add_labels, add_models, class_id, labels_of, respelt
from pondear.database.nodes import duplicates
from pondear.database.nodes.clock_errors import correct_unchecked
from pondear.database.nodes.dating import date_runs, find_anchors
from pondear.database.nodes.matching import SHORT_DIGITS
from pondear.database.nodes.owners import find_owners
from pondear.database.nodes.packets import fill_gap
from pondear.database.nodes.registry import LOG, name_of, node_at
from pondear.database.nodes.staging import FIGURES, Item, LoggedRun, Staged, rows_of, stage
from pondear.database.settings import transaction
from pondear.database.sites import id_list
from pondear.node_runtime.errors import PondearError
from pondear.recordings.labels.names import label_key


class Imported(NamedTuple):
    """What the logs held of one node."""

    node: str
    detections: int  # in the log
    new: int  # of those
    heartbeats: int  # in the log
    undated: int  # detections
    gaps_closed: int
    gaps_left: int
    dated_by_link: int  # detections for which the log has no date, but frames or packets do
    clips: int  # in the log
    from_flash: bool
    error_s: float  # a bound on the error of its times, if the log gives one
    unknown_models: list[str]  # whose labels neither the database nor the log has


def import_logs(
    db: sqlite3.Connection,
    logs: Iterable[Iterable[Item]],
    now: float,
    node: str = "",
    trust_clock: bool = False,
) -> list[Imported]:
    """Imports all the logs or, if one is refused, none. `node` names the gateway's node for a log that cannot."""
    staged = stage(db, logs)
    with transaction(db):
        intake = Intake(db)
        find_anchors(db, staged.runs)
        find_owners(db, intake, staged, node)
        results = store_runs(db, intake, staged, now, trust_clock)
        intake.save()
    return results


def store_runs(
    db: sqlite3.Connection, intake: Intake, staged: Staged, now: float, trust_clock: bool = False
) -> list[Imported]:
    """Dates and stores the staged runs under their owners, and takes out what had come of them over a link."""
    for model, labels in staged.labels.items():
        add_labels(db, model, labels)
    add_models(db, [])
    runs_of = defaultdict(list)
    for run in staged.runs:
        runs_of[run.owner].append(run)
    undated = {node: _undated(db, runs) for node, runs in runs_of.items()}
    before = {node: _holdings(db, node) for node in runs_of}
    date_runs(db, staged, trust_clock, now)
    corrected = correct_unchecked(db, intake)
    duplicates.find_carriers(db, staged)
    boots: dict[LoggedRun, int] = {}
    for node, runs in runs_of.items():
        _give_classes(db, runs, {node_at(db, address) or 0 for run in runs for address in run.carriers})
        boots |= {run: boot for run in runs if (boot := _add_run(db, node, run))}
        _note_latest(db, node, runs)
        intake.count_again(node)
    duplicates.take_out(db, intake, boots, corrected)
    return [_summary(db, node, runs, before[node], undated[node]) for node, runs in runs_of.items()]


def _one(db: sqlite3.Connection, query: str, *values: object) -> int:
    return int(db.execute(query, values).fetchone()[0] or 0)


def _undated(db: sqlite3.Connection, runs: Sequence[LoggedRun]) -> int:
    return _one(db, f"SELECT sum(count) FROM temp.calls WHERE {rows_of(runs)} AND NOT dated")


def _holdings(db: sqlite3.Connection, node: int) -> tuple[int, int]:
    """Counts a node's detections and gaps."""
    detections = _one(db, "SELECT sum(count) FROM detections WHERE node = ?", node)
    return detections, _one(db, "SELECT count(*) FROM gaps WHERE node = ?", node)


def _summary(
    db: sqlite3.Connection, node: int, runs: Sequence[LoggedRun], before: tuple[int, int], undated_before: int
) -> Imported:
    after, undated = _holdings(db, node), _undated(db, runs)
    ours = rows_of(runs)
    models = db.execute(f"SELECT DISTINCT model FROM temp.beats WHERE {ours} AND model != ''").fetchall()
    return Imported(
        node=name_of(db, node),
        detections=_one(db, f"SELECT sum(count) FROM temp.calls WHERE {ours}"),
        new=max(0, after[0] - before[0]),
        heartbeats=_one(db, f"SELECT count(*) FROM temp.beats WHERE {ours}"),
        undated=undated,
        dated_by_link=max(0, undated_before - undated),
        gaps_closed=max(0, before[1] - after[1]),
        gaps_left=after[1],
        clips=_one(db, f"SELECT count(*) FROM temp.clips WHERE {ours}"),
        from_flash=any(run.key.board for run in runs),
        error_s=max(run.error_s or 0 for run in runs),
        unknown_models=[model for (model,) in models if not labels_of(db, model)],
    )


def _note_latest(db: sqlite3.Connection, node: int, runs: Sequence[LoggedRun]) -> None:
    """Gives a node that has no link the time and the model of its last record."""
    db.execute(
        f"""UPDATE nodes SET (seen, model) = (
            SELECT time, substr(model, 1, {DIGITS}) FROM (
                SELECT time, model FROM temp.calls WHERE {rows_of(runs)}
                UNION ALL SELECT time, model FROM temp.beats WHERE {rows_of(runs)}
                UNION ALL SELECT nodes.seen, nodes.model
            ) ORDER BY time DESC LIMIT 1
        ) WHERE id = ? AND link = ?""",
        (node, LOG),
    )


def _give_classes(db: sqlite3.Connection, runs: Sequence[LoggedRun], senders: Collection[int]) -> None:
    """Fills in the class of each staged detection. `senders` are the nodes that may have sent them by air."""
    ours, kinds = rows_of(runs), {}
    for model, label in db.execute(f"SELECT DISTINCT model, label FROM temp.calls WHERE {ours}").fetchall():
        if isinstance(label, int):
            kinds[model, label] = class_id(db, model[:DIGITS], label)
        elif known := labels_of(db, model):
            kinds[model, label] = class_id(db, model[:DIGITS], _label_number(model, known[0], label))
        else:
            kinds[model, label] = _class_by_label(db, model, respelt(db, [label])[0], senders)
    db.create_function("class_of", 2, lambda model, label: kinds[model, label])
    db.execute(f"UPDATE temp.calls SET class = class_of(model, label) WHERE {ours}")


def _label_number(model: str, labels: list[str], label: str) -> int:
    keys = [label_key(name) for name in labels]
    if label_key(label) not in keys:
        raise PondearError(f"The model {model} has no label {label!r}. Give the log as the node wrote it.")
    return labels.index(label) if label in labels else keys.index(label_key(label))


def _class_by_label(db: sqlite3.Connection, model: str, label: str, senders: Collection[int]) -> int:
    """Finds or adds the class that a CSV names, of a model that the gateway does not know. Its number is below zero."""
    has_sent_short = _one(db, f"SELECT count(*) FROM boots WHERE node IN ({id_list(senders)}) AND short")
    if has_sent_short and _one(db, "SELECT count(*) FROM classes WHERE model = ?", model[:SHORT_DIGITS]):
        raise PondearError(
            f"The log cannot be compared with what came by air, since the model {model} is unknown. "
            "Name its file among the logs."
        )
    digits = model[:DIGITS]
    if known := _one(
        db, "SELECT max(id) FROM classes WHERE model = ? AND number < 0 AND label = ?", digits, label
    ):
        return known
    number = min(0, _one(db, "SELECT min(number) FROM classes WHERE model = ?", digits)) - 1
    return _one(db, "INSERT INTO classes VALUES (NULL, ?, ?, ?) RETURNING id", digits, number, label)


def _add_run(db: sqlite3.Connection, node: int, run: LoggedRun) -> int | None:
    """Stores a run's records, and returns the id of its boot if it has any.

    A record that is there keeps its time unless it had none, frames have checked the new one, or it is from a
    flash, whose later copies know more of the clock's drift.
    """
    records = f"""SELECT sequence, time FROM temp.calls WHERE run = {run.number}
        UNION ALL SELECT sequence, time FROM temp.beats WHERE run = {run.number}"""
    last, latest = db.execute(f"SELECT max(sequence), time FROM ({records})").fetchone()
    if last is None:
        return None
    boot = _one(
        db,
        """INSERT INTO boots (node, short, number, expected, latest, flash, error_s) VALUES (?1, 0, ?2, ?3, ?4, ?5, ?6)
        ON CONFLICT DO UPDATE SET latest = iif(?3 > expected, ?4, latest), expected = max(expected, ?3),
        error_s = iif(flash, coalesce(min(error_s, ?6), ?6, error_s), min(error_s, ?6)) RETURNING id""",
        *(node, run.key.boot, last + 1, latest, bool(run.key.board), run.error_s),
    )
    overrules = bool(run.anchors or run.clock_ahead_s is not None or run.key.board)
    is_better = f"excluded.dated AND ({overrules} OR NOT dated)"
    dating = f"time = iif({is_better}, excluded.time, time), dated = max(dated, excluded.dated)"
    db.execute(
        f"""INSERT INTO detections (boot, sequence, node, class, time, dated, duration, confidence, count)
        SELECT ?, sequence, ?, class, time, dated, duration, confidence, count FROM temp.calls WHERE run = ?
        ON CONFLICT DO UPDATE SET {dating}, count = excluded.count WHERE {is_better} OR count < excluded.count""",
        (boot, node, run.number),
    )
    figures = ", ".join(("time", "dated", "flags", *FIGURES))
    db.execute(
        f"""INSERT INTO heartbeats (boot, sequence, node, model, {figures})
        SELECT ?, sequence, ?, substr(model, 1, {DIGITS}), {figures} FROM temp.beats WHERE run = ?
        ON CONFLICT DO UPDATE SET {dating} WHERE {is_better}""",
        (boot, node, run.number),
    )
    _add_clips(db, node, boot, run)
    if _one(db, "SELECT count(*) FROM gaps WHERE node = ? AND boot = ?", node, boot):
        for sequence, _ in db.execute(f"{records} ORDER BY sequence"):
            fill_gap(db, node, boot, sequence)
    return boot


def _add_clips(db: sqlite3.Connection, node: int, boot: int, run: LoggedRun) -> None:
    for clip in db.execute("SELECT * FROM temp.clips WHERE run = ?", (run.number,)).fetchall():
        values = dict(clip) | {
            "node": node,
            "boot": boot,
            "label": labels_of(db, clip["model"])[0][clip["label"]],
        }
        redated = """UPDATE node_clips SET time = iif(:dated, :time, time), dated = max(dated, :dated)
            WHERE boot = :boot AND second = :second AND label = :label"""
        if db.execute(redated, values).rowcount:
            continue
        values["audio"] = run.audio[clip["sequence"]]()
        withdrawn = """UPDATE node_clips SET node = :node, boot = :boot, time = :time, dated = :dated
            WHERE boot ISNULL AND second = :second AND label = :label AND audio = :audio"""
        if not db.execute(withdrawn, values).rowcount:
            db.execute(
                """INSERT INTO node_clips (node, boot, second, time, dated, label, duration, confidence, audio)
                VALUES (:node, :boot, :second, :time, :dated, :label, :duration, :confidence, :audio)""",
                values,
            )
