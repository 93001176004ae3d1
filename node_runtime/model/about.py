"""What a model says of itself: its species' names, its credits and its licence.

None of it changes what a node transmits, so none of it goes into the model's id. To add a field, give it a
default in `About` and in `from_json`. A pondear that lacks the field passes over it.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

CREDITS_FILE = "CREDITS.txt"


@dataclass(frozen=True)
class Species:
    """The names of one class. A complex, whose species are not told apart, has `members`."""

    scientific: str = ""
    common: tuple[str, ...] = ()  # the preferred one first
    synonyms: tuple[str, ...] = ()  # other scientific names
    members: tuple["Species", ...] = ()

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Species":
        return cls(
            _text(stored.get("scientific", "")),
            _texts(stored.get("common", ())),
            _texts(stored.get("synonyms", ())),
            tuple(map(cls.from_json, stored.get("members", ()))),
        )


@dataclass(frozen=True, order=True)
class Credit:
    """A recordist or collection that a model learned from, with links to the recordings."""

    credit: str
    licence: str = ""
    urls: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Credit":
        urls = tuple(filter(is_web_address, _texts(stored.get("urls", ()))))
        return cls(_text(stored["credit"]), _text(stored.get("licence", "")), urls)

    def __str__(self) -> str:
        is_stated = self.licence.casefold().replace("-", " ") in self.credit.casefold().replace("-", " ")
        return self.credit if is_stated else f"{self.credit} ({self.licence})"


@dataclass(frozen=True)
class About:
    species: dict[str, Species] = field(default_factory=dict)  # by label; a class may have no names
    credits: tuple[Credit, ...] = ()
    licence: str = ""  # what the recordings' licences make the model's; empty if they state none

    def to_json(self) -> dict[str, Any]:
        """Returns the fields that differ from their defaults."""
        usual = asdict(About())
        return {name: value for name, value in asdict(self).items() if value != usual[name]}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "About":
        return cls(
            {label: Species.from_json(names) for label, names in stored.get("species", {}).items()},
            tuple(map(Credit.from_json, stored.get("credits", ()))),
            _text(stored.get("licence", "")),
        )

    def notice(self) -> str:
        """Words the licence and the number of credits for the foot of a page. With neither, it is empty."""
        sources = f"The model learned from recordings by {len(self.credits):,} credited source(s)."
        licence = f"The model's licence is {self.licence}."
        return f"{sources if self.credits else ''} {licence if self.licence else ''}".strip()


def credits_text(about: About) -> str:
    """Writes the licence, the species and every credit as plain text. It is empty if nobody is credited."""
    if not about.credits and not about.licence:
        return ""
    lines = [about.notice(), "Keep this file with the model, and with anything that you make from it."]
    if about.species:
        lines += ["", "Classes"]
        for label, species in about.species.items():
            lines.append(f"- {label}: {', '.join(filter(None, (*species.common[:1], species.scientific)))}")
    if about.credits:
        lines += ["", "Recordings, which were resampled, mixed and reduced to features for training"]
        for credit in about.credits:
            lines += [f"- {credit}", *(f"    {url}" for url in credit.urls)]
    return "\n".join(lines) + "\n"


def with_scientific_name(label: str, species: Mapping[str, Species]) -> str:
    """Writes a label as in `wood-frog (Lithobates sylvaticus)`, if it has such a name."""
    scientific = species.get(label, Species()).scientific
    return label if scientific in ("", label) else f"{label} ({scientific})"


def is_web_address(text: str) -> bool:
    """Whether a page may link to it."""
    return text.startswith(("https://", "http://")) and text.isprintable() and " " not in text


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError("a name or a credit is not text")
    return value


def _texts(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list | tuple):
        raise TypeError("a list of names or links is not a list")
    return tuple(map(_text, values))
