"""The report for a client: one file, with its charts drawn in it, that needs no server and prints on A4."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pondear.database.sites import Site
from pondear.survey.presence import Presence
from pondear.web.marks import CONFIRMED
from pondear.web.report import charts, places
from pondear.web.report.sample import FEWEST, FairSample, called_present, fair_sample
from pondear.web.report.season import SeasonFacts, SpeciesAtSite
from pondear.web.templating import template


class SpeciesAccount(NamedTuple):
    label: str
    records: list[SpeciesAtSite]  # of the sites where it was present
    first: Presence
    last: Presence
    temperatures: list[float]  # of its nights
    sample: FairSample | None

    @property
    def confirmed_sites(self) -> int:
        return sum(record.mark == CONFIRMED for record in self.records)


class SiteAccount(NamedTuple):
    site: Site
    seconds: list[float]
    recorders: list[str]
    listed: list[SpeciesAtSite]
    others: dict[str | None, list[str]]  # the names of the other species, by their best mark


def render_page(season: SeasonFacts, methods: list[str]) -> Iterator[str]:
    called = called_present(season)
    sites = [_site_account(season, site) for site in season.sites]
    return template("report/index.html").generate(
        season=season,
        sites=sites,
        species=list(_species_accounts(season, called)),
        totals=sum((record.counts for its in season.by_label.values() for record in its), Counter()),
        plan=places.plan(season.sites),
        plan_size=(places.WIDTH, places.HEIGHT),
        sample=fair_sample(called),
        fewest=FEWEST,
        most_s=max((each for account in sites for each in account.seconds), default=0),
        ticks=charts.ticks(season.nights),
        temperature=charts.temperature_curve(season),
        effort_by_hour=[each / 3600 or None for each in charts.by_hour(season.effort.values())],
        charts=charts,
        methods=methods,
        credits=sorted({credit for model in season.models for credit in model.about.credits}),
    )


def _site_account(season: SeasonFacts, site: Site) -> SiteAccount:
    others = defaultdict(list)
    for record in season.by_site[site.id]:
        others[record.mark].append(season.common_name(record.label))
    return SiteAccount(site, season.seconds(site), season.equipment[site.id], season.listed(site), others)


def _species_accounts(season: SeasonFacts, called: list[Presence]) -> Iterator[SpeciesAccount]:
    for label, records in season.by_label.items():
        rows = [row for record in records for row in record.present]
        if not rows:
            continue
        first = min(rows, key=lambda row: (row.night, not row.confirmed))
        last = max(rows, key=lambda row: (row.night, row.confirmed))
        places_and_nights = ((row.site_id, row.night) for row in rows)
        degrees = [season.temperatures[key] for key in places_and_nights if key in season.temperatures]
        sample = fair_sample(row for row in called if row.label == label)
        yield SpeciesAccount(label, [each for each in records if each.present], first, last, degrees, sample)
