"""Which site each recording is from: the first folder below CARDS, or CARDS itself."""

import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pondear.recordings.labels.names import name_key, tidy
from pondear.recordings.results.archive import list_recordings

LINK = "cards"  # in `nodes`, what tells a recorder's site from a node


class CardFile(NamedTuple):
    file: str
    site: str
    siblings: frozenset[
        str
    ]  # the addresses of the sites that are folders beside this one; empty if it is CARDS


def address_of(site: str) -> str:
    """A site is the same however its folder's name is cased or spaced."""
    return f"{LINK}:{name_key(site)}"


def list_cards(cards: Sequence[Path], without: Path) -> list[CardFile]:
    """Each file once, however often it is named. Those in the folder `without` are passed over."""
    found: dict[str, CardFile] = {}
    for root in cards:
        own_name = Path(os.path.abspath(root if root.is_dir() else root.parent)).name or str(root)  # noqa: PTH100
        folders = {file: Path(file).relative_to(root).parts[:-1] for file in list_recordings([root], without)}
        siblings = frozenset(address_of(_readable(parts[0])) for parts in folders.values() if parts)
        for file, parts in folders.items():
            listed = CardFile(
                file, _readable(parts[0] if parts else own_name), siblings if parts else frozenset()
            )
            found.setdefault(os.path.realpath(file), listed)
    return list(found.values())


def _readable(name: str) -> str:
    return tidy(name.encode(errors="backslashreplace").decode()) or "_"


def site_id(db: sqlite3.Connection, site: str, model: str, now: float) -> int:
    """Finds or adds the site's row in `nodes`. A recorder beside a node of the same name stays apart from it."""
    address = address_of(site)
    if db.execute("SELECT 1 FROM nodes WHERE name = ? AND address != ?", (site, address)).fetchone():
        site = f"{site} ({LINK})"
    row = db.execute(
        """INSERT INTO nodes (address, name, link, model, seen) VALUES (?1, ?2, ?3, ?4, ?5)
        ON CONFLICT (address) DO UPDATE SET model = ?4, seen = ?5 RETURNING id""",
        (address, site, LINK, model, now),
    ).fetchone()
    return int(row[0])
