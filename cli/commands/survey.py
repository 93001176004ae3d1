"""`pondear survey`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from pondear.commands import say
from pondear.commands.data_options import Channel, Overwrite, Scheduler


def command(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or a shipped model's name.")],
    cards: Annotated[
        list[Path],
        typer.Argument(
            metavar="CARDS...", help="Folders with a folder for each site, or one site's recordings."
        ),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="The survey's folder. Later cards are added to it."
        ),
    ],
    timezone: Annotated[
        str | None,
        typer.Option(
            metavar="ZONE",
            help="The sites' zone, such as America/Chicago. It is remembered.",
            show_default="the recorders', or this machine's",
        ),
    ] = None,
    species: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The species expected in the region, or `all`. It is remembered."),
    ] = None,
    channel: Channel = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=1024, help="How many cores to use. All, by default.")
    ] = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn recorder cards into a table of the species present at each site on each night."""
    from pondear.surveying import survey

    try:
        done = survey(
            model,
            cards,
            output,
            timezone=timezone,
            species=species,
            channel=channel,
            jobs=jobs,
            scheduler=scheduler,
            overwrite=overwrite,
            report=say,
        )
    except KeyboardInterrupt:
        say("Interrupted. The same command resumes.")
        raise typer.Exit(130) from None
    say(done.text())
    say(f"The table is {done.table}, and its plots are in {done.page}.")
    say(f"To check it by ear: pondear review {shlex.quote(str(output))}")
