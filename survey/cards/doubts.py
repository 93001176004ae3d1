"""Gathers what a run must tell its user about where and when the recordings were placed."""

import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from functools import cache
from pathlib import Path

from pondear.database.models import stored_models
from pondear.database.nights import machine_zone
from pondear.database.recordings import File
from pondear.database.settings import setting
from pondear.node_runtime.errors import some_of
from pondear.survey.cards import clocks
from pondear.survey.cards.counting import CountedFile, FileCounter
from pondear.survey.cards.listing import Listing
from pondear.survey.sites.file import SitesFile
from pondear.survey.sites.folders import name_in_sites
from pondear.survey.sites.rows import Position, SiteRow

_KM_PER_DEGREE = 111.2
FAR_KM = 0.2


def listing_warnings(known: Iterable[File], listing: Listing) -> Iterator[str]:
    """Says where the folders that were given change a file's site, or join folders of one name."""
    before, names = {file.path: file.folder for file in known}, cache(name_in_sites)
    changes = Counter((before[card.path], card.folder) for card in listing.files if card.path in before)
    for (old, new), count in changes.items():
        if names(old) != names(new):
            yield (
                f"{count:,} recording(s) of {names(old)} now count at {names(new)}, since a site is the first folder "
                "below CARDS. If that is wrong, give the folder that holds the sites' folders."
            )
    namesakes = defaultdict(list)
    for folder in sorted({card.folder for card in listing.files}):
        namesakes[names(folder)].append(folder)
    for name, folders in namesakes.items():
        if len(folders) > 1:
            yield (
                f"These folders are all taken as {name}: {some_of(folders)}. If they are different sites, give the "
                "folder that holds the sites' folders, or give each its path and its site in sites.csv."
            )


class PlacingWarnings:
    """Collects what is doubtful while recordings are placed, and words it in `messages`."""

    def __init__(self, counter: FileCounter, sites_path: Path) -> None:
        self._counter, self._sites = counter, sites_path
        self.shared: Counter[tuple[str, str]] = Counter()  # equal files that count in both of two folders
        self.parts: Counter[str] = Counter()  # by folder, the files that were cut from another
        self._said: list[str] = []
        self._zoneless: list[str] = []
        self._left_out: Counter[tuple[str, bool]] = Counter()  # by folder, and whether it has a site
        self._misnamed: dict[str, list[CountedFile]] = defaultdict(list)
        self._lost_header: Counter[str] = Counter()
        self._repeated: list[str] = []
        # The folders that were heard, by model and channel.
        self._heard: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)

    def of_rows(
        self, file: SitesFile, used: Iterable[list[SiteRow]], empty: Sequence[str], nodes: set[str]
    ) -> None:
        lines = {row.line for rows in (*used, *map(file.rows_of, (*empty, *nodes))) for row in rows}
        filled = {row.site for rows in (*used, *map(file.rows_of, nodes)) for row in rows}
        if idle := [name for name in empty if not {row.site for row in file.rows_of(name)} <= {"", *filled}]:
            self._said.append(
                f"There is no recording that can be read in {some_of(idle)}, so that is `not listened`. "
                f"If a folder is not a site, empty its site in {self._sites}."
            )
        unused = [f'"{row.folder}" on line {row.line}' for row in file.typed_rows() if row.line not in lines]
        if unused:
            self._said.append(
                f"{self._sites}: the survey has no recordings from {some_of(unused)}. "
                "If a folder was renamed, move its corrections to its new row."
            )

    def of_site(
        self, name: str, zone: tzinfo | None, given: Position | None, stated: Position | None
    ) -> None:
        if zone is None:
            self._zoneless.append(name)
        if given and stated and (km := distance_km(given, stated)) > FAR_KM:
            self._said.append(
                f"The recordings of {name} say that they were made at {stated[0]:.4f}, {stated[1]:.4f}, "
                f"which is {km:,.1f} km from where {self._sites} puts it."
            )

    def of_recording(self, each: CountedFile, row: SiteRow, clock: datetime | None, zone: tzinfo) -> None:
        self._heard[each.classification.model, each.classification.channel][each.file.folder] += 1
        if each.origin.named and not row.clock_error_s:
            self._misnamed[each.folder].append(each)
        if each.file.id in self._counter.lost_header and not row.recorder_zone:
            self._lost_header[each.folder] += 1
        if clock and clocks.is_repeated(clock, zone):
            self._repeated.append(each.file.path)

    def leave_out(self, rows: Sequence[SiteRow]) -> None:
        self._left_out[rows[0].folder, any(row.site for row in rows)] += 1

    def messages(self, db: sqlite3.Connection) -> Iterator[str]:
        yield from self._said
        yield from self._of_copies()
        for (folder, has_site), count in self._left_out.items():
            why = "lie outside its first and last" if has_site else "have no site"
            yield f"{count:,} recording(s) of {folder} {why} in {self._sites}, and are left out."
        yield from self._of_times()
        yield from self._of_models(db)

    def _of_copies(self) -> Iterator[str]:
        for folder, count in self.parts.items():
            yield f"{count:,} file(s) in {folder} were split or expanded from others there, and count once."
        for (folder, first), count in self._counter.copies.items():
            yield f"{count:,} file(s) in {folder} are copies of recordings from {first}, and count once, there."
        for (folder, old), count in self._counter.moved.items():
            yield f"{count:,} recording(s) of {old} now lie in {folder}, and count there."
        for (folder, other), count in self.shared.items():
            yield (
                f"{count:,} file(s) are the same in {folder} and {other}, and count in both. "
                f"If one is a stray copy, delete it, or empty its site in {self._sites}."
            )

    def _of_times(self) -> Iterator[str]:
        if self._zoneless:
            yield (
                f"The time zone of {some_of(self._zoneless)} is not known, so this run takes this machine's, "
                f"{machine_zone()}. Give the right one with --timezone, or in {self._sites}."
            )
        for folder, (first, *others) in self._misnamed.items():
            named, said = first.origin.named, first.origin.start or first.origin.unset
            if named and said:
                error = said.replace(tzinfo=None) - named.replace(tzinfo=None)
                yield (
                    f"In {folder}, the names of {len(others) + 1:,} file(s) disagree with their headers, which count. "
                    f"{first.file.name} says {said:%Y-%m-%d %H:%M:%S} in its header. If the name is right, "
                    f"write {_as_clock_error(error)} under clock_error in {self._sites}."
                )
        for folder, count in self._lost_header.items():
            yield (
                f"{count:,} file(s) in {folder} lost their header's time when they were converted, so only their "
                f"names date them. If those are in UTC, write that under recorder_zone in {self._sites}."
            )
        if self._repeated:
            yield (
                f"{len(self._repeated):,} file(s) began in the hour that is repeated when the clocks go back, and are "
                f"taken to be from the first time round, since recorders do not change their clocks: "
                f"{some_of(self._repeated)}. If one is from the second, add its offset, as in 20261101_013000-0500.wav."
            )

    def _of_models(self, db: sqlite3.Connection) -> Iterator[str]:
        shown, channel = setting(db, "model"), int(setting(db, "channel") or 0)
        for (model, heard_channel), folders in self._heard.items():
            if (model, heard_channel) == (shown, channel):
                continue
            name = next((each.name for each in stored_models(db, [model])), "") or model
            how = f"as the model {name} heard them" if model != shown else "from another channel"
            yield (
                f"{folders.total():,} recording(s) are still shown {how}, since their stored features do not fit this "
                f"run's front end and channel. These cards are needed: {some_of(sorted(folders), most=100)}."
            )


def distance_km(one: Position, other: Position) -> float:
    east = (one[1] - other[1] + 180) % 360 - 180
    return _KM_PER_DEGREE * math.hypot(one[0] - other[0], east * math.cos(math.radians(one[0])))


def _as_clock_error(error: timedelta) -> str:
    """Writes a length of time as the column clock_error takes it."""
    size = abs(error)
    days = f"{size.days} days" if size.days else ""
    clock = timedelta(seconds=size.seconds) if size.seconds else ""
    return ("-" if error < timedelta() else "+") + f"{days} {clock}".strip()
