"""What the application serves, and what the present request asks of it."""

import getpass
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlencode

from flask import abort, current_app, g, request

from pondear.database.file import opened
from pondear.web.listening.examples import TypicalCalls
from pondear.web.listening.source import ClipSource
from pondear.web.results import ResultsWriter
from pondear.web.season.standing import Standings
from pondear.web.selection import Choice, Query, Selection
from pondear.web.teaching.retraining import Retraining

if TYPE_CHECKING:
    from pondear.web.season.presence import GridCells


@dataclass
class Served:
    """One season, or one folder of clips, which has no `database` and so only the listening desk."""

    title: str
    folder: Path  # in which `checked` lies
    database: Path | None
    source: ClipSource
    standings: Standings
    examples: TypicalCalls = field(default_factory=TypicalCalls)
    results: ResultsWriter | None = None  # only a survey has files to keep in step
    retraining: Retraining | None = None  # only a survey under `review` can be taught
    problems: Callable[[], list[str]] = list  # the gateway's own
    link_down: Callable[[], bool] = bool  # whether the gateway has lost a source
    receiving: bool = False  # whether it has any
    notice: str = ""  # heads every page
    last_grid: "tuple[object, GridCells] | None" = None  # what it was of, and its cells
    # For each node, when it was last examined and whether it needed checking.
    needs_checking: dict[int, tuple[float, bool]] = field(default_factory=dict)

    def all_problems(self) -> list[str]:
        return [*self.problems(), *([self.results.problem] if self.results and self.results.problem else [])]


def served() -> Served:
    found: Served = current_app.extensions["pondear"]
    return found


def db() -> sqlite3.Connection:
    """Opens the database for reading, as it is at one moment, for the rest of the request."""
    if "db" not in g:
        g.closing = ExitStack()
        g.db = g.closing.enter_context(opened(served().database or abort(404)))
    connection: sqlite3.Connection = g.db
    return connection


def forget() -> None:
    """Closes the request's database. After a write, the next read then sees what was written."""
    for name in ("db", "choice", "left"):
        g.pop(name, None)
    g.pop("closing", ExitStack()).close()


def query() -> Query:
    given = request.args
    sites = [*given.getlist("site"), *given.getlist("node")]
    return Query(sites, given.getlist("species"), *(given.get(name, "") for name in Query._fields[2:]))


def choice() -> Choice:
    if "choice" not in g:
        g.choice = served().source.choose(query())
    found: Choice = g.choice
    return found


def selection() -> Selection:
    found = choice()
    return found if isinstance(found, Selection) else abort(404)


def link(path: str, **changes: object) -> str:
    """Makes an address that keeps the selection, but for `changes`. Empty values are left out."""
    values = choice().query._asdict() | changes
    parameters = urlencode({name: value for name, value in values.items() if value}, doseq=True)
    return f"{path}?{parameters}" if parameters else path


def listener() -> str:
    """Says who is listening: the name that was typed on the desk or with the password, or this machine's user."""
    if typed := unquote(request.cookies.get("pondear-listener", "")):
        return typed
    if request.authorization:
        return request.authorization.username or ""
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return ""
