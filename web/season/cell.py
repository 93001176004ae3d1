"""The cell of the grid that an address names: `at` a site, `of` a species, and `on` some nights or on all."""

from datetime import date
from typing import NamedTuple

from flask import abort, request

from pondear.database.sites import Site
from pondear.survey.presence import Presence, presences
from pondear.web import current
from pondear.web.marks import PRESENT, TO_CHECK, mark_of
from pondear.web.timeline import Nights


class AskedCell(NamedTuple):
    site: Site
    label: str
    nights: Nights
    rows: list[Presence]  # by night

    def unsettled(self) -> list[Presence]:
        """Lists the nights that wait for a verdict, the strongest first."""
        waiting = (row for row in self.rows if mark_of(row) in (PRESENT, TO_CHECK))
        return sorted(waiting, key=lambda row: -row.strength)


def _nights() -> Nights | None:
    if not (text := request.args.get("on")):
        return current.selection().shown
    first, _, last = text.partition("_")
    try:
        return Nights(*sorted(date.fromisoformat(day).toordinal() for day in (first, last or first)))
    except ValueError:
        abort(400, f"The address has on={text}. Write the date of an evening as 2026-04-30.")


def asked() -> AskedCell:
    chosen, name, label = current.selection(), request.args.get("at"), request.args.get("of")
    site, nights = next((each for each in chosen.site_by_id.values() if each.name == name), None), _nights()
    if site is None or nights is None or label is None or label not in chosen.all_species:
        abort(400, "The season has no such site and species. Choose a cell of the grid.")
    return AskedCell(site, label, nights, list(presences(chosen.db, [site.id], [label], *nights)))
