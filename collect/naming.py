"""Finds the one taxon that a name means, or says why there is not one."""

import re
from collections.abc import Iterable, Sequence

from pondear.collect.inaturalist import INaturalist
from pondear.collect.records import BIRDS, FROGS, INSECTS, Taxon
from pondear.node_runtime.errors import PondearError, Reporter
from pondear.node_runtime.model.names import name_key
from pondear.recordings.labels.names import tidy

_GROUPS = {"frog": FROGS, "anura": FROGS, "bird": BIRDS, "insect": INSECTS}
_CLASS_RANKS = ("species", "complex", "subspecies", "hybrid", "variety", "form")
_BRACKETED = re.compile(r"(.+?) ?\((.+)\)")
_AUTHORITY = re.compile(r",? \(?[A-Z][^()]*,? \d{4}\)?$")
_SUGGESTIONS = 5


class UnclearName(PondearError):
    """A name means no taxon, or several."""


def find_group(archive: INaturalist, name: str, report: Reporter) -> Taxon:
    return _GROUPS.get(name_key(name)) or _find(archive, name, report)


def find_species(archive: INaturalist, listed: Iterable[Sequence[str]], report: Reporter) -> list[Taxon]:
    """Finds each listed species by the first of its names that is clear. One error lists all that have none."""
    found: dict[int, Taxon] = {}
    unclear = []
    for names in listed:
        errors = []
        for name in (spelling for whole in names for spelling in _spellings(whole)):
            try:
                taxon = _find(archive, name, report)
            except UnclearName as error:
                errors.append(str(error))
                continue
            if taxon.rank in _CLASS_RANKS:
                found[taxon.id] = taxon
                break
            errors.append(
                f'"{name}" is the {taxon.rank} {taxon}. Name its species, or give it to --taxon with --near.'
            )
        else:
            unclear += errors[:1]
    if unclear:
        raise UnclearName("\n".join([*unclear, "Nothing was fetched."]))
    return list(found.values())


def _spellings(name: str) -> list[str]:
    """Splits `Wood Frog (Lithobates sylvaticus)` in two, and takes the authority off a scientific name."""
    name = tidy(name)
    if len(name.split()) > 2 and (bare := _AUTHORITY.sub("", name)) != name:
        return [bare]
    parts = _BRACKETED.fullmatch(name)
    return [parts[2], parts[1]] if parts else [name]


def _find(archive: INaturalist, name: str, report: Reporter) -> Taxon:
    """Finds the one taxon of a name. A scientific name wins over others, and a species over its subspecies."""
    key = name_key(name)
    typed = name if " " in name else re.sub("[-_]", " ", name)  # a label, such as wood-frog
    like = archive.taxa_like(re.sub("(?i) complex$", "", typed))
    exact = [taxon for taxon, _ in like if key in (name_key(taxon.scientific), str(taxon.id))]
    named = [taxon for taxon, others in like if key in map(name_key, (taxon.common, *others))]
    meant = exact or named
    species = {taxon.id for taxon in meant if taxon.rank == "species"}
    meant = [taxon for taxon in meant if species.isdisjoint(taxon.ancestors)]
    if len(meant) > 1:
        raise UnclearName(f'"{name}" could be {_choices(meant)}. Give the scientific name, or the number.')
    if not meant:
        close = [taxon for taxon, _ in like[:_SUGGESTIONS]]
        fix = f"It has {_choices(close)}." if close else "Check the spelling, or give the scientific name."
        raise UnclearName(f'iNaturalist has nothing called "{name}". {fix}')
    if key not in (name_key(meant[0].scientific), name_key(meant[0].common)):
        report(f'"{name}" is {meant[0]} on iNaturalist.')
    return meant[0]


def _choices(taxa: Iterable[Taxon]) -> str:
    return " or ".join(f"{taxon} [{taxon.rank} {taxon.id}]" for taxon in taxa)
