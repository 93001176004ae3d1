"""Collects labelled recordings from public archives: the work of `pondear collect`."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pondear.collect.folder import Folder
from pondear.collect.inaturalist import INaturalist
from pondear.collect.naming import find_group, find_species
from pondear.collect.place import SearchArea, rounded_place
from pondear.collect.records import BIRDS, COMMERCIAL_LICENCES, INSECTS, LICENCES, ArchiveSound, Taxon
from pondear.collect.service import BadReply, Unavailable
from pondear.collect.summary import Collected, summarise
from pondear.collect.xeno_canto import XenoCanto
from pondear.node_runtime.errors import PondearError, Reporter
from pondear.node_runtime.model.file import MAX_CLASSES
from pondear.recordings.labels.licences import licence_name
from pondear.recordings.labels.species_list import read_list
from pondear.recordings.parallel import progress

RECORDINGS = 60
_MOST_PAGES = 10  # that are read from one archive in search of a species' recordists
_MOST_FAILURES = 10  # downloads in a row, after which a species is left for another run


def collect(
    names: str | Iterable[str] = (),
    output: str | os.PathLike[str] = "recordings",
    *,
    species: str | os.PathLike[str] | None = None,
    near: str | tuple[float, float] | None = None,
    radius: float | None = None,
    taxon: str | None = None,
    recordings: int = RECORDINGS,
    commercial: bool = False,
    report: Reporter = lambda message: None,
) -> Collected:
    """Fills a folder with recordings of the species named, listed in the file `species`, or observed `near`."""
    names = [names] if isinstance(names, str) else list(names)
    if sum((bool(names), species is not None, near is not None)) != 1:
        raise PondearError("Give species' names, or --species FILE, or --near LAT,LON: one of the three.")
    if near is None and (radius is not None or taxon is not None):
        raise PondearError("--radius and --taxon go with --near LAT,LON.")
    if recordings < 1:
        raise PondearError(f"--recordings is {recordings}. Give 1 or more.")
    place = None if near is None else rounded_place(near, radius)
    listed = [[name] for name in names] if species is None else _listed(Path(species))
    _check_count(len(listed))
    folder = Folder(Path(output), commercial)
    with ExitStack() as stack:
        run = _Collector(folder, recordings, report, stack)
        try:
            if place:
                taxa = run.species_at(place, taxon or "frogs")
            else:
                taxa = find_species(run.inaturalist, progress(listed, "Finding names", len(listed)), report)
            run.fetch(taxa, place)
        except Unavailable as error:
            kept = f" {folder.path} keeps what was fetched, and the same command resumes."
            raise Unavailable(f"{error}{kept if folder.rows() else ''}") from None
    return summarise(folder, taxa, run.added, run.copies, run.failed)


def _listed(path: Path) -> list[list[str]]:
    listed = []
    for row in read_list(path):
        listed += [row.names] if row.is_one_species else [[name] for name in row.names]
    if not listed:
        raise PondearError(f"{path} names no species. Give a name a line.")
    return listed


def _check_count(species: int) -> None:
    if species >= MAX_CLASSES:
        raise PondearError(
            f"That is {species:,} species, and a model holds {MAX_CLASSES - 1}. "
            "Name fewer, or narrow --taxon or --radius."
        )


def spread(sounds: Iterable[ArchiveSound], recordists: Iterable[str]) -> Iterator[ArchiveSound]:
    """Yields next the sound whose recordist, and then whose species, has had the fewest turns.

    `recordists` are those of the recordings that the folder already has.
    """
    left, by_recordist, by_species = list(sounds), Counter(recordists), Counter[int]()
    while left:
        sound = min(left, key=lambda one: (by_recordist[one.recordist], by_species[one.taxon.id], one.rank))
        left.remove(sound)
        by_recordist[sound.recordist] += 1
        by_species[sound.taxon.id] += 1
        yield sound


class _Collector:
    def __init__(self, folder: Folder, wanted: int, report: Reporter, stack: ExitStack) -> None:
        self._folder, self._wanted, self._report = folder, wanted, report
        self.added = self.copies = self._failures = 0
        self.failed: list[str] = []
        licences = COMMERCIAL_LICENCES if folder.commercial else LICENCES
        if folder.commercial:
            if barred := {row.key for row in folder.rows() if "-NC" in licence_name(row.licence)}:
                raise PondearError(
                    f"{folder.path} holds {len(barred):,} recording(s) that allow no commercial use. "
                    "Give --commercial a folder of its own."
                )
            report(f"{folder.path} takes only licences that allow commercial use.")
        self.inaturalist = INaturalist(licences, report)
        stack.callback(self.inaturalist.service.close)
        self._xeno_canto: XenoCanto | None = None
        if key := os.environ.get("XENO_CANTO_KEY", "").strip():
            self._xeno_canto = XenoCanto(key, licences, report)
            stack.callback(self._xeno_canto.service.close)
        else:
            report("Searching iNaturalist. To search xeno-canto too, set XENO_CANTO_KEY to your key.")

    def species_at(self, place: SearchArea, group_name: str) -> list[Taxon]:
        group = find_group(self.inaturalist, group_name, self._report)
        taxa = self.inaturalist.species_at(place, group)
        if not taxa:
            raise PondearError(
                f"iNaturalist lists no {group} {place}. Check that the latitude comes first, and that south "
                "and west are negative, or widen --radius."
            )
        _check_count(len(taxa))
        self._report(
            f"{len(taxa)} species of {group} have been observed {place} (the place is sent rounded)."
        )
        removed = [taxon for taxon in taxa if self._folder.was_removed(taxon)]
        for taxon in removed:
            self._report(f"{taxon} stays out, since you removed it. Collect it by name to have it again.")
        return [taxon for taxon in taxa if taxon not in removed]

    def fetch(self, taxa: list[Taxon], place: SearchArea | None) -> None:
        """Fetches each species, and then background. All are searched first, since a sound may hold several."""
        offers = {taxon: self._search(taxon) for taxon in progress(taxa, "Searching", len(taxa))}
        classes = [*self._folder.classes(), *taxa]
        try:
            for number, (taxon, sounds) in enumerate(offers.items(), 1):
                self._folder.label_shared(sounds, taxon)
                self._take(taxon, sounds)
                have = len(self._folder.recordings_of(taxon))
                self._report(f"[{number}/{len(taxa)}] {taxon}: {have} recording(s)")
        finally:
            for taxon, sounds in offers.items():
                self._folder.label_shared(sounds, taxon)
            self._folder.label_also_audible(classes)
        if any(map(self._folder.recordings_of, taxa)):
            self._fetch_background(classes, {s.key for sounds in offers.values() for s in sounds}, place)

    def _fetch_background(self, classes: list[Taxon], with_calls: set[str], place: SearchArea | None) -> None:
        names = {taxon.scientific for taxon in classes}

        def is_background(sound: ArchiveSound) -> bool:
            is_class = sound.taxon.scientific in names or any(taxon.holds(sound.taxon) for taxon in classes)
            return not is_class and sound.key not in with_calls

        for group in BIRDS, INSECTS:
            if self._lacking(group) and not self._folder.was_removed(group):
                pages = (list(filter(is_background, page)) for page in self.inaturalist.sounds(group, place))
                self._take(group, self._enough(group, pages), background=True)
                self._report(f"Background, {group}: {len(self._folder.recordings_of(group))} recording(s)")

    def _lacking(self, taxon: Taxon) -> int:
        return max(self._wanted - len(self._folder.recordings_of(taxon)), 0)

    def _search(self, taxon: Taxon) -> list[ArchiveSound]:
        if not self._lacking(taxon):
            return []
        sounds = self._enough(taxon, self.inaturalist.sounds(taxon))
        if self._xeno_canto:
            logins = {sound.full_name: sound.recordist for sound in sounds}
            try:
                more = self._enough(taxon, self._xeno_canto.sounds(taxon))
            except Unavailable as error:
                self._do_without_xeno_canto(error)
                return sounds
            more = [replace(one, recordist=logins.get(one.full_name, one.recordist)) for one in more]
            turns = sorted([*enumerate(sounds), *enumerate(more)], key=lambda pair: pair[0])
            return [sound for _, sound in turns]
        return sounds

    def _do_without_xeno_canto(self, error: Unavailable) -> None:
        self._xeno_canto = None
        self.failed.append(str(error))
        self._report(f"{error} Going on with iNaturalist alone.")

    def _enough(self, taxon: Taxon, pages: Iterable[list[ArchiveSound]]) -> list[ArchiveSound]:
        """Reads pages until each recording that is lacking could come from a new recordist."""
        had, lacking = {row.group for row in self._folder.recordings_of(taxon)}, self._lacking(taxon)
        sounds: dict[str, ArchiveSound] = {}
        for page in islice(pages, _MOST_PAGES):
            sounds |= {sound.key: sound for sound in page}
            if len({s.recordist for s in sounds.values() if not self._folder.knows(s)} - had) >= lacking:
                break
        return list(sounds.values())

    def _take(self, taxon: Taxon, sounds: list[ArchiveSound], background: bool = False) -> None:
        self._failures = 0
        new = [sound for sound in sounds if not self._folder.knows(sound)]
        turns = spread(new, (row.group for row in self._folder.recordings_of(taxon)))
        for sound in progress(turns, taxon.common or taxon.scientific, min(self._lacking(taxon), len(new))):
            if not self._lacking(taxon) or self._failures >= _MOST_FAILURES:
                break
            self._download(sound, taxon, background)

    def _download(self, sound: ArchiveSound, taxon: Taxon, background: bool) -> None:
        archive = self._xeno_canto if sound.key.startswith("xc-") else self.inaturalist
        if archive is None:
            return
        try:
            is_new = self._folder.add(sound, taxon, archive.download(sound), background)
        except BadReply as error:
            self.failed.append(f"{sound.url} was left out: {error}.")
            self._report(self.failed[-1])
            self._failures += 1
        except Unavailable as error:
            if archive is self.inaturalist:
                raise
            self._do_without_xeno_canto(error)
        else:
            self._failures = 0
            self.added += is_new
            self.copies += not is_new
