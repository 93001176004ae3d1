"""Takes in the facts from cards, packets and logs, and keeps the running totals in step with them."""

import json
import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import groupby
from operator import itemgetter

from pondear.database import sites
from pondear.database.nights import machine_zone
from pondear.database.recordings import Placing
from pondear.database.settings import save_setting, setting
from pondear.database.sites import Deployment
from pondear.database.totals.listening import Beat, Stretch, node_stretches, without_overlaps
from pondear.database.totals.writing import Totals, clear
from pondear.node_runtime.zones import zone_named
from pondear.recordings.results.effort import listened

log = logging.getLogger(__name__)

_BEATS = f"SELECT {', '.join(Beat._fields)} FROM heartbeats WHERE node = ? AND dated = 1"


class Intake:
    """Updates the totals within one transaction. Add a node's row just after inserting it, and `save` at the end."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._totals = db, Totals(db)
        self._deployment = cache(partial(sites.deployment, db))
        self._stale: set[int] = set()
        self._has_placed = False  # which may have left a site unused

    def add(
        self,
        node: int,
        kind: int,
        start: float,
        dated: bool,
        duration: float | None,
        count: int,
        confidence: float | None = None,
    ) -> None:
        """Counts a node's detection of a class, or with no `confidence` its LoRaWAN count."""
        site, error_s, first, beyond = self._deployment(node)
        if site is not None and (not dated or first <= start - error_s < beyond):
            self._totals.add(site, kind, start - error_s, dated, duration, count, confidence)

    def add_heartbeat(self, node: int, boot: int, sequence: int) -> None:
        """Counts a heartbeat's effort, and corrects its neighbours', so that heartbeats may come in any order."""
        new = _beats(self._db, node, "AND boot = ? AND sequence = ?", boot, sequence)
        deployment = self._deployment(node)
        if not new or deployment.site is None:
            return
        place = new[0].time, boot, sequence
        nearest = "AND (time, boot, sequence) {0} (?, ?, ?) ORDER BY time {1}, boot {1}, sequence {1} LIMIT 3"
        before = _beats(self._db, node, nearest.format("<", "DESC"), *place)[::-1]
        after = _beats(self._db, node, nearest.format(">", "ASC"), *place)
        self._totals.add_effort(deployment.site, _deployed(before + after, deployment), sign=-1)
        self._totals.add_effort(deployment.site, _deployed(before + new + after, deployment))

    def count_again(self, node: int) -> None:
        """Has a node counted afresh, after its rows have been changed in bulk or taken away."""
        self.count_site_again(self._deployment(node).site)

    def count_site_again(self, site: int | None) -> None:
        if site is not None:
            self._stale.add(site)

    def forget_deployments(self) -> None:
        """Has each node's site read afresh, as after a node has been removed, since its id may be used again."""
        self._deployment.cache_clear()

    def deploy(self, node: int, new: Deployment) -> None:
        """Moves a node, or corrects its clock or its dates."""
        if new != (old := self._deployment(node)):
            sites.save_deployment(self._db, node, new)
            self.forget_deployments()
            self.count_site_again(old.site)
            self.count_site_again(new.site)

    def place(self, placings: Iterable[Placing]) -> None:
        """Replaces the sites and the times at which the cards' recordings count."""
        self._has_placed = True
        columns = ", ".join(Placing._fields)
        old = {row[1:]: row[0] for row in self._db.execute(f"SELECT id, {columns} FROM placings")}
        at = Placing._fields.index("path")
        new = dict.fromkeys((*each[:at], os.fsencode(each.path), *each[at + 1 :]) for each in placings)
        gone, added = [row for row in old if row not in new], [row for row in new if row not in old]
        self._db.executemany("DELETE FROM placings WHERE id = ?", [(old[row],) for row in gone])
        marks = ", ".join("?" * len(Placing._fields))
        self._db.executemany(f"INSERT INTO placings ({columns}) VALUES ({marks})", added)
        moved = {row[:at] for row in gone} ^ {row[:at] for row in added}  # another path changes no total
        self._stale.update(row[0] for row in moved)  # type: ignore[misc]

    def save(self) -> None:
        self._totals.save()
        if self._stale or self._has_placed:
            recount(self._db, self._stale)
            self._stale.clear()


def recount(db: sqlite3.Connection, changed: Iterable[int] | None = None) -> None:
    """Makes the totals of these sites, or of all, anew from their detections, heartbeats and recordings."""
    stale = {site.id for site in sites.sites(db)} if changed is None else set(changed)
    removed = sites.remove_unused(db)
    if not stale and not removed:
        return
    clear(db, stale | removed)
    totals = Totals(db)
    for site in stale - removed:
        _count_detections(db, totals, site)
        for (node,) in db.execute("SELECT id FROM nodes WHERE site = ?", (site,)).fetchall():
            beats = _beats(db, node, "ORDER BY time, boot, sequence")
            totals.add_effort(site, _deployed(beats, sites.deployment(db, node)))
        totals.add_effort(site, without_overlaps(_recorded(db, site)))
        totals.save()
    sites.revise(db, stale)


def _count_detections(db: sqlite3.Connection, totals: Totals, site: int) -> None:
    rows = db.cursor()
    rows.row_factory = None  # plain tuples are quicker, and there may be millions
    query = """SELECT class, dated AND confidence NOTNULL, time, duration, confidence, dated, count
        FROM site_detections WHERE site = ? AND time NOTNULL ORDER BY 1, 2, 3, 4, 5"""
    for (kind, is_single), found in groupby(rows.execute(query, (site,)), itemgetter(0, 1)):
        if is_single:
            totals.add_in_order(site, kind, list(map(itemgetter(2, 3, 4), found)))
        else:
            for _, _, time, duration, confidence, dated, count in found:
                totals.add(site, kind, time, dated, duration, count, confidence)


def set_nodes_zone(db: sqlite3.Connection, name: str | None) -> None:
    """Sets the zone of the sites that have none of their own. With no name it stays, or is at first the machine's."""
    stored = setting(db, "timezone") or setting(db, "survey_timezone")
    chosen = str(zone_named(name)) if name else stored or str(machine_zone())
    if chosen != stored:
        log.info("Counting nodes' nights and hours in the time zone %s.", chosen)
        save_setting(db, "timezone", chosen)
        recount(db, [key for (key,) in db.execute("SELECT id FROM sites WHERE timezone ISNULL").fetchall()])


def _beats(db: sqlite3.Connection, node: int, condition: str, *values: float) -> list[Beat]:
    return list(map(Beat._make, db.execute(f"{_BEATS} {condition}", (node, *values))))


def _deployed(beats: list[Beat], deployment: Deployment) -> Iterator[Stretch]:
    """Yields the stretches of listening that heartbeats show, by the corrected clock and within the deployment."""
    _, error_s, first, beyond = deployment
    for start, end, share, model in node_stretches(beats):
        yield Stretch(max(start - error_s, first), min(end - error_s, beyond), share, model)


def _recorded(db: sqlite3.Connection, site: int) -> Iterator[Stretch]:
    query = """SELECT start, seconds, silences, model FROM placings
        JOIN classifications ON classifications.id = classification JOIN analyses ON analyses.id = analysis
        WHERE site = ? AND start NOTNULL"""
    for start, seconds, silences, model in db.execute(query, (site,)):
        for began, ended in listened(seconds, json.loads(silences) if silences != "[]" else ()):
            yield Stretch(start + began, start + ended, 1, model)
