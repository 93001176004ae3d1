"""The pages of species and of presence, as they are served."""

import re
from datetime import datetime
from html import unescape
from urllib.parse import urlencode

import pytest

from pondear.gateway.dashboard.app import create_app
from pondear.node_runtime.wire.packets import Detection, Flag
from pondear.survey import labels
from pondear.survey.verdicts import save_verdict

NOON = datetime.fromisoformat("2026-04-30T12:00-04:00").timestamp()
HOUR, DAY = 3600, 86_400
DUSK = NOON + 7 * HOUR + 600
MARKUP = "<script>document.title='run'</script> & \"rã\""
PEEPER, TOAD = Detection(0, 0, 0.9, 1), Detection(0, 1, 0.9, 1)


@pytest.fixture
def toads(db, send, make_model):
    """Toads on two nights with none between, and one call of a species whose name is markup."""
    model = make_model([MARKUP, "toad"])
    labels.add_models(db, [model])
    send("pond", DUSK, TOAD, TOAD, TOAD, model=model)
    send("pond", DUSK + 2 * DAY + 6 * HOUR, TOAD, TOAD, model=model)
    send(MARKUP, DUSK + 2 * DAY, TOAD, PEEPER, model=model)


def test_species_by_night_and_hour(toads, get):
    page = get("/")
    assert [page.rows("by-night")[name] for name in ("toad", MARKUP)] == [["3", "", "3"], ["", "", "1"]]
    hours = page.rows("by-hour")
    assert [pair for pair in zip(hours[""], hours["toad"], strict=True) if pair[1]] == [
        ("19", "4"),
        ("01", "2"),
    ]
    assert page.rows("first-and-last")["toad"] == ["2026-04-30 19:10", "2026-05-03 01:10", "2", "6"]


def test_every_link_is_local_and_works(toads, get):
    seen, waiting = set(), {"/"}
    while waiting:
        seen.add(link := waiting.pop())
        assert link.startswith("/") and not link.startswith("//")
        page = get(link)
        assert ".csv" in link or "<script>" not in page
        assert ".css" not in link or not re.search(r"url\(|@import", page)
        waiting |= {unescape(found) for found in re.findall(r'(?:href|src)="([^"]*)"', page)} - seen
    assert len(seen) > 100


def test_filters(toads, get):
    page = get("/?species=TOAD&first=2026-05-01")
    totals = {name: row[-1] for name, row in page.rows("by-node").items()}
    assert totals == {"Node": "Detections", "pond": "2", MARKUP: "1"}
    hours = page.rows("by-hour")
    assert [sum(map(int, filter(None, hours[night]))) for night in ("2026-05-02", "2026-05-01")] == [3, 0]
    assert get(f"/?{urlencode({'node': MARKUP})}").rows("by-night")["toad"] == ["1"]


def test_an_open_range_stays_open(toads, get, send):
    page = get("/")
    assert 'name="last" value=""' in page
    links = [page.link("/?species=toad"), page.link("/?nights=1"), page.link("/presence")]
    send("pond", DUSK + 3 * DAY, TOAD)
    assert [get(link).figure("total") for link in links[:2]] == [7, 1]
    assert "3 May 2026" in get(links[2])
    assert get("/?last=2026-04-30").link("/?species=toad") == "/?species=toad&last=2026-04-30"


def test_a_long_range_is_shown_by_weeks_with_their_years(toads, get):
    page = get("/?first=2025-11-01")
    assert "By week" in page and len(page.rows("by-night")["toad"]) == 27
    assert ">1 Nov 2025<" in page and ">7 Feb 2026<" in page
    for path in ("/", "/presence"):
        assert len(get(f"{path}?first=2000-01-01&last=2999-12-31&species=toad")) < 200_000


@pytest.mark.parametrize("address", ["/", "/presence"])
def test_a_choice_that_cannot_be_shown_keeps_its_form(toads, get, address):
    page = get(f"{address}?species=toad&first=2026-05-02&last=2026-05-01", 400)
    assert "Swap them" in page and f'<form action="{address}"' in page
    assert all(kept in page for kept in ('"toad" selected', 'value="2026-05-02"', 'value="2026-05-01"'))


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("/?first=yesterday", 400, "2026-04-30"),
        ("/?nights=-1", 400, "whole number"),
        ("/nights.csv?node=x'--", 400, "no node"),
        ("/?species=<b>", 400, "&lt;b&gt;"),
        ("/node", 400, "No node"),
        ("/base.html", 404, "no such page"),
    ],
)
def test_bad_requests(toads, get, address, status, cause):
    assert cause in get(address, status)


def test_hours_without_listening_are_never_shown_as_silence(get, send, beat):
    for hour in range(1, 72):  # a whole night, one that is deaf from noon to 05:00, and one deaf throughout
        deaf = 24 < hour <= 41 or hour > 48
        send("pond", NOON + hour * HOUR, beat(Flag.SILENT if deaf else 0), *[TOAD] * (hour == 8))

    page = get("/")
    assert page.styles("by-night")["toad"] == ["s1", "partly", "not-listened"]
    assert page.rows("by-night")["Hours listened"] == ["24", "7", ""] and page.figure("listened") == 31
    hours = get("/?species=toad").styles("by-hour")
    assert hours["2026-05-01"] == ["not-listened"] * 17 + ["silent"] * 7
    assert hours["2026-04-30"].count("silent") == 23

    partly = get("/?first=2026-05-01")
    assert "Nothing was heard in 7 hours of listening" in partly
    assert partly.styles("by-hour")["Hours listened"].count("not-listened") == 17
    deaf = get("/?first=2026-05-02")
    assert "Nobody listened" in deaf and "Nothing was heard" not in deaf


def test_a_species_is_not_silent_while_the_model_lacked_it(db, get, send, beat, make_model):
    older = make_model(["peeper"], seed=1)
    labels.add_models(db, [older])
    send("pond", DUSK, beat(), model=older)
    send("pond", DUSK + DAY, beat(), TOAD, PEEPER)
    assert {name: row[0] for name, row in get("/").styles("by-night").items()} == {
        "peeper": "silent",
        "toad": "not-listened",
        "Hours listened": "",
    }


def test_presence_by_site_and_night(db, get, send, beat):
    for night in (0, 1, 3):
        send("pond", DUSK + night * DAY, beat(), *[TOAD._replace(confidence=0.5)] * (night != 1))
    send("marsh", DUSK, beat())
    save_verdict(db, 1, datetime.fromisoformat("2026-05-03").toordinal(), "toad", "toad")
    expected = ["to-check", "not-heard", "not-listened", "present"]
    page = get("/presence")
    assert page.styles("pond")["toad"] == expected and page.rows("pond")["toad"] == ["?", "", "", "✓"]
    assert get("/presence?species=toad").styles("toad") == {
        "marsh": ["not-heard", *["not-listened"] * 3],
        "pond": expected,
    }
    assert get("/presence?first=2026-01-01").rows("pond")["toad"][-1] == "✓"


def test_many_sites_come_a_page_at_a_time(get, send, beat):
    for number in range(120):
        send(f"pond {number:03}", DUSK, beat())
    first = get("/presence?species=toad")
    second = get(first.link("/presence?species=toad&amp;page=2"))
    assert [*first.styles("toad"), *second.styles("toad")] == [f"pond {number:03}" for number in range(120)]


def test_a_gateway_with_no_source_does_not_blame_the_nodes(path, db, get, send, beat):
    idle = create_app(path, receiving=False).test_client()
    for address in ("/", "/presence", "/nodes"):
        assert "No node has reported" in get(address)
        assert "no source" in (page := idle.get(address).text) and "node check" not in page
    send("pond", DUSK, beat())
    assert "Out of contact" in get("/nodes")
    page = idle.get("/nodes").text
    assert "no source" in page and "Out of contact" not in page and "Listening" not in page
