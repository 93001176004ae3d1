"""Writes a survey's results into its folder, beside its database."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from pondear.node_runtime.clip_tag import folder_name
from pondear.node_runtime.files import replacing
from pondear.node_runtime.model.about import CREDITS_FILE, credits_text
from pondear.node_runtime.outputs import Outputs, file_digest
from pondear.node_runtime.spreadsheet import to_cell
from pondear.survey.notices import Undated, undated
from pondear.survey.presence import Presence
from pondear.survey.results import PAGE, PRESENCE
from pondear.survey.tables import as_csv, presence_table
from pondear.web.report import tables
from pondear.web.report.darwin_core import write_archive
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
    matrices = {_matrix_name(label, kind) for label in labels for kind in tables.MATRICES}
    names = sorted(matrices | _earlier_files(folder))
    Outputs(_KIND, overwrite=overwrite).check(*(folder / name for name in names))


def write_results(db: sqlite3.Connection, folder: Path, overwrite: bool = False) -> list[Presence]:
    """Writes every file, removes those that no longer apply, and returns the rows of presence.csv.

    The files take their places together. Only their ledgers wait for the disk, since they can be made again.
    """
    out, season = Outputs(_KIND, overwrite=overwrite), SeasonFacts(db, folder.resolve().name)
    drafts: dict[str, Path] = {}
    with ExitStack() as stack:

        def draft(name: str) -> Path:
            drafts[name] = stack.enter_context(replacing(folder / name, durable=False))
            return drafts[name]

        _write_files(season, draft)
        out.check(*(folder / name for name in drafts))
        digests: dict[Path, dict[str, str]] = defaultdict(dict)
        for name, path in drafts.items():
            digests[path.parent][(folder / name).resolve().name] = file_digest(path)
        for place, files in digests.items():
            out.ledger(place).add(_KIND, files)
    stale = (folder / name for name in _earlier_files(folder) - drafts.keys())
    for path in filter(Outputs(_KIND).may_replace, stale):
        path.unlink(missing_ok=True)
    return season.rows


def _write_files(season: SeasonFacts, draft: Callable[[str], Path]) -> None:
    def write(name: str, pieces: Iterable[str]) -> None:
        with draft(name).open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.writelines(pieces)

    write(PRESENCE, as_csv(presence_table(season.db, season.rows)))
    write(SPECIES, as_csv(tables.species_lists(season)))
    for label, records in season.by_label.items():
        for kind in tables.MATRICES:
            write(_matrix_name(label, kind), as_csv(tables.species_matrix(season, records, kind)))
    if season.temperatures:
        write(TEMPERATURE, as_csv(tables.temperature_matrix(season)))
    if files := undated(season.db):
        cells = (file._replace(site=to_cell(file.site), file=to_cell(file.file)) for file in files)
        write(UNDATED, as_csv(iter([Undated._fields, *cells])))
    if credits := dict.fromkeys(filter(None, (credits_text(model.about) for model in season.models))):
        write(CREDITS_FILE, ["\n".join(credits)])
    write(MAP, [json.dumps(geojson(season), indent=1), "\n"])
    paragraphs = methods(season)
    write(PAGE, render_page(season, paragraphs))
    write_archive(season, paragraphs, draft(ARCHIVE))


def _matrix_name(label: str, kind: str) -> str:
    return f"{OCCUPANCY}/{folder_name(label)}.{kind}.csv"


def _earlier_files(folder: Path) -> set[str]:
    matrices = Outputs(_KIND).ledger((folder / OCCUPANCY).resolve()).names(_KIND)
    return {*FILES, TEMPERATURE, *(f"{OCCUPANCY}/{Path(name).name}" for name in matrices)}
