"""The table of presences: a row for each site, night and species."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from enum import StrEnum
from functools import cache, partial
from itertools import pairwise, product
from typing import NamedTuple

from pondear.database import models
from pondear.database.models import ClassFigures
from pondear.database.nights import FIRST_NIGHT, LAST_NIGHT, night_of
from pondear.database.sites import Site, latest_node_model
from pondear.database.sites import sites as all_sites
from pondear.database.totals.evidence import MINUTE_S, Evidence, Minute
from pondear.database.totals.reading import effort_by_model, evidence_at, nights_with_data
from pondear.database.verdicts import dated_at
from pondear.survey import rule
from pondear.survey.findings import JudgedClip, judged_clips
from pondear.survey.history import NEARBY_NIGHTS, VerdictHistory
from pondear.survey.species import in_order, left_out_species, species_list

CLIPS_OFFERED = 3  # clips that a person is offered
LONGEST_PAUSE = 60  # nights; a longer one with no data from any site lies between seasons, and gets no rows
_UNKNOWN_EFFORT_S = 12 * 3600  # assumed of a node that sends detections and no heartbeats
_UNKNOWN_CLASS = ClassFigures(0.75, None, 2.0)  # assumed of a model whose file has not been given


class Status(StrEnum):
    PRESENT = "present"
    TO_CHECK = "to check"
    NOT_HEARD = "not heard"
    NOT_LISTENED = "not listened"
    LEFT_OUT = "left out"  # by the list of species that are expected


class Presence(NamedTuple):
    site_id: int
    site: str
    night: int
    label: str
    status: Status
    checked: bool  # a person has settled it
    detections: int
    minutes_listened: float
    calling_share: float | None  # None if nobody is known to have listened, or only a person heard it
    strength: float  # of the evidence: higher is better, and the rule says `present` above 0

    @property
    def evening(self) -> date:
        return date.fromordinal(self.night)

    @property
    def confirmed(self) -> bool:
        return self.checked and self.status == Status.PRESENT

    @property
    def rejected(self) -> bool:
        return self.checked and self.status != Status.PRESENT


def surveyed_nights(db: sqlite3.Connection) -> list[int]:
    """Lists the nights from the first with any data to the last, without the pauses between seasons."""
    with_data = nights_with_data(db)
    nights = with_data[:1]
    for earlier, later in pairwise(with_data):
        nights += range(earlier + 1, later + 1) if later - earlier <= LONGEST_PAUSE else [later]
    return nights


def presences(
    db: sqlite3.Connection,
    sites: Iterable[int] | None = None,
    labels: Iterable[str] | None = None,
    first: int = FIRST_NIGHT,
    last: int = LAST_NIGHT,
    sparse: bool = False,
) -> Iterator[Presence]:
    """Yields the rows in order of site, night and species. None selects all, but the species that are left out.

    With `sparse`, it yields only those that have a detection or a verdict.
    """
    nights = [night for night in surveyed_nights(db) if first <= night <= last]
    names, left_out = species_list(db), set(left_out_species(db))
    if labels is not None:
        names = in_order(set(labels) & {*names, *left_out})
    keys = None if sites is None else set(sites)
    chosen = [site for site in all_sites(db) if keys is None or site.id in keys]
    if nights and names:
        table = _Table(db, chosen, nights, names, left_out)
        for site in chosen:
            yield from table.rows(site, sparse)


class _Table:
    def __init__(
        self,
        db: sqlite3.Connection,
        sites: list[Site],
        nights: list[int],
        labels: list[str],
        left_out: set[str],
    ) -> None:
        self._db, self._nights, self._labels, self._left_out = db, nights, labels, left_out
        self._classes = {kind: name for kind, name in models.class_labels(db).items() if name in labels}
        self._can_hear = cache(partial(models.can_hear, db))
        self._figures = cache(lambda model, label: models.class_figures(db, model, label) or _UNKNOWN_CLASS)
        self._verdicts = defaultdict(list)
        for verdict in dated_at(db, (site.id for site in sites)):
            self._verdicts[verdict.site].append(verdict)

    def rows(self, site: Site, sparse: bool) -> Iterator[Presence]:
        judged: dict[int, list[JudgedClip]] = defaultdict(list)
        for clip in judged_clips(self._verdicts[site.id]):
            judged[night_of(clip.time, site.zone)].append(clip)
        first, last = self._nights[0], self._nights[-1]
        near = [night for night in judged if first - NEARBY_NIGHTS <= night <= last + NEARBY_NIGHTS]
        bounds = min([first, *near]), max([last, *near])
        evidence = evidence_at(self._db, site.id, self._classes, *bounds)
        listening = effort_by_model(self._db, site.id, *bounds)
        unknown_effort = {latest_node_model(self._db, site.id): float(_UNKNOWN_EFFORT_S)}

        def spent_on(night: int, label: str) -> dict[str, float]:
            by_model = listening.get(night, {})
            return {model: seconds for model, seconds in by_model.items() if self._can_hear(model, label)}

        def weighed(night: int, label: str) -> tuple[Evidence | None, rule.Exposure | None, float]:
            if found := evidence.get((night, label)):
                return found, *self._exposure(label, spent_on(night, label) or unknown_effort)
            return None, None, 0

        reviewed: dict[tuple[int, str], tuple[Status, bool]] = {}
        histories: dict[str, VerdictHistory] = defaultdict(VerdictHistory)
        for night, label in product(near, self._labels):
            found, exposure, _ = weighed(night, label)
            listened_s = sum(listening.get(night, {}).values())
            if outcome := _after_review(judged[night], label, found, exposure, listened_s):
                reviewed[night, label] = outcome
            if outcome == (Status.PRESENT, True):
                histories[label].confirm(night)
            elif outcome == (Status.NOT_HEARD, True) and found and exposure:
                histories[label].reject(night, found, exposure)

        cells: Iterable[tuple[int, str]] = product(self._nights, self._labels)
        if sparse:
            named = {
                (night, label) for night in near for clip in judged[night] for label in clip.finding.named
            }
            wanted = evidence.keys() | named
            cells = filter(wanted.__contains__, cells)
        for night, label in cells:
            listened_s = sum(spent_on(night, label).values())
            status, strength, heard_s = Status.NOT_HEARD, -math.inf, 0.0
            found, exposure, event_s = weighed(night, label)
            if found and exposure:
                strength, is_dismissed = histories[label].weigh(night, found, exposure)
                heard_s = found.heard_s + (found.untimed + found.counted) * event_s
                if not is_dismissed:
                    status = Status.PRESENT if strength > 0 else Status.TO_CHECK
            status, checked = reviewed.get((night, label), (status, False))
            if status == Status.NOT_HEARD and not listened_s:
                status = Status.NOT_LISTENED
            if label in self._left_out and not (checked and status == Status.PRESENT):
                status, checked = Status.LEFT_OUT, False
            if status == Status.NOT_HEARD:
                heard_s = 0
            is_measured = listened_s and status != Status.LEFT_OUT and (found or status != Status.PRESENT)
            share = min(heard_s / listened_s, 1) if is_measured else None
            figures = found.detections if found else 0, listened_s / 60, share, strength
            yield Presence(site.id, site.name, night, label, status, checked, *figures)

    def _exposure(self, label: str, spent: dict[str, float]) -> tuple[rule.Exposure, float]:
        """Returns what evidence is weighed against, and an event's length. `spent` has each model's seconds."""
        false_labels = 0.0
        for model, seconds in spent.items():
            rate = self._figures(model, label).false_labels_per_hour
            false_labels += seconds / 3600 * (rule.ASSUMED_FALSE_LABELS_PER_HOUR if rate is None else rate)
        main = self._figures(max(spent, key=spent.__getitem__), label)
        hours, is_measured = sum(spent.values()) / 3600, main.false_labels_per_hour is not None
        return rule.Exposure(hours, false_labels, main.threshold, is_measured), main.event_s


def _after_review(
    clips: list[JudgedClip],
    label: str,
    found: Evidence | None,
    exposure: rule.Exposure | None,
    listened_s: float,
) -> tuple[Status, bool] | None:
    """Returns the status that a night's verdicts give a species and whether they settle it, or None for no change.

    One yes settles it. A no speaks only for its clip: it rejects the presence if that clip is the best, and the
    rest would not be `present` by itself, or if all the clips that are offered have been ruled out.
    """
    if any(label in clip.finding.heard for clip in clips):
        return Status.PRESENT, True
    if not found or not exposure:
        return (Status.NOT_HEARD, True) if any(label in clip.finding.ruled_out for clip in clips) else None
    against = [clip for clip in clips if clip.finding.rules_out(label)]
    if any(clip.rejects_whole_night(label, listened_s) for clip in against):
        return Status.NOT_HEARD, True

    def is_ruled_out(minute: Minute) -> bool:
        return any(clip.covers(minute.time, MINUTE_S) for clip in against)

    offered = found.strongest()[:CLIPS_OFFERED]
    # A node keeps only its best clips.
    of_a_node = any(clip.is_node_clip and label in clip.finding.ruled_out for clip in against)
    if not of_a_node and not (offered and is_ruled_out(offered[0])):
        return None
    rest = replace(found, kept=[minute for minute in found.kept if not is_ruled_out(minute)])
    is_settled = (offered and all(map(is_ruled_out, offered))) or rule.strength(rest, exposure) <= 0
    return (Status.NOT_HEARD, True) if is_settled else (Status.TO_CHECK, False)
