"""Reads gateway.conf."""

import configparser
import os
import re
from dataclasses import dataclass
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import SUFFIX

TEMPLATE = Path(__file__).with_name("templates") / "gateway.conf"
_NAMES = ("timezone", "host", "port", "backups", "keep_backups")


@dataclass(frozen=True)
class Settings:
    folder: Path  # of gateway.conf, beside which lie the models, the password and the key
    database: Path
    sources: list[str]
    timezone: str | None
    host: str
    port: int
    backups: Path
    keep_backups: int

    def models(self) -> list[str]:
        """A bundle that has not been installed has its model in a folder."""
        patterns = f"[!.]*{SUFFIX}", f"models/[!.]*{SUFFIX}"
        return sorted(str(file) for pattern in patterns for file in self.folder.glob(pattern))


def _read(path: Path) -> dict[str, str]:
    """No message quotes a line, in case a secret was put in it."""
    parser = configparser.ConfigParser(delimiters="=", inline_comment_prefixes="#", interpolation=None)
    try:
        lines = map(str.strip, path.read_text(encoding="utf-8-sig").splitlines())
        parser.read_file(["[DEFAULT]", *lines])
    except UnicodeDecodeError:
        raise PondearError(f"{path} is not UTF-8 text. Save it as that.") from None
    except configparser.DuplicateOptionError as error:
        raise PondearError(
            f"{path}, line {(error.lineno or 0) - 1}: this is set a second time. Remove one of the lines, or "
            "give each source a name of its own, such as from_2."
        ) from None
    except configparser.Error:
        raise PondearError(f"{path} has a line that is no setting. Write NAME = VALUE.") from None
    values = {re.sub(r"[-\s]+", "_", name): text.strip("\"'") for name, text in parser.defaults().items()}
    if parser.sections() or any(name not in _NAMES and not name.startswith("from") for name in values):
        raise PondearError(f"{path} has an unknown setting. It takes from, {', '.join(_NAMES)}.")
    return {name: text for name, text in values.items() if text}


def load_settings(path: Path) -> Settings:
    """The database lies in systemd's folder for the service, or else in the current one."""
    values, state = _read(path), Path(os.environ.get("STATE_DIRECTORY", ".").partition(":")[0])

    def number(name: str, default: int, low: int, high: int) -> int:
        text = values.get(name, str(default))
        if not re.fullmatch("[0-9]{1,9}", text) or not low <= int(text) <= high:
            raise PondearError(f"{path}: {name} is {text!r}. Choose a whole number from {low} to {high}.")
        return int(text)

    return Settings(
        folder=path.parent,
        database=state / "pondear.sqlite",
        sources=[text for name, text in values.items() if name.startswith("from")],
        timezone=values.get("timezone"),
        host=values.get("host", "127.0.0.1"),
        port=number("port", 8470, 0, 65535),
        backups=state / values.get("backups", "backups"),
        keep_backups=number("keep_backups", 7, 1, 1000),
    )
