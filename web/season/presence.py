"""The first page: what is left to check, and the grid of species, sites and nights."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from statistics import median
from typing import NamedTuple
from urllib.parse import urlencode

from flask import Blueprint, render_template, request
from markupsafe import Markup, escape

from pondear.database.pages import tallies
from pondear.database.sites import Site
from pondear.node_runtime.errors import counted
from pondear.survey.presence import Presence, presences
from pondear.web import current
from pondear.web.marks import BRIEFLY, LEFT_OUT, MARKS, NOT_HEARD, NOT_LISTENED, PRESENT, mark_of
from pondear.web.season.standing import ReviewProgress
from pondear.web.selection import Selection, whole_number
from pondear.web.timeline import ALL, Column, Timeline
from pondear.web.wording import time_listened

blueprint = Blueprint("presence", __name__)

_RANKS = {mark: rank for rank, mark in enumerate(MARKS)}
_MOST_JUDGED = 7000  # presences for one page, unless one site has more
_MOST_DRAWN = 3000  # cells, likewise
_MOST_SITES = 40
_BRIEF_SHARE = 0.5  # of the usual listening in a column


class GridCell(NamedTuple):
    mark: str = NOT_LISTENED
    detections: int = 0
    seconds: float = 0

    @lru_cache(4096)  # noqa: B019 (most cells of a grid are equal)
    def words(self) -> str:
        found = f", {counted(self.detections, 'detection')}" if self.detections else ""
        return MARKS[self.mark][1] + found + (f" in {time_listened(self.seconds)}" if self.seconds else "")


GridCells = dict[tuple[int, str], list[GridCell]]  # by site and species


def summed(rows: Iterable[Presence]) -> GridCell:
    """Gives the best mark of several nights, and their sums."""
    mark, detections, minutes = NOT_LISTENED, 0, 0.0
    for row in rows:
        if _RANKS[own := mark_of(row)] < _RANKS[mark]:
            mark = own
        detections += row.detections
        minutes += row.minutes_listened
    return GridCell(mark, detections, 60 * minutes)


def row_id(site: Site, label: str) -> str:
    """Begins the id of each cell in a row, by which a link leads back to it."""
    return f"c{site.id}-{zlib.crc32(label.encode(errors='replace')):x}"


def cell_nights(column: Column) -> str:
    """Says a cell's nights in an address, and at the end of its id."""
    first, last = date.fromordinal(column.first), date.fromordinal(column.last)
    return str(first) if first == last else f"{first}_{last}"


class GridRow(NamedTuple):
    site: Site
    label: str
    overall: GridCell
    cells: list[GridCell]
    id: str
    address: str  # of its evidence; a cell adds its nights

    @property
    def rank(self) -> int:
        """Orders the rows. Confirming a species that is present does not move it."""
        return max(_RANKS[self.overall.mark], _RANKS[PRESENT])

    @property
    def has_evidence(self) -> bool:
        return self.rank < _RANKS[NOT_HEARD]


def _cells(chosen: Selection, sites: list[Site], labels: list[str], timeline: Timeline) -> GridCells:
    nights: dict[tuple[int, str], list[list[Presence]]] = defaultdict(lambda: [[] for _ in timeline.columns])
    for row in presences(chosen.db, [site.id for site in sites], labels, timeline.first, timeline.last):
        if (column := timeline.index.get(row.night)) is not None:
            nights[row.site_id, row.label][column].append(row)
    return {(site.id, label): list(map(summed, nights[site.id, label])) for site in sites for label in labels}


def _remembered_cells(
    chosen: Selection, sites: list[Site], labels: list[str], timeline: Timeline
) -> GridCells:
    """Returns the cells, from memory if no site has changed, since an open page asks every few seconds."""
    served, asked = current.served(), (sites, labels, chosen.listed_species, timeline.columns)
    last = served.last_grid
    if last is None or last[0] != asked:
        last = served.last_grid = asked, _cells(chosen, sites, labels, timeline)
    return last[1]


class Grid:
    """The rows of one page of sites. `number` counts from 1."""

    def __init__(self, chosen: Selection, timeline: Timeline, number: int) -> None:
        labels = [label for label in chosen.labels if chosen.query.species or label in chosen.listed_species]
        fitting = min(_MOST_JUDGED / max(len(timeline.index), 1), _MOST_DRAWN / len(timeline.columns))
        size = min(max(int(fitting / max(len(labels), 1)), 1), _MOST_SITES)
        self.pages = math.ceil(len(chosen.sites) / size)
        self.number = min(number, self.pages)
        self.skipped = (self.number - 1) * size
        self.sites = chosen.sites[self.skipped : self.skipped + size]
        self.left_out = [label for label in chosen.labels if label not in labels]

        cells = _remembered_cells(chosen, self.sites, labels, timeline)
        self.marks = [mark for mark in MARKS if mark != LEFT_OUT or set(labels) - set(chosen.listed_species)]
        self.nights_listened = tallies.nights_listened(
            chosen.db, chosen.scope.sites, timeline.first, timeline.last
        )
        usual_s = median([cell.seconds for row in cells.values() for cell in row if cell.seconds] or [0])
        self._headings = [("overall ", "All these nights", ALL)]
        self._headings += [
            ("gap" * column.is_gap, column.title, cell_nights(column)) for column in timeline.columns
        ]
        self._brief_s = _BRIEF_SHARE * usual_s
        address = current.link("/evidence", page=self.number if self.number > 1 else "")
        self._address = address + ("&" if "?" in address else "?")  # each row adds its own parameters
        self.rows = {
            site.id: [self._row(site, label, cells[site.id, label]) for label in labels]
            for site in self.sites
        }

    def _row(self, site: Site, label: str, cells: list[GridCell]) -> GridRow:
        overall = GridCell(
            min((cell.mark for cell in cells), key=_RANKS.__getitem__),
            sum(cell.detections for cell in cells),
            sum(cell.seconds for cell in cells),
        )
        cells = [
            cell._replace(mark=BRIEFLY) if cell.mark == NOT_HEARD and cell.seconds < self._brief_s else cell
            for cell in cells
        ]
        address = self._address + urlencode({"at": site.name, "of": label})
        return GridRow(site, label, overall, cells, row_id(site, label), address)

    def markup(self, row: GridRow) -> Markup:
        """Writes a row's cells, which are too many for a template. Only the address holds users' text."""
        address, parts = escape(row.address), []
        for cell, (style, title, nights) in zip([row.overall, *row.cells], self._headings, strict=True):
            if style == "gap":
                parts.append('<td class="gap"></td>')
                continue
            target = address if nights == ALL else f"{address}&amp;on={nights}"
            parts.append(
                f'<td class="{style}{cell.mark}"><a id="{row.id}-{nights}" href="{target}" '
                f'aria-label="{title}: {cell.words()}" title="{title}: {cell.words()}">{MARKS[cell.mark][0]}</a></td>'
            )
        return Markup("".join(parts))

    def listened_s(self, site: Site) -> list[float]:
        """Returns the seconds listened in each column, for whichever species was listened for the longest."""
        columns = zip(*(row.cells for row in self.rows[site.id]), strict=True)
        return [max(cell.seconds for cell in column) for column in columns]


@blueprint.get("/presence")
@blueprint.get("/")
def page() -> str:
    chosen = current.selection()
    timeline = chosen.timeline()
    if not (chosen.shown and timeline):
        return render_template("presence.html", grid=None)
    standings = current.served().standings.so_far(chosen.db, chosen.sites, chosen.shown)
    return render_template(
        "presence.html",
        timeline=timeline,
        grid=Grid(chosen, timeline, whole_number(request.args.get("page") or "1", "page")),
        left=ReviewProgress(standings, chosen.labels),
        counted_sites=len(standings),
        has_audio=bool(chosen.sites_with_audio),
    )
