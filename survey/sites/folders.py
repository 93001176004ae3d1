"""The names that folders go by in sites.csv."""

from pathlib import PurePath, PurePosixPath, PureWindowsPath

from pondear.recordings.labels.names import tidy


def stored_path(path: str) -> PurePath:
    """Parses a path from the database, which may have been made on another kind of system."""
    return PurePosixPath(path) if path.startswith("/") else PureWindowsPath(path)


def name_in_sites(path: str) -> str:
    """Returns the name that the folder at a stored path has in sites.csv."""
    return folder_key(stored_path(path).name or path)


def folder_key(name: str) -> str:
    """Turns a folder's name into text that can be written, and that is the same on any system."""
    return tidy(name.encode(errors="backslashreplace").decode()).replace("\\", "%").strip("/") or "_"
