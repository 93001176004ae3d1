"""Withdraws recordings from a survey."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from pondear.database import analyses, recordings
from pondear.node_runtime.errors import PondearError, some_of
from pondear.survey.cards.listing import absolute, is_within
from pondear.survey.sites.folders import name_in_sites


def withdraw(db: sqlite3.Connection, paths: Sequence[Path]) -> int:
    """Forgets the files at or below these paths, which need not exist, and returns how many. Verdicts are kept.

    The bare name of a site's folder stands for that folder. Place the rest in the same transaction.
    """
    files, empty = recordings.files(db), recordings.empty_folders(db)
    folders = sorted({file.folder for file in files} | set(empty))
    places = [absolute(path) for path in paths] + [str(path.resolve()) for path in paths]
    for path in paths:
        own = absolute(path), str(path.resolve())
        if not any(is_within(each, place) for each in (*empty, *(f.path for f in files)) for place in own):
            named = [folder for folder in folders if name_in_sites(folder) == str(path)]
            if not named:
                raise PondearError(
                    f"The survey has nothing from {path}. Its folders are: {some_of(folders, 40)}."
                )
            places += named
    gone = {f for f in files if f.folder in places or any(is_within(f.path, place) for place in places)}
    recordings.remove_files(db, gone)
    still_empty = (each for each in empty if not any(is_within(each, place) for place in places))
    recordings.set_empty_folders(db, still_empty)
    analyses.discard(db, {file.recording for file in gone} - {f.recording for f in files if f not in gone})
    return len(gone)
