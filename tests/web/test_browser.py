"""The pages in Chromium, as their users use them."""

import re
import subprocess
from datetime import UTC, datetime

from playwright.sync_api import expect

from pondear.database.models import add_models
from pondear.node_runtime.wire.packets import Detection, Flag
from pondear.web.report.folder import write_results

expect.set_options(timeout=60_000)

# The frequency at which the clip's spectrogram is darkest, above the wind's first kilohertz.
DARKEST_HZ = """() => {
  const canvas = document.querySelector("#clip canvas");
  const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const rows = Array.from({ length: height * 7 / 8 }, (_, row) =>
    data.subarray(4 * width * row, 4 * width * (row + 1)).reduce((sum, value) => sum + value));
  return 8000 * (1 - rows.indexOf(Math.min(...rows)) / height);
}"""


def shown(page, besides=""):
    """Waits until a clip other than `besides` can be answered, and gives its question's id."""
    page.wait_for_selector(f"#desk[data-shown]:not([data-shown='']):not([data-shown='{besides}'])")
    page.wait_for_selector("#answer[aria-busy=false]")
    page.evaluate("skipTime(360)")
    return page.get_attribute("#desk", "data-shown")


def in_view(page, selector):
    box = page.locator(selector).bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= page.viewport_size["height"]


def test_from_a_cell_to_its_evidence_and_back_and_on_to_the_report_by_keyboard(desk, new_page):
    page = new_page(f"{desk.url}?site=mill")
    page.locator(".grid a[tabindex='0']").focus()
    page.keyboard.press("ArrowRight")
    cell = page.evaluate("document.activeElement.id")
    expect(page.locator(f"#{cell}")).to_have_text("●")
    page.keyboard.press("Enter")
    shown(page)
    expect(page.locator("#question")).to_contain_text("Spring Peeper")
    assert 2400 < page.evaluate(DARKEST_HZ) < 3400, "a spring peeper's pitch"
    expect(page.locator("#origin")).not_to_be_empty()
    page.keyboard.press("t")
    page.wait_for_function("() => document.querySelector('#clip audio').paused")
    page.keyboard.press(" ")
    page.wait_for_function("() => document.querySelector('#clip audio').currentTime > 0")
    page.keyboard.press("y")
    expect(page.locator("#done .primary")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(f"#{cell}")).to_have_text("✓")
    expect(page.locator(f"#{cell}")).to_be_focused()
    assert "site=mill" in page.url

    page.get_by_role("link", name="Open the report").press("Enter")
    page.get_by_role("link", name="Read and print").press("Enter")
    expect(page.locator("body")).to_contain_text("lagoa São João")


def test_no_input_judges_a_clip_that_nobody_has_heard(desk, new_page):
    page = new_page(f"{desk.url}listen?queue=doubtful")
    verdicts = []
    page.on("request", lambda request: "/api/verdict" in request.url and verdicts.append(request))
    first = shown(page)
    page.click("#selection summary")
    page.locator("#species-choices input").first.focus()
    page.keyboard.type("spring")
    page.locator("#content").focus()
    page.keyboard.type("spring")
    page.evaluate("skipTime(1000), fetch('/icon.svg').then(() => {})")  # after any request that the keys made
    assert not verdicts

    page.click("#no")
    second = shown(page, first)
    page.dispatch_event("#no", "click", {"detail": 2})  # the second half of a slow double click
    page.dispatch_event("body", "keydown", {"key": "n", "repeat": True, "bubbles": True})
    page.keyboard.press(" ")
    page.evaluate("""() => new Promise((done) => {
      const press = () => document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "n", bubbles: true }));
      const desk = document.getElementById("desk");
      new MutationObserver((_, watch) => desk.dataset.shown && done(press(), watch.disconnect()))
        .observe(desk, { attributeFilter: ["data-shown"] });
      press();
      press();
    })""")
    shown(page, second)
    assert [each.post_data_json["clip"] for each in verdicts] == [first.split()[0], second.split()[0]]


def test_two_frogs_a_slip_and_an_undo_after_a_reload(desk, new_page, checked):
    page = new_page(f"{desk.url}listen?species=spring-peeper&queue=sure")
    first = shown(page)
    page.fill("#by", "Rã Silva")
    page.keyboard.press("Enter")
    page.wait_for_selector("#answer[aria-busy=false]")
    page.keyboard.press("a")
    page.keyboard.type("peeper,green")
    page.get_by_role("button", name="Green Treefrog").click()
    page.keyboard.press("Enter")
    second = shown(page, first)
    both = checked(desk)
    assert {label: status for (*_, label), status in both.items()} == {
        "spring-peeper": "present",
        "green-treefrog": "present",
    }

    page.keyboard.press("ArrowLeft")
    assert shown(page, second) == first
    expect(page.locator("#verdict")).to_contain_text("by Rã Silva")
    page.keyboard.press("n")
    shown(page, first)
    assert checked(desk) != both
    page.reload()
    shown(page)
    expect(page.locator("#selected")).to_contain_text("Spring Peeper")
    page.keyboard.press("u")
    expect(page.locator("#last")).to_contain_text("Undone: Spring Peeper ruled out")
    assert checked(desk) == both and shown(page) == first


def test_on_a_phone_the_question_stays_in_view_and_the_last_screen_says_what_is_left(
    desk, new_page, unreadable
):
    page = new_page(f"{desk.url}listen?species=spring-peeper&queue=sure", 390)
    first = shown(page)
    page.evaluate("scrollTo(0, 10000)")
    page.click("#yes")
    shown(page, first)
    assert in_view(page, "#question") and in_view(page, "#clip canvas") and in_view(page, "#yes")
    assert (
        page.locator("#clip canvas").bounding_box()["y"] < page.locator("#answer").bounding_box()["y"] - 100
    )

    page.route("**/api/verdict*", lambda route: route.abort())
    page.evaluate("scrollTo(0, 0)")
    page.click("#no")
    expect(page.locator("#problem")).to_contain_text("does not answer")
    assert in_view(page, "#problem") and in_view(page, "#question")
    for width in (768, 320):
        page.set_viewport_size({"width": width, "height": 640})
        assert unreadable(page) == []
    page.click("#skip")
    expect(page.locator("#done")).to_contain_text(
        re.compile("Sure nights: 1 still left.*You skipped 1 clip", re.S)
    )


def test_every_page_can_be_read_from_320_px_up(desk, dashboard, send, beat, new_page, unreadable):
    now = datetime.now().timestamp()
    for hour in range(0, 24 * 30, 8):
        heard = [Detection(0, hour % 3, 0.9, 1)] * (hour % 7)
        send(
            "north-pond-by-the-old-mill",
            now - (720 - hour) * 3600,
            beat(battery_mv=4000 - hour),
            *heard,
            skip=hour == 8,
        )
    send("marsh", now, beat(Flag.SILENT))
    dashboard.start()
    nodes = [
        "",
        "activity",
        "nodes",
        "node?name=north-pond-by-the-old-mill",
        "evidence?at=north-pond-by-the-old-mill&of=toad",
    ]
    page = new_page(desk.url)
    for address in [
        *(desk.url + each for each in ("", "nodes", "teach", "report")),
        *(dashboard.url + each for each in nodes),
    ]:
        page.goto(address)
        for width in (320, 1100):
            page.set_viewport_size({"width": width, "height": 640})
            assert unreadable(page) == [], (address, width)


def test_a_page_keeps_up_with_the_nodes_without_disturbing_its_form(dashboard, send, new_page):
    toad, now = Detection(0, 1, 0.9, 1), datetime.now().timestamp()
    send("pond", now, toad)
    dashboard.start()
    page = new_page(f"{dashboard.url}activity")
    page.click("#selection summary")
    page.get_by_label("toad").check()
    send("marsh", now, toad)
    page.evaluate("import('/page.js').then((page) => page.refresh())")
    expect(page.locator("#total")).to_have_text("2")
    page.get_by_label("marsh").check()
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#selected")).to_contain_text("toad at marsh")
    expect(page.locator("#total")).to_have_text("1")


def test_the_report_fits_a_phone_and_a4_and_keeps_names_as_text(
    db, send, beat, make_model, new_page, tmp_path
):
    label, dusk = (
        "<script>document.title='x'</script>/../rã\x01",
        datetime(2026, 4, 30, 23, tzinfo=UTC).timestamp(),
    )
    model = make_model([label, "toad"])
    add_models(db, [model])
    send("pond", dusk, *(Detection(age, 0, 0.99, 4) for age in range(600, 0, -4)), model=model)
    for night in range(0, 120, 3):
        send("pond", dusk + 86400 * night, beat(), model=model)
    write_results(db, tmp_path)
    page, requests = new_page("about:blank", 320), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "index.html").as_uri())
    assert page.locator("#species-1 h3").inner_text() == label and requests == [page.url]
    assert page.locator("#species-1 .strips > small").inner_text() == "1 of 40"
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.pdf(path=tmp_path / "report.pdf", prefer_css_page_size=True)
    assert "(A4)" in subprocess.check_output(["pdfinfo", tmp_path / "report.pdf"], text=True)
