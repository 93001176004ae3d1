"""The dashboard's password: where it comes from, and how it is asked for."""

import hmac
import os
import threading
import time
from collections import Counter
from pathlib import Path

from flask import request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import TooManyRequests, Unauthorized

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.wire.urls import read_secret

VARIABLE = "PONDEAR_DASHBOARD_PASSWORD"
GUESSES_A_MINUTE = 10  # wrong ones, from one address


def dashboard_password(file: Path | None) -> str | None:
    """From the file if one is named, or else from the environment."""
    if file is None:
        return os.environ.get(VARIABLE) or None
    if not file.expanduser().is_file():  # the name is not shown: it may be the password itself
        raise PondearError("--password-file names no file. Put the password in one that only you can read.")
    password = read_secret(str(file), "password_file")
    if not password.strip() or "\n" in password:
        raise PondearError(f"{file} must hold the dashboard's password, on one line.")
    return password


class PasswordCheck:
    """HTTP's basic authentication, which browsers, curl and R all speak. Any user name will do."""

    def __init__(self, password: str) -> None:
        self._password = password.encode(errors="surrogateescape")
        self._wrong, self._minute = Counter[str | None](), 0
        self._lock = threading.Lock()

    def __call__(self) -> None:
        given = request.authorization and request.authorization.password
        if not given or not self._is_right(given):
            challenge = WWWAuthenticate("basic", {"realm": "pondear", "charset": "UTF-8"})
            raise Unauthorized("Give the dashboard's password, with any name.", www_authenticate=challenge)

    def _is_right(self, given: str) -> bool:
        minute = int(time.monotonic() // 60)
        with self._lock:
            if minute != self._minute:
                self._wrong, self._minute = Counter(), minute
            if self._wrong[request.remote_addr] >= GUESSES_A_MINUTE:
                raise TooManyRequests("Too many wrong passwords. Try again in a minute.", retry_after=60)
            right = hmac.compare_digest(given.encode(), self._password)
            self._wrong[request.remote_addr] += not right
        return right
