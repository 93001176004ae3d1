"""The dashboard, fetched plainly and as Chromium shows it."""

import os
import re
import shutil
import subprocess
import time
from datetime import date, datetime
from html import unescape
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from pondear.api import Gateway
from pondear.gateway.database import labels
from pondear.node_runtime.wire.packets import Flag
from pondear.node_runtime.wire.sender import DetectedEvent, Health, Sender

DUSK = datetime.fromisoformat("2026-04-30T19:10-04:00").timestamp()
DAY = 86_400
MARKUP = "<script>document.title='run'</script> & \"rã\""


def fetch(url, **headers):
    with build_opener(ProxyHandler({})).open(Request(url, headers=headers)) as response:
        return response.read().decode()


def rows(page, name):
    """The text of each cell of a table, by the text of its row's first."""
    table = re.search(rf'id="{name}">(.*?)</table>', page, re.S)[1]
    cells = [re.findall(r"<t[dh]\b[^>]*>(.*?)</t[dh]>", row, re.S) for row in table.split("</tr>")[:-1]]
    texts = [[" ".join(unescape(re.sub("<[^>]*>", " ", cell)).split()) for cell in row] for row in cells]
    return {first: rest for first, *rest in texts}


@pytest.fixture
def url(path, db, arrive, make_model):
    """Toads on two nights with a silent one between, and one call of a species whose name is markup."""
    model = make_model(["toad", MARKUP])
    labels.add_models(db, [model])
    pond, marsh = Sender(model.id, 16000, 1), Sender(model.id, 16000, 1)
    arrive(pond.pack([DetectedEvent(0, 1, 0, 0.9)] * 3, 0), DUSK)
    arrive(pond.pack([DetectedEvent(0, 1, 0, 0.9)] * 2, 0), DUSK + 2 * DAY + 6 * 3600)
    arrive(
        marsh.pack([DetectedEvent(0, 1, 0, 0.9), DetectedEvent(0, 1, 1, 0.6)], 0), DUSK + 2 * DAY, node=MARKUP
    )
    with Gateway(path) as gateway:
        yield gateway.url


def test_chromium_shows_species_by_night_and_hour(url, tmp_path):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (os.geteuid() == 0)
    command = [
        shutil.which("chromium"),
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    # Long enough, in the browser's virtual time, for the page to refresh itself.
    done = subprocess.run(
        [*command, "--virtual-time-budget=7000", "--enable-logging=stderr", url],
        capture_output=True,
        text=True,
        timeout=120,
    )
    page = done.stdout
    assert "<title>Species · pondear</title>" in page and "CONSOLE" not in done.stderr
    assert re.search(r'id="stale"[^>]*hidden', page)
    assert rows(page, "by-night") == {"": ["30", "1", "2"], "toad": ["3", "", "3"], MARKUP: ["", "", "1"]}
    assert page.count('<td class="unheard">') == 2
    hours = rows(page, "by-hour")
    assert {hour: count for hour, count in zip(hours[""], hours["toad"], strict=True) if count} == {
        "19": "4",
        "01": "2",
    }
    assert rows(page, "first-and-last")["toad"] == ["2026-04-30 19:10", "2026-05-03 01:10", "2", "6"]


def test_every_link_is_local_and_works(url):
    seen, waiting = set(), {"/"}
    while waiting:
        seen.add(link := waiting.pop())
        assert link.startswith("/") and not link.startswith("//")
        page = fetch(url + link[1:])
        assert ".csv" in link or "<script>" not in page
        waiting |= {unescape(found) for found in re.findall(r'(?:href|src)="([^"]*)"', page)} - seen
    assert len(seen) > 30 and not re.search(r"url\(|@import", fetch(f"{url}style.css"))


def test_filters(url):
    page = fetch(f"{url}?species=toad&first=2026-05-01")
    assert {name: row[-1] for name, row in rows(page, "by-node").items()} == {
        "Node": "Detections",
        "pond": "2",
        MARKUP: "1",
    }
    assert [sum(map(int, filter(None, row))) for row in rows(page, "by-hour").values()][1:] == [3, 0]
    assert rows(fetch(f"{url}?{urlencode({'node': MARKUP})}"), "by-night")["toad"] == ["1"]
    download = fetch(f"{url}detections.csv?node=pond&last=2026-04-30")
    assert (
        download.startswith("\ufefftime,") and download.count(",pond,toad,") == download.count("\n") - 1 == 3
    )


def test_a_long_range_is_shown_by_weeks(url):
    page = fetch(f"{url}?first={date(2026, 1, 1)}")
    assert "By week" in page and len(rows(page, "by-night")["toad"]) == 18
    assert len(fetch(f"{url}?first=2000-01-01&last=2999-12-31&species=toad")) < 100_000


@pytest.mark.parametrize(
    ("page", "status", "cause"),
    [
        ("?first=yesterday", 400, "2026-04-30"),
        ("?first=2026-05-02&last=2026-05-01", 400, "Swap"),
        ("nights.csv?node=x'--", 400, "no node"),
        ("?species=<b>", 400, "&lt;b&gt;"),
        ("node", 400, "No node"),
        ("base.html", 404, "no such page"),
    ],
)
def test_bad_requests(url, page, status, cause):
    with pytest.raises(HTTPError) as refusal:
        fetch(url + page)
    assert refusal.value.code == status and cause in refusal.value.read().decode()


def test_health_tells_a_deaf_node_from_a_quiet_night(path, model, make_model, arrive):
    now, fine = time.time(), Health(0, interval_s=600, floor_db=61)
    beats = {
        "quiet": (fine, now, "Listening"),
        "deaf": (fine._replace(flags=Flag.SILENT), now, "Deaf"),
        "unplugged": (fine._replace(flags=Flag.NO_MICROPHONE), now, "No microphone"),
        "asleep": (fine._replace(flags=Flag.RESTING), now, "Resting"),
        "slow": (fine._replace(dropped_s=4), now, "Audio missed Listening"),
        "dead": (fine, now - 3600, "Out of contact"),
    }
    with Gateway(path) as gateway:
        assert all("No node has reported" in fetch(gateway.url + page) for page in ("", "nodes"))
        for name, (beat, received, _) in beats.items():
            arrive(Sender(model.id, 16000, 1).pack([beat, beat], 0), received, node=name)
        arrive(Sender(make_model(seed=1).id, 16000, 1).pack([fine], 0), now, node="stranger")
        arrive(Sender(model.id, 16000, 1, sequence=6).pack([fine], 0), now, node="quiet")
        nodes = rows(fetch(f"{gateway.url}nodes"), "nodes")
        assert "Nothing was heard" in fetch(gateway.url)
        assert [row[-1] for row in rows(fetch(f"{gateway.url}node?node=quiet"), "gaps").values()][1:] == ["4"]
    assert {name: nodes[name][0] for name in beats} == {name: state for name, (*_, state) in beats.items()}
    assert nodes["stranger"][0] == "Unknown model Listening" and nodes["quiet"][3:6] == ["-61 dB", "0", "4"]
    assert list(nodes)[1:4] == ["dead", "deaf", "unplugged"]
