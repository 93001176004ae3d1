"""Keeps count of every site's presences, so that a page can say what is left without judging them all again."""

import sqlite3
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pondear.database.file import opened
from pondear.database.nights import night_of, span
from pondear.database.pages import clips
from pondear.database.sites import Site, sites
from pondear.database.verdicts import Verdict, dated_at
from pondear.survey.clips import random_rank
from pondear.survey.findings import judged_clips
from pondear.survey.presence import Presence, Status, presences
from pondear.web.marks import CONFIRMED, PRESENT, REJECTED, TO_CHECK, mark_of
from pondear.web.timeline import Nights

_KEPT_RANGES = 4
_PATIENCE_S = 0.04  # of processor time that a page spends on counting; a thread does the rest
_QUICK_WORK = 300  # nights of nodes' sites; for more, it does not begin
_LONGEST_WAIT_S = 0.5  # of that thread, for requests to end


class SpeciesStanding:
    """One species at one site. The lists hold the nights that nobody has settled, and that have audio."""

    def __init__(
        self, rows: Sequence[Presence], audible: Sequence[Presence], unsure_nights: set[int]
    ) -> None:
        self.counts = Counter(map(mark_of, rows))
        waiting = [row for row in audible if mark_of(row) in (PRESENT, TO_CHECK)]
        waiting.sort(key=lambda row: -row.strength)
        asked = [row for row in waiting if row.night not in unsure_nights]
        self.unsure = [row for row in waiting if row.night in unsure_nights]
        self.doubtful = [row for row in asked if row.status == Status.TO_CHECK]
        sure = [row for row in asked if row.status == Status.PRESENT]
        self.sure = sorted((random_rank(row.site, row.night, row.label), row) for row in sure)
        # One night settles whether it is on the site's list: a yes, or a no to the best of only doubtful ones.
        is_settled = self.counts[CONFIRMED] or (not sure and (self.counts[REJECTED] or self.unsure))
        self.deciding = asked[0] if asked and not is_settled else None
        self.strongest = sure[0] if sure else None


class SiteStanding(NamedTuple):
    revision: int
    species: dict[str, SpeciesStanding]
    verdicts: list[Verdict]


def _count(db: sqlite3.Connection, site: Site, nights: Nights) -> SiteStanding:
    rows, unsure = defaultdict(list), defaultdict(set)
    for row in presences(db, [site.id], None, *nights, sparse=True):
        rows[row.label].append(row)
    said = dated_at(db, [site.id], *span(*nights, site.zone))
    for clip in judged_clips(said):
        for label in clip.finding.unsure:
            unsure[label].add(night_of(clip.time, site.zone))
    kept = {(night_of(moment, site.zone), label) for moment, label in clips.node_clips_at(db, site.id)}
    species = {}
    for label, own in rows.items():
        audible = [row for row in own if site.has_cards or (row.night, label) in kept]
        species[label] = SpeciesStanding(own, audible, unsure[label])
    return SiteStanding(site.revision, species, said)


class Standings:
    """Remembers each site's standing for the ranges of nights that were last asked for."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._background = path, ThreadPoolExecutor(1)
        self._known: Callable[[Nights], dict[int, SiteStanding]] = lru_cache(_KEPT_RANGES)(lambda _: {})
        self._wanted: set[int] | None = None  # the sites that the background is to count
        self._requests, self._request_ended = 0, threading.Condition()

    def exact(self, db: sqlite3.Connection, of: Sequence[Site], nights: Nights | None) -> list[SiteStanding]:
        """Returns the standing of each site, and first counts those that are missing or out of date."""
        if not nights:
            return []
        known, found = self._known(nights), []
        for site in of:
            standing = known.get(site.id)
            if standing is None or standing.revision != site.revision:
                standing = known[site.id] = _count(db, site, nights)
            found.append(standing)
        return found

    def so_far(self, db: sqlite3.Connection, of: Sequence[Site], nights: Nights) -> list[SiteStanding]:
        """Returns the standings that can be had at once, and has the others counted in the background."""
        known, deadline = self._known(nights), time.thread_time() + _PATIENCE_S
        stale = [site for site in of if site.id not in known or known[site.id].revision != site.revision]
        stale.sort(key=lambda site: site.id in known)  # the last goes first: a verdict must show at once
        work = len(stale) * (nights.last - nights.first + 1)
        while stale and (work <= _QUICK_WORK or stale[-1].has_cards) and time.thread_time() < deadline:
            self.exact(db, [stale.pop()], nights)
        if stale:
            self._wanted = wanted = {site.id for site in stale}
            self._background.submit(self._count_sites, nights, wanted)
        return [known[site.id] for site in of if site.id in known]

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Holds the counting back during a request, since two busy threads slow each other several times over."""
        with self._request_ended:
            self._requests += 1
        try:
            yield
        finally:
            with self._request_ended:
                self._requests -= 1
                self._request_ended.notify_all()

    def close(self) -> None:
        self._wanted = None
        self._background.shutdown()

    def _count_sites(self, nights: Nights, wanted: set[int]) -> None:
        """Counts sites, first those that have no count yet, until a page asks anew. An error is left to the pages."""
        assert self._path
        known = self._known(nights)
        with opened(self._path) as db:
            stale = [site for site in sites(db) if site.id in wanted]
            for site in sorted(stale, key=lambda site: site.id in known):
                with self._request_ended:
                    self._request_ended.wait_for(lambda: not self._requests, _LONGEST_WAIT_S)
                if self._wanted is not wanted:
                    return
                self.exact(db, [site], nights)


class ReviewProgress:
    """What is settled and what is left, of some species at some sites."""

    def __init__(self, standings: Sequence[SiteStanding], labels: Sequence[str]) -> None:
        self._standings, self._labels = standings, set(labels)
        self.pairs = [site.species[label] for site in standings for label in labels if label in site.species]
        self.counts = Counter[str]()
        for pair in self.pairs:
            self.counts.update(pair.counts)
        self.deciding = [pair.deciding for pair in self.pairs if pair.deciding]
        self.doubtful = sum(len(pair.doubtful) for pair in self.pairs)
        self.sure = sum(len(pair.sure) for pair in self.pairs)
        self.unsure = sum(len(pair.unsure) for pair in self.pairs)
        unchecked = self.counts[PRESENT] + self.counts[TO_CHECK]
        self.without_audio = unchecked - self.doubtful - self.sure - self.unsure
        self.listed = sum(pair.counts[CONFIRMED] > 0 for pair in self.pairs)  # on the sites' signed lists

    def verdicts(self) -> list[Verdict]:
        """Lists the latest verdict on each clip that was asked about these species or holds them, the newest first."""
        latest = {
            verdict.stretch: verdict
            for site in self._standings
            for verdict in site.verdicts
            if verdict.suggested in self._labels
            or not self._labels.isdisjoint(verdict.heard | verdict.ruled_out)
        }
        return sorted(latest.values(), key=lambda verdict: -verdict.id)
