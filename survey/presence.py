"""The table of presences: a row for each site, night and species."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from enum import StrEnum
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

from pondear.node_runtime.model.file import BACKGROUND
from pondear.survey import rule
from pondear.survey.effort import can_hear
from pondear.survey.evidence import MINUTE_S, Evidence, evidence_at
from pondear.survey.labels import labels_of, species
from pondear.survey.nights import FIRST_NIGHT, LAST_NIGHT, night_of, zone_of
from pondear.survey.schema import HOURS, setting
from pondear.survey.totals import ALL_NODES, UNDATED
from pondear.survey.verdicts import Verdict, verdicts

LONGEST_PAUSE = 60  # nights; a longer one with no data from any site lies between seasons, and gets no rows
_UNKNOWN_EFFORT_S = 12 * 3600  # assumed of a node that sends detections and no heartbeats
_UNKNOWN_THRESHOLD, _UNKNOWN_EVENT_S = 0.75, 2.0  # assumed of a model whose file has not been given
_LISTENED_MS = " + ".join(HOURS)


class Status(StrEnum):
    PRESENT = "present"
    TO_CHECK = "to check"
    NOT_HEARD = "not heard"
    NOT_LISTENED = "not listened"


class Presence(NamedTuple):
    node: int
    site: str
    night: int
    label: str
    status: Status
    checked: bool
    detections: int
    minutes_listened: float
    calling_share: float | None  # None if nobody is known to have listened
    strength: float  # of the evidence: higher is better, and the rule says `present` above 0

    @property
    def evening(self) -> date:
        return date.fromordinal(self.night)


class _Class(NamedTuple):
    """One model's figures for one species."""

    threshold: float
    false_labels_per_hour: float
    is_measured: bool
    event_s: float


def surveyed_nights(db: sqlite3.Connection) -> list[int]:
    """From the first night with any data to the last, without the pauses between seasons."""
    query = f"""SELECT night FROM effort WHERE node = {ALL_NODES} AND {_LISTENED_MS} > 0
        UNION SELECT night FROM nights WHERE node = {ALL_NODES} AND night != {UNDATED} ORDER BY night"""
    with_data = [night for (night,) in db.execute(query)]
    nights = with_data[:1]
    for earlier, later in pairwise(with_data):
        nights += range(earlier + 1, later + 1) if later - earlier <= LONGEST_PAUSE else [later]
    return nights


def expected_species(db: sqlite3.Connection) -> list[str] | None:
    """Those to which the survey was limited, if it was."""
    expected: list[str] | None = json.loads(setting(db, "species") or "null")
    return expected


def species_list(db: sqlite3.Connection) -> list[str]:
    """The species of every model that has listened, less the unexpected, and any that a person has heard."""
    models = db.execute(f"SELECT model FROM effort WHERE node = {ALL_NODES} UNION SELECT model FROM nodes")
    names = {label for (model,) in models if model for labels in labels_of(db, model) for label in labels}
    with_totals = {
        kind for (kind,) in db.execute("SELECT DISTINCT class FROM nights WHERE node = ?", (ALL_NODES,))
    }
    names |= {name for kind, name in species(db).items() if kind in with_totals}
    names |= {label for (label,) in db.execute("SELECT DISTINCT label FROM verdicts WHERE heard = label")}
    if (expected := expected_species(db)) is not None:
        names &= set(expected)
    names |= {heard for (heard,) in db.execute("SELECT DISTINCT heard FROM verdicts WHERE heard != label")}
    return sorted(names - {BACKGROUND}, key=lambda name: (name.casefold(), name))


def presences(
    db: sqlite3.Connection,
    nodes: Iterable[int] | None = None,
    labels: Iterable[str] | None = None,
    first: int | None = None,
    last: int | None = None,
) -> Iterator[Presence]:
    """In order of site, night and species. None selects all."""
    nights = [
        night for night in surveyed_nights(db) if (first or FIRST_NIGHT) <= night <= (last or LAST_NIGHT)
    ]
    names = species_list(db)
    if labels is not None:
        wanted = set(labels)
        names = [name for name in names if name in wanted]
    if not nights or not names:
        return
    chosen, judge = None if nodes is None else set(nodes), _Judge(db, nights, names)
    for node, site, model in db.execute(
        "SELECT id, name, model FROM nodes ORDER BY name COLLATE NOCASE"
    ).fetchall():
        if chosen is None or node in chosen:
            yield from judge.site(node, site, model or "")


class _Judge:
    def __init__(self, db: sqlite3.Connection, nights: list[int], labels: list[str]) -> None:
        self._db, self._nights, self._labels, self._zone = db, nights, labels, zone_of(db)
        self._names = {kind: name for kind, name in species(db).items() if name in labels}
        self._can_hear = cache(lambda model, label: can_hear(db, model, label))
        self._class = cache(self._read_class)

    def site(self, node: int, site: str, latest_model: str) -> Iterator[Presence]:
        bounds = self._nights[0], self._nights[-1]
        evidence = evidence_at(self._db, node, self._names, *bounds)
        listening, said = self._listening(node, *bounds), self._verdicts(node)
        for night, label in product(self._nights, self._labels):
            by_model, found = listening.get(night, {}), evidence.get((night, label))
            spent = {model: each for model, each in by_model.items() if self._can_hear(model, label)}
            listened_s = sum(spent.values())
            status, strength, heard_s = _silence(listened_s), -math.inf, 0.0
            if found:
                strength, heard_s = self._weigh(found, label, spent or {latest_model: _UNKNOWN_EFFORT_S})
                status = Status.PRESENT if strength > 0 else Status.TO_CHECK
            checked = False
            if (night, label) in said:
                status, checked = _after_review(said[night, label], label, found, by_model, listened_s)
            if status == Status.NOT_HEARD:
                heard_s = 0
            share = min(heard_s / listened_s, 1) if listened_s else None
            detections = found.detections if found else 0
            yield Presence(
                node, site, night, label, status, checked, detections, listened_s / 60, share, strength
            )

    def _weigh(self, found: Evidence, label: str, spent: dict[str, float]) -> tuple[float, float]:
        """The strength of the evidence, and the seconds of calling. `spent` has the seconds under each model."""
        classes = {model: self._class(model, label) for model in spent}
        false_labels = sum(
            spent[model] / 3600 * each.false_labels_per_hour for model, each in classes.items()
        )
        main = classes[max(spent, key=spent.__getitem__)]
        exposure = rule.Exposure(sum(spent.values()) / 3600, false_labels, main.threshold, main.is_measured)
        return rule.strength(found, exposure), found.heard_s + (found.untimed + found.counted) * main.event_s

    def _listening(self, node: int, first: int, last: int) -> dict[int, dict[str, float]]:
        """The seconds by night and model."""
        found: dict[int, dict[str, float]] = defaultdict(dict)
        query = f"SELECT night, model, {_LISTENED_MS} FROM effort WHERE node = ? AND night BETWEEN ? AND ?"
        for night, model, milliseconds in self._db.execute(query, (node, first, last)):
            if milliseconds > 0:
                found[night][model] = milliseconds / 1000
        return found

    def _verdicts(self, node: int) -> dict[tuple[int, str], list[Verdict]]:
        """By night and species. One that names another species bears on both."""
        found: dict[tuple[int, str], list[Verdict]] = defaultdict(list)
        for verdict in verdicts(self._db, node):
            for label in {verdict.label, verdict.heard or verdict.label}:
                found[night_of(verdict.time, self._zone), label].append(verdict)
        return found

    def _read_class(self, model: str, label: str) -> _Class:
        query = """SELECT threshold, false_labels_per_hour, event_s FROM model_classes
            WHERE model GLOB ? || '*' AND label = ?"""
        row = self._db.execute(query, (model, label)).fetchone()
        threshold, rate, event_s = row or (_UNKNOWN_THRESHOLD, None, _UNKNOWN_EVENT_S)
        if rate is None:
            return _Class(threshold, rule.ASSUMED_FALSE_LABELS_PER_HOUR, False, event_s)
        return _Class(threshold, rate, True, event_s)


def _silence(listened_s: float) -> Status:
    return Status.NOT_HEARD if listened_s else Status.NOT_LISTENED


def _after_review(
    said: list[Verdict], label: str, found: Evidence | None, by_model: dict[str, float], listened_s: float
) -> tuple[Status, bool]:
    """A yes settles it. So does a no, until more listening brings stronger evidence that nobody has heard."""
    if any(verdict.heard == label for verdict in said):
        return Status.PRESENT, True
    has_grown = sum(by_model.values()) > max(verdict.listened_s for verdict in said) + 1
    if found and found.kept and has_grown:
        best = found.strongest()[0].time
        if all(abs(verdict.time - best) >= MINUTE_S for verdict in said):
            return Status.TO_CHECK, False
    return _silence(listened_s), True
