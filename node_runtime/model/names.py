"""Finds the class that a species' name means, however it is written."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from pondear.node_runtime.model.about import Species

# Each row was once one genus, so an epithet means the same species under any of its names.
_SPLIT_GENERA = (
    "rana lithobates aquarana boreorana amerana pelophylax",
    "hyla dryophytes pseudacris hyliola limnaoedus boana hypsiboas dendropsophus",
    "bufo anaxyrus incilius ollotis rhinella chaunus epidalea bufotes pseudepidalea duttaphrynus sclerophrys",
    "litoria ranoidea dryopsophus pelodryas",
    "scaphiopus spea",
    "eleutherodactylus syrrhophus craugastor pristimantis",
)
_OLDEST_GENUS = {genus: row.split()[0] for row in _SPLIT_GENERA for genus in row.split()}
_LATIN_ENDING = re.compile(r"(us|um|a|is|e|ii|i)$")  # it follows the genus's gender
# A genus or its initial, perhaps a subgenus, the epithet, and then perhaps a subspecies or an authority.
_BINOMIAL = re.compile(r"([a-z]{3,}|[a-z](?=\.))\.?(?: ?\([a-z]+\))?[ _.-]+([a-z]{3,})(?![a-z])")
_BRACKETED = re.compile(r"(.+?) ?[(\[]([^()\[\]]+)[)\]]")
_SPELLINGS = {"grey": "gray", "mouthed": "mouth", "footed": "foot"}
_SPELLING = re.compile("|".join(_SPELLINGS))
_GROUP_WORDS = frozenset(["frog", "toad", "tree", "treefrog", "complex", "common", "the"])
_MISSPELT = 0.92  # as alike as this, a name is a slip of the keyboard and not another species
_LONGEST_NAME = 200


def name_key(name: str) -> str:
    """Gives a key that is equal for `Fowler's Toad` and `fowlers_toads`, or `Grey Tree Frog` and `gray-treefrog`."""
    return "".join(_words(name)).removesuffix("s") or "".join(name.casefold().split())


def binomial_key(name: str) -> str:
    """Gives a key that is equal for `Rana sylvatica` and `Lithobates sylvaticus (LeConte, 1825)`, or else ""."""
    found = _BINOMIAL.match(_plain(name).replace(".", ". ", 1))
    if not found:
        return ""
    return f"{_OLDEST_GENUS.get(found[1], found[1])} {_LATIN_ENDING.sub('', found[2])}"


def _plain(name: str) -> str:
    """Puts a name in lower case, with single spaces and no accents on Latin letters."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name[:_LONGEST_NAME]))
    return " ".join(unicodedata.normalize("NFC", letters).casefold().split()).strip("*_ ")


def _words(name: str) -> list[str]:
    spelt = _SPELLING.sub(lambda found: _SPELLINGS[found[0]], re.sub("['\u2019`]", "", _plain(name)))
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in spelt).split()


def _with_members(species: Species) -> Iterator[Species]:
    yield species
    for member in species.members:
        yield from _with_members(member)


def _scientific_names(species: Species) -> list[str]:
    return [name for one in _with_members(species) for name in (one.scientific, *one.synonyms) if name]


def _binomial_keys(name: str) -> set[str]:
    """Gives a name's key, and the same under the initial of each genus that it may be listed in."""
    if not (key := binomial_key(name)):
        return set()
    genus, epithet = key.split()
    genera = [other for other, oldest in _OLDEST_GENUS.items() if oldest == genus] or [genus]
    return {key, *(f"{other[0]} {epithet}" for other in genera)}


class NameMatcher:
    """Matches labels, common names, scientific names, their synonyms, and the members of a complex."""

    def __init__(self, labels: Iterable[str], species: Mapping[str, Species] | None = None) -> None:
        self.labels = list(labels)
        self._species = {label: (species or {}).get(label, Species()) for label in self.labels}
        self._by_label: dict[str, set[str]] = defaultdict(set)
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._by_binomial: dict[str, set[str]] = defaultdict(set)
        for label, own in self._species.items():
            self._by_label[name_key(label)].add(label)
            for name in self.names(label):
                self._by_name[name_key(name)].add(label)
            # A label alone counts as a scientific name only in a genus that is known to be one.
            is_latin = binomial_key(label).partition(" ")[0] in _OLDEST_GENUS
            for name in _scientific_names(own) or ([label] if is_latin else []):
                for key in _binomial_keys(name):
                    self._by_binomial[key].add(label)

    def names(self, label: str) -> list[str]:
        """Lists every name of a class, its label first."""
        species = self._species[label]
        common = [name for one in _with_members(species) for name in one.common]
        return list(dict.fromkeys([label, *common, *_scientific_names(species)]))

    def has_scientific_name(self, label: str) -> bool:
        return bool(_scientific_names(self._species[label]))

    def find(self, name: str) -> str | None:
        """Finds the label that a name means, or gives None if it means no class or several."""
        found = self.matches(name)
        return found[0] if len(found) == 1 else None

    def matches(self, name: str) -> list[str]:
        """Lists every class that has this name."""
        if name in self._species:
            return [name]
        found = self._exact(name)
        if not found and (parts := _BRACKETED.fullmatch(name.strip()[:_LONGEST_NAME])):
            found = self._exact(parts[2]) or self._exact(parts[1])  # Wood Frog (Lithobates sylvaticus)
        if not found and name.count(",") == 1:  # Frog, Wood
            found = self._by_name.get(name_key(" ".join(reversed(name.split(",")))), set())
        return [label for label in self.labels if label in found]

    def _exact(self, name: str) -> set[str]:
        key, binomial = name_key(name), binomial_key(name)
        return self._by_label.get(key) or self._by_name.get(key) or self._by_binomial.get(binomial, set())

    def suggest(self, name: str) -> list[str]:
        """Lists the classes that a name may mean: it is a slip for one of their names, a part of one, or holds one."""
        from difflib import get_close_matches  # the daemon has no memory to spare for it

        if found := self.matches(name):
            return found
        close = get_close_matches(name_key(name), self._by_name, 3, _MISSPELT)
        found = [label for key in close for label in sorted(self._by_name[key])]
        found += [label for label in self.labels if any(_overlap(name, own) for own in self.names(label))]
        return list(dict.fromkeys(found))


def _overlap(one: str, other: str) -> bool:
    """Whether the words of one name run unbroken through the other, and say more than `frog`."""
    short, long = sorted((_words(one), _words(other)), key=lambda words: len("".join(words)))
    if _GROUP_WORDS.issuperset(word.removesuffix("s") for word in short):
        return False
    runs = {"".join(long[start:end]) for end in range(len(long) + 1) for start in range(end)}
    return "".join(short).removesuffix("s") in {run.removesuffix("s") for run in runs}
