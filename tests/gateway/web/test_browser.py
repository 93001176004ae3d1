"""The dashboard as Chromium shows it."""

import time

import pytest
from playwright.sync_api import expect

from pondear.gateway.dashboard.app import Dashboard
from pondear.node_runtime.wire.packets import Flag
from pondear.node_runtime.wire.sender import DetectedEvent, Health, Sender
from pondear.survey import labels

DAY = 86_400
LONG_NAME = "Coastal Plains Leopard Frog (Lithobates sphenocephalus utricularius)"
MARKUP = "<script>document.title='run'</script>"

expect.set_options(timeout=60_000)


@pytest.fixture
def call(db, arrive, make_model):
    model = make_model(["toad", LONG_NAME, MARKUP])
    labels.add_models(db, [model])
    senders = {}

    def call(node, days_ago, label=0, flags=0):
        sender, moment = senders.setdefault(node, Sender(model.id, 16000, 1)), time.time() - days_ago * DAY
        beat = Health(
            0, queued=48_000, interval_s=3600, flags=flags, floor_db=60, battery_mv=2900, listened_s=600
        )
        arrive(sender.pack([DetectedEvent(0, 1, label, 0.9)] * 3, 0), moment, node)
        arrive(sender.pack([beat], 0), moment, node)

    return call


@pytest.fixture
def dashboard(path, call):
    for days_ago in (90, 29, 20, 1, 0):
        call("north-pond", days_ago, days_ago % 3)
    call("the-marsh-beyond-the-old-railway", 0, 1, Flag.NO_MICROPHONE)
    with Dashboard(path, "127.0.0.1", 0) as dashboard:
        dashboard.start()
        yield dashboard


@pytest.mark.parametrize("screen", ["desktop", "phone"])
def test_nothing_is_cut_off(dashboard, new_page, cut_off, screen):
    page = new_page(screen)
    views = ["", "?nights=1", "?nights=60", "?nights=200&species=toad", "presence", "presence?species=toad"]
    for view in (*views, "nodes", "node?node=north-pond"):
        page.goto(dashboard.url + view)
        assert (view, cut_off(page)) == (view, []) and page.title().endswith("· pondear")
    page.goto(dashboard.url)
    for grid in ("#by-night", "#by-hour"):
        expect(page.locator(f"{grid} tr", has_text="toad").locator("td").last).to_be_visible()


def test_after_back_the_form_agrees_with_the_data(dashboard, new_page):
    page = new_page()
    page.goto(dashboard.url)
    for species, first in (("toad", "2020-01-01"), (LONG_NAME, "2021-02-02")):
        page.select_option("[name=species]", species)
        page.fill("[name=first]", first)
        page.get_by_role("button", name="Show").click()
        expect(page.locator("h1")).to_contain_text(species)
    page.go_back()
    expect(page.locator("h1")).to_contain_text("toad")
    assert [page.input_value(f"[name={name}]") for name in ("species", "first", "last")] == [
        "toad",
        "2020-01-01",
        "",
    ]


def test_a_refresh_brings_news_and_keeps_focus_and_typing(dashboard, new_page, call):
    page = new_page()
    page.clock.install()
    page.goto(dashboard.url)
    page.fill("[name=first]", "2020-01-01")
    page.locator("#by-hour").get_by_role("link", name="toad").focus()
    total = int(page.inner_text("#total"))
    call("a new node", 0)
    page.clock.run_for(5000)
    expect(page.locator("#total")).to_have_text(str(total + 3))
    expect(page.locator("#by-hour").get_by_role("link", name="toad")).to_be_focused()
    assert page.input_value("[name=first]") == "2020-01-01" and "a new node" in page.inner_text("[name=node]")
    expect(page.locator("#stale")).to_be_hidden()

    page.route("**/*", lambda request: request.abort())
    page.clock.run_for(5000)
    expect(page.locator("#stale")).to_be_visible()
