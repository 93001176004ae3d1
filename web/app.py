"""The one application that `pondear review` and `pondear gateway run` serve."""

import sqlite3
from typing import Any, NamedTuple

from flask import Flask, Response, g, jsonify, redirect, render_template, request
from werkzeug.exceptions import BadRequest, Conflict, HTTPException, NotFound

from pondear.node_runtime.errors import PondearError, error_message
from pondear.web import current, handover, templating
from pondear.web.current import Served
from pondear.web.listening import desk
from pondear.web.listening.source import UnknownClip
from pondear.web.season import activity, equipment, evidence, presence
from pondear.web.selection import Query, Selection
from pondear.web.teaching import page as teaching

_SEASON = (presence, evidence, activity, equipment, handover, teaching)
_PARENTS = {"/presence": "/", "/evidence": "/", "/node": "/nodes"}  # whose tab a page lies under
_KEPT_BY_THE_FORM = ("queue", "like", "reference", "as")
_NO_SOURCE = (
    "These pages show what is stored, and receive nothing from the nodes. "
    "To receive, run `pondear gateway run` with a source, as in --from mqtt://localhost."
)


class Tab(NamedTuple):
    title: str
    path: str
    alerts: int = 0

    @property
    def is_current(self) -> bool:
        return self.path == _PARENTS.get(request.path, request.path)


def _frame() -> dict[str, Any]:
    """Gathers what base.html shows around every page."""
    if "choice" not in g and "refusal" in g:
        return {}
    served, chosen = current.served(), current.choice()
    tabs, notices, name = [Tab("Listen", "/listen")], [served.notice] if served.notice else [], "Nodes"
    if isinstance(chosen, Selection):
        sites = chosen.site_by_id.values()
        has_nodes = any(site.has_nodes for site in sites)
        if any(site.has_cards for site in sites):
            name = "Equipment" if has_nodes else "Cards"
        equipment_tab = Tab(name, "/nodes", equipment.nodes_to_check(chosen))
        tabs = [Tab("Presence", "/"), *tabs, Tab("Activity", "/activity"), equipment_tab]
        tabs += [Tab("Teach", "/teach")] if served.retraining else []
        tabs += [Tab("Report", "/report")] if served.results else []
        if has_nodes and not served.receiving and request.path.startswith("/node"):
            notices.append(_NO_SOURCE)
    return {
        "served": served,
        "chosen": chosen,
        "tabs": tabs,
        "equipment": name,
        "problems": served.all_problems(),
        "notices": notices,
        "form_path": _PARENTS.get(request.path, request.path),
        "form_keeps": {name: value for name, value in request.args.items() if name in _KEPT_BY_THE_FORM},
    }


def _as_http(error: Exception) -> HTTPException:
    if isinstance(error, NotFound):
        return NotFound("There is no such page.")
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, UnknownClip):
        return NotFound("That clip has been moved or withdrawn since this page was opened. Reload it.")
    if isinstance(error, sqlite3.DatabaseError):
        return Conflict(f"The database cannot be used ({error}). If a survey is running, wait for it.")
    assert isinstance(error, PondearError | OSError)
    kind = Conflict if request.path.startswith("/api/") else BadRequest
    return kind(error_message(error))


def _can_keep_form() -> bool:
    """Restores the selection without its bad nights, so that the form can be shown again. Tells if that worked."""
    query = current.query()
    try:
        g.choice = current.served().source.choose(Query(query.site, query.species))
    except (PondearError, sqlite3.DatabaseError):
        return False
    g.choice.query = g.choice.query._replace(first=query.first, last=query.last)
    return True


def _refusal(error: Exception) -> Response:
    """Gives a refusal's cause: as JSON to the desk's script, and as a page to a person."""
    g.refusal = refusal = _as_http(error)
    if request.path.startswith("/api/"):
        response = jsonify(problem=refusal.description)
    elif isinstance(refusal, BadRequest) and _can_keep_form():
        response = Response(render_template("base.html", problems=[refusal.description], is_live=False))
    else:
        g.pop("choice", None)
        response = Response(render_template("error.html", problems=[refusal.description], notices=[]))
    response.status_code = refusal.code or 500
    response.headers.extend((name, value) for name, value in refusal.get_headers() if name != "Content-Type")
    return response


def create_app(served: Served) -> Flask:
    app = Flask(__name__, static_folder=templating.TEMPLATES / "static", static_url_path="")
    app.extensions["pondear"] = served
    templating.configure(app.jinja_env).filters["species"] = lambda label: current.choice().name(label)
    app.add_template_global(current.link)
    app.context_processor(_frame)
    app.teardown_request(lambda error: current.forget())
    app.wsgi_app = served.standings.paused()(app.wsgi_app)  # type: ignore[method-assign]
    for kind in (HTTPException, PondearError, OSError, sqlite3.DatabaseError, UnknownClip):
        app.register_error_handler(kind, _refusal)
    app.register_blueprint(desk.blueprint)
    if served.database:
        for module in _SEASON:
            app.register_blueprint(module.blueprint)
    else:
        app.add_url_rule("/", "home", lambda: redirect(current.link("/listen")))
    return app
