"""The dashboard's web server. It only reads, and has no log-in."""

import ipaddress
import socket
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from itertools import chain
from pathlib import Path
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl, urlsplit

from pondear.gateway.dashboard import downloads, pages
from pondear.gateway.dashboard.selection import Selection
from pondear.gateway.database import file as database
from pondear.node_runtime.errors import PondearError

_ASSETS = {"style.css": "text/css", "refresh.js": "text/javascript", "icon.svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Connection": "close",
}


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Dashboard(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(
        self, address: tuple[str, int], path: Path, problems: Callable[[], list[str]], notice: str
    ) -> None:
        host, port = address
        self.path, self.problems, self.notice = path, problems, notice
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__(address, _Handler)
        except (OSError, OverflowError) as error:
            raise PondearError(
                f"The dashboard cannot use {host}:{port} ({error}). Choose another --port or --host."
            ) from None
        self.private = _is_loopback(str(self.server_address[0]))
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}/"


class _Handler(BaseHTTPRequestHandler):
    server: Dashboard
    protocol_version = "HTTP/1.1"
    timeout = 60

    def handle(self) -> None:
        with suppress(ConnectionError):  # the browser has gone
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        try:
            url, host = urlsplit(self.path), urlsplit(f"//{self.headers.get('Host', 'localhost')}").hostname
        except ValueError:
            return self._refuse(HTTPStatus.BAD_REQUEST, "The address is malformed.")
        # A web page could otherwise read where rare species live, by pointing its own name at 127.0.0.1.
        if self.server.private and not _is_loopback(host or ""):
            return self._refuse(HTTPStatus.FORBIDDEN, f"This dashboard answers only at {self.server.url}")
        try:
            return self._answer(url.path.removeprefix("/"), dict(parse_qsl(url.query)))
        except PondearError as error:
            return self._refuse(HTTPStatus.BAD_REQUEST, str(error))

    def _answer(self, name: str, query: dict[str, str]) -> None:
        table = name.removesuffix(".csv") if name.endswith(".csv") else None
        if name in _ASSETS:
            return self._send(
                HTTPStatus.OK, _ASSETS[name], (pages.TEMPLATES / name).read_text(encoding="utf-8")
            )
        if name not in pages.PAGES and table not in downloads.TABLES:
            return self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")
        with database.opened(self.server.path) as db:
            chosen = Selection(db, *(query.get(key, "") for key in ("node", "species", "first", "last")))
            if table is None:
                page = pages.render(name, chosen, self.server.problems(), self.server.notice)
                return self._send(HTTPStatus.OK, "text/html", page)
            return self._download(table, chosen)

    def _download(self, table: str, chosen: Selection) -> None:
        """In chunks, so that a browser can tell a download that was cut off from a whole one."""
        headers = {
            "Content-Disposition": f'attachment; filename="{table}.csv"',
            "Transfer-Encoding": "chunked",
        }
        self._begin(HTTPStatus.OK, "text/csv", headers)
        # The byte order mark keeps Excel from garbling accented names.
        for text in chain(["\ufeff"], downloads.csv_text(table, chosen), [""]):
            chunk = text.encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, "text/html", pages.render_error(message))

    def _send(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode()
        self._begin(status, kind, {"Content-Length": str(len(body))})
        self.wfile.write(body)

    def _begin(self, status: HTTPStatus, kind: str, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in ({"Content-Type": f"{kind}; charset=utf-8"} | _HEADERS | headers).items():
            self.send_header(name, value)
        self.end_headers()
