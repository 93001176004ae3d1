"""How quickly the pages answer.

    python benchmarks/pages.py dashboard DATABASE   every view of what `benchmarks/gateway.py fill` stores
    python benchmarks/pages.py review SURVEY        a copy of a survey: its pages, and verdicts in Chromium

Pages are timed by the processor, in the thread that serves them, so that a busy machine changes little.
"""

import argparse
import shutil
import statistics
import time
from collections.abc import Iterable
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from flask import Flask, g, request
from playwright.sync_api import sync_playwright

from pondear.web.dashboard import Dashboard, season
from pondear.web.review import Review

REPEATS, VERDICTS = 3, 15
LISTENING_MS = 1000  # to each clip
# Presses a key, and gives the milliseconds until the next clip is drawn and can be played.
ANSWER = """(key) => new Promise((done) => {
  const [desk, began] = [document.getElementById("desk"), performance.now()];
  new MutationObserver(() => desk.dataset.shown && done(performance.now() - began))
    .observe(desk, { attributeFilter: ["data-shown"] });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""


def time_views(app: Flask, views: Iterable[str]) -> None:
    """Prints the seconds of the first visit and of later ones, and how long any counting went on behind."""
    client = app.test_client()

    def visit(view: str) -> tuple[float, str]:
        began = time.thread_time()
        with client.get(view) as response:
            assert response.status_code == 200, response.text
            return time.thread_time() - began, response.text

    print("  first   later  behind")
    for view in views:
        began = time.process_time() - time.thread_time()
        first, text = visit(view)
        while "Still counting" in text:
            time.sleep(2)
            _, text = visit(view)
        behind = time.process_time() - time.thread_time() - began
        later = statistics.median(visit(view)[0] for _ in range(REPEATS))
        print(f"{first:7.3f} {later:7.3f} {behind:7.1f}  {view} ({len(text) / 1000:,.0f} kB)", flush=True)


def dashboard(path: Path) -> None:
    year, species, site = f"first={date.today() - timedelta(366)}", "species=species+07", "site=node-9"
    choices = ["", species, f"{site}&{year}", year, f"{species}&{year}"]
    views = [f"/{page}?{choice}" for page in ("activity", "") for choice in choices]
    others = ["/nodes", "/node?name=node-9", "/listen", f"/evidence?at=node-9&of=species+07&{year}"]
    with Dashboard(season(path), "127.0.0.1", 0) as pages:
        pages.served.receiving = True
        pages.start()
        time_views(pages.app, [*others, *views])


def review(survey: Path) -> None:
    with TemporaryDirectory() as scratch, Review(shutil.copytree(survey, Path(scratch, "survey"))) as session:
        app, served_s = session.pages.app, []
        app.before_request(lambda: setattr(g, "began", time.thread_time()))

        @app.teardown_request
        def note(error: BaseException | None) -> None:
            if request.path == "/api/verdict":
                served_s.append(time.thread_time() - g.began)

        time_views(app, ["/", "/?by=night", "/activity", "/listen", "/report"])
        with sync_playwright() as playwright:
            arguments = ["--disable-background-networking"]
            page = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=arguments
            ).new_page()
            page.goto(f"{session.url}listen?queue=doubtful")
            waits = []
            for number in range(VERDICTS):
                page.wait_for_selector("#desk[data-shown]:not([data-shown=''])")
                page.wait_for_selector("#answer[aria-busy=false]")
                page.wait_for_timeout(LISTENING_MS)
                waits.append(page.evaluate(ANSWER, "yn"[number % 2]))
    print(f"{statistics.median(served_s):7.3f} s of the processor for a verdict and the next questions")
    print(
        f"{statistics.median(waits):7.0f} ms by the clock from a key to the next clip; at most {max(waits):.0f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["dashboard", "review"])
    parser.add_argument("path", type=Path)
    given = parser.parse_args()
    {"dashboard": dashboard, "review": review}[given.what](given.path)
