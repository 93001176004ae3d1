"""A Flask application whose pages no other site can read, frame or drive."""

from pathlib import Path
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request
from jinja2 import StrictUndefined

from pondear.gateway.web.server import is_loopback

STATIC = Path(__file__).with_name("templates") / "static"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def new_app(name: str) -> Flask:
    app = Flask(name, static_folder=STATIC, static_url_path="")
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    app.after_request(_add_headers)
    return app


def refuse_foreign_hosts() -> None:
    """Another site's page could otherwise read a server on loopback, by pointing its own name at 127.0.0.1."""
    try:
        host = urlsplit(f"//{request.headers.get('Host', 'localhost')}").hostname
    except ValueError:
        host = None
    if not is_loopback(host or ""):
        abort(403, "These pages answer only at localhost or 127.0.0.1.")


def refuse_other_sites() -> None:
    """A browser says which page made a request. A page on another port of this machine is another site."""
    is_own = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    if not is_own or request.origin not in (None, request.host_url.removesuffix("/")):
        abort(403, "This page answers only itself. Type its address into the browser.")
