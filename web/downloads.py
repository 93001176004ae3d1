"""The tables that users take away as CSV. Each is read as it is written, so memory stays flat."""

import math
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, tzinfo
from functools import cache
from itertools import chain

from pondear.database.nights import UNDATED, span
from pondear.database.nodes.clocks import drifting_spans
from pondear.database.pages import nodes, tallies
from pondear.database.sites import nodes_zone
from pondear.database.totals.reading import effort
from pondear.database.totals.writing import HOURS
from pondear.node_runtime.spreadsheet import CsvRows, as_csv, to_cell
from pondear.node_runtime.wire.packets import Flag
from pondear.survey.presence import presences
from pondear.survey.tables import evening, presence_table
from pondear.web.detections import ListedDetection, dated_detections, undated_detections
from pondear.web.selection import Selection

_TIME_IS = ("latest possible", "exact")
_DETECTION_COLUMNS = "time night node label confidence duration_s count time_is model local_time"
_FIGURES = ("noise_floor", "clipped", "lag_ms", "dropped_s", "queued", "lost", "interval_s")
_LATER_FIGURES = ("battery_mv", "listened_s")
_EARLIEST, _LATEST = date(1990, 1, 1).toordinal(), date(3000, 1, 1).toordinal()


def _stamp(moment: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(moment, zone).isoformat(timespec="milliseconds")


def _plain(stamp: str) -> str:
    """Shortens a timestamp to the form that R and spreadsheets read without being told."""
    return f"{stamp[:10]} {stamp[11:19]}"


def _precision(moment: float, drifting: Iterable[tuple[float, float, float]]) -> str:
    for first, last, error_s in drifting:
        if first <= moment <= last:
            return "estimated" if error_s == math.inf else f"within {math.ceil(error_s / 60)} min"
    return _TIME_IS[True]


def _listed(chosen: Selection, *parts: Iterable[ListedDetection]) -> CsvRows:
    yield _DETECTION_COLUMNS.split()
    cell, models = cache(to_cell), tallies.models_of_classes(chosen.db)
    drifting = cache(lambda site: drifting_spans(chosen.db, site))
    for moment, night, key, class_id, duration, confidence, count in chain(*parts):
        site = chosen.site_by_id[key]
        stamp = _stamp(moment, site.zone)
        yield (
            stamp,
            "" if night == UNDATED else evening(night),
            cell(site.name),
            cell(chosen.class_labels[class_id]),
            "" if confidence is None else f"{confidence:.3f}",
            "" if duration is None else f"{duration:.3f}",
            count,
            _TIME_IS[False] if night == UNDATED else _precision(moment, drifting(key)),
            models[class_id],
            _plain(stamp),
        )


def _detections(chosen: Selection) -> CsvRows:
    """Lists each detection. A range of nights leaves out the undated, which belong to none."""
    return _listed(chosen, dated_detections(chosen), () if chosen.has_range else undated_detections(chosen))


def _nights(chosen: Selection) -> CsvRows:
    """Yields a row for each site, species and night on which it was detected."""
    yield "night", "node", "label", "detections", "first", "last", *HOURS
    first, last = chosen.bounds
    since = first if chosen.has_range else UNDATED
    for key, tally, hours in tallies.in_full(chosen.db, chosen.scope, since, last):
        site = chosen.site_by_id[key]
        names = to_cell(site.name), to_cell(chosen.class_labels[tally.class_id])
        if tally.night == UNDATED:
            yield "", *names, tally.total, *[""] * (2 + len(hours))
        else:
            times = _stamp(tally.first, site.zone), _stamp(tally.last, site.zone)
            yield evening(tally.night), *names, tally.total, *times, *hours


def _effort(chosen: Selection) -> CsvRows:
    """Yields the minutes of each site and night on which it listened."""
    yield "night", "node", "minutes_listened", *HOURS
    for site in chosen.sites:
        by_night = effort(chosen.db, [site.id], *chosen.bounds, chosen.only_species)
        for (_, night), hours in sorted(by_night.items()):
            minutes = (f"{seconds / 60:.6g}" for seconds in (sum(hours), *hours))
            yield evening(night), to_cell(site.name), *minutes


def _presence(chosen: Selection) -> CsvRows:
    sites, labels = [site.id for site in chosen.sites], list(chosen.query.species) or None
    return presence_table(chosen.db, presences(chosen.db, sites, labels, *chosen.bounds))


def _by_node(
    chosen: Selection, read: Callable[[sqlite3.Connection, int, float, float], Iterable[sqlite3.Row]]
) -> Iterator[tuple[str, tzinfo, sqlite3.Row]]:
    first, last = chosen.bounds
    for node in chosen.nodes():
        site = chosen.site_by_id.get(node["site"])
        zone = site.zone if site else nodes_zone(chosen.db)
        times = span(max(first, _EARLIEST), min(last, _LATEST), zone)
        yield from ((to_cell(node["name"]), zone, row) for row in read(chosen.db, node["id"], *times))


def _heartbeats(chosen: Selection) -> CsvRows:
    yield "time", "node", "flags", *_FIGURES, "time_is", *_LATER_FIGURES, "local_time"
    for name, zone, beat in _by_node(chosen, nodes.heartbeats_between):
        stamp, flags = _stamp(beat["time"], zone), " ".join(Flag(beat["flags"]).names())
        figures, later_figures = ([beat[figure] for figure in each] for each in (_FIGURES, _LATER_FIGURES))
        yield stamp, name, flags, *figures, _TIME_IS[beat["dated"]], *later_figures, _plain(stamp)


def _gaps(chosen: Selection) -> CsvRows:
    yield "node", "after", "before", "missing"
    for name, zone, (after, before, missing) in _by_node(chosen, nodes.gaps_between):
        yield name, _stamp(after, zone), _stamp(before, zone), missing


TABLES: dict[str, Callable[[Selection], CsvRows]] = {
    "presence": _presence,
    "detections": _detections,
    "undated": lambda chosen: _listed(chosen, undated_detections(chosen)),
    "nights": _nights,
    "effort": _effort,
    "heartbeats": _heartbeats,
    "gaps": _gaps,
}


def csv_text(table: str, chosen: Selection) -> Iterator[str]:
    return as_csv(TABLES[table](chosen))


def file_name(table: str, chosen: Selection) -> str:
    """Names a download, as in detections_north-pond_toad_2026-04-01_to_2026-04-30.csv."""
    names = (re.sub(r"[\W_]+", "-", " ".join(each)).strip("-")[:32] for each in chosen.query[:2])
    first = chosen.first and date.fromordinal(chosen.first)
    last = date.fromordinal(chosen.last) if chosen.last else datetime.now(nodes_zone(chosen.db)).date()
    return "_".join(str(part) for part in (table, *names, first, "to", last) if part) + ".csv"
