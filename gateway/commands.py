"""What the gateway's commands do, for `pondear gateway` and for a Pi, which has no Typer."""

import logging
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pondear.gateway.database.file import opened
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import SUFFIX
from pondear.node_runtime.outputs import Outputs


@contextmanager
def until_interrupted() -> Iterator[None]:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


def _models_here() -> list[str]:
    return sorted(map(str, Path().glob(f"[!.]*{SUFFIX}")))


def run(
    database: Path,
    sources: Sequence[str],
    models: Sequence[str],
    *,
    host: str,
    port: int,
    timezone: str | None = None,
    password_file: Path | None = None,
) -> None:
    from pondear.gateway.dashboard.access import dashboard_password
    from pondear.gateway.service import Gateway

    if not sources and not database.exists():
        raise PondearError(
            f"There is no {database} to show, and nothing to receive from. "
            "Add --from URL, such as --from mqtt://localhost, or try `pondear gateway demo`."
        )
    password = dashboard_password(password_file)
    gateway = Gateway(
        database,
        sources,
        models or _models_here(),
        host=host,
        port=port,
        timezone=timezone,
        password=password,
    )
    with until_interrupted(), gateway:
        print(gateway.url, flush=True)
        gateway.wait()


def write_csv(
    database: Path,
    table: str,
    *,
    node: str = "",
    species: str = "",
    first: str = "",
    last: str = "",
    output: Path | None = None,
    overwrite: bool = False,
) -> None:
    from pondear.gateway.dashboard.downloads import csv_text
    from pondear.gateway.dashboard.selection import Selection

    if output and output.exists() and database.exists() and output.samefile(database):
        raise PondearError(f"{output} is the database itself. Choose another file with -o.")
    outputs = Outputs(f"gateway {table}", overwrite=overwrite)
    outputs.check(output)
    with opened(database) as db:
        text = csv_text(table, Selection(db, node, species, first, last))
        if output is None:
            sys.stdout.writelines(text)
            return
        with outputs.text(output, encoding="utf-8-sig") as file:
            file.writelines(text)
