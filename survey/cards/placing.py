"""Works out afresh where and when each recording counts, from the files as they lie and from sites.csv."""

import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import timedelta, timezone, tzinfo
from functools import cache
from pathlib import Path
from statistics import median_low

from pondear.database import recordings, sites
from pondear.database.intake import Intake
from pondear.database.nights import machine_zone
from pondear.database.recordings import Placing
from pondear.database.settings import setting
from pondear.node_runtime.errors import Reporter
from pondear.node_runtime.zones import zone_named
from pondear.survey.cards import clocks
from pondear.survey.cards.counting import CountedFile, FileCounter, is_cut_from
from pondear.survey.cards.doubts import FAR_KM, PlacingWarnings, distance_km
from pondear.survey.cards.listing import Listing, is_within
from pondear.survey.sites.file import SitesFile
from pondear.survey.sites.folders import folder_key, name_in_sites
from pondear.survey.sites.nodes import deploy_nodes
from pondear.survey.sites.rows import Position, SiteRow

_SLACK_S = 1  # names give whole seconds


def place(
    db: sqlite3.Connection,
    sites_path: Path,
    listing: Listing,
    seen: Collection[tuple[str, int]],
    report: Reporter,
) -> None:
    """Places every recording and node, updates the totals, and says what is in doubt. It needs a transaction."""
    channel = int(setting(db, "channel") or 0)
    file, counter, intake = SitesFile(db, sites_path), FileCounter(db, channel, seen), Intake(db)
    nodes = {folder_key(folder) for folder in sites.node_folders(db).values()}
    empty = _empty_folders(db, listing, {each.folder for each in counter.files})
    file.match_retyped([*counter.folders(), *empty, *nodes])
    counted = list(counter.counted(lambda each: file.leaves_out(each.file.directory, each.folder)))
    rows, doubts = _rows(file, counted), PlacingWarnings(counter, sites_path)
    doubts.of_rows(file, rows, empty, nodes)
    names = {row.site for each in (*rows, *map(file.rows_of, empty)) for row in each} - {""}
    placer = _Placer(db, file, intake, doubts)
    placer.settle_sites(names, zip(counted, rows, strict=True))
    placings = zip(map(placer.placing, counted, rows), counted, strict=True)
    intake.place(_without_parts(_once_a_site(placings, doubts), doubts))
    deploy_nodes(db, file, intake, report)
    intake.save()
    file.save()
    for message in doubts.messages(db):
        report(message)


def _empty_folders(db: sqlite3.Connection, listing: Listing, filled: set[str]) -> list[str]:
    """Notes the sites' folders that have no recordings, and gives their names. Those of other cards stay."""
    earlier = [
        folder
        for folder in recordings.empty_folders(db)
        if not any(is_within(folder, root) for root in listing.roots)
        and (Path(folder).exists() or not Path(folder).parent.exists())
    ]
    unfilled = sorted({*earlier, *listing.folders} - filled)
    empty = [folder for folder in unfilled if not any(is_within(each, folder) for each in filled)]
    recordings.set_empty_folders(db, empty)
    return list(map(name_in_sites, empty))


def _rows(file: SitesFile, counted: Sequence[CountedFile]) -> list[list[SiteRow]]:
    """Finds the rows of sites.csv that apply to each recording."""
    positions = defaultdict(list)
    for each in counted:
        if each.origin.latitude is not None and each.origin.longitude is not None:
            positions[each.folder].append((each.origin.latitude, each.origin.longitude))
    usual = {folder: median_low(found) for folder, found in positions.items()}
    by_path = cache(file.rows_by_path)
    return [
        by_path(each.file.directory) or file.rows_of(each.folder, usual.get(each.folder)) for each in counted
    ]


def _once_a_site(
    placings: Iterable[tuple[Placing | None, CountedFile]], doubts: PlacingWarnings
) -> list[tuple[Placing, CountedFile]]:
    """Keeps one copy for each site, of those that lie in folders side by side."""
    copies: dict[tuple[int, object], dict[int, tuple[Placing, CountedFile]]] = defaultdict(dict)
    for placing, each in placings:
        if placing:
            by_site = copies[placing.sound, each.origin.start or each.origin.unset]
            by_site.setdefault(placing.site, (placing, each))
    for (_, start), by_site in copies.items():
        if start and len(by_site) > 1:
            first, *others = sorted(each.folder for _, each in by_site.values())
            doubts.shared.update((first, other) for other in others)
    return [pair for by_site in copies.values() for pair in by_site.values()]


def _without_parts(placed: list[tuple[Placing, CountedFile]], doubts: PlacingWarnings) -> Iterator[Placing]:
    """Leaves out a file that was cut from another at its site."""

    def longest_first(pair: tuple[Placing, CountedFile]) -> tuple[int, float, int, bool]:
        placing, each = pair
        is_triggered = each.file.name.upper().endswith("T.WAV")
        return placing.site, placing.start or 0, -round(placing.seconds), not is_triggered

    wholes: dict[tuple[int, str], tuple[float, CountedFile]] = {}  # by site and recorder, the last to end
    for placing, each in sorted(placed, key=longest_first):
        if placing.start is not None:
            end, key = placing.start + placing.seconds, (placing.site, placing.recorder)
            reach, whole = wholes.get(key, (-math.inf, each))
            if end <= reach + _SLACK_S and placing.start < reach and is_cut_from(each, whole):
                doubts.parts[each.folder] += 1
                continue
            wholes[key] = (end, each) if end > reach else (reach, whole)
        yield placing


class _Placer:
    def __init__(
        self, db: sqlite3.Connection, file: SitesFile, intake: Intake, doubts: PlacingWarnings
    ) -> None:
        self._db, self._file, self._intake, self._doubts = db, file, intake, doubts
        self._ids: dict[str, int] = {}
        self._zones: dict[str, tzinfo] = {}

    def settle_sites(self, names: set[str], found: Iterable[tuple[CountedFile, list[SiteRow]]]) -> None:
        """Stores each site with its position and its zone.

        The zone is that of sites.csv, of --timezone, of its own recordings or of the others', in that order.
        """
        offsets: dict[str, Counter[timedelta]] = defaultdict(Counter)
        positions: dict[str, list[Position]] = defaultdict(list)
        for each, rows in found:
            start, north, east = each.origin.start, each.origin.latitude, each.origin.longitude
            for row in rows:
                if start and (offset := start.utcoffset()):  # a recorder that keeps UTC may be anywhere
                    offsets[row.site][offset] += 1
            if north is not None and east is not None and len(rows) == 1:
                positions[rows[0].site].append((north, east))
        chosen = setting(self._db, "survey_timezone")
        usual = _commonest(sum((offsets[name] for name in names), Counter()))
        for name in sorted(names):
            given, stated = self._file.zone(name), median_low(positions[name]) if positions[name] else None
            zone = given or (zone_named(chosen) if chosen else _commonest(offsets[name]) or usual)
            self._file.note_zone(name, zone)
            if stated and (shown := self._file.position(name)) and distance_km(shown, stated) > FAR_KM:
                self._file.move(name, stated)
            self._doubts.of_site(name, zone, self._file.position(name), stated)
            self._zones[name] = zone or machine_zone()
            position = self._file.position(name) or stated
            self._ids[name], has_new_zone = sites.save_site(self._db, name, self._zones[name], position, True)
            if has_new_zone:
                self._intake.count_site_again(self._ids[name])
        sites.keep_card_sites(self._db, self._ids.values())

    def placing(self, each: CountedFile, rows: list[SiteRow]) -> Placing | None:
        """Places a recording by the first row in whose deployment it lies, or returns None if it is left out."""
        for row in (row for row in rows if row.site):
            zone = self._zones[row.site]
            clock = clocks.corrected(each.origin, row)
            start = clocks.instant(clock, row.recorder_zone or zone) if clock else None
            first, beyond = row.period(zone)
            if start is None or first <= start < beyond:
                self._doubts.of_recording(each, row, clock, row.recorder_zone or zone)
                recording, shown = each.recording, each.classification
                seconds = recording.seconds if shown.moved_at is None or start is None else shown.moved_at
                problem = None if clock else each.origin.problem
                facts = recording.id, recording.sound, shown.id, each.file.path, problem, each.origin.recorder
                return Placing(self._ids[row.site], start, seconds, *facts)
        self._doubts.leave_out(rows)
        return None


def _commonest(offsets: Counter[timedelta]) -> tzinfo | None:
    return timezone(max(sorted(offsets), key=offsets.__getitem__)) if offsets else None
