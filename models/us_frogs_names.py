"""The names of the classes of us-frogs, and its credits.

The scientific names are those under which the recordings were fetched from iNaturalist. The other common
names are older ones, those of subspecies, and those that regional lists use.
"""

import csv
from pathlib import Path

from pondear.models.wildlife import clips
from pondear.node_runtime.model.about import About, Credit, Species
from pondear.recordings.labels.licences import BY, CC0, joined_licence, licence_name


def _species(scientific: str, common: str, *synonyms: str) -> Species:
    return Species(scientific, tuple(common.split("; ")), synonyms)


SPECIES = {
    "american-bullfrog": _species(
        "Lithobates catesbeianus", "American Bullfrog; Bullfrog; North American Bullfrog", "Rana catesbeiana"
    ),
    "american-toad": _species(
        "Anaxyrus americanus", "American Toad; Eastern American Toad; Dwarf American Toad", "Bufo americanus"
    ),
    "barking-treefrog": _species("Dryophytes gratiosus", "Barking Treefrog", "Hyla gratiosa"),
    "coastal-plains-leopard-frog": _species(
        "Lithobates sphenocephalus",
        "Coastal Plains Leopard Frog; Southern Leopard Frog; Florida Leopard Frog",
        "Rana sphenocephala",
        "Rana utricularia",
    ),
    "eastern-cricket-frog": _species("Acris crepitans", "Eastern Cricket Frog; Northern Cricket Frog"),
    "eastern-narrowmouth-toad": _species(
        "Gastrophryne carolinensis", "Eastern Narrow-mouthed Toad; Eastern Narrow-mouthed Frog"
    ),
    "eastern-spadefoot": _species("Scaphiopus holbrookii", "Eastern Spadefoot; Eastern Spadefoot Toad"),
    "fowlers-toad": _species("Anaxyrus fowleri", "Fowler's Toad", "Bufo fowleri"),
    "gray-treefrog-complex": Species(
        "Dryophytes chrysoscelis / Dryophytes versicolor",
        ("Gray Treefrog Complex",),
        members=(
            _species("Dryophytes chrysoscelis", "Cope's Gray Treefrog", "Hyla chrysoscelis"),
            _species("Dryophytes versicolor", "Gray Treefrog; Eastern Gray Treefrog", "Hyla versicolor"),
        ),
    ),
    "green-frog": _species(
        "Lithobates clamitans",
        "Green Frog; Northern Green Frog; North American Green Frog; Bronze Frog",
        "Rana clamitans",
    ),
    "green-treefrog": _species(
        "Dryophytes cinereus", "Green Treefrog; American Green Treefrog", "Hyla cinerea"
    ),
    "little-grass-frog": _species("Pseudacris ocularis", "Little Grass Frog", "Limnaoedus ocularis"),
    "pickerel-frog": _species("Lithobates palustris", "Pickerel Frog", "Rana palustris"),
    "southern-chorus-frog": _species("Pseudacris nigrita", "Southern Chorus Frog"),
    "spring-peeper": _species(
        "Pseudacris crucifer", "Spring Peeper; Northern Spring Peeper", "Hyla crucifer"
    ),
    "squirrel-treefrog": _species("Dryophytes squirellus", "Squirrel Treefrog", "Hyla squirella"),
    "upland-chorus-frog": _species("Pseudacris feriarum", "Upland Chorus Frog"),
    "wood-frog": _species("Lithobates sylvaticus", "Wood Frog", "Rana sylvatica"),
}
_OTHER_BACKGROUND = (
    Credit("ESC-10, by K. J. Piczak and the Freesound authors that it credits", BY),
    Credit(
        "Outdoor loops by alex36917, Digifish music, gezortenplotz and Luftrum, edited by Porrumentzio", BY
    ),
    Credit("Outdoor loops by felix.blume, kvgarlic and Lisa Redfern, edited by Porrumentzio", CC0),
)


def frog_credits(data: Path) -> list[tuple[str, str]]:
    """Lists each recordist of the frogs with a licence. A work of the US government is in the public domain."""
    with (data / "credits" / "frogs.csv").open(encoding="utf-8", newline="") as file:
        return sorted({(row["credit"], row["licence"].replace("USGS", CC0)) for row in csv.DictReader(file)})


def wild_credits(data: Path) -> list[tuple[str, str]]:
    return sorted({(clip.credit, clip.licence) for clip in clips(data, "train")})


def us_frogs_about(data: Path) -> About:
    credits = [
        Credit(name, licence_name(licence)) for name, licence in frog_credits(data) + wild_credits(data)
    ]
    credits += _OTHER_BACKGROUND
    return About(SPECIES, tuple(credits), joined_licence(credit.licence for credit in credits))
