"""The root of the errors that users can mend, and how a command words them and its other messages."""

import errno
import shlex
import sys
from collections.abc import Callable, Sequence

Reporter = Callable[[str], None]  # takes each message for the user
# What reading JSON of an unexpected shape can raise.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


class PondearError(Exception):
    """Bad input or a bad setting. The message gives the cause and the fix."""


class FileInUse(PermissionError):
    """Windows does not let a file be replaced while another program has it open."""


_CAUSES = {
    FileInUse: "it is open in another program, such as Excel, or read-only. Close it, and try again.",
    FileExistsError: "it is a file, where a folder is needed. Choose another path.",
    NotADirectoryError: "a part of it is a file, where a folder is needed. Choose another path.",
    IsADirectoryError: "it is a folder, where a file is needed. Give a file's name.",
    FileNotFoundError: "there is no such file or folder. Check the name.",
    PermissionError: "permission is denied. Choose another path, or change its permissions.",
}


def error_message(error: PondearError | OSError) -> str:
    """Words an error for the user. The system's own errors lose their numbers, and gain a fix."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if not error.filename:
        return f"{error.strerror}."
    if error.errno == errno.ENOSPC:
        return f"{error.filename}: the disk is full. Free some space, or write to another disk."
    return f"{error.filename}: {_CAUSES.get(type(error), f'{error.strerror}.')}"


def as_typed(*words: object) -> str:
    """Quotes a command's words for this system's terminal."""
    if sys.platform == "win32":
        return " ".join(f'"{word}"' if set(str(word)) & set(" &()^,;'$") else str(word) for word in words)
    return shlex.join(map(str, words))


def counted(number: int, thing: str, things: str = "") -> str:
    """Words a count, as in `1 night` or `1,200 nights`."""
    return f"{number:,} {thing if number == 1 else things or f'{thing}s'}"


def some_of(names: Sequence[object], most: int = 10) -> str:
    """Lists the first few names, and says how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """Lays out a table for the terminal. `sides` has < or > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pattern = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return [pattern.format(*row).rstrip() for row in rows]
