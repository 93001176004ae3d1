"""Lists what is on the cards, and which folder names each file's site.

That is the first folder below CARDS, or else CARDS itself. A folder that a recorder makes, or that is
named after a visit or a date, is passed over.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pondear.database.file import is_survey
from pondear.node_runtime.clip_tag import CHECKED, CLIPS_MARKER
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.outputs import LEDGER
from pondear.recordings.audio.discovery import check_exists, is_system_file, walk
from pondear.recordings.audio.recorders import is_recorder_folder
from pondear.recordings.results.archive import list_recordings
from pondear.survey.audio import EVIDENCE
from pondear.survey.sites.cells import MONTH

_CONTENTS = re.compile(r"audio|recordings|raw|wavs?|flac", re.IGNORECASE)  # passed over only below CARDS
_VISIT = re.compile(r"(visit|trip|round|week|night|day)[-_ ]*\d+", re.IGNORECASE)
_DATE = re.compile(
    rf"""(?P<year>(19|20)\d\d) ([-_.\ ] (0[1-9] | 1[0-2] | {MONTH}) ([-_.\ ][0-3]\d)?)?
    | (\d\d?[-_.\ ]*)? ({MONTH} | spring | summer | autumn | fall | winter) [-_.\ ]* (?P<last>(19|20)\d\d)""",
    re.IGNORECASE | re.VERBOSE,
)


class CardFile(NamedTuple):
    file: str  # as the user would write it
    path: str  # from the root of the file system
    folder: str  # the path of the folder that names its site


class Listing(NamedTuple):
    roots: list[str]
    files: list[CardFile]
    folders: list[str]  # those that name sites, with or without recordings
    logs: list[CardFile]  # copies of microcontrollers' flash


def absolute(path: Path | str) -> str:
    return os.path.abspath(path)  # noqa: PTH100 (a link stays as it was given)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def _names_no_site(folder: str, file: str = "") -> bool:
    """Tells whether a folder is a recorder's, a visit's or a date's. `file` names a recording below it.

    A plot may have a number such as 2001, so a date counts only if the recording's name has its year.
    """
    dated = _DATE.fullmatch(folder)
    is_date = dated is not None and (dated["year"] or dated["last"]) in file
    return is_date or bool(_VISIT.fullmatch(folder)) or is_recorder_folder(folder, file)


def list_cards(cards: Sequence[Path], output: Path) -> Listing:
    """Lists each file once, however often it is named. The folders of this survey and of others are passed over."""
    files: dict[str, CardFile] = {}
    folders: list[str] = []
    logs: dict[str, CardFile] = {}
    for given in cards:
        check_exists(given)
    entries = cache(lambda folder: {entry.name for entry in folder.iterdir()})
    roots = [_as_listed(given, entries) for given in cards]
    for root in roots:
        if len(cards) > 1 and absolute(root) == absolute(output):  # as `cards/*` may give it
            continue
        own_logs = [_card_file(root, file) for file in _flash_logs(root)]
        audio = []
        with suppress(PondearError):  # it has no audio
            audio = [] if own_logs and root.is_file() else list_recordings([root], output)
        if is_survey(root):
            audio = [file for file in audio if not _is_surveys_clip(root, Path(file))]
            if not audio and not own_logs:
                continue
        own = [_card_file(root, Path(file)) for file in audio]
        for card in own:
            files.setdefault(os.path.realpath(card.path), card)
        logs |= {card.path: card for card in own_logs}
        folders += _site_folders(root, [*own, *own_logs], output)
    return Listing([absolute(root) for root in roots], list(files.values()), folders, list(logs.values()))


def _as_listed(path: Path, entries: Callable[[Path], set[str]]) -> Path:
    """Spells a path as its folders list it, since Windows and macOS accept any letter case."""
    if not path.name:
        return path
    parent, name = _as_listed(path.parent, entries), path.name
    with suppress(OSError):
        if name not in entries(parent):
            name = next((each for each in entries(parent) if each.casefold() == name.casefold()), name)
    return parent / name


def _is_surveys_clip(survey: Path, file: Path) -> bool:
    return file.relative_to(survey).parts[0] in (EVIDENCE, CHECKED)


def _flash_logs(root: Path) -> Iterator[Path]:
    return (file for file in (walk(root) if root.is_dir() else [root]) if file.suffix.lower() == ".uf2")


def _card_file(root: Path, file: Path) -> CardFile:
    top = given = Path(absolute(root.parent if root == file else root))
    for part in file.parts[len(root.parts) : -1]:
        top /= part
        if not (_names_no_site(part, file.name) or _CONTENTS.fullmatch(part)):
            return CardFile(str(file), absolute(file), str(top))
    return CardFile(str(file), absolute(file), _site_above(given, file.name))


def _site_above(folder: Path, name: str = "") -> str:
    while _names_no_site(folder.name, name) and folder.parent.name:
        folder = folder.parent
    if folder.drive and (not folder.name or _names_no_site(folder.name, name)):
        raise PondearError(
            f"No folder in {folder.anchor} names a site, and the next card may get the same drive letter. "
            "Move or copy what is on the card into a folder with its site's name, and run again."
        )
    return str(folder)


def _site_folders(root: Path, cards: Sequence[CardFile], output: Path) -> list[str]:
    """Gives the folders of these files' sites and, unless the root is just one site, its folders that have none."""
    top, found = Path(absolute(root)), {card.folder for card in cards}
    if found and all(is_within(str(top), folder) for folder in found):
        return sorted(found)
    filled = {Path(card.path).parts[len(top.parts)] for card in cards}
    others = [
        str(folder)
        for folder in top.iterdir()
        if folder.is_dir()
        and folder.name not in filled
        and not (
            is_system_file(folder.name)
            or _names_no_site(folder.name)
            or _CONTENTS.fullmatch(folder.name)
            or is_within(absolute(output), str(folder))
        )
        and not any((folder / marker).exists() for marker in (CLIPS_MARKER, LEDGER))
    ]
    return sorted({*found, *others}) or [_site_above(top)]
