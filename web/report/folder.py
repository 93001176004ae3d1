"""Writes a survey's results into its folder, beside its database."""

import json
import sqlite3
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path

from pondear.database.recordings import Undated, undated
from pondear.node_runtime.clip_tag import folder_name
from pondear.node_runtime.model.about import CREDITS_FILE, credits_text
from pondear.node_runtime.outputs import Ledger, OutputFile, Outputs
from pondear.node_runtime.spreadsheet import CsvRows, as_csv, to_cell
from pondear.survey.presence import Presence
from pondear.survey.results import PAGE, PRESENCE
from pondear.survey.tables import presence_table
from pondear.web.report import tables
from pondear.web.report.darwin_core import archive
from pondear.web.report.methods import methods
from pondear.web.report.page import render_page
from pondear.web.report.places import geojson
from pondear.web.report.season import SeasonFacts

SPECIES, MAP, ARCHIVE, UNDATED = "species.csv", "sites.geojson", "darwin-core.zip", "undated.csv"
OCCUPANCY, TEMPERATURE = "occupancy", "occupancy/temperature.csv"
FILES = {  # with what each is for, as the page that offers them says
    PAGE: "The report, as one file that needs no server",
    SPECIES: "The species list of each site",
    PRESENCE: "Each site, night and species",
    MAP: "The sites, for a map",
    ARCHIVE: "A Darwin Core Archive, for GBIF",
    CREDITS_FILE: "Whose recordings the model learned from, and its licence",
    UNDATED: "Recordings whose time is not known",
}
_KIND = "survey"


def check_results(folder: Path, overwrite: bool = False, labels: Iterable[str] = ()) -> None:
    """Raises if a file that is not ours to replace is in the way. Call it before any work."""
    matrices = {folder / _matrix_name(label, kind) for label in labels for kind in tables.MATRICES}
    Outputs(_KIND, overwrite=overwrite).check(*sorted(matrices | _earlier_files(folder)))


def write_results(db: sqlite3.Connection, folder: Path, overwrite: bool = False) -> list[Presence]:
    """Writes the files that have changed, removes those that no longer apply, and returns the rows of presence.csv.

    Only the ledgers wait for the disk, since the files can be made again.
    """
    season = SeasonFacts(db, folder.resolve().name)
    files = [OutputFile(folder / name, content) for name, content in _contents(season)]
    Outputs(_KIND, overwrite=overwrite).write_all(files, durable=False)
    for path in filter(Outputs(_KIND).may_replace, _earlier_files(folder) - {file.path for file in files}):
        path.unlink(missing_ok=True)
    return season.rows


def _contents(season: SeasonFacts) -> Iterator[tuple[str, bytes]]:
    def encoded(pieces: Iterable[str]) -> bytes:
        return b"".join(piece.encode(errors="backslashreplace") for piece in pieces)

    for name, rows in _tables(season):
        yield name, encoded(as_csv(rows))
    lists = encoded(as_csv(tables.species_lists(season)))
    yield SPECIES, lists if lists.isascii() else BOM_UTF8 + lists  # without it, Excel garbles accents
    if credits := dict.fromkeys(filter(None, (credits_text(model.about) for model in season.models))):
        yield CREDITS_FILE, encoded(["\n".join(credits)])
    yield MAP, encoded([json.dumps(geojson(season), indent=1), "\n"])
    paragraphs = methods(season)
    yield PAGE, encoded(render_page(season, paragraphs))
    yield ARCHIVE, archive(season, paragraphs)


def _tables(season: SeasonFacts) -> Iterator[tuple[str, CsvRows]]:
    yield PRESENCE, presence_table(season.db, season.rows)
    for label, records in season.by_label.items():
        for kind in tables.MATRICES:
            yield _matrix_name(label, kind), tables.species_matrix(season, records, kind)
    if season.temperatures:
        yield TEMPERATURE, tables.temperature_matrix(season)
    if files := undated(season.db):
        cells = (file._replace(site=to_cell(file.site), file=to_cell(file.file)) for file in files)
        yield UNDATED, iter([Undated._fields, *cells])


def _matrix_name(label: str, kind: str) -> str:
    return f"{OCCUPANCY}/{folder_name(label)}.{kind}.csv"


def _earlier_files(folder: Path) -> set[Path]:
    matrices = (f"{OCCUPANCY}/{Path(name).name}" for name in Ledger(folder / OCCUPANCY).names(_KIND))
    return {folder / name for name in (*FILES, TEMPERATURE, *matrices)}
