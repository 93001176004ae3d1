"""The dashboard's addresses, and who may ask for them. It only reads."""

import sqlite3
from collections.abc import Callable
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException, NotFound

from pondear.gateway.dashboard import downloads, pages
from pondear.gateway.dashboard.access import VARIABLE, PasswordCheck
from pondear.gateway.dashboard.selection import Selection
from pondear.gateway.database import file as database
from pondear.gateway.web.app import new_app, refuse_foreign_hosts
from pondear.gateway.web.server import Server
from pondear.node_runtime.errors import PondearError

_BYTE_ORDER_MARK = "\ufeff"  # keeps Excel from garbling accented names


def _selection(db: sqlite3.Connection) -> Selection:
    return Selection(db, *(request.args.get(key, "") for key in ("node", "species", "first", "last")))


def _refusal(error: HTTPException) -> Response:
    message = "There is no such page." if isinstance(error, NotFound) else str(error.description)
    return Response(pages.render_error(message), error.code, error.get_headers())


def create_app(
    path: Path, problems: Callable[[], list[str]] = list, notice: str = "", receiving: bool = True
) -> Flask:
    """`problems` and `notice` head every page. `receiving` is whether the gateway has a source."""
    app = new_app(__name__)
    app.register_error_handler(HTTPException, _refusal)
    app.register_error_handler(PondearError, lambda error: (pages.render_error(str(error)), 400))

    @app.get("/")
    @app.get("/<any(nodes, node):name>")
    def page(name: str = "") -> str:
        with database.opened(path) as db:
            return pages.render(name, _selection(db), problems(), notice)

    @app.get(f"/<any({', '.join(downloads.TABLES)}):table>.csv")
    def download(table: str) -> Response:
        """In chunks, so that a browser can tell a download that was cut off from a whole one."""
        with ExitStack() as stack:
            chosen = _selection(stack.enter_context(database.opened(path)))
            text = chain([_BYTE_ORDER_MARK], downloads.csv_text(table, chosen))
            response = Response(text, mimetype="text/csv")
            response.headers.set("Content-Disposition", "attachment", filename=f"{table}.csv")
            response.call_on_close(stack.pop_all().close)
        return response

    return app


class Dashboard(Server):
    """Takes its port at once, and answers after `start`, which is for when the database exists."""

    def __init__(
        self,
        path: Path,
        host: str,
        port: int,
        *,
        password: str | None = None,
        problems: Callable[[], list[str]] = list,
        notice: str = "",
        receiving: bool = True,
    ) -> None:
        super().__init__(host, port)
        self._app = create_app(path, problems, notice, receiving)
        if self.on_loopback:
            self._app.before_request(refuse_foreign_hosts)
        elif not password:
            self.__exit__()
            raise PondearError(
                f"Other machines can reach {host or 'every address'}, so the dashboard needs a password. "
                f"Put one in a file and give --password-file FILE, or set {VARIABLE}."
            )
        if password:
            self._app.before_request(PasswordCheck(password))

    def start(self) -> None:
        self.serve(self._app)
