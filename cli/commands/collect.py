"""`pondear collect`"""

from pathlib import Path
from typing import Annotated

from pondear.commands import resumable, say
from pondear.commands.options import argument, option, output_option
from pondear.node_runtime.errors import PondearError, as_typed


def command(
    names: Annotated[
        list[str] | None, argument("[NAME...]", 'Species, such as "Hyla molleri" or "Wood Frog".')
    ] = None,
    *,
    output: Annotated[Path, output_option("DIR", "The folder to fill, or to add to.")],
    species: Annotated[Path | None, option("FILE", "Take the species in this list.")] = None,
    near: Annotated[
        str | None, option("LAT,LON", "Take the species observed around this place. It is sent rounded.")
    ] = None,
    radius: Annotated[float | None, option("KM", "How far around that place (default: 50).")] = None,
    taxon: Annotated[
        str | None, option("NAME", "The group to list there, such as Orthoptera (default: frogs).")
    ] = None,
    recordings: Annotated[int, option("N", "How many recordings of each species.", min=1, max=2000)] = 60,
    commercial: Annotated[
        bool, option("", "Take only licences that allow commercial use.", "--commercial")
    ] = False,
) -> None:
    """Fetch labelled recordings of a region's species from iNaturalist and xeno-canto."""
    from pondear.collect.run import collect

    with resumable():
        done = collect(
            names or (),
            output,
            species=species,
            near=near,
            radius=radius,
            taxon=taxon,
            recordings=recordings,
            commercial=commercial,
            report=say,
        )
    print(done.table())
    if not any(count.recordings for count in done.species):
        raise PondearError("No recording of these species could be fetched, so there is nothing to train on.")
    say("\n".join(done.remarks()))
    say(f"To train a model: pondear train {as_typed(output)}")
