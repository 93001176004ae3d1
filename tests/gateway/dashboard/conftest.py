import csv
import io
import re
from collections import Counter
from html import unescape

import pytest

from pondear.gateway.dashboard.app import create_app
from pondear.gateway.database.store import Arrival, store
from pondear.node_runtime.wire.packets import Flag, Heartbeat, Packet


class Page(str):
    def _rows(self, name):
        table = re.search(rf'(?:id|data-site|data-species)="{name}">(.*?)</table>', self, re.S)[1]
        for row in table.split("</tr>")[:-1]:
            cells = re.findall(r"<t[dh]\b([^>]*)>(.*?)</t[dh]>", row, re.S)
            yield [(tag, " ".join(unescape(re.sub("<[^>]*>", " ", text)).split())) for tag, text in cells]

    def rows(self, name):
        """The text of each cell of a table, by the text of its row's first."""
        return {first: [text for _, text in rest] for (_, first), *rest in self._rows(name)}

    def styles(self, name):
        """The class of each cell, in the same way."""
        return {
            first: [re.search('class="(.*?)"', tag)[1] for tag, _ in rest]
            for (_, first), *rest in self._rows(name)
            if first
        }

    def figure(self, name):
        return float(re.search(rf'id="{name}">(.*?)<', self)[1].replace(",", ""))

    def link(self, path):
        return unescape(re.search(rf'href="({re.escape(path)}[^"]*)"', self)[1])


@pytest.fixture
def client(path, db):
    return create_app(path).test_client()


@pytest.fixture
def get(client):
    def get(address, status=200):
        with client.get(address) as response:
            assert response.status_code == status, re.findall("problem.*", response.text)
            return Page(response.text)

    return get


@pytest.fixture
def download(get):
    """The rows of the table that a page links to."""
    return lambda page, path: list(csv.DictReader(io.StringIO(get(page.link(path)).removeprefix("\ufeff"))))


@pytest.fixture
def send(db, model):
    """Stores records as a node's next packet. `skip` loses that many before it."""
    sequences = Counter()

    def send(node, received, *records, lorawan=False, dated=True, skip=0, model=model):
        first = sequences[node, dated] + skip
        sequences[node, dated] = first + len(records)
        digits, uptime = (model.id[:5], None) if lorawan else (model.id[:8], received - 1e9)
        packet = Packet(digits, 1 if dated else 2, first, records, dated, uptime, None)
        link = "ChirpStack" if lorawan else "MQTT"
        store(db, [Arrival(node, node, link, received, repr(packet).encode(), packet)])

    return send


@pytest.fixture(scope="session")
def beat():
    """A heartbeat of a node that has listened for the whole hour, unless told otherwise."""
    usual = Heartbeat(0, Flag(0), -61, 0, 0, 0, 0, 0, 3600, listened_s=3600)

    def beat(flags=0, **figures):
        idle = {"noise_floor": None, "listened_s": 0} if flags else {}
        return usual._replace(flags=Flag(flags), **idle | figures)

    return beat
