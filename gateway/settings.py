"""Reads gateway.conf."""

import os
from dataclasses import dataclass
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import SUFFIX
from pondear.node_runtime.settings import read_conf
from pondear.node_runtime.wire.urls import read_number

TEMPLATE = Path(__file__).with_name("templates") / "gateway.conf"
_SOURCES = ("from", "from_broker", "from_serial", "from_things_stack", "from_chirpstack")
_NAMES = (*_SOURCES, "timezone", "host", "port", "backups", "keep_backups")


@dataclass(frozen=True)
class GatewaySettings:
    folder: Path  # of gateway.conf, beside which lie the models, the password and the key
    database: Path
    sources: list[str]
    timezone: str | None
    host: str
    port: int
    backups: Path
    keep_backups: int

    def models(self) -> list[str]:
        """Lists the model files beside the settings, and those in `models/` of a bundle that is not installed."""
        patterns = f"[!.]*{SUFFIX}", f"models/[!.]*{SUFFIX}"
        return sorted(str(file) for pattern in patterns for file in self.folder.glob(pattern))


def load_settings(path: Path) -> GatewaySettings:
    """Reads gateway.conf. The database lies in systemd's folder for the service, or else in the current one."""
    lines, state = read_conf(path, _NAMES), Path(os.environ.get("STATE_DIRECTORY", ".").partition(":")[0])
    values = {name: text for name, (text, _) in lines.items() if text}

    def number(name: str, default: int, low: int, high: int) -> int:
        text = values.get(name, str(default))
        try:
            return int(read_number(text, low, high, whole=True))
        except ValueError as error:
            raise PondearError(f"{lines[name][1]}{name} is {text!r}. {error}") from None

    return GatewaySettings(
        folder=path.parent,
        database=state / "pondear.sqlite",
        sources=[url for name in _SOURCES for url in values.get(name, "").split()],
        timezone=values.get("timezone"),
        host=values.get("host", "127.0.0.1"),
        port=number("port", 8470, 0, 65535),
        backups=state / values.get("backups", "backups"),
        keep_backups=number("keep_backups", 7, 1, 1000),
    )
