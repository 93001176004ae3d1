"""Gathers the facts of a season once, for all the files that are written from them."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from pondear.database import models, recordings, verdicts
from pondear.database.nights import night_of
from pondear.database.sites import Site, sites
from pondear.database.totals.reading import effort
from pondear.node_runtime.model.about import Species
from pondear.survey.presence import Presence, Status, presences, surveyed_nights
from pondear.web.marks import CONFIRMED, PRESENT, REJECTED, TO_CHECK, mark_of
from pondear.web.wording import common_name

_SiteAndNight = tuple[int, int]
_EVIDENCE = (CONFIRMED, PRESENT, TO_CHECK, REJECTED)


class SpeciesAtSite(NamedTuple):
    """One species at one site, over the season."""

    site: Site
    label: str
    rows: Sequence[Presence]  # one for each night
    counts: Counter[str]  # of each mark
    present: Sequence[Presence]

    @property
    def mark(self) -> str | None:
        """The best mark of its nights, or None if there was no sign of it."""
        return next((mark for mark in _EVIDENCE if self.counts[mark]), None)


class SeasonFacts:
    def __init__(self, db: sqlite3.Connection, name: str) -> None:
        self.db, self.name = db, name
        self.rows, self.nights, self.sites = list(presences(db)), surveyed_nights(db), sites(db)
        self.site_by_id = {site.id: site for site in self.sites}
        self.effort, self.recordings = effort(db), recordings.placed(db)
        self.models = models.shown_models(db)
        self.verdicts = [each for each in verdicts.standing(db) if each.site]
        self.names = models.species_names(db)
        self.temperatures, self.equipment = self._temperatures(), self._equipment()
        self.by_site: dict[int, list[SpeciesAtSite]] = {site.id: [] for site in self.sites}
        self.by_label: dict[str, list[SpeciesAtSite]] = defaultdict(list)
        for record in self._records():
            self.by_site[record.site.id].append(record)
            self.by_label[record.label].append(record)

    def species(self, label: str) -> Species:
        return self.names.get(label, Species())

    def common_name(self, label: str) -> str:
        return common_name(label, self.names.get(label))

    def seconds(self, site: Site) -> list[float]:
        """Gives the time that a site listened on each of the season's nights."""
        return [sum(self.effort.get((site.id, night), ())) for night in self.nights]

    def listed(self, site: Site) -> list[SpeciesAtSite]:
        """Gives a site's species list: those present on any night, checked or not."""
        return [record for record in self.by_site[site.id] if record.present]

    def dated_verdicts(self) -> Iterable[tuple[_SiteAndNight, verdicts.Verdict]]:
        for verdict in verdicts.dated_at(self.db, self.site_by_id):
            if verdict.site and verdict.time is not None:
                yield (verdict.site, night_of(verdict.time, self.site_by_id[verdict.site].zone)), verdict

    def _records(self) -> Iterator[SpeciesAtSite]:
        grouped = defaultdict(list)
        for row in self.rows:
            grouped[row.site_id, row.label].append(row)
        for site, label in sorted(grouped, key=lambda key: self.common_name(key[1]).casefold()):
            rows = grouped[site, label]
            present = [row for row in rows if row.status == Status.PRESENT]
            yield SpeciesAtSite(self.site_by_id[site], label, rows, Counter(map(mark_of, rows)), present)

    def _temperatures(self) -> dict[_SiteAndNight, float]:
        """Averages the degrees Celsius in the headers of each night's recordings."""
        readings = defaultdict(list)
        for each in self.recordings:
            if each.start is not None and each.temperature is not None:
                night = night_of(each.start, self.site_by_id[each.site].zone)
                readings[each.site, night].append(each.temperature)
        return {key: fmean(degrees) for key, degrees in readings.items()}

    def _equipment(self) -> dict[int, list[str]]:
        """Names the kinds of equipment at each site."""
        kinds = defaultdict(set)
        for each in self.recordings:
            is_named_twice = each.recorder.startswith(each.make)
            name = each.recorder if is_named_twice else f"{each.make} {each.recorder}"
            kinds[each.site].add(name.strip() or "recorder of unstated make")
        for site in self.sites:
            if site.has_nodes:
                kinds[site.id].add("pondear node")
        return {site.id: sorted(kinds[site.id]) for site in self.sites}
