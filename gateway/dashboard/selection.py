"""Which node, species and nights a page or a download is about."""

import heapq
import sqlite3
from collections.abc import Iterator
from datetime import date, datetime

from pondear.gateway.database import labels, nights
from pondear.node_runtime.errors import PondearError


def _night(text: str, what: str) -> int | None:
    if not text:
        return None
    try:
        day = date.fromisoformat(text.strip())
        if 2000 <= day.year < 3000:
            return day.toordinal()
    except ValueError:
        pass
    raise PondearError(f"The {what} night is {text!r}. Write the date of its evening as 2026-04-30.")


def _known(name: str, names: list[str], what: str) -> str:
    matches = [name] if name in names else [each for each in names if each.casefold() == name.casefold()]
    if len(matches) != 1:
        raise PondearError(
            f"There is no {what} {name!r}. Choose from: {', '.join(names[:50]) or 'none yet'}."
        )
    return matches[0]


class Selection:
    """An empty string selects all. `first` and `last` are the dates of evenings."""

    def __init__(
        self, db: sqlite3.Connection, node: str = "", species: str = "", first: str = "", last: str = ""
    ) -> None:
        self.db, self.zone = db, nights.zone_of(db)
        self.nodes: dict[int, str] = dict(
            db.execute("SELECT id, name FROM nodes ORDER BY name COLLATE NOCASE")
        )
        self.names = labels.species(db)
        self.unknown_models = labels.unknown_models(db)
        self.all_species = sorted(set(self.names.values()), key=str.casefold)
        self.node_name = node and _known(node, list(self.nodes.values()), "node")
        self.node = next(
            (key for key, name in self.nodes.items() if name == self.node_name), nights.ALL_NODES
        )
        self.species = species and _known(species, self.all_species, "species")
        self.classes = [key for key, name in self.names.items() if self.species in ("", name)]
        self.first, self.last = _night(first, "first"), _night(last, "last")
        if self.first and self.last and self.first > self.last:
            raise PondearError(f"The first night, {first}, is after the last, {last}. Swap them.")

    def local(self, moment: float) -> datetime:
        return datetime.fromtimestamp(moment, self.zone)

    def times(self) -> tuple[float, float]:
        return nights.span(
            self.first or date(1990, 1, 1).toordinal(), self.last or date(3000, 1, 1).toordinal(), self.zone
        )

    def totals(self, columns: str, rest: str = "", every_node: bool = False) -> sqlite3.Cursor:
        """Rows of the table `nights`. A chosen range of nights leaves out the undated detections."""
        nodes = "SELECT id FROM nodes" if every_node and not self.node else self.node
        first = self.first or (1 if self.last else nights.UNDATED)
        return self.db.execute(
            f"""SELECT {columns} FROM nights WHERE node IN ({nodes})
            AND class IN ({", ".join(map(str, self.classes))}) AND night BETWEEN ? AND ? {rest}""",
            (first, self.last or date.max.toordinal()),
        )

    def detections(self, newest_first: bool = False) -> Iterator[sqlite3.Row]:
        """In order of time. Each class is read along its index, so nothing has to be sorted."""
        query = f"""
            SELECT time, node, class, dated, duration, confidence, count FROM detections
            WHERE {f"node = {self.node} AND" if self.node else ""} class = ? AND time >= ? AND time < ?
            ORDER BY time {"DESC" if newest_first else ""}"""
        cursors = [self.db.execute(query, (kind, *self.times())) for kind in self.classes]
        return heapq.merge(*cursors, key=lambda row: row[0], reverse=newest_first)
