"""`pondear gateway` on a Pi. What a laptop's takes as options comes from gateway.conf."""

import os
import signal
from argparse import SUPPRESS, Namespace
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from pondear.database.backup import back_up
from pondear.gateway.settings import GatewaySettings, load_settings
from pondear.node_runtime.errors import PondearError
from pondear.serving.command_line import GatewayParser, use_database
from pondear.serving.gateway import Gateway, serve
from pondear.web.guards import dashboard_password, is_loopback

PASSWORD_FILE = "dashboard-password"
_UPGRADES_KEPT = 2


def main(words: Sequence[str]) -> None:
    given = _parser().parse(words)
    settings = load_settings(given.config)
    if given.command == "run":
        serve(_gateway(settings, settings.database, settings.sources, settings.port))
    elif given.command == "check":
        _check(settings)
    elif given.command == "backup" and given.before_upgrade:
        print(back_up(settings.database, settings.backups, _UPGRADES_KEPT, "before-upgrade"))
    elif given.command == "backup":
        print(back_up(settings.database, settings.backups, settings.keep_backups))
    else:
        _check_access(given, settings.database)
        if given.command == "csv":
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # a reader such as `head` may have had enough
        use_database(given, settings.database, settings.folder)


def _parser() -> GatewayParser:
    parser = GatewayParser()
    parser.add("check", "Try the settings, without receiving anything.")
    option = parser.commands["backup"].add_argument
    option("--before-upgrade", action="store_true", help="Keep it apart from the nightly copies.")
    for command in parser.commands.values():
        command.add_argument("--config", type=Path, required=True, help=SUPPRESS)
    return parser


def _gateway(settings: GatewaySettings, database: Path, sources: Sequence[str], port: int) -> Gateway:
    file, host = settings.folder / PASSWORD_FILE, settings.host
    password = dashboard_password(file if file.exists() and not is_loopback(host) else None)
    return Gateway(
        database,
        sources,
        settings.models(),
        host=host,
        port=port,
        timezone=settings.timezone,
        password=password,
    )


def _check(settings: GatewaySettings) -> None:
    """Tries the settings. It opens no source, which would take records from the running gateway."""
    with TemporaryDirectory(prefix="pondear-") as scratch:
        trial = Path(scratch, "trial.sqlite")
        sources = ", ".join(each.title for each in Gateway(trial, settings.sources).receivers)
        with _gateway(settings, trial, sources=(), port=0):
            print(f"The settings are in order. Sources: {sources or 'none'}.")


def _check_access(given: Namespace, database: Path) -> None:
    if not database.exists():  # one that root made would be closed to the service
        raise PondearError("The gateway has no database yet. Start it: sudo systemctl start pondear-gateway")
    if os.access(database, os.W_OK):
        return
    if given.command != "csv":
        raise PondearError("This changes the gateway's database. Run it with sudo.")
    if not Path(f"{database}-shm").exists():  # SQLite's readers need it, and would have to make it
        raise PondearError("The gateway is not running. Start it, or run this with sudo.")
