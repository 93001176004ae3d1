"""Requests to one archive: paced to its limits, repeated when they fail, and with its key kept out of sight."""

import json
import logging
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from time import monotonic, sleep, time
from typing import Any, TypeVar
from urllib.parse import quote_plus

import httpx

from pondear.node_runtime.errors import MALFORMED, PondearError, Reporter
from pondear.recordings.labels.names import tidy

T = TypeVar("T")

HOUR, DAY = 3600, 86400
_RETRY_WAITS_S = (1, 2, 4)
_BUSY_FACTOR = 8  # on those waits, after a 429 that does not say how long
_LONGEST_WAIT_S = 300
_TIMEOUT_S = 30
_MOST_MB = 130  # of a reply; xeno-canto accepts files of 128
_LONGEST_TEXT = 300


class Unavailable(PondearError):
    """The archive cannot be used for now."""


class BadReply(PondearError):
    """One request failed, and others may not."""


class RateLimit:
    """At most so many requests, or bytes, in any stretch of so many seconds."""

    def __init__(self, most: float, seconds: float, of_bytes: bool = False) -> None:
        self._most, self._seconds, self._of_bytes = most, seconds, of_bytes
        self._spent: deque[tuple[float, int]] = deque()
        self._total = 0

    def spend(self, size: int) -> None:
        """Counts a request whose reply had this many bytes."""
        amount = size if self._of_bytes else 1
        self._spent.append((monotonic(), amount))
        self._total += amount

    def reserve(self) -> float:
        """Makes room for another request, and returns the seconds that it must wait."""
        free_at = monotonic()
        while self._total >= self._most:
            when, amount = self._spent.popleft()
            self._total -= amount
            free_at = when + self._seconds
        return max(free_at - monotonic(), 0)


def _hide_key(record: logging.LogRecord) -> bool:
    """Takes the key out of the addresses that httpx logs."""
    record.msg, record.args = re.sub(r"\bkey=[^&\s]+", "key=...", record.getMessage()), ()
    return True


def text_of(value: object) -> str:
    """Turns an archive's text into one short printable line."""
    words = " ".join(str(value or "")[:_LONGEST_TEXT].split())
    return tidy("".join(filter(str.isprintable, words)))


class Service:
    """An archive's API. The environment variable `variable` replaces its address."""

    def __init__(self, name: str, address: str, variable: str, report: Reporter, key: str = "") -> None:
        self.name, self._report, self._key = name, report, key
        try:
            self._base = httpx.URL((os.environ.get(variable) or address).strip().rstrip("/") + "/")
            if self._base.scheme not in ("http", "https"):
                raise httpx.InvalidURL(variable)
        except httpx.InvalidURL:
            raise PondearError(f"{variable} is not a web address. Unset it, to use {address}.") from None
        logging.getLogger("httpx").addFilter(_hide_key)
        self._client = httpx.Client(
            headers={"User-Agent": f"pondear/{version('pondear')}"},
            timeout=_TIMEOUT_S,
            follow_redirects=True,
            event_hooks={"request": [self._check_scheme]},
        )

    def close(self) -> None:
        self._client.close()

    def address(self, link: str) -> str:
        """Completes a link from a reply, since some come without their scheme."""
        return f"{self._base.scheme}:{link}" if link.startswith("//") else link

    def search(
        self, path: str, query: Mapping[str, Any], limits: Iterable[RateLimit], read: Callable[[Any], T]
    ) -> T:
        """Asks the API, and returns what `read` makes of the JSON. A reply that `read` fails on is asked again."""
        query = {**query, "key": self._key} if self._key else query
        url = str(self._base.join(path).copy_with(params=query))
        try:
            return self._fetch(url, limits, lambda body: read(json.loads(body)))
        except BadReply as error:
            raise Unavailable(f"{self.name} could not be searched: {error}. Try again later.") from None

    def download(self, url: str, limits: Iterable[RateLimit]) -> bytes:
        return self._fetch(url, limits, bytes)

    def _check_scheme(self, request: httpx.Request) -> None:
        if request.url.scheme not in ("https", self._base.scheme):
            raise BadReply("its link is not a secure web address")

    def _fetch(self, url: str, limits: Iterable[RateLimit], use: Callable[[bytes], T]) -> T:
        failure: PondearError
        waits = iter(_RETRY_WAITS_S)
        while True:
            wait_s: float = next(waits, 0)
            is_last = not wait_s
            try:
                response, body = self._get(url, list(limits))
                if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
                    wait_s = _retry_after(response) or wait_s * _BUSY_FACTOR
                    when = f"in {wait_s / 60:.0f} minutes" if wait_s > _LONGEST_WAIT_S else "in an hour"
                    failure = Unavailable(f"{self.name} has had too many requests (429). Try again {when}.")
                    if wait_s > _LONGEST_WAIT_S:
                        raise failure
                    if not is_last:
                        self._report(f"{self.name} asks for fewer requests (429). Waiting {wait_s:.0f} s.")
                elif response.is_server_error:
                    failure = BadReply(self._status(response, body))
                elif not response.is_success:
                    raise self._refusal(response, body)
                else:
                    return use(body)
            except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
                cause = self._without_key(text_of(error)) or "no answer"
                failure = Unavailable(f"{self.name} cannot be reached ({cause}). Check the connection.")
            except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects):
                raise BadReply("its link leads nowhere") from None
            except httpx.HTTPError:
                failure = BadReply("the reply was cut off")
            except MALFORMED:
                failure = BadReply("the reply was empty, or not what was asked for")
            if is_last:
                raise failure
            sleep(wait_s)

    def _get(self, url: str, limits: list[RateLimit]) -> tuple[httpx.Response, bytes]:
        wait_s = max(limit.reserve() for limit in limits)
        if wait_s > 60:
            self._report(f"Waiting {wait_s / 60:.0f} minutes, to keep within the limits of {self.name}.")
        sleep(wait_s)
        body = bytearray()
        try:
            with self._client.stream("GET", url) as response:
                for block in response.iter_bytes():
                    body += block
                    if len(body) > _MOST_MB << 20:
                        raise BadReply(f"the reply is larger than {_MOST_MB} MB")
        finally:
            for limit in limits:
                limit.spend(len(body))
        return response, bytes(body)

    def _refusal(self, response: httpx.Response, body: bytes) -> PondearError:
        if response.status_code in (401, 403) and "key" in response.request.url.params:
            return Unavailable(
                f"{self.name} refused the key. Check XENO_CANTO_KEY against your account there."
            )
        return BadReply(self._status(response, body))

    def _status(self, response: httpx.Response, body: bytes) -> str:
        """Words a failed reply's status, with what the archive says of it."""
        said = ""
        with suppress(*MALFORMED):
            reply = json.loads(body)
            said = text_of(self._without_key(str(reply.get("message") or reply["error"])))
        return f"it answered {response.status_code} ({said or response.reason_phrase})"

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "...").replace(quote_plus(self._key), "...") if self._key else text


def _retry_after(response: httpx.Response) -> float:
    """Reads how many seconds the archive asks us to wait, from a number or a date. It is 0 if it names none."""
    asked = response.headers.get("Retry-After", "")
    try:
        return float(asked) if asked.isdigit() else max(parsedate_to_datetime(asked).timestamp() - time(), 0)
    except ValueError:
        return 0
