"""`pondear review`"""

import os
import sys
import threading
import time
from pathlib import Path
from typing import Annotated

from pondear.commands import say
from pondear.commands.options import Overwrite, argument, option
from pondear.node_runtime.errors import PondearError, as_typed


def _open_browser(url: str) -> None:
    """Opens the page for a person at a desktop. Elsewhere a text browser would take over the terminal."""
    import webbrowser

    has_desktop = sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    if has_desktop and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def command(
    folder: Annotated[Path, argument("DIR", "A survey's folder, or a folder of clips.")],
    examples: Annotated[
        list[Path] | None,
        option("DATA", "Labelled recordings from which to play typical calls. It may be repeated."),
    ] = None,
    database: Annotated[
        Path | None, option("FILE", "The database of the gateway that these clips' nodes send to.")
    ] = None,
    host: Annotated[str, option("ADDRESS", "Where to listen. Other machines need a password.")] = "127.0.0.1",
    password_file: Annotated[Path | None, option("FILE", "A file that holds that password.")] = None,
    port: Annotated[int, option("N", "The pages' port, or 0 for a free one.", min=0, max=65535)] = 0,
    browser: Annotated[bool, option("", "Do not open the pages in a browser.")] = True,
    overwrite: Overwrite = False,
) -> None:
    """See a season, check it by ear and print its report; or check a folder of clips."""
    from pondear.gateway.commands import until_interrupted
    from pondear.web.guards import dashboard_password, is_loopback
    from pondear.web.review import Review

    review = Review(
        folder,
        examples=examples or (),
        database=database,
        host=host,
        port=port,
        password=dashboard_password(password_file) if password_file or not is_loopback(host) else None,
        overwrite=overwrite,
        report=say,
    )
    with review:
        with until_interrupted():
            print(review.url, flush=True)
            say("Open that address to listen. Ctrl-C ends the review.")
            if browser:
                _open_browser(review.url)
            while True:
                time.sleep(3600)
        left = review.left()
    counts = (f"{title}: {count:,}{'' if title == 'Judged' else ' left'}." for title, count in left.items())
    say(" ".join(counts))
    train = "pondear train YOUR_RECORDINGS"
    if review.checked.is_dir() and review.is_survey:
        say(f"To learn from your verdicts, open Teach, or run: {train} {as_typed(folder)}")
    elif review.checked.is_dir():
        say(f"To learn from the checked clips: {train} {as_typed(review.checked)}")
    if problems := review.problems():
        raise PondearError(problems[0])
