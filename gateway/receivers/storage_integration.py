"""Reads the uplinks that The Things Stack has stored for an application, through its HTTP API."""

import json
import ssl
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from pondear.gateway.receivers.network_servers import MAX_MESSAGE_BYTES
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.wire.mqtt import Broker
from pondear.node_runtime.wire.packets import LORAWAN_PORT

PAGE = 1000
_TIMEOUT_S = 15


class StorageRefused(PondearError):
    """The stored uplinks cannot be had, and asking again will not help."""


class StorageIntegration:
    """A client of the API at the URL's option `storage`, or on the broker's host, with the broker's password."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        given = broker.options.get("storage")
        host = f"[{broker.host}]" if ":" in broker.host else broker.host
        # Without TLS there is no usual port, so the key goes nowhere that the user has not named.
        self._address = urlsplit(given or ("" if broker.tls is None else f"https://{host}"))
        is_web_address = self._address.scheme in ("http", "https") and self._address.netloc
        if given and given != "none" and not is_web_address:
            raise PondearError(
                "The URL's storage is no web address. Write it as storage=https://HOST, or none."
            )

    def uplinks(self, since: float | None) -> Iterator[bytes]:
        """Yields the nodes' uplinks after a time, oldest first, as the broker would have sent them."""
        if not self._address.netloc or not self._broker.user:
            raise StorageRefused(
                "To catch up, the URL needs the application as its user, and mqtts or a storage."
            )
        after = datetime.fromtimestamp(since or 0, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        try:
            while (page := self._page(after)) and page[-1]["received_at"] != after:
                yield from (json.dumps(uplink).encode() for uplink in page)
                after = page[-1]["received_at"]
        except (ValueError, LookupError, TypeError):
            raise self._failed("its reply is broken off, or holds no uplinks") from None
        except (OSError, HTTPException) as error:
            raise self._failed(error) from None

    def _page(self, after: str) -> list[Any]:
        """Fetches a page of uplinks. They come as JSON lines with blank ones between, and one may be an error."""
        application = quote((self._broker.user or "").partition("@")[0], safe="")
        query = urlencode({"after": after, "order": "received_at", "limit": PAGE, "f_port": LORAWAN_PORT})
        path = f"/api/v3/as/applications/{application}/packages/storage/uplink_message?{query}"
        headers = {
            "Authorization": f"Bearer {self._broker.password or ''}".encode(),
            "Accept": b"text/event-stream",
        }
        if b"\n" in headers["Authorization"] or b"\r" in headers["Authorization"]:
            raise StorageRefused("The API key's file has several lines. Leave only the key in it.")
        with closing(self._connection()) as connection:
            connection.request("GET", self._address.path.rstrip("/") + path, headers=headers)
            reply = connection.getresponse()
            self._check(reply.status)
            lines = iter(lambda: reply.readline(MAX_MESSAGE_BYTES), b"")
            return [json.loads(line)["result"] for line in lines if line.strip()]

    def _connection(self) -> HTTPConnection:
        """Opens a connection that follows no redirect, so the key goes to this host alone."""
        if self._address.scheme == "http":
            return HTTPConnection(self._address.netloc, timeout=_TIMEOUT_S)
        trusted = ssl.create_default_context(cafile=(self._broker.tls or {}).get("ca_file"))
        return HTTPSConnection(self._address.netloc, timeout=_TIMEOUT_S, context=trusted)

    def _check(self, status: int) -> None:
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise self._failed(
                "it refuses the API key, which needs the right to read the application's traffic"
            )
        if status in (HTTPStatus.NOT_FOUND, HTTPStatus.NOT_IMPLEMENTED):
            raise StorageRefused(
                f"{self._address.netloc} has no Storage Integration for this application. "
                "Turn it on, or add the console's address to the URL as storage=https://HOST."
            )
        if status != HTTPStatus.OK:
            raise self._failed(f"it answers with status {status}")

    def _failed(self, cause: object) -> PondearError:
        return PondearError(
            f"The gateway cannot yet catch up from {self._address.netloc} ({cause}). It keeps trying."
        )
