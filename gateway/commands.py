"""What the gateway's commands do, for `pondear gateway` and for a Pi, which has no Typer."""

import logging
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pondear.gateway.database.clocks import correction_of
from pondear.gateway.database.file import opened, require
from pondear.node_runtime.daemon.systemd import Supervisor
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import SUFFIX, load_model, shipped_models
from pondear.node_runtime.outputs import Outputs
from pondear.survey.schema import transaction


@contextmanager
def until_interrupted() -> Iterator[None]:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


def _say(message: str) -> None:
    print(message, file=sys.stderr)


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
        Supervisor().tell("READY=1")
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


def send(database: Path, model: str, nodes: Sequence[str] = (), *, key: Path | None = None) -> None:
    """Prints the name of each node for which the model now waits."""
    from pondear.gateway.updates import TWO_WAY, choose_nodes, place_orders
    from pondear.node_runtime.wire.keys import own_key_path, read_key

    loaded = load_model(model)
    require(database)
    secret = read_key(key or own_key_path())
    with opened(database, writing=True) as db:
        chosen = choose_nodes(db, nodes)
        place_orders(db, loaded, chosen, secret, time.time())
        others = db.execute("SELECT name FROM nodes WHERE link NOT IN (?, ?, 'cards') ORDER BY name", TWO_WAY)
        unreachable = [] if nodes else [name for (name,) in others]
    print("\n".join(node["name"] for node in chosen))
    _say(
        f"Model {loaded.id} waits for {len(chosen)} node(s). The running gateway sends it as each is in reach, "
        "and the dashboard's page of nodes shows how far it has got."
    )
    if unreachable:
        _say(f"No MQTT or serial link reaches {', '.join(unreachable)}. Install a new bundle there on site.")


def import_logs(
    database: Path,
    logs: Sequence[Path],
    *,
    node: str = "",
    timezone: str | None = None,
    trust_clock: bool = False,
) -> None:
    """Prints a line for each node. Model files may stand among the logs."""
    from pondear.gateway.database.zone import choose_zone
    from pondear.gateway.logs import importing
    from pondear.survey.labels import add_models, labels_of

    named = [str(path) for path in logs if path.suffix.lower() == SUFFIX]
    models = [load_model(model) for model in (*(named or _models_here()), *shipped_models())]
    if not (files := [path for path in logs if str(path) not in named]):
        raise PondearError(
            "No log is named. Give a node's state folder, or the CSV of `pondear node log --all`."
        )
    if missing := [path for path in files if not path.exists()]:
        raise PondearError(f"There is no log {missing[0]}. Check the name.")
    if not database.exists():
        _say(f"Making a new database, {database}. To add to a gateway's, give it with --database.")
    with opened(database, writing=True) as db:
        with transaction(db):
            choose_zone(db, timezone)
            add_models(db, models)
        results = importing.import_logs(db, files, time.time() + correction_of(db), node.strip(), trust_clock)
        unknown = [
            model
            for (model,) in db.execute("SELECT DISTINCT model FROM temp.beats")
            if not labels_of(db, model)
        ]
    if not results:
        _say("The logs hold no records.")
    for result in results:
        print(
            f"{result.node}: {result.new:,} new of {result.detections:,} detections, {result.heartbeats:,} "
            f"heartbeats; {result.gaps_closed:,} gaps closed, {result.gaps_left:,} left"
        )
        if not result.heartbeats:
            _say(
                f"{result.node}: these logs do not say when it listened. Import `pondear node log --all` too."
            )
        if result.undated:
            _say(
                f"{result.node}: its clock was not set, so {result.undated:,} detections belong to no night. "
                "If the times in its log are right all the same, import it again with --trust-clock."
            )
    for model in unknown:
        _say(
            f"The model {model} is unknown, and so is what it listened for. Import again with its file among the logs."
        )
