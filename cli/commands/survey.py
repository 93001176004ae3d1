"""`pondear survey`"""

from pathlib import Path
from typing import Annotated

from pondear.commands import resumable, say
from pondear.commands.options import Jobs, ModelName, Overwrite, Scheduler, argument, option, output_option
from pondear.node_runtime.errors import PondearError, as_typed


def command(
    model: ModelName,
    cards: Annotated[
        list[Path] | None,
        argument(
            "[CARDS...]",
            "A site's folder, or a folder of sites. Without any, the model judges what the survey has stored.",
        ),
    ] = None,
    *,
    output: Annotated[Path, output_option("DIR", "The survey's folder. Later cards are added to it.")],
    timezone: Annotated[
        str | None, option("ZONE", "The sites' zone, such as America/Chicago. It is remembered.")
    ] = None,
    species: Annotated[
        str | None, option("FILE", "A list of the species expected there, or `all`. It is remembered.")
    ] = None,
    channel: Annotated[
        int | None,
        option("N", "Use this channel alone. It is remembered, until you give 0.", min=0, max=1024),
    ] = None,
    forget: Annotated[
        bool,
        option("", "Withdraw the recordings at the paths given in place of MODEL and CARDS.", "--forget"),
    ] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn recorder cards into a table of the species present at each site on each night."""
    from pondear import surveys
    from pondear.survey.sites.file import SITES

    if forget and (timezone, species, channel) != (None, None, None):
        raise PondearError("--forget takes only paths and -o. Give the other options in a run of their own.")
    with resumable():
        if forget:
            done = surveys.forget([model, *(cards or ())], output, overwrite=overwrite, report=say)
        else:
            done = surveys.survey(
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
    say(done.text())
    say(f"The table is {done.table}, and its report {done.page}. To correct a site, edit {output / SITES}.")
    say(f"To check it by ear: pondear review {as_typed(output)}")
    say("There, the Teach page plays the clips that the model would learn most from, and retrains it.")
