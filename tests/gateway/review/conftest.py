import json
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from pondear.recordings.audio import reader


class Listener:
    """Makes the requests that the page's script makes."""

    def __init__(self, review):
        self.url = review.url

    def ask(self, path, method="GET", body=None, headers=(), status=200, **query):
        headers = {"Content-Type": "application/json", **dict(headers)}
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"{self.url}{path}?{urlencode(query)}", data, headers, method=method)
        try:
            response = build_opener(ProxyHandler({})).open(request)
        except HTTPError as refusal:
            response = refusal
        with response:
            content = response.read()
        assert response.status == status, content
        return json.loads(content) if response.headers.get_content_type() == "application/json" else content

    def queue(self, pile="to check", **choice):
        return self.ask("queue", pile=pile, **choice)["keys"]

    def item(self, key):
        return self.ask("item", item=key)

    def about(self, path, key, **options):
        """A request about an item's first clip."""
        return self.ask(path, item=key, clip=self.item(key)["clips"][0]["key"], **options)

    def say(self, key, heard, **options):
        return self.about("verdict", key, method="PUT", body=heard, **options)

    def undo(self, key):
        return self.ask("verdict", "DELETE", item=key)


@pytest.fixture(scope="session")
def listener():
    return Listener


@pytest.fixture(scope="session")
def peepers(data):
    """Six seconds of each of four real recordings."""
    return [reader.read(file, 16000, end=6) for file in sorted((data / "frogs/spring-peeper").iterdir())[:4]]


@pytest.fixture
def cards(tmp_path, peepers, write_pcm16):
    """Two sites with two nights each. So little is never enough for `present`."""
    for number, samples in enumerate(peepers):
        path = (
            tmp_path
            / "cards"
            / ("lagoa São João", "marsh")[number % 2]
            / f"2026050{1 + number // 2}_200000.wav"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        write_pcm16(path, samples)
    return tmp_path / "cards"
