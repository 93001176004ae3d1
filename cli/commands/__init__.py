"""The `pondear` command. Each subcommand has a module here, which is imported only when it is needed."""

import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from pondear.node_runtime.errors import PondearError, error_message

if TYPE_CHECKING:
    import typer

# The module of each name defines the function `command`.
COMMANDS = [
    "demo",
    "collect",
    "inspect",
    "train",
    "evaluate",
    "thresholds",
    "study",
    "classify",
    "survey",
    "review",
    "simulate",
    "export",
    "node",
    "gateway",
]
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # at Python's 700, imports spend a tenth of their time on garbage
_OWN_PARSER = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def say(message: str) -> None:
    """Prints a message to standard error, so that results can be piped."""
    print(message, file=sys.stderr)


@contextmanager
def resumable() -> Iterator[None]:
    """Answers Ctrl-C by saying that no work is lost."""
    try:
        yield
    except KeyboardInterrupt:
        say("Interrupted. The same command resumes.")
        raise


def _print_version(asked: bool) -> None:
    if asked:
        from pondear.node_runtime import RELEASE

        print(f"pondear {RELEASE}")
        sys.exit()


def build_app(names: list[str]) -> "typer.Typer":
    import typer

    from pondear.commands.parsing import PlainCommand

    app = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    version = typer.Option(False, "--version", callback=_print_version, help="Print the version and exit.")

    @app.callback()
    def overview(version: bool = version) -> None:
        """Find which species called where and when, from recorder cards or low-power sensor nodes."""

    for name in names:
        command = import_module(f"{__name__}.{name}").command
        summary, settings = command.__doc__.partition("\n")[0], _OWN_PARSER if name == "gateway" else None
        app.command(name, cls=PlainCommand, short_help=summary, context_settings=settings)(command)
    return app


def main() -> None:
    # A Windows code page lacks most letters, and a file's name may not be text at all.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Work is shared among processes, so NumPy's own threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    asked = [name for name in sys.argv[1:2] if name in COMMANDS]
    try:
        if asked == ["node"]:  # without Typer, which would take 13 MB of a node's 30
            sys.exit(import_module(f"{__name__}.node").main(sys.argv[2:]))
        build_app(asked or COMMANDS)(prog_name="pondear")
    except (PondearError, OSError) as error:
        sys.exit(f"pondear: {error_message(error)}")
