"""Which node, species and nights a page or a download is about."""

import sqlite3
from datetime import date, datetime

from pondear.node_runtime.errors import PondearError
from pondear.recordings.labels.names import label_key
from pondear.survey import labels
from pondear.survey.nights import FIRST_NIGHT, LAST_NIGHT, span, zone_of
from pondear.survey.presence import species_list
from pondear.survey.totals import ALL_NODES, UNDATED

CARDS, LOG = "cards", "log"  # in place of a link: a recorder's cards, and a log that was collected by hand


def _night(text: str, what: str) -> int | None:
    if not text:
        return None
    try:
        day = date.fromisoformat(text.strip())
        if 1990 <= day.year < 3000:
            return day.toordinal()
    except ValueError:
        pass
    raise PondearError(f"The {what} night is {text!r}. Write the date of its evening as 2026-04-30.")


def _known(name: str, names: list[str], what: str) -> str:
    matches = [name] if name in names else [each for each in names if label_key(each) == label_key(name)]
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
        self.db, self.zone = db, zone_of(db)
        self.nodes: dict[int, str] = dict(
            db.execute("SELECT id, name FROM nodes ORDER BY name COLLATE NOCASE")
        )
        self.has_cards = bool(db.execute("SELECT 1 FROM nodes WHERE link = ?", (CARDS,)).fetchone())
        self.names = labels.species(db)
        self.all_species = sorted({*self.names.values(), *species_list(db)}, key=str.casefold)
        self.node_name = node and _known(node, list(self.nodes.values()), "node")
        self.node = next((key for key, name in self.nodes.items() if name == self.node_name), ALL_NODES)
        self.species = species and _known(species, self.all_species, "species")
        self.classes = [key for key, name in self.names.items() if self.species in ("", name)]
        self.first, self.last = _night(first, "first"), _night(last, "last")
        if self.first and self.last and self.first > self.last:
            raise PondearError(f"The first night, {first}, is after the last, {last}. Swap them.")

    def local(self, moment: float) -> datetime:
        return datetime.fromtimestamp(moment, self.zone)

    def nights(self) -> tuple[int, int]:
        """The first and the last. A range leaves out the undated detections, which belong to no night."""
        return self.first or (FIRST_NIGHT if self.last else UNDATED), self.last or LAST_NIGHT

    def times(self) -> tuple[float, float]:
        return span(
            self.first or date(1990, 1, 1).toordinal(), self.last or date(3000, 1, 1).toordinal(), self.zone
        )

    def totals(
        self, columns: str, nights: tuple[int, int], rest: str = "", every_node: bool = False
    ) -> sqlite3.Cursor:
        """Rows of the table `nights`."""
        nodes = "SELECT id FROM nodes" if every_node and not self.node else self.node
        return self.db.execute(
            f"""SELECT {columns} FROM nights WHERE node IN ({nodes})
            AND class IN ({", ".join(map(str, self.classes))}) AND night BETWEEN ? AND ? {rest}""",
            nights,
        )
