import shutil

import pytest
from playwright.sync_api import sync_playwright

SCREENS = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 390, "height": 844}}

# The text of each element that is cut off, or lies beyond the screen's width.
CUT_OFF = """() => [...document.querySelectorAll("main :is(td, th, a, button, .state, .scroll, svg text), nav a")]
  .filter((each) => {
    const box = each.getBoundingClientRect();
    const clipped = getComputedStyle(each).overflowX !== "visible" && each.scrollWidth > each.clientWidth + 1;
    return box.width && (box.left < 0 || box.right > innerWidth || clipped);
  })
  .map((each) => each.textContent)
  .concat(document.documentElement.scrollWidth > innerWidth ? ["the page"] : [])"""


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def new_page(chromium):
    """Opens a tab of a screen's size. No script in it may fail."""
    contexts, errors = [], []

    def new_page(screen="desktop"):
        contexts.append(chromium.new_context(viewport=SCREENS[screen]))
        page = contexts[-1].new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture(scope="session")
def cut_off():
    return lambda page: page.evaluate(CUT_OFF)
