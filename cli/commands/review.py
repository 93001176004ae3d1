"""`pondear review`"""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from pondear.commands import say


def _open_browser(url: str) -> None:
    """Only for a person at a desktop: elsewhere a text browser would take over the terminal."""
    import threading
    import webbrowser

    has_desktop = sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    if has_desktop and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A survey's folder, or a folder of clips.")],
    examples: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DATA",
            help="Labelled recordings, as for train, from which to play typical calls. It can be repeated.",
            show_default="the checked clips, or else the model's best",
        ),
    ] = None,
    database: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A gateway's database, to take the verdicts on its nodes' clips."),
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The page's port on loopback.", show_default="a free one")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a survey's results that have been edited.")
    ] = False,
) -> None:
    """Check a survey's doubtful presences, or a folder of clips, by ear."""
    import time

    from pondear.gateway.commands import until_interrupted
    from pondear.gateway.review.items import Pile
    from pondear.gateway.review.session import Review
    from pondear.node_runtime.errors import PondearError

    review = Review(folder, examples=examples or (), database=database, port=port, overwrite=overwrite)
    things = "presence(s)" if review.is_survey else "clip(s)"
    with review, until_interrupted():
        print(review.url, flush=True)
        say(f"{review.count(Pile.TO_CHECK):,} {things} to check at that address. Ctrl-C ends the review.")
        if browser:
            _open_browser(review.url)
        while True:
            time.sleep(3600)
    say(f"{review.count(Pile.CHECKED):,} {things} checked, and {review.count(Pile.TO_CHECK):,} to check.")
    if review.checked.is_dir():
        say(f"To learn from the checked clips: pondear train DATA {shlex.quote(str(review.checked))}")
    if problems := review.problems():
        raise PondearError(problems[0])
