"""The review page as Chromium shows it, on real recordings."""

import csv
import shutil

import pytest
from playwright.sync_api import expect

from pondear import api
from pondear.gateway.review.session import Review
from pondear.gateway.web.app import new_app
from pondear.gateway.web.server import Server
from pondear.recordings.audio import reader

expect.set_options(timeout=60_000)


@pytest.fixture
def survey(data, make_model, write_pcm16, tmp_path):
    """One minute a night is never enough for `present`. The cards are then put away."""
    (tmp_path / "cards/pond").mkdir(parents=True)
    for night, file in enumerate(sorted((data / "frogs/spring-peeper").iterdir())[:4]):
        write_pcm16(tmp_path / f"cards/pond/2026050{night + 1}_200000.wav", reader.read(file, 16000, end=6))
    api.survey(make_model(), tmp_path / "cards", tmp_path / "out", timezone="UTC", jobs=1, report=print)
    shutil.rmtree(tmp_path / "cards")
    return tmp_path / "out"


def checked(survey):
    with (survey / "presence.csv").open() as file:
        return sorted(
            (row["label"], row["status"]) for row in csv.DictReader(file) if row["checked"] == "TRUE"
        )


def press(page, key):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    page.keyboard.press(key)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def test_verdicts_come_from_the_keyboard(survey, new_page):
    with Review(survey) as review:
        page = new_page()
        page.goto(review.url)
        press(page, "Space")
        labels = [page.inner_text("#label")]
        press(page, "y")
        expect(page.locator("#clip audio")).to_have_js_property("paused", False)
        expect(page.locator("#clip img")).to_have_js_property("naturalWidth", 900)
        expect(page.locator("#position")).to_contain_text("2 of")
        labels.append(page.inner_text("#label"))
        press(page, "n")
        labels.append(page.inner_text("#label"))
        press(page, "a")
        page.keyboard.type("Barred owl")  # its b, a and e are no commands here
        press(page, "Enter")
        expect(page.locator("#saved")).to_contain_text("Saved: Barred owl")
        press(page, "b")
        press(page, "u")
        expect(page.locator("#saved")).to_contain_text("Undone")
        press(page, "ArrowLeft")
        expect(page.locator("#clips")).to_contain_text("you said Barred owl")
    press(page, "y")
    expect(page.locator("#problem")).to_contain_text("nothing more is saved")
    rejected = [(label, "not heard") for label in labels[1:]]
    assert checked(survey) == sorted([(labels[0], "present"), *rejected, ("Barred owl", "present")])


def test_on_a_phone_it_fits_and_takes_taps(survey, new_page, cut_off):
    with Review(survey) as review:
        page = new_page("phone")
        page.goto(review.url)
        for part in ("#clip img", "#verdicts"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert cut_off(page) == []
        expect(page.locator("body")).to_have_attribute("aria-busy", "false")
        page.get_by_role("button", name="Yes").click()
        expect(page.locator("#saved")).to_contain_text("Saved: yes")


def test_a_clip_whose_card_is_gone_says_so_and_takes_no_verdict(survey, new_page):
    shutil.rmtree(survey / "evidence")
    with Review(survey) as review:
        page = new_page()
        page.goto(review.url)
        expect(page.locator("#clip .problem")).to_contain_text("Mount that card")
        press(page, "y")
        expect(page.get_by_role("button", name="Yes")).to_be_disabled()
    assert checked(survey) == []


def test_another_sites_page_gets_nothing(survey, new_page):
    """The other site is a second server of this test, on another port."""
    other = new_app(__name__)
    other.after_request_funcs.clear()
    other.add_url_rule("/", "page", lambda: "<p>Another site</p>")
    with Review(survey) as review, Server("127.0.0.1", 0) as server:
        server.serve(other)
        page = new_page()
        page.goto(server.url)
        with page.expect_response(f"{review.url}queue") as answer:
            page.evaluate("url => { location = url }", f"{review.url}queue")
        assert answer.value.status == 403
