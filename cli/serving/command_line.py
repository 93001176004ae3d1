"""The gateway's commands that a laptop and a Pi share. They use argparse, since a Pi has no Typer."""

import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from pondear.node_runtime.errors import PondearError

TABLES = ("detections", "presence", "nights", "effort", "heartbeats", "gaps", "undated")


class GatewayParser:
    """Parses `pondear gateway`. A laptop and a Pi each add their own options to `commands`."""

    def __init__(self) -> None:
        self._parser = ArgumentParser(
            "pondear gateway", description="Receive what nodes hear, and show it in a browser."
        )
        self._subparsers = self._parser.add_subparsers(required=True, metavar="COMMAND")
        self.commands = self._subparsers.choices
        self.add("run", "Store what arrives, and serve the dashboard.")
        self.add("backup", "Copy the database under today's date. The gateway may be running.")

        option = self.add("csv", "Write a table as CSV. The gateway may be running.").add_argument
        option("table", nargs="?", default=TABLES[0], type=str.lower, choices=TABLES, help="The table.")
        option("--node", default="", metavar="NAME", help="Only this node.")
        option("--species", default="", metavar="LABEL", help="Only this species.")
        option("--first", default="", metavar="DATE", help="The evening of the first night.")
        option("--last", default="", metavar="DATE", help="The evening of the last night.")
        option("-o", "--output", type=Path, metavar="FILE", help="Write to this file, not to the screen.")
        option("--overwrite", action="store_true", help="Replace a file that is not an earlier table.")

        summary = "Give nodes a new model. One that is away gets it on its return."
        option = self.add("send", summary).add_argument
        option("model", metavar="MODEL", help="A model file, or a shipped model's name.")
        option("--node", action="append", metavar="NAME", help="Only this node. It may be repeated.")
        option("--key", type=Path, metavar="FILE", help="A key to sign with, in place of your signing.key.")

        option = self.add("import", "Add a log that was collected by hand. Nothing is doubled.").add_argument
        sources = "A Pi's state folder, the CSV of `pondear node log --all`, or a XIAO's CURRENT.UF2."
        option("logs", nargs="+", type=Path, metavar="LOG", help=sources)
        option("--node", default="", metavar="NAME", help="The node's name, if not the one in its log.")
        option(
            "--trust-clock", action="store_true", help="Take the times as right, even from an unset clock."
        )

    def add(self, name: str, summary: str) -> ArgumentParser:
        command = self._subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(command=name, timezone=None)
        return command

    def parse(self, words: Sequence[str]) -> Namespace:
        """Parses a command line, on which options may stand between the files."""
        if words and words[0] in self.commands:
            return self.commands[words[0]].parse_intermixed_args(_with_negative_values(words[1:]))
        return self._parser.parse_args(words or ["--help"])


def _with_negative_values(words: Sequence[str]) -> list[str]:
    """Joins a value such as the zone -05:00 to its option, since argparse would take it for another option."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch("--[a-z-]+", joined[-1]) and re.match(r"-\d", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def use_database(given: Namespace, database: Path, key_folder: Path | None = None) -> None:
    """Runs `csv`, `send` or `import`."""
    if given.command == "send":
        from pondear.gateway.commands import send

        send(database, given.model, given.node or (), key=given.key, key_folder=key_folder)
    elif given.command == "import":
        from pondear.gateway.importing import import_logs

        import_logs(
            database, given.logs, node=given.node, timezone=given.timezone, trust_clock=given.trust_clock
        )
    else:
        _write_csv(given, database, given.output)


def _write_csv(given: Namespace, database: Path, output: Path | None) -> None:
    from pondear.database.file import opened
    from pondear.node_runtime.outputs import Outputs
    from pondear.web.downloads import csv_text
    from pondear.web.selection import Query, Selection

    if output and output.exists() and database.exists() and output.samefile(database):
        raise PondearError(f"{output} is the database itself. Choose another file with -o.")
    outputs = Outputs(f"gateway {given.table}", overwrite=given.overwrite)
    outputs.check(output)
    with opened(database) as db:
        selection = Selection(db, Query([given.node], [given.species], given.first, given.last))
        text = csv_text(given.table, selection)
        if output is None:
            sys.stdout.writelines(text)
            return
        with outputs.text(output, encoding="utf-8-sig") as file:
            file.writelines(text)
