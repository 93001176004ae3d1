"""The dashboard's addresses, and who may ask for them. It only reads."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import date
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from flask import Flask, Response, render_template, request
from werkzeug.exceptions import BadRequest, HTTPException, NotFound
from werkzeug.utils import secure_filename

from pondear.gateway.dashboard import downloads, health, pages
from pondear.gateway.dashboard.access import VARIABLE, PasswordCheck
from pondear.gateway.dashboard.selection import Selection
from pondear.gateway.database import file as database
from pondear.gateway.web.app import new_app, refuse_foreign_hosts
from pondear.gateway.web.server import Server
from pondear.node_runtime.errors import PondearError

_BYTE_ORDER_MARK = "\ufeff"  # keeps Excel from garbling accented names
_CHOICES = ("node", "species", "first", "last")


def _selection(db: sqlite3.Connection) -> Selection:
    return Selection(db, *(request.args.get(key, "") for key in _CHOICES))


def _attachment(name: str) -> str:
    """With a plain name too, for programs that read no other."""
    return f"attachment; filename={secure_filename(name)}; filename*=UTF-8''{quote(name)}"


def _refusal(error: HTTPException) -> Response:
    message = "There is no such page." if isinstance(error, NotFound) else str(error.description)
    return Response(render_template("error.html", problems=[message]), error.code, error.get_headers())


def _page(
    db: sqlite3.Connection, name: str, receiving: bool, problems: list[str], notice: str
) -> tuple[str, int]:
    """A choice that cannot be shown gets its cause, above the form as it was filled in."""
    now = time.time()
    nodes = health.node_health(db, now, receiving)
    form = {key: request.args.get(key, "") for key in (*_CHOICES, "nights")}
    try:
        chosen = _selection(db)
        form |= {"node": chosen.node_name, "species": chosen.species}
        form |= {
            key: str(date.fromordinal(night)) for key in ("first", "last") if (night := getattr(chosen, key))
        }
        template, status, values = f"{name}.html", 200, pages.PAGES[name](chosen, request.args, nodes)
    except PondearError as error:
        if name not in pages.FILTERED:
            raise
        chosen, problems = Selection(db), [str(error), *problems]
        template, status, values = "filtered.html", 400, {"timeline": None}
    text = render_template(
        template,
        page=name,
        chosen=chosen,
        form=form,
        now=now,
        nodes=nodes,
        to_check=sum(each.to_check for each in nodes),
        receiving=receiving,
        problems=problems,
        notice=notice,
        when=lambda moment, format="%Y-%m-%d %H:%M": chosen.local(moment).strftime(format),
        **values,
    )
    return text, status


def create_app(
    path: Path, problems: Callable[[], list[str]] = list, notice: str = "", receiving: bool = True
) -> Flask:
    """`problems` and `notice` head every page. `receiving` is whether the gateway has a source."""
    app = new_app(__name__)
    app.jinja_env.filters.update(pages.FILTERS)
    app.jinja_env.globals.update(pages.GLOBALS)
    app.register_error_handler(HTTPException, _refusal)
    app.register_error_handler(PondearError, lambda error: _refusal(BadRequest(str(error))))

    @app.get("/")
    @app.get("/<any(presence, nodes, node):name>")
    def page(name: str = "species") -> tuple[str, int]:
        with database.opened(path) as db:
            return _page(db, name, receiving, problems(), notice)

    @app.get(f"/<any({', '.join(downloads.TABLES)}):table>.csv")
    def download(table: str) -> Response:
        """In chunks, so that a browser can tell a download that was cut off from a whole one."""
        with ExitStack() as stack:
            chosen = _selection(stack.enter_context(database.opened(path)))
            text = chain([_BYTE_ORDER_MARK], downloads.csv_text(table, chosen))
            response = Response(text, mimetype="text/csv")
            response.headers["Content-Disposition"] = _attachment(downloads.file_name(table, chosen))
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
