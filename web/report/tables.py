"""The sites' species lists, and the matrices of sites by nights that occupancy models take."""

from collections.abc import Callable, Iterable, Sequence

from pondear.database.sites import Site
from pondear.node_runtime.spreadsheet import CsvRows, to_cell
from pondear.survey.presence import Presence, Status
from pondear.survey.tables import decimal, evening
from pondear.web.marks import CONFIRMED
from pondear.web.report.season import SeasonFacts, SpeciesAtSite

# A presence that is still to check is a 0: most occupancy models allow for missed species, and not for false ones.
_DETECTION = {Status.PRESENT: 1, Status.TO_CHECK: 0, Status.NOT_HEARD: 0}
MATRICES: dict[str, Callable[[Presence], object]] = {
    "detection": lambda row: _DETECTION.get(row.status, "NA"),
    "states": lambda row: 2 if row.confirmed else _DETECTION.get(row.status, "NA"),
    "effort": lambda row: decimal(row.minutes_listened, 3),
}
_LIST = (
    "site label scientific_name common_name confirmed nights_present nights_confirmed first_night last_night"
)


def species_lists(season: SeasonFacts) -> CsvRows:
    yield _LIST.split()
    for site in season.sites:
        for record in season.listed(site):
            species, confirmed = season.species(record.label), record.counts[CONFIRMED]
            texts = site.name, record.label, species.scientific, "".join(species.common[:1])
            ends = evening(record.present[0].night), evening(record.present[-1].night)
            yield (
                *map(to_cell, texts),
                "TRUE" if confirmed else "FALSE",
                len(record.present),
                confirmed,
                *ends,
            )


def species_matrix(season: SeasonFacts, records: Sequence[SpeciesAtSite], kind: str) -> CsvRows:
    return _matrix(season, ((record.site, map(MATRICES[kind], record.rows)) for record in records))


def temperature_matrix(season: SeasonFacts) -> CsvRows:
    cells = {key: f"{degrees:.1f}" for key, degrees in season.temperatures.items()}
    rows = ((site, [cells.get((site.id, night), "NA") for night in season.nights]) for site in season.sites)
    return _matrix(season, rows)


def _matrix(season: SeasonFacts, rows: Iterable[tuple[Site, Iterable[object]]]) -> CsvRows:
    yield "site", *map(evening, season.nights)
    for site, cells in rows:
        yield to_cell(site.name), *cells
