"""The URLs that name links, and the files that hold their secrets."""

import os
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from pondear.node_runtime.errors import PondearError

_SECRETS = {"password": "password_file", "key": "key_file", "appkey": "key_file", "app_key": "key_file"}


def split_url(url: str, known: Collection[str]) -> tuple[SplitResult, dict[str, str]]:
    """Splits a URL into its parts and its options. No message quotes the URL, in case a secret was put in it."""
    try:
        parts = urlsplit(url.strip(), allow_fragments=False)
        if parts.password is not None or (":" in parts.netloc and "@" in parts.path):
            raise PondearError(
                "A password in a URL shows in process lists and logs. "
                "Put it in a file that only you can read, and add ?password_file=PATH to the URL."
            )
        _ = parts.port
    except ValueError:
        raise PondearError(
            "The URL's host or port is malformed. Write it as in mqtt://user@host:1883."
        ) from None
    pairs = (option.partition("=") for option in parts.query.split("&") if option)
    options = {name.lower().replace("-", "_"): unquote(value) for name, _, value in pairs}
    for name in options.keys() - set(known):
        if _SECRETS.get(name) in known:
            raise PondearError(
                f"A {name} in a URL shows in process lists and logs. "
                f"Put it in a file that only you can read, and give {_SECRETS[name]}=PATH."
            )
        raise PondearError(f"A {parts.scheme} URL has an unknown option. It takes: {', '.join(known)}.")
    return parts, options


def read_number(text: str, low: float, high: float, whole: bool = False) -> float:
    """Reads a number within a range. Any other text raises a ValueError that says what to write."""
    with suppress(ValueError):
        value = int(text) if whole else float(text)
        if low <= value <= high:
            return value
    raise ValueError(f"Choose a {'whole ' * whole}number from {low:g} to {high:g}.")


def number_option(options: dict[str, str], name: str, default: float, low: float, high: float) -> float:
    try:
        return read_number(options.get(name, str(default)), low, high)
    except ValueError as error:
        raise PondearError(f"The URL's {name} is {options[name]!r}. {error}") from None


def private_file(name: str, option: str) -> Path:
    """Returns the path of a secret's file. It is refused if every user can read it."""
    path = Path(name).expanduser()
    if not path.is_file() or not os.access(path, os.R_OK):  # the name may be the secret, so it is not shown
        raise PondearError(
            f"The URL's {option} names no file that this user can read. Check its path and owner."
        )
    if os.name == "posix" and path.stat().st_mode & stat.S_IROTH:
        raise PondearError(f"Every user can read the secret in {path}. Run: chmod o-rwx {path}")
    return path


def read_secret(name: str, option: str) -> str:
    path = private_file(name, option)
    try:
        return path.read_text(encoding="utf-8-sig").strip("\r\n")
    except UnicodeDecodeError:
        raise PondearError(f"The secret in {path} is not UTF-8 text. Save it again as UTF-8.") from None
