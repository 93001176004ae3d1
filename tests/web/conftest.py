import csv
import io
import json
import re
import shutil
from collections import Counter
from contextlib import ExitStack
from functools import cache
from html import unescape
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from pondear import api
from pondear.database.file import opened
from pondear.database.intake import set_nodes_zone
from pondear.database.models import add_models
from pondear.database.nodes.packets import Arrival, store
from pondear.node_runtime.wire.packets import Flag, Heartbeat, Packet
from pondear.recordings.audio import reader
from pondear.web.dashboard import Dashboard, season
from pondear.web.review import Review

# The text of each element that is cut off, unreadably small, or beyond the screen. A grid may scroll sideways.
UNREADABLE = """() => [...document.querySelectorAll("main :is(td, th, a, button, h2, p, dt, .state, svg text), nav a")]
  .filter((each) => {
    const [box, style] = [each.getBoundingClientRect(), getComputedStyle(each)];
    const clipped = style.overflowX !== "visible" && each.scrollWidth > each.clientWidth + 1;
    const outside = !each.closest(".grid") && (box.left < 0 || box.right > innerWidth);
    return box.width > 1 && (outside || clipped || parseFloat(style.fontSize) < 12);
  })
  .map((each) => each.textContent)
  .concat(document.documentElement.scrollWidth > innerWidth ? ["the page"] : [])"""

# The desk takes no answer that comes too soon. This lets that time pass without waiting for it.
SKIP_TIME = """window.skipTime = (ms) => {
  const now = performance.now.bind(performance);
  performance.now = () => now() + ms;
}"""


class Page(str):
    def _rows(self, name):
        table = re.search(rf'(?:id|data-site|data-species)="{name}">.*?<tbody>(.*?)</tbody>', self, re.S)[1]
        for row in re.sub('<span class="scientific">.*?</span>', "", table).split("</tr>")[:-1]:
            cells = re.findall(r"<t[dh]\b([^>]*)>(.*?)</t[dh]>", row, re.S)
            texts = (" ".join(unescape(re.sub("<[^>]*>", " ", text)).split()) for _, text in cells)
            yield [(tag, text) for (tag, _), text in zip(cells, texts, strict=True) if "overall" not in tag]

    def rows(self, name):
        """The text of each cell of a table, by the text of its row's first."""
        return {first: [text for _, text in rest] for (_, first), *rest in self._rows(name)}

    def styles(self, name):
        """The class of each cell, in the same way."""
        return {
            first: ["".join(re.findall('class="(.*?)"', tag)) for tag, _ in rest]
            for (_, first), *rest in self._rows(name)
        }

    def figure(self, name):
        return float(re.search(rf'id="{name}">(.*?)<', self)[1].replace(",", ""))

    def links(self, start="/"):
        return [unescape(each) for each in re.findall(rf'href="({re.escape(start)}[^"]*)"', self)]

    def link(self, start):
        return self.links(start)[0]


# A gateway's nodes.


@pytest.fixture(scope="session")
def model(make_model):
    return make_model()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "gateway.sqlite"


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory, model):
    """It knows `model`, and is in a zone four hours behind UTC."""
    path = tmp_path_factory.mktemp("gateway") / "empty.sqlite"
    with opened(path, writing=True) as db:
        set_nodes_zone(db, "America/Manaus")
        add_models(db, [model])
    return path


@pytest.fixture
def db(path, empty_database):
    shutil.copy(empty_database, path)
    with opened(path, writing=True) as db:
        db.execute("PRAGMA synchronous = OFF")
        yield db


@pytest.fixture
def dashboard(path, db):
    with Dashboard(season(path), "127.0.0.1", 0) as dashboard:
        dashboard.served.receiving = True
        yield dashboard


@pytest.fixture
def get(dashboard):
    def get(address, status=200):
        with dashboard.app.test_client().get(address) as response:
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


# A season of cards.


@pytest.fixture(scope="session")
def calls(data):
    """Twelve seconds of a real recording, by species and number."""

    @cache
    def calls(species, number=0):
        files = sorted((data / "frogs" / species).iterdir())
        turn, index = divmod(number, len(files))
        return np.roll(np.resize(reader.read(files[index], 16000, end=12), 12 * 16000), 50_000 * turn)

    return calls


@pytest.fixture(scope="session")
def surveyed(tmp_path_factory, calls, write_pcm16):
    """Two sites. Each has two nights with a chorus in three files, which is sure, and doubtful ones with one."""
    root = tmp_path_factory.mktemp("season")
    nights = {
        "mill": [("spring-peeper", 3), ("spring-peeper", 3), ("wood-frog", 1), ("green-frog", 1)],
        "lagoa São João": [("american-toad", 3), ("spring-peeper", 1), ("american-toad", 3)],
    }
    count = 0
    for site, plan in nights.items():
        (root / "cards" / site).mkdir(parents=True)
        for night, (species, files) in enumerate(plan, 1):
            for hour in range(20, 20 + files):
                samples = np.roll(calls(species, count % 3), 4001 * (count := count + 1))
                write_pcm16(root / "cards" / site / f"2026050{night}_{hour}0000.wav", samples)
    api.survey("us-frogs", root / "cards", root / "spring", timezone="UTC", jobs=1, report=print)
    return root


@pytest.fixture
def survey_folder(surveyed, tmp_path):
    """A copy of that season's results. Its cards stay where they are, and must not be changed."""
    return shutil.copytree(surveyed / "spring", tmp_path / "spring")


class Desk:
    """Makes the requests that the desk's script makes."""

    def __init__(self, url, person="ana"):
        self.url, self.person = url, person

    def request(self, path, body=None, headers=(), status=200, **query):
        headers = {"Content-Type": "application/json", **dict(headers)}
        data = None if body is None else json.dumps({"by": self.person, **body}).encode()
        request = Request(f"{self.url}{path}{'?' * bool(query)}{urlencode(query, True)}", data, headers)
        try:
            response = build_opener(ProxyHandler({})).open(request)
        except HTTPError as refusal:
            response = refusal
        with response:
            content, self.headers = response.read(), response.headers
        assert response.status == status, content
        return json.loads(content) if response.headers.get_content_type() == "application/json" else content

    def page(self, address=""):
        return Page(self.request(address.lstrip("/")).decode())

    def state(self, passed=(), **query):
        return self.request("api/state", {"passed": list(passed)}, **query)

    def first(self, **query):
        return self.state(**query)["questions"][0]

    def all(self, **query):
        found = []
        while more := self.state([each["id"] for each in found], **query)["questions"]:
            found += more
        return found

    def again(self, question, clip=None):
        """The question as it now stands, or the same about another clip."""
        return self.request("api/question", clip=clip or question["clip"], label=question["label"])

    def hear(self, question, path="api/sound", **options):
        content = self.request(path, clip=question["clip"], label=question["label"], **options)
        self.about = json.loads(self.headers.get("Pondear-Excerpt", "{}"))
        return content

    def say(self, question, said, ticket=None, **options):
        """`said` is Y, N, B or M as on the keyboard, or the fields of a verdict."""
        label = [question["label"]]
        keys = {
            "Y": {"heard": label},
            "N": {"ruled_out": label},
            "B": {"complete": True},
            "M": {"unsure": label},
        }
        if ticket is None:
            self.hear(question)
        body = {
            "clip": question["clip"],
            "label": question["label"],
            "ticket": ticket or self.about["ticket"],
        }
        return self.request("api/verdict", body | (keys[said] if isinstance(said, str) else said), **options)

    def undo(self, **options):
        return self.request("api/undo", {"verdict": self.state()["last"]["id"]}, **options)


@pytest.fixture(scope="session")
def desk_at():
    return Desk


@pytest.fixture
def review():
    """Starts a review that lasts until the test's end, and gives its desk."""
    with ExitStack() as stack:
        yield lambda folder, **options: Desk(stack.enter_context(Review(folder, **options)).url)


@pytest.fixture
def desk(review, survey_folder):
    return review(survey_folder)


@pytest.fixture(scope="session")
def checked():
    """The status of each checked row of a survey's presence.csv, as its review serves it."""

    def checked(desk):
        rows = csv.DictReader(io.StringIO(desk.request("files/presence.csv").decode("utf-8-sig")))
        return {
            (row["site"], row["night"], row["label"]): row["status"]
            for row in rows
            if row["checked"] == "TRUE"
        }

    return checked


# The browser.


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        arguments = ["--disable-background-networking", "--disable-gpu"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)
        context = browser.new_context()
        context.add_init_script(SKIP_TIME)
        yield context
        browser.close()


@pytest.fixture
def new_page(chromium):
    """Opens an address in a tab of some width. No script in it may fail."""
    errors = []

    def new_page(address, width=1280):
        page = chromium.new_page()
        page.set_default_timeout(90_000)
        page.set_viewport_size({"width": width, "height": 800 if width > 500 else 640})
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        page.goto(address)
        return page

    yield new_page
    for page in chromium.pages:
        page.close()
    chromium.clear_cookies()
    assert errors == []


@pytest.fixture(scope="session")
def unreadable():
    return lambda page: page.evaluate(UNREADABLE)
