"""Decides who may read the pages and who may judge: the password, and the guards against other sites."""

import hmac
import ipaddress
import os
import threading
import time
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import TooManyRequests, Unauthorized

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.wire.urls import read_secret

VARIABLE = "PONDEAR_DASHBOARD_PASSWORD"
GUESSES_PER_MINUTE = 10  # wrong ones, from one address
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; media-src blob:; base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_FROM_A_PROXY = ("Forwarded", "X-Forwarded-For", "X-Real-IP")
_HOW_TO_SET = f"Put one in a file and give --password-file FILE, or set {VARIABLE}."


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def dashboard_password(file: Path | None) -> str | None:
    """Reads the password from the file if one is named, or else from the environment."""
    if file is None:
        return os.environ.get(VARIABLE) or None
    if not file.expanduser().is_file():  # the name is not shown: it may be the password itself
        raise PondearError("--password-file names no file. Put the password in one that only you can read.")
    password = read_secret(str(file), "password_file")
    if not password.strip() or "\n" in password:
        raise PondearError(f"{file} must hold the dashboard's password, on one line.")
    return password


def guard(app: Flask, on_loopback: bool, password: str | None) -> None:
    """Adds the guards that an application needs at its address."""
    if not on_loopback and not password:
        raise PondearError(
            f"Other machines can reach this --host, so the dashboard needs a password. {_HOW_TO_SET}"
        )
    if on_loopback:
        app.before_request(_refuse_foreign_hosts)
    app.before_request(_refuse_other_sites)
    app.before_request(PasswordCheck(password) if password else _refuse_relayed_changes)
    app.after_request(_add_headers)


def _add_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _hostname(address: str) -> str:
    try:
        return urlsplit(address).hostname or ""
    except ValueError:
        return ""


def _refuse_foreign_hosts() -> None:
    """Stops another site from reading a server on loopback by pointing its own name at 127.0.0.1."""
    if not is_loopback(_hostname(f"//{request.headers.get('Host', 'localhost')}")):
        abort(403, "These pages answer only at localhost or 127.0.0.1.")


def _only_reads() -> bool:
    return request.method in ("GET", "HEAD")


def _refuse_other_sites() -> None:
    """Lets another site, or another port of this machine, link to a page and do nothing more.

    Over plain HTTP to another machine, a browser sends only `Origin`.
    """
    if _only_reads() and not request.path.startswith("/api/"):
        return
    if site := request.headers.get("Sec-Fetch-Site"):
        is_own = site in ("none", "same-origin")
    else:
        is_own = request.origin is None or request.origin.partition("://")[2] == request.host
    if not is_own:
        abort(403, "Only pondear's own pages may ask for this. Type their address into the browser.")


def _refuse_relayed_changes() -> None:
    """Refuses a verdict that a proxy on this machine has passed on from another, as there is no password."""
    if not _only_reads() and any(name in request.headers for name in _FROM_A_PROXY):
        abort(403, f"Verdicts from another machine need a password. {_HOW_TO_SET}")


class PasswordCheck:
    """Asks for HTTP's basic authentication, which browsers, curl and R all speak. Any user name will do."""

    def __init__(self, password: str) -> None:
        self._password = password.encode(errors="surrogateescape")
        self._wrong, self._minute = Counter[str | None](), 0
        self._lock = threading.Lock()

    def __call__(self) -> None:
        given = request.authorization and request.authorization.password
        if not given or not self._is_right(given):
            challenge = WWWAuthenticate("basic", {"realm": "pondear", "charset": "UTF-8"})
            raise Unauthorized("Give your name, and the dashboard's password.", www_authenticate=challenge)

    def _is_right(self, given: str) -> bool:
        minute = int(time.monotonic() // 60)
        with self._lock:
            if minute != self._minute:
                self._wrong, self._minute = Counter(), minute
            if self._wrong[request.remote_addr] >= GUESSES_PER_MINUTE:
                raise TooManyRequests("Too many wrong passwords. Try again in a minute.", retry_after=60)
            right = hmac.compare_digest(given.encode(), self._password)
            self._wrong[request.remote_addr] += not right
        return right
