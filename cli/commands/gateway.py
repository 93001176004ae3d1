"""`pondear gateway` on a laptop: the commands that a Pi has too, with options in place of gateway.conf."""

import random
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

import typer

from pondear import api
from pondear.commands import say
from pondear.node_runtime.errors import PondearError
from pondear.serving.command_line import GatewayParser, use_database


def command(context: typer.Context) -> None:
    """Receive what nodes hear, and show it in a browser."""
    given = gateway_parser().parse(context.args)
    if given.command == "run":
        _run(given)
    elif given.command == "demo":
        _demo(given)
    elif given.command == "backup":
        from pondear.database.backup import back_up

        print(back_up(given.database, given.folder, given.keep))
    else:
        use_database(given, given.database)


def gateway_parser() -> GatewayParser:
    parser = GatewayParser()
    for each in parser.commands.values():
        described = "The gateway's database (default: pondear.sqlite)."
        each.add_argument("--database", type=Path, default="pondear.sqlite", metavar="FILE", help=described)

    option = parser.commands["run"].add_argument
    option("models", nargs="*", metavar="MODEL", help="The nodes' models, if they are not in this folder.")
    urls = "mqtt://HOST, serial:///dev/ttyUSB0, tts+mqtts://APP@ttn@HOST or chirpstack+mqtt://HOST"
    option("--from", dest="sources", action="append", metavar="URL", help=f"{urls}. It may be repeated.")
    option("--host", default="127.0.0.1", help="The address to listen on. Other machines need a password.")
    option(
        "--password-file",
        type=Path,
        metavar="FILE",
        help="Holds that password, if it is not in $PONDEAR_DASHBOARD_PASSWORD.",
    )

    option = parser.commands["backup"].add_argument
    option(
        "folder",
        nargs="?",
        type=Path,
        default=Path("backups"),
        metavar="DIR",
        help="The folder for the copies (default: backups).",
    )
    option(
        "--keep",
        type=_within(int, 1, 1_000_000),
        default=7,
        metavar="N",
        help="How many days to keep (default: 7).",
    )

    option = parser.add("demo", "Show simulated nodes, the gateway and the dashboard.").add_argument
    option("model", nargs="?", metavar="MODEL", help="Without one, it trains a model on synthetic calls.")
    option("audio", nargs="*", type=Path, metavar="AUDIO", help="Recordings, or folders of them, to play.")
    option("--nodes", type=_within(int, 1, 20), default=3, metavar="N", help="How many nodes (default: 3).")
    option(
        "--speed",
        type=_within(float, 0.1, 100),
        default=5,
        metavar="X",
        help="How many times faster than real time (default: 5).",
    )

    for name in ("run", "demo"):
        described = "The dashboard's port, or 0 for a free one (default: 8470)."
        parser.commands[name].add_argument(
            "--port", type=_within(int, 0, 65535), default=8470, help=described
        )
    for name in ("run", "import"):
        described = "The nodes' zone, such as America/Manaus, if it is not this machine's."
        parser.commands[name].add_argument("--timezone", metavar="ZONE", help=described)
    return parser


def _within(kind: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = kind(text)
        if not low <= value <= high:
            raise ArgumentTypeError(f"give a number from {low} to {high}")
        return value

    return number


def _run(given: Namespace) -> None:
    from pondear.gateway.commands import models_here
    from pondear.serving.gateway import Gateway, serve
    from pondear.web.guards import dashboard_password

    options = {"host": given.host, "port": given.port, "timezone": given.timezone}
    password = dashboard_password(given.password_file)
    models = given.models or models_here()
    serve(Gateway(given.database, given.sources or (), models, password=password, **options))


def _demo(given: Namespace) -> None:
    from tempfile import TemporaryDirectory

    from pondear.gateway.simulated import SimulatedNode
    from pondear.recordings.audio.discovery import audio_files
    from pondear.serving.gateway import Gateway, serve

    with TemporaryDirectory(prefix="pondear-") as scratch:
        if given.model is None:
            from pondear.train.demo_pond import write_pond

            say("Training a model on synthetic calls of invented species.")
            model = api.train(write_pond(Path(scratch, "training"), seed=0))
            played, audio = "synthetic calls", [write_pond(Path(scratch, "playing"), seed=1)]
        else:
            model, played, audio = api.load_model(given.model), "recordings", given.audio
        rate = model.require_front_end().rate
        files = [file for path in audio for file in audio_files(path)]
        if not files:
            raise PondearError("The nodes have nothing to play. After the model, name some recordings.")
        notice = f"A demonstration: simulated nodes play {played} at {given.speed:g} times real time. Nothing is kept."
        gateway = Gateway(Path(scratch, "demo.sqlite"), (), [model], port=given.port, notice=notice)
        for seed in range(given.nodes):
            name, sound = f"pond-{seed + 1}", _shuffled(files, rate, seed)
            gateway.receivers.append(SimulatedNode(name, model, sound, given.speed, gateway.deliver))
        say("Open this address in a browser. Ctrl-C ends the demonstration.")
        serve(gateway)


def _shuffled(files: list[Path], rate: int, seed: int) -> Iterator[bytes]:
    """Plays the readable files for ever, in random order."""
    from pondear.recordings.audio import reader

    order, left = random.Random(seed), list(files)
    while left:
        file = order.choice(left)
        try:
            yield from (block.tobytes() for block in reader.stream(file, rate))
        except PondearError as error:
            say(str(error))
            left.remove(file)
