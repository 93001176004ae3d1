"""The tables that users take away as CSV. Each is read as it is written, so memory stays flat."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import cache
from itertools import islice

from pondear.gateway.dashboard.selection import Selection
from pondear.gateway.database.file import HOURS
from pondear.gateway.database.nights import UNDATED, night_of
from pondear.node_runtime.spreadsheet import to_cell
from pondear.node_runtime.wire.packets import Flag

Rows = Iterator[Sequence[object]]
_TIME_IS = ("latest possible", "exact")


def _cells(names: dict[int, str]) -> dict[int, str]:
    return {key: to_cell(name) for key, name in names.items()}


def _stamp(chosen: Selection, moment: float) -> str:
    return chosen.local(moment).isoformat(timespec="milliseconds")


def _detections(chosen: Selection) -> Rows:
    yield "time", "night", "node", "label", "confidence", "duration_s", "count", "time_is", "model"
    nodes, names = _cells(chosen.nodes), _cells(chosen.names)
    models = dict(chosen.db.execute("SELECT id, model FROM classes"))
    evening = cache(lambda night: date.fromordinal(night).isoformat())
    for time, node, kind, dated, duration, confidence, count in chosen.detections():
        yield (
            _stamp(chosen, time),
            evening(night_of(time, chosen.zone)) if dated else "",
            nodes[node],
            names[kind],
            "" if confidence is None else f"{confidence:.3f}",
            "" if duration is None else f"{duration:.3f}",
            count,
            _TIME_IS[dated],
            models[kind],
        )


def _nights(chosen: Selection) -> Rows:
    """One row for each node, species and night on which it was heard."""
    yield "night", "node", "label", "detections", "first", "last", *HOURS
    nodes, names = _cells(chosen.nodes), _cells(chosen.names)
    columns = "night, node, class, sum(total), min(first), max(last)" + "".join(f", sum({h})" for h in HOURS)
    order = "GROUP BY night, node, (SELECT coalesce(label, id) FROM classes WHERE id = class)"
    for night, node, kind, total, first, last, *hours in chosen.totals(columns, order, every_node=True):
        if night == UNDATED:
            yield "", nodes[node], names[kind], total, *[""] * (2 + len(hours))
        else:
            times = _stamp(chosen, first), _stamp(chosen, last)
            yield date.fromordinal(night), nodes[node], names[kind], total, *times, *hours


def _by_node(chosen: Selection, query: str) -> Iterator[tuple[str, Sequence[float]]]:
    for node, name in _cells(chosen.nodes).items():
        if not chosen.node or node == chosen.node:
            yield from ((name, row) for row in chosen.db.execute(query, (node, *chosen.times())))


def _heartbeats(chosen: Selection) -> Rows:
    figures = ("noise_floor", "clipped", "lag_ms", "dropped_s", "queued", "lost", "interval_s")
    yield "time", "node", "flags", *figures, "time_is"
    query = f"""SELECT time, dated, flags, {", ".join(figures)} FROM heartbeats
        WHERE node = ? AND time >= ? AND time < ? ORDER BY time"""
    for name, (time, dated, flags, *values) in _by_node(chosen, query):
        yield _stamp(chosen, time), name, " ".join(Flag(int(flags)).names()), *values, _TIME_IS[int(dated)]


def _gaps(chosen: Selection) -> Rows:
    yield "node", "after", "before", "missing"
    query = """SELECT after, before, beyond - first FROM gaps
        WHERE node = ? AND before >= ? AND after < ? ORDER BY after"""
    for name, (after, before, missing) in _by_node(chosen, query):
        yield name, _stamp(chosen, after), _stamp(chosen, before), missing


TABLES: dict[str, Callable[[Selection], Rows]] = {
    "detections": _detections,
    "nights": _nights,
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
