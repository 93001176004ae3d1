"""Creative Commons licences, and the licence that several of them give a model."""

import re
from collections.abc import Iterable

_PUBLIC_DOMAIN = re.compile(r"cc ?0|cc zero|pd\b|pdm\b|public ?domain|.*publicdomain")
_TERMS = re.compile(r"(?:cc|.*creativecommons org licenses) ?by((?: ?(?:nc|sa|nd))*)(?: v?\d.*)?")
CC0, BY, BY_SA, BY_NC, BY_NC_SA = "CC0", "CC BY", "CC BY-SA", "CC BY-NC", "CC BY-NC-SA"


def licence_name(text: str) -> str:
    """Gives `CC BY-NC` for `cc-by-nc`, `CC BY-NC 4.0` or its address. Other text comes back as it is."""
    plain = " ".join(re.findall(r"[a-z0-9]+", text.casefold()))
    if _PUBLIC_DOMAIN.match(plain):
        return CC0
    if found := _TERMS.fullmatch(plain):
        return "-".join([BY, *(term.upper() for term in ("nc", "sa", "nd") if term in found[1])])
    return text


def joined_licence(licences: Iterable[str]) -> str:
    """Gives the freest licence that keeps all their terms, or says why there is none. It may be empty."""
    names = {licence_name(text) for text in licences if text}
    known = {name for name in names if name == CC0 or name.startswith(BY)}
    terms = [term for term in ("NC", "SA") if any(term in name for name in known)]
    if barred := sorted(name for name in known if "ND" in name):
        return f"none, since {barred[0]} allows no derived work to be shared"
    if BY_SA in known and "NC" in terms:
        return f"none, since {BY_SA} cannot be joined with a non-commercial licence"
    joined = [CC0 + " 1.0" if known == {CC0} else "-".join([BY, *terms]) + " 4.0"] if known else []
    if others := sorted(names - known):
        joined.append("subject to the terms of " + ", ".join(f'"{name}"' for name in others))
    return ", ".join(joined)
