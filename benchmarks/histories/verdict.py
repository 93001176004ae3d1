"""Compares the gateway's database with what the nodes heard and logged."""

import math
import sqlite3
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from pi import Made, Pi
from world import World

from pondear.database.intake import recount
from pondear.database.models import labels_of
from pondear.database.nodes.dating import find_anchors, last_second
from pondear.database.nodes.logs import import_logs
from pondear.database.nodes.staging import LoggedRun, stage
from pondear.gateway.pi_logs import read
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.storage.segments import UNKNOWN_MODEL, list_segments
from pondear.node_runtime.storage.table import DatedEntry, read_log
from pondear.node_runtime.wire.packets import Count, Heartbeat, decode

Key = tuple[int, int]  # boot and sequence
_ERROR_S = 3.0


def collect(world: World, pi: Pi) -> None:
    """The device is named only where the import asks for it."""
    if list_segments(pi.card.folder):
        try:
            import_logs(world.db, read([pi.card.folder]), world.now)
        except PondearError as error:
            assert "had not answered" in str(error), error
            import_logs(world.db, read([pi.card.folder]), world.now, f"radio-{pi.modem.eui}")


def _stored(db: sqlite3.Connection, short: bool) -> list[sqlite3.Row]:
    return db.execute(
        """SELECT boots.number AS boot, sequence, nodes.name, link, time, dated, duration, label, confidence, count,
        classes.model FROM detections JOIN boots ON boots.id = detections.boot JOIN nodes ON nodes.id = boots.node
        JOIN classes ON classes.id = class WHERE short = ? AND classes.model != substr(?, 1, length(classes.model))""",
        (short, UNKNOWN_MODEL),
    ).fetchall()


def _check_records(
    db: sqlite3.Connection, made: dict[Key, Made], names: bool, believed: Container[int] = ()
) -> dict[Key, sqlite3.Row]:
    """Each record that names itself is there once, as it was heard. The times of `believed` boots may be wrong."""
    rows = _stored(db, short=False)
    found = {(row["boot"], row["sequence"]): row for row in rows}
    assert len(found) == len(rows), f"{len(rows) - len(found)} doubled"
    for key, row in found.items():
        truth, error_s = made[key], row["time"] - made[key].time
        stored = (
            row["name"] if names else truth.node,
            row["label"],
            round(255 * row["confidence"]),
            row["model"],
        )
        assert stored == (truth.node, truth.label, truth.confidence, truth.model[:8]), (stored, truth)
        excused = not row["dated"] or row["boot"] in believed
        assert abs(error_s) < _ERROR_S or excused, f"misdated by {error_s:.0f} s: {key}"
    return found


def _check_totals(db: sqlite3.Connection) -> None:
    query = "SELECT site, class, night, total FROM tallies ORDER BY 1, 2, 3"
    running = list(map(tuple, db.execute(query)))
    recount(db)
    assert running == list(map(tuple, db.execute(query))), "the running totals are not the detections'"


def _check_models(db: sqlite3.Connection, pis: Sequence[Pi]) -> None:
    for pi in pis:
        assert pi.installed == sorted(pi.installed), "an older order was taken"
        order = db.execute(
            "SELECT orders.* FROM orders JOIN nodes ON id = node WHERE name = ?", (pi.name,)
        ).fetchone()
        if pi.key is None:
            assert pi.model is pi.configured, "a node with no key took a model"
        elif order:
            assert (pi.model.id, order["state"]) == (order["model"], "installed"), tuple(order)[4:]


class _Claim(NamedTuple):
    """A LoRaWAN record says that there were this many such detections in this time."""

    end: float
    start: float
    model: str
    label: str
    detections: int


def _claim(model: str, label: str, time: float, dated: bool, duration: float | None, count: int) -> _Claim:
    return _Claim(
        time + (duration or 0) + _ERROR_S, time - _ERROR_S if dated else -math.inf, model, label, count
    )


def _unfounded(claims: Iterable[_Claim], heard: Iterable[Made]) -> int:
    """The detections that are claimed beyond those heard, if no detection may serve twice."""
    free, missing = defaultdict(list), 0
    for truth in sorted(heard, key=lambda truth: truth.time):
        free[truth.model[:5], truth.label].append(truth.time)
    for claim in sorted(claims):
        times = free[claim.model, claim.label]
        first = bisect_left(times, claim.start)
        taken = min(claim.detections, bisect_right(times, claim.end) - first)
        del times[first : first + taken]
        missing += claim.detections - taken
    return missing


def _aired(world: World) -> Iterator[_Claim]:
    for time, payload in world.aired:
        packet = decode(payload)
        for labels in labels_of(world.db, packet.model):
            for record in packet.records:
                if not isinstance(record, Heartbeat):
                    count = record.detections if isinstance(record, Count) else 1
                    yield _claim(
                        packet.model,
                        labels[record.label],
                        time - record.age,
                        packet.exact,
                        record.duration,
                        count,
                    )


def _logged(pi: Pi) -> set[Key]:
    found = (
        item for _, item in read_log(list_segments(pi.card.folder), pi.clock) if isinstance(item, DatedEntry)
    )
    return {(item.entry.run.boot, item.entry.sequence) for item in found}


def _runs(db: sqlite3.Connection, pi: Pi) -> list[LoggedRun]:
    return stage(db, read([pi.card.folder])).runs if list_segments(pi.card.folder) else []


def _never_heard(db: sqlite3.Connection, pi: Pi) -> list[int]:
    """The boots of each name in a log under which no frame dates a record. Their clock's error cannot show."""
    runs = _runs(db, pi)
    find_anchors(db, runs)
    heard = {run.key.node for run in runs if run.anchors and last_second(db, run)}
    return [run.key.boot for run in runs if run.key.node not in heard]


def _by_air(db: sqlite3.Connection) -> list[_Claim]:
    fields = "model", "label", "time", "dated", "duration", "count"
    return [_claim(*(row[name] for name in fields)) for row in _stored(db, short=True)]


def _doubled(db: sqlite3.Connection, made: dict[Key, Made], excused: Container[int]) -> int:
    """Which of a log's undated detections came by air cannot be known, so only their number must be right."""
    imported = {
        (row["boot"], row["sequence"]): row for row in _stored(db, short=False) if row["boot"] not in excused
    }
    placed = {key for key, row in imported.items() if row["dated"]}
    unplaced = [
        _claim(made[key].model[:5], made[key].label, math.inf, False, 0, 1)
        for key in imported.keys() - placed
    ]
    return _unfounded(_by_air(db) + unplaced, (truth for key, truth in made.items() if key not in placed))


def _judge_lorawan(world: World, pis: Sequence[Pi], made: dict[Key, Made], owed: set[Key]) -> Counter[str]:
    """A file whose records were on the air may have made room, so only what is still logged is owed."""
    db, aired = world.db, list(_aired(world))
    assert not (twice := _unfounded(aired, made.values())), f"{twice} were sent twice, or misdated"
    assert not (doubled := _doubled(db, made, world.of_no_device)), (
        f"{doubled} doubled by frames that came after an import"
    )
    believed = {boot for pi in pis if pi.rtc_error_s for boot in _never_heard(db, pi)}
    has_clocks = pis[0].rtc_error_s is not None  # with none, the manual asks for the original's log first
    for pi in world.rng.sample(pis, len(pis)) if has_clocks else pis:
        collect(world, pi)
    found, by_air = _check_records(db, made, False, believed), _stored(db, short=True)
    assert not (doubled := _doubled(db, made, world.of_no_device)), f"{doubled} doubled by the import"
    stored = Counter(row["label"] for row in found.values())
    for claim in _by_air(db):
        stored[claim.label] += claim.detections
    logged = Counter(made[key].label for key in owed & set().union(*map(_logged, pis)))
    assert not logged - stored, f"{logged - stored} lost"
    undated = sum(row["count"] for row in (*found.values(), *by_air) if not row["dated"])
    return Counter(aired=sum(claim.detections for claim in aired), stored=stored.total(), undated=undated)


def _judge_two_way(world: World, pis: Sequence[Pi], made: dict[Key, Made], owed: set[Key]) -> Counter[str]:
    """A node with no link owes its records only after the import."""
    db = world.db
    lost = owed - _check_records(db, made, names=True).keys()
    assert pis[0].kind == "none" or not lost, f"{len(lost)} lost: {sorted(lost)[:3]}"
    _check_models(db, pis)
    for pi in pis:
        collect(world, pi)
    found = _check_records(db, made, names=True)
    assert not owed - found.keys(), f"{len(owed - found.keys())} are in no log"
    undated = sum(not row["dated"] for row in found.values())
    return Counter(stored=len(found), undated=undated, models=sum(len(pi.installed) for pi in pis))


def judge(world: World, pis: Sequence[Pi], owed: set[Key]) -> Counter[str]:
    made = {key: truth for pi in pis for key, truth in pi.made.items()}
    _check_totals(world.db)
    tally = (_judge_lorawan if pis[0].kind == "lorawan" else _judge_two_way)(world, pis, made, owed)
    _check_totals(world.db)
    return Counter(heard=len(made)) + tally
