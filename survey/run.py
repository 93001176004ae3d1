"""`pondear survey`: takes recorder cards to a table of presences."""

import gc
import sqlite3
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pondear.database import models, recordings
from pondear.database.file import DATABASE, is_survey, opened
from pondear.database.nodes.flash_copies import copies_at_sites
from pondear.database.settings import save_setting, setting, transaction
from pondear.database.sites import sites
from pondear.database.totals.reading import effort
from pondear.node_runtime.errors import PondearError, Reporter, aligned
from pondear.node_runtime.model.about import Species, with_scientific_name
from pondear.node_runtime.model.file import Model, load_model
from pondear.node_runtime.zones import zone_named
from pondear.recordings.audio.discovery import Paths, as_paths
from pondear.recordings.labels.species_list import read_list, read_species
from pondear.survey import flash_logs
from pondear.survey.audio import cut_evidence
from pondear.survey.cards.doubts import listing_warnings
from pondear.survey.cards.forgetting import withdraw
from pondear.survey.cards.listing import Listing, list_cards
from pondear.survey.cards.placing import place
from pondear.survey.cards.reading import CardReader, FileCounts
from pondear.survey.notices import notices
from pondear.survey.presence import Presence, Status
from pondear.survey.results import PAGE, PRESENCE, ResultFiles
from pondear.survey.sites.file import SITES, SitesFile
from pondear.survey.sites.folders import folder_key
from pondear.survey.species import apply_names, remember_names
from pondear.survey.tables import evening
from pondear.survey.teaching.season import keep_index

ALL_SPECIES = "all"  # in place of a file, it lifts the limit of an earlier run


class SiteSummary(NamedTuple):
    name: str
    files: int
    nights: list[int]  # on which it listened
    zone: str

    def cells(self) -> tuple[str, ...]:
        ends = [evening(night) for night in self.nights[:1] + self.nights[-1:]]
        return self.name, f"{self.files:,}", f"{len(self.nights):,}", *(ends or ("", "")), self.zone


@dataclass(frozen=True)
class Survey:
    table: Path  # presence.csv
    page: Path
    files: FileCounts
    presences: list[Presence]
    sites: list[SiteSummary]
    model: str  # the one whose detections the table shows
    names: dict[str, Species]  # by label

    def text(self) -> str:
        """Words the sites and the species for the terminal."""
        nights = {row.night for row in self.presences}
        present = Counter(row.label for row in self.presences if row.status == Status.PRESENT)
        doubtful = sum(row.status == Status.TO_CHECK for row in self.presences)
        heading = "site", "files", "nights", "first", "last", "zone"
        lines = [
            *aligned([heading, *(site.cells() for site in self.sites)], "<>><<<"),
            f"{self.files.new:,} new file(s). The survey has {len(self.sites):,} site(s) and {len(nights):,} night(s), "
            f"with {len(present)} species present and {doubtful:,} presence(s) to check, by the model {self.model}.",
        ]
        for label, count in present.most_common():
            lines.append(f"{count:>10,} site-night(s)  {with_scientific_name(label, self.names)}")
        if self.files.unreadable:
            lines.append(f"{self.files.unreadable:,} file(s) could not be read, and are named above.")
        return "\n".join(lines)


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Pauses the garbage collector, which would search a season's millions of tuples again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def survey(
    model: Model | Path | str,
    cards: Paths | None = None,
    output: Path | str | None = None,
    *,
    results: ResultFiles,
    timezone: str | None = None,
    species: Path | str | None = None,
    channel: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    report: Reporter = warnings.warn,
) -> Survey:
    """Does what `pondear survey` does: adds the cards to the survey in the folder `output`.

    The model also judges the features that are stored there, so it can be given no cards. `timezone`, `channel`
    and `species`, which is a file, are remembered. Messages go to `report`.
    """
    if output is None:
        raise PondearError("A survey needs a folder. Give it as `output`.")
    name = "" if isinstance(model, Model) else Path(model).stem
    model, folder, roots = load_model(model), Path(output), as_paths(cards or ())
    model.require_front_end()
    zone = None if timezone is None else str(zone_named(timezone))
    listed = None if species in (None, ALL_SPECIES) else Path(str(species))
    expected = listed and read_species(listed, model.matcher, report)
    results.check_results(folder, overwrite, expected or model.matcher.labels)
    listing = list_cards(roots, folder)
    if not (listing.files or listing.logs or (folder / DATABASE).exists()):
        lacking = f"audio in {', '.join(map(str, roots))}" if roots else f"survey in {folder} yet"
        raise PondearError(f"There is no {lacking}. Give recordings, or their folder.")
    with opened(folder / DATABASE, writing=True, option="-o", report=report) as db:
        file = SitesFile(db, folder / SITES)  # a slip in it stops the run now, and not after hours
        with transaction(db):
            _choose_model(db, model, name, folder, report)
            _choose_zone(db, zone, file, report)
            if species is not None:
                remember_names(db, [*expected, *_names(listed)] if listed and expected else None)
            apply_names(db, model, report if species is None else None)
            channel = _choose_channel(db, channel, report)
        for message in listing_warnings(recordings.files(db) if listing.files else (), listing):
            report(message)
        reader = CardReader(db, model, channel)
        try:
            counts = reader.read(listing.files, jobs, scheduler, report)
            if judged := reader.classify_stored():
                report(f"{judged:,} recording(s) were judged from their stored features.")
        except KeyboardInterrupt:
            with transaction(db):  # so that what has been read can be looked at
                place(db, folder / SITES, listing._replace(folders=[], roots=[]), reader.seen, lambda _: None)
            raise
        copies = [(Path(log.file), folder_key(Path(log.folder).name)) for log in listing.logs]
        counts = counts._replace(new=counts.new + flash_logs.add(db, copies, report))
        with _without_cycle_collection():
            with transaction(db):
                place(db, folder / SITES, listing, reader.seen, report)
            return _finish(db, folder, counts, results, overwrite, report)


def forget(
    paths: Paths,
    output: Path | str,
    *,
    results: ResultFiles,
    overwrite: bool = False,
    report: Reporter = warnings.warn,
) -> Survey:
    """Does what `pondear survey --forget` does: withdraws the recordings at or below these paths."""
    folder, gone = Path(output), as_paths(paths)
    if not is_survey(folder):
        raise PondearError(f"There is no survey in {folder}. Give its folder with -o.")
    results.check_results(folder, overwrite)
    with opened(folder / DATABASE, writing=True, option="-o", report=report) as db:
        with transaction(db):
            count = flash_logs.forget(db, gone)
            others = [path for path in gone if not count or path.suffix.lower() != flash_logs.SUFFIX]
            count += withdraw(db, others)
            place(db, folder / SITES, Listing([], [], [], []), (), report)
        report(f"{count:,} file(s) are withdrawn. Their verdicts are kept, in case they are surveyed again.")
        if there := [path for path in gone if path.exists()]:
            report(f"{there[0]} returns if a later run finds it. Move it, or empty its site in {SITES}.")
        return _finish(db, folder, FileCounts(0, 0, 0), results, overwrite, report)


def _names(path: Path) -> list[str]:
    return [name for row in read_list(path) for name in row.names]


def _shown_model(db: sqlite3.Connection) -> str:
    digits = setting(db, "model") or ""
    name = next((each.name for each in models.stored_models(db, [digits])), "") if digits else ""
    return f"{name} ({digits})" if name else digits


def _choose_model(db: sqlite3.Connection, model: Model, name: str, folder: Path, report: Reporter) -> None:
    earlier_digits, earlier = setting(db, "model"), _shown_model(db)
    models.use_model(db, model, name)
    if earlier_digits not in (None, setting(db, "model")) and recordings.has_files(db):
        report(
            f"The table now shows the model {_shown_model(db)}. The results of {earlier} are kept: to see them "
            f"again, give that model to `pondear survey MODEL -o {folder}`, with no cards."
        )


def _choose_zone(db: sqlite3.Connection, zone: str | None, file: SitesFile, report: Reporter) -> None:
    if zone is None:
        return
    save_setting(db, "survey_timezone", zone)
    others = defaultdict(list)
    for site in sites(db):
        if (own := file.zone(site.name)) and str(own) != zone:
            others[str(own)].append(site.name)
    for name, its_sites in others.items():
        report(
            f"{file.path} puts {', '.join(its_sites)} in {name}, which counts there in place of --timezone."
        )


def _choose_channel(db: sqlite3.Connection, channel: int | None, report: Reporter) -> int:
    if channel is not None:
        save_setting(db, "channel", str(channel))
        return channel
    if earlier := int(setting(db, "channel") or 0):
        report(f"Keeping to channel {earlier}, as in an earlier run. `--channel 0` lifts that.")
    return earlier


def _finish(
    db: sqlite3.Connection,
    folder: Path,
    counts: FileCounts,
    results: ResultFiles,
    overwrite: bool,
    report: Reporter,
) -> Survey:
    for notice in notices(db):
        report(notice)
    presences = results.write_results(db, folder, overwrite)
    cut_evidence(db, folder, presences, report)
    keep_index(db, folder)
    files, nights = copies_at_sites(db), defaultdict(list)
    files.update({site: totals.files for site, totals in recordings.card_totals(db).items()})
    for site, night in sorted(effort(db)):
        nights[site].append(night)
    summaries = [
        SiteSummary(each.name, files.get(each.id, 0), nights[each.id], str(each.zone)) for each in sites(db)
    ]
    model, names = _shown_model(db), models.species_names(db)
    return Survey(folder / PRESENCE, folder / PAGE, counts, presences, summaries, model, names)
