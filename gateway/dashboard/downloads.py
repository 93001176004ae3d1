"""The tables that users take away as CSV. Each is read as it is written, so memory stays flat."""

import csv
import io
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import cache
from itertools import islice

from pondear.gateway.dashboard.detections import Detection, detections, undated
from pondear.gateway.dashboard.selection import Selection
from pondear.node_runtime.spreadsheet import to_cell
from pondear.node_runtime.wire.packets import Flag
from pondear.survey.effort import effort
from pondear.survey.schema import HOURS
from pondear.survey.tables import Rows, presence_rows
from pondear.survey.totals import UNDATED

_TIME_IS = ("latest possible", "exact")


def _cells(names: dict[int, str]) -> dict[int, str]:
    return {key: to_cell(name) for key, name in names.items()}


def _chosen_nodes(chosen: Selection) -> dict[int, str]:
    return {node: name for node, name in _cells(chosen.nodes).items() if chosen.node in (0, node)}


def _stamp(chosen: Selection, moment: float) -> str:
    return chosen.local(moment).isoformat(timespec="milliseconds")


def _plain(stamp: str) -> str:
    """As R and spreadsheets read a time without being told its format."""
    return f"{stamp[:10]} {stamp[11:19]}"


def _listed(chosen: Selection, rows: Iterable[Detection]) -> Rows:
    yield (
        "time",
        "night",
        "node",
        "label",
        "confidence",
        "duration_s",
        "count",
        "time_is",
        "model",
        "local_time",
    )
    nodes, names = _cells(chosen.nodes), _cells(chosen.names)
    models = dict(chosen.db.execute("SELECT id, model FROM classes"))
    evening = cache(lambda night: "" if night == UNDATED else date.fromordinal(night).isoformat())
    for moment, night, node, kind, duration, confidence, count in rows:
        stamp = _stamp(chosen, moment)
        yield (
            stamp,
            evening(night),
            nodes[node],
            names[kind],
            "" if confidence is None else f"{confidence:.3f}",
            "" if duration is None else f"{duration:.3f}",
            count,
            _TIME_IS[night != UNDATED],
            models[kind],
            _plain(stamp),
        )


def _nights(chosen: Selection) -> Rows:
    """One row for each node, species and night on which it was heard."""
    yield "night", "node", "label", "detections", "first", "last", *HOURS
    nodes, names = _cells(chosen.nodes), _cells(chosen.names)
    columns = "night, node, class, sum(total), min(first), max(last)" + "".join(f", sum({h})" for h in HOURS)
    order = "GROUP BY night, node, (SELECT coalesce(label, id) FROM classes WHERE id = class)"
    rows = chosen.totals(columns, chosen.nights(), order, every_node=True)
    for night, node, kind, total, first, last, *hours in rows:
        if night == UNDATED:
            yield "", nodes[node], names[kind], total, *[""] * (2 + len(hours))
        else:
            times = _stamp(chosen, first), _stamp(chosen, last)
            yield date.fromordinal(night), nodes[node], names[kind], total, *times, *hours


def _effort(chosen: Selection) -> Rows:
    """In minutes, for each node and night on which it listened."""
    yield "night", "node", "minutes_listened", *HOURS
    for node, name in _chosen_nodes(chosen).items():
        nights = effort(chosen.db, [node], chosen.first, chosen.last, chosen.species or None)
        for (_, night), hours in sorted(nights.items()):
            yield date.fromordinal(night), name, *(f"{seconds / 60:.6g}" for seconds in (sum(hours), *hours))


def _presence(chosen: Selection) -> Rows:
    labels = [chosen.species] if chosen.species else None
    return presence_rows(chosen.db, _chosen_nodes(chosen), labels, chosen.first, chosen.last)


def _by_node(chosen: Selection, query: str) -> Iterator[tuple[str, Sequence[float]]]:
    for node, name in _chosen_nodes(chosen).items():
        yield from ((name, row) for row in chosen.db.execute(query, (node, *chosen.times())))


def _heartbeats(chosen: Selection) -> Rows:
    figures = ("noise_floor", "clipped", "lag_ms", "dropped_s", "queued", "lost", "interval_s")
    yield "time", "node", "flags", *figures, "time_is", "battery_mv", "listened_s", "local_time"
    query = f"""SELECT time, dated, flags, battery_mv, listened_s, {", ".join(figures)} FROM heartbeats
        WHERE node = ? AND time >= ? AND time < ? ORDER BY time"""
    for name, (moment, dated, flags, battery_mv, listened_s, *values) in _by_node(chosen, query):
        stamp, words = _stamp(chosen, moment), " ".join(Flag(int(flags)).names())
        yield stamp, name, words, *values, _TIME_IS[int(dated)], battery_mv, listened_s, _plain(stamp)


def _gaps(chosen: Selection) -> Rows:
    yield "node", "after", "before", "missing"
    query = """SELECT after, before, beyond - first FROM gaps
        WHERE node = ? AND before >= ? AND after < ? ORDER BY after"""
    for name, (after, before, missing) in _by_node(chosen, query):
        yield name, _stamp(chosen, after), _stamp(chosen, before), missing


TABLES: dict[str, Callable[[Selection], Rows]] = {
    "presence": _presence,
    "detections": lambda chosen: _listed(chosen, detections(chosen)),
    "undated": lambda chosen: _listed(chosen, undated(chosen)),
    "nights": _nights,
    "effort": _effort,
    "heartbeats": _heartbeats,
    "gaps": _gaps,
}


def csv_text(table: str, chosen: Selection) -> Iterator[str]:
    """A table in pieces, none of them empty."""
    rows = TABLES[table](chosen)
    while some := list(islice(rows, 1000)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(some)
        yield text.getvalue()


def file_name(table: str, chosen: Selection) -> str:
    """Such as detections_north-pond_toad_2026-04-01_to_2026-04-30.csv."""
    names = (re.sub(r"[\W_]+", "-", name).strip("-")[:32] for name in (chosen.node_name, chosen.species))
    first = chosen.first and date.fromordinal(chosen.first)
    last = date.fromordinal(chosen.last) if chosen.last else chosen.local(time.time()).date()
    return "_".join(str(part) for part in (table, *names, first, "to", last) if part) + ".csv"
