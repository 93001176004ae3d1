"""What the gateway's commands share, and `send`, for `pondear gateway` and for a Pi, which has no Typer."""

import logging
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pondear.database.file import opened, require
from pondear.database.nodes.orders import node_links
from pondear.node_runtime.model.file import SUFFIX, load_model


def _interrupt_once(number: int, frame: object) -> None:
    """Raises KeyboardInterrupt for the first signal only, since a terminal that closes may send two."""
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


@contextmanager
def until_interrupted() -> Iterator[None]:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    for name in ("SIGHUP", "SIGBREAK"):  # a closed terminal, on each kind of system; `nohup` has its way
        if (closed := getattr(signal, name, None)) and signal.getsignal(closed) == signal.SIG_DFL:
            signal.signal(closed, _interrupt_once)
    with suppress(KeyboardInterrupt):
        yield


def say(message: str) -> None:
    print(message, file=sys.stderr)


def models_here() -> list[str]:
    return sorted(map(str, Path().glob(f"[!.]*{SUFFIX}")))


def send(
    database: Path,
    model: str,
    nodes: Sequence[str] = (),
    *,
    key: Path | None = None,
    key_folder: Path | None = None,
) -> None:
    """Orders nodes to take a model, and prints the name of each for which it now waits."""
    from pondear.gateway.keys import own_folder, owner_keys
    from pondear.gateway.updates import TWO_WAY, choose_nodes, place_orders

    loaded = load_model(model)
    require(database)
    keys = owner_keys(key_folder or own_folder(), key)
    with opened(database, writing=True) as db:
        chosen = choose_nodes(db, nodes)
        place_orders(db, loaded, chosen, keys, time.time())
        unreachable = [] if nodes else [node.name for node in node_links(db) if node.link not in TWO_WAY]
    print("\n".join(node.name for node in chosen))
    say(
        f"Model {loaded.id} waits for {len(chosen)} node(s). The running gateway sends it as each is in reach, "
        "and the dashboard's page of nodes shows how far it has got."
    )
    if unreachable:
        say(f"No MQTT or serial link reaches {', '.join(unreachable)}. Install a new bundle there on site.")
