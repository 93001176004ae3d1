"""Who may read the pages, and who may judge. Every request goes to the test's own application."""

import base64
from urllib.parse import urlsplit

import pytest

from pondear.api import PondearError
from pondear.web import guards
from pondear.web.app import create_app
from pondear.web.dashboard import Dashboard, season

PASSWORD = " rã: at dusk"
ELSEWHERE = "http://gateway.local:8470"


def signed_in(password=PASSWORD):
    return {"Authorization": "Basic " + base64.b64encode(f"bea:{password}".encode()).decode()}


@pytest.fixture
def remote(survey_folder):
    """The application as it is guarded beyond loopback, with no socket."""
    app = create_app(season(survey_folder / "pondear.sqlite"))
    guards.guard(app, on_loopback=False, password=PASSWORD)
    return app.test_client()


@pytest.mark.parametrize("password", [None, ""])
def test_beyond_loopback_it_does_not_start_without_a_password(path, password):
    with pytest.raises(PondearError, match=r"needs a password.*--password-file"):
        guards.guard(create_app(season(path)), on_loopback=False, password=password)


def test_beyond_loopback_every_address_asks_for_the_password(remote):
    for page in (
        "/",
        "/?first=x",
        "/listen",
        "/detections.csv",
        "/index.html",
        "/api/sound",
        "/style.css",
        "/missing",
    ):
        refusal = remote.get(page, base_url=ELSEWHERE)
        assert refusal.status_code == 401 and refusal.headers["WWW-Authenticate"].startswith("Basic")
        assert "mill" not in refusal.text and "spring" not in refusal.text
    assert remote.get("/", headers=signed_in(PASSWORD.strip())).status_code == 401
    assert remote.get("/", headers={"Authorization": "Basic ?"}).status_code == 401
    assert remote.get("/", base_url=ELSEWHERE, headers=signed_in()).status_code == 200


def test_a_verdict_from_another_machine_needs_the_password_and_takes_the_name_given_with_it(remote):
    def post(path, headers, **body):
        return remote.post(path, json=body, base_url=ELSEWHERE, headers={"Origin": ELSEWHERE} | headers)

    asked = post("/api/state", signed_in()).json["questions"][0]
    sound = remote.get("/api/sound", query_string=asked, headers=signed_in())
    ticket = sound.headers["Pondear-Excerpt"].split('"')[-2]
    verdict = {"clip": asked["clip"], "label": asked["label"], "ticket": ticket, "heard": [asked["label"]]}
    assert post("/api/verdict", {}, **verdict).status_code == 401
    assert (
        post("/api/verdict", signed_in() | {"Origin": "http://elsewhere.example"}, **verdict).status_code
        == 403
    )
    assert post("/api/state", signed_in()).json["last"] is None
    assert "heard by bea, 20" in post("/api/verdict", signed_in(), **verdict).json["question"]["verdict"]


def test_other_sites_pages_can_neither_hear_nor_judge(desk, checked):
    asked = desk.first()
    for headers in (
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "elsewhere.example"},
    ):
        desk.say(asked, "Y", headers=headers, status=403)
        desk.hear(asked, headers=headers, status=403)
    desk.say(asked, "Y", headers={"Content-Type": "text/plain"}, status=415)
    assert "password" in desk.say(asked, "Y", headers={"X-Forwarded-For": "192.0.2.1"}, status=403)["problem"]
    assert checked(desk) == {}
    desk.request("", headers={"Sec-Fetch-Site": "cross-site"})
    assert "frame-ancestors 'none'" in desk.headers["Content-Security-Policy"]


def test_wrong_passwords_are_limited_for_a_minute(remote, monkeypatch):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

    def status(password):
        with remote.get("/icon.svg", headers=signed_in(password)) as response:
            return response.status_code

    monkeypatch.setattr(guards, "time", clock := Clock())
    assert {status(PASSWORD) for _ in range(12)} == {200}
    assert {status("toad") for _ in range(guards.GUESSES_PER_MINUTE)} == {401}
    assert status(PASSWORD) == 429
    clock.now = 60
    assert status(PASSWORD) == 200


def test_on_loopback_it_answers_only_under_its_own_name(path, dashboard, desk_at):
    dashboard.start()
    desk = desk_at(dashboard.url)
    for host in ("localhost:8470", "LOCALHOST", "127.0.0.1:1", "[::1]:8470"):
        desk.request("", headers={"Host": host})
    for host in ("elsewhere.example", "localhost.example", "127.0.0.1.example:8470"):
        for page in ("", "gaps.csv"):
            desk.request(page, headers={"Host": host}, status=403)
    with pytest.raises(PondearError, match="--port"):
        Dashboard(season(path), "127.0.0.1", urlsplit(dashboard.url).port)


def test_the_password_comes_from_a_private_file_or_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv(guards.VARIABLE, "from the environment")
    assert guards.dashboard_password(None) == "from the environment"
    file = tmp_path / "password"
    with pytest.raises(PondearError, match="names no file"):
        guards.dashboard_password(file)
    file.write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    file.chmod(0o644)
    with pytest.raises(PondearError, match="chmod"):
        guards.dashboard_password(file)
    file.chmod(0o600)
    assert guards.dashboard_password(file) == PASSWORD
    file.write_text("\n")
    with pytest.raises(PondearError, match="on one line"):
        guards.dashboard_password(file)
