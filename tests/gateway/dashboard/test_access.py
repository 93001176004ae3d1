"""Who may read the dashboard. Every request goes to the test's own server, over loopback."""

import base64
import http.client
from urllib.parse import urlsplit

import pytest

from pondear.api import PondearError
from pondear.gateway.dashboard import access
from pondear.gateway.dashboard.app import Dashboard

PASSWORD = " rã: at dusk"


def get(dashboard, page="/", password=None, **headers):
    if password is not None:
        headers["Authorization"] = "Basic " + base64.b64encode(f"ana:{password}".encode()).decode()
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(dashboard.url).port)
    connection.request("GET", page, headers=headers)
    response = connection.getresponse()
    response.read()
    connection.close()
    return response


@pytest.mark.parametrize("host", ["0.0.0.0", ""])
@pytest.mark.parametrize("password", [None, ""])
def test_beyond_loopback_it_does_not_start_without_a_password(path, host, password):
    with pytest.raises(PondearError, match=r"needs a password.*--password-file"):
        Dashboard(path, host, 0, password=password)


def test_beyond_loopback_every_address_asks_for_the_password(path, db):
    with Dashboard(path, "0.0.0.0", 0, password=PASSWORD) as dashboard:
        dashboard.start()
        for page in ("/", "/nodes", "/detections.csv", "/style.css", "/missing"):
            refusal = get(dashboard, page)
            assert refusal.status == 401 and refusal.headers["WWW-Authenticate"].startswith("Basic")
        assert get(dashboard, password=PASSWORD.strip()).status == 401
        assert get(dashboard, Authorization="Basic ?").status == 401
        assert get(dashboard, "/detections.csv", PASSWORD, Host="gateway.local:8470").status == 200


def test_wrong_passwords_are_limited_for_a_minute(path, db, monkeypatch):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(access, "time", clock := Clock())
    with Dashboard(path, "127.0.0.1", 0, password=PASSWORD) as dashboard:
        dashboard.start()
        assert {get(dashboard, "/icon.svg", PASSWORD).status for _ in range(12)} == {200}
        assert {get(dashboard, password="toad").status for _ in range(access.GUESSES_A_MINUTE)} == {401}
        assert get(dashboard, password=PASSWORD).status == 429
        clock.now = 60
        assert get(dashboard, password=PASSWORD).status == 200


def test_on_loopback_it_answers_only_under_its_own_name(path, db):
    with Dashboard(path, "127.0.0.1", 0) as dashboard:
        dashboard.start()
        for host in ("localhost:8470", "LOCALHOST", "127.0.0.1:1", "[::1]:8470"):
            assert get(dashboard, Host=host).status == 200
        for host in ("elsewhere.example", "localhost.example", "127.0.0.1.example:8470", "[", ""):
            assert {get(dashboard, page, Host=host).status for page in ("/", "/gaps.csv")} == {403}
        with pytest.raises(PondearError, match="--port"):
            Dashboard(path, "127.0.0.1", urlsplit(dashboard.url).port)


def test_the_password_comes_from_a_private_file_or_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv(access.VARIABLE, "from the environment")
    assert access.dashboard_password(None) == "from the environment"
    file = tmp_path / "password"
    with pytest.raises(PondearError, match="names no file"):
        access.dashboard_password(file)
    file.write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    file.chmod(0o644)
    with pytest.raises(PondearError, match="chmod"):
        access.dashboard_password(file)
    file.chmod(0o600)
    assert access.dashboard_password(file) == PASSWORD
    file.write_text("\n")
    with pytest.raises(PondearError, match="on one line"):
        access.dashboard_password(file)
