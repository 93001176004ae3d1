"""`pondear classify`"""

import sys
from pathlib import Path
from typing import Annotated, Literal

from pondear.commands import resumable, say
from pondear.commands.options import (
    Channel,
    Jobs,
    ModelName,
    Overwrite,
    Scheduler,
    argument,
    option,
    output_option,
)
from pondear.commands.thresholds import parse_thresholds

FormatName = Literal["csv", "json", "raven", "audacity"]


def command(
    model: ModelName,
    audio: Annotated[list[Path], argument("AUDIO...", "Recordings, or folders of them.")],
    output: Annotated[
        str | None, output_option("PATH", "A file, or a folder for a file per recording.")
    ] = None,
    format: Annotated[
        FormatName | None,
        option(
            "NAME",
            "csv, json, raven or audacity (default: csv, unless -o ends in .json).",
            case_sensitive=False,
        ),
    ] = None,
    threshold: Annotated[
        list[str] | None,
        option("LABEL=0.8", "A class's lowest confidence. It may be repeated, and 0.8 alone sets all."),
    ] = None,
    summary: Annotated[
        Path | None, option("DIR", "Write counts by species, file and hour, and a plot.")
    ] = None,
    clips: Annotated[Path | None, option("DIR", "Cut clips of the calls, to check and train on.")] = None,
    clips_per_label: Annotated[int, option("N", "The most clips of one label.", min=1, max=2000)] = 50,
    channel: Channel = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """List the calls in recordings, as a node would report them."""
    from pondear.node_runtime.model.file import load_model
    from pondear.survey.classify import classify_archive

    loaded = load_model(model)
    with resumable():
        counts = classify_archive(
            loaded,
            audio,
            output,
            format=format,
            thresholds=parse_thresholds(threshold or [], loaded.labels),
            channel=channel,
            summary=summary,
            clips=clips,
            clips_per_label=clips_per_label,
            jobs=jobs,
            scheduler=scheduler,
            overwrite=overwrite,
            report=say,
        )
    sys.stdout.flush()
    say(counts.text(loaded.about.species))
    if summary:
        say(f"The summary is in {summary}.")
    if clips:
        say(f"{counts.clips:,} new clip(s) are in {clips}. Move the wrong ones, then train on it too.")
