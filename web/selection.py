"""Which sites, species and nights a page or a download is about. It lives in the address."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import NamedTuple

from pondear.database.models import class_labels, species_names
from pondear.database.nights import FIRST_NIGHT, LAST_NIGHT
from pondear.database.pages import clips, nodes, tallies
from pondear.database.sites import Site
from pondear.database.sites import sites as all_sites
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.about import Species
from pondear.node_runtime.model.names import NameMatcher, name_key
from pondear.survey.species import left_out_species, species_list
from pondear.web import wording
from pondear.web.timeline import ALL, Nights, Timeline, nights_shown


class Query(NamedTuple):
    """A selection as the address has it. What is empty selects all."""

    site: Sequence[str] = ()
    species: Sequence[str] = ()
    first: str = ""  # the date of an evening
    last: str = ""
    nights: str = ""  # how many of the latest, or `all`, where `first` is empty
    by: str = ""  # `night` for a column each, however many they are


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


def _unknown(what: str, name: str, names: Sequence[str]) -> PondearError:
    return PondearError(f"There is no {what} {name!r}. Choose from: {', '.join(names[:50]) or 'none yet'}.")


def whole_number(text: str, name: str) -> int:
    if not (text.isdecimal() and len(text) < 7 and int(text)):
        raise PondearError(f"The address has {name}={text}. Give a whole number, from 1 to 999999.")
    return int(text)


class Choice:
    """Sites and species, chosen by name from those that there are. A folder of clips has no more than this."""

    def __init__(
        self, query: Query, sites: Iterable[str], species: Iterable[str], names: Mapping[str, Species]
    ) -> None:
        self.names = names
        self.all_sites = list(sites)
        self.all_species = sorted(species, key=lambda label: self.name(label).casefold())
        self.query = query._replace(
            site=list(dict.fromkeys(self._site(name) for name in query.site if name)),
            species=list(dict.fromkeys(self._species(name) for name in query.species if name)),
        )
        self.labels = [label for label in self.all_species if label in (self.query.species or [label])]

    @cached_property
    def matcher(self) -> NameMatcher:
        return NameMatcher(self.all_species, self.names)

    def name(self, label: str) -> str:
        return wording.common_name(label, self.names.get(label))

    def scientific(self, label: str) -> str:
        return self.names.get(label, Species()).scientific

    def _site(self, name: str) -> str:
        if name in self.all_sites:
            return name
        matches = [site for site in self.all_sites if name_key(site) == name_key(name)]
        if len(matches) != 1:
            raise _unknown("site", name, self.all_sites)
        return matches[0]

    def _species(self, name: str) -> str:
        if label := name if name in self.all_species else self.matcher.find(name):
            return label
        raise _unknown("species", name, self.all_species)

    def in_words(self) -> str:
        names = [self.name(label) for label in self.query.species]
        species = wording.listed(names or ["All species"], "species")
        sites = wording.listed(self.query.site or ["all sites"], "sites")
        return f"{species} at {sites}" if self.all_sites else species


class Selection(Choice):
    """A choice within a database, with its nights. A node's name selects its site."""

    def __init__(self, db: sqlite3.Connection, query: Query = Query()) -> None:  # noqa: B008
        self.db, self.class_labels = db, class_labels(db)
        self.site_by_id = {site.id: site for site in all_sites(db)}
        self.listed_species = species_list(db)
        species = {*self.listed_species, *left_out_species(db)}
        super().__init__(query, (site.name for site in self.site_by_id.values()), species, species_names(db))
        wanted = set(self.query.site)
        self.sites = [site for site in self.site_by_id.values() if not wanted or site.name in wanted]
        self.first, self.last = _night(query.first, "first"), _night(query.last, "last")
        if self.first and self.last and self.first > self.last:
            raise PondearError(f"The first night, {query.first}, is after the last, {query.last}. Swap them.")
        if query.nights not in ("", ALL):
            whole_number(query.nights, "nights")

    def _site(self, name: str) -> str:
        site = None if name in self.all_sites else nodes.site_of(self.db, name)
        return self.site_by_id[site].name if site else super()._site(name)

    @cached_property
    def shown(self) -> Nights | None:
        """The nights that pages show, or None if nothing is known of any."""
        return nights_shown(self.db, list(self.site_by_id.values()), self.first, self.last, self.query.nights)

    @cached_property
    def sites_with_audio(self) -> list[Site]:
        with_clips = clips.sites_with_node_clips(self.db)
        return [site for site in self.sites if site.has_cards or site.id in with_clips]

    def timeline(self) -> Timeline | None:
        return self.shown and Timeline(self.db, self.shown, self.query.by == "night")

    def nodes(self) -> list[sqlite3.Row]:
        """Lists the chosen sites' nodes. With no site chosen, those that sites.csv leaves out are among them."""
        wanted = {site.id for site in self.sites}
        return [node for node in nodes.all_nodes(self.db) if not self.query.site or node["site"] in wanted]

    @property
    def only_species(self) -> str | None:
        return self.query.species[0] if len(self.query.species) == 1 else None

    @property
    def has_range(self) -> bool:
        return bool(self.first or self.last or self.query.nights not in ("", ALL))

    @property
    def bounds(self) -> tuple[int, int]:
        """The nights of a download, in which an end that is left open has no limit."""
        if self.query.nights and self.shown:
            return self.shown
        return self.first or FIRST_NIGHT, self.last or LAST_NIGHT

    @property
    def scope(self) -> tallies.Scope:
        """The chosen sites, and the classes of the chosen species."""
        wanted = self.query.species
        classes = [key for key, label in self.class_labels.items() if not wanted or label in wanted]
        return tallies.Scope([site.id for site in self.sites] if self.query.site else None, classes)

    def in_words(self) -> str:
        return ", ".join([super().in_words(), *([wording.night_range(*self.shown)] if self.shown else [])])
