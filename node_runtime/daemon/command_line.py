"""The node's commands, for `pondear node` and for a Pi, which has no Typer."""

import argparse
import logging
import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from pondear.node_runtime.daemon.memory import import_on_first_use, share_one_heap
from pondear.node_runtime.settings import SETTINGS, NodeSettings, load_settings
from pondear.node_runtime.sources.recorded import FileReader

TEMPLATES = Path(__file__).with_name("templates")


def _add_settings(parser: argparse.ArgumentParser, names: Sequence[str]) -> None:
    for name in names:
        setting = SETTINGS[name]
        default = "" if setting.default is None else f" (default: {setting.default})"
        described = {"metavar": setting.metadata["value"], "help": setting.metadata["help"] + default}
        if name == "model":
            parser.add_argument(name, nargs="?", **described)
        else:
            parser.add_argument(f"--{name.replace('_', '-')}", **described)
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="a file of settings, which options override"
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "pondear node", description="Listen on a sensor node, and send labels to a gateway."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    _add_settings(add("run", "Listen, and send what is heard."), list(SETTINGS))
    _add_settings(add("check", "Try the model, microphone, clock, queue and uplink."), list(SETTINGS))
    log = add("log", "Write the node's own log as CSV.")
    _add_settings(log, ["state", "name"])
    log.add_argument("--heartbeats", action="store_true", help="list heartbeats in place of detections")
    log.add_argument("--all", action="store_true", help="list both, for `pondear gateway import`")
    log.add_argument("-o", "--output", type=Path, metavar="FILE", help="write here, not to standard output")
    log.add_argument("--overwrite", action="store_true", help="replace FILE even if it is not pondear's own")
    decoder = add("decoder", "Print the payload decoder for The Things Stack and ChirpStack.")
    decoder.add_argument("models", nargs="*", metavar="MODEL", help="the models whose labels it should know")
    add("config", "Print a commented configuration file.")
    return parser


def _run(settings: NodeSettings, decoder: FileReader | None) -> None:
    from pondear.node_runtime.daemon.node import Node

    share_one_heap()
    import_on_first_use("urllib.request")  # over a megabyte, which paho needs only to find a proxy
    node = Node(settings, decoder)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: setattr(node, "stopping", True))
    node.run()


def _check(settings: NodeSettings, decoder: FileReader | None) -> int:
    from pondear.node_runtime.daemon.check import check

    failed = False
    for part, passed, text in check(settings, decoder):
        print(f"{'ok' if passed else 'FAILED':6} {part:6} {text}", flush=True)
        failed |= not passed
    return int(failed)


def _log(settings: NodeSettings, given: argparse.Namespace) -> None:
    from pondear.node_runtime.clock import Clock
    from pondear.node_runtime.outputs import Outputs
    from pondear.node_runtime.storage.table import write_csv

    outputs = Outputs("log", overwrite=given.overwrite)
    outputs.check(given.output)
    with outputs.text(given.output, encoding="utf-8") if given.output else nullcontext(sys.stdout) as file:
        write_csv(settings.state_folder(), file, Clock(1), given.heartbeats, both=given.all)


def main(arguments: Sequence[str], decoder: FileReader | None = None) -> int:
    """Runs a command, and returns its exit status. Bad input raises PondearError."""
    parser = _parser()
    given, extra = parser.parse_known_args(arguments or ["--help"])
    if extra:
        stray = "source" in given and not extra[0].startswith("-")
        hint = ". Give audio with --source, and a link with --uplink." if stray else ""
        parser.error(f"unrecognized arguments: {' '.join(extra)}{hint}")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pondear").setLevel(logging.INFO)
    options = {name: text for name, text in vars(given).items() if name in SETTINGS and text is not None}
    settings = load_settings(options, getattr(given, "config", None))
    try:
        if given.command == "check":
            return _check(settings, decoder)
        if given.command == "run":
            _run(settings, decoder)
        elif given.command == "log":
            _log(settings, given)
        elif given.command == "decoder":
            from pondear.node_runtime.wire.payload_decoder import decoder_source

            print(decoder_source(given.models), end="")
        else:
            print((TEMPLATES / "node.conf").read_text(encoding="utf-8"), end="")
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        sys.stdout = None
        return 128 + signal.SIGPIPE
    return 0
