"""Gathers the species' names, the credits and the licence that tables of labels give."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from pondear.node_runtime.model.about import About, Credit, Species, is_web_address
from pondear.node_runtime.model.file import BACKGROUND
from pondear.node_runtime.model.names import binomial_key, name_key
from pondear.recordings.labels.licences import joined_licence, licence_name
from pondear.recordings.labels.names import label_key
from pondear.recordings.labels.tables import Table

_OWN_SHARE = 0.75  # of a species' rows that a class must hold to take its names; the rest were relabelled


class Attribution(NamedTuple):
    """What a row says of its species and its recording's source."""

    scientific: str = ""
    common: str = ""
    licence: str = ""
    credit: str = ""
    url: str = ""


_COLUMNS = (
    ("scientificname", "latinname"),
    ("commonname", "englishname"),
    ("licence", "license"),
    ("credit", "credits", "attribution"),
    ("url",),
)


def attribution_columns(table: Table) -> list[int | None]:
    return [table.find(keys) for keys in _COLUMNS]


def gather(rows: Iterable[tuple[str, Attribution]], classes: Collection[str], notes: list[str]) -> About:
    """Gathers the names and credits of the rows that are trained on, each given with its label."""
    counted = Counter(rows)
    links: dict[tuple[str, str], set[str]] = defaultdict(set)
    for _, source in counted:
        if source.credit or source.licence:
            links[source.credit or "Unnamed", licence_name(source.licence)].add(source.url)
    credits = (Credit(*who, tuple(sorted(filter(is_web_address, urls)))) for who, urls in links.items())
    licence = joined_licence(licence for _, licence in links)
    if licence.startswith("none"):
        notes.append(f"The licence of a model of these recordings is {licence}. Keep it to yourself.")
    return About(_species(counted, classes, notes), tuple(sorted(credits)), licence)


def _species(
    rows: Counter[tuple[str, Attribution]], classes: Collection[str], notes: list[str]
) -> dict[str, Species]:
    class_of = {label_key(name): name for name in classes if name != BACKGROUND}
    labels: dict[str, Counter[str]] = defaultdict(Counter)  # of each species
    spellings: dict[str, Counter[Attribution]] = defaultdict(Counter)
    for (label, source), count in rows.items():
        key = name_key(source.scientific or source.common)
        if key and (name := class_of.get(label_key(label))):
            labels[key][name] += count
            spellings[key][Attribution(source.scientific, source.common)] += count
    owned: dict[str, list[Species]] = defaultdict(list)
    for key, counts in labels.items():
        written = [source for source, _ in spellings[key].most_common()]
        common = tuple(dict.fromkeys(source.common for source in written if source.common))
        species = Species(written[0].scientific, common)
        names = {key, *map(name_key, common)}
        usual = [label for label, count in counts.items() if count >= _OWN_SHARE * counts.total()]
        for label in [label for label in counts if name_key(label) in names] or usual:
            owned[label].append(species)
    named = {label: _one_class(owned[label]) for label in sorted(owned)}
    for label, species in named.items():
        if species.members:
            notes.append(f'"{label}" is a complex of {species.scientific}.')
    return named


def _one_class(species: list[Species]) -> Species:
    """Joins a class's synonyms and subspecies into one species, and several species into a complex."""
    alike: dict[str, list[Species]] = defaultdict(list)
    for one in [one for one in species if one.scientific] or species:
        alike[binomial_key(one.scientific) or one.scientific].append(one)
    members = []
    for group in alike.values():
        first, *others = sorted(group, key=lambda one: len(one.scientific.split()))
        common = tuple(dict.fromkeys(name for one in (first, *others) for name in one.common))
        members.append(Species(first.scientific, common, tuple(filter(None, (o.scientific for o in others)))))
    if len(members) == 1:
        return members[0]
    members.sort(key=lambda member: member.scientific)
    return Species(" / ".join(member.scientific for member in members), members=tuple(members))
