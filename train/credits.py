"""Gives a trained model the names, the credits and the licence of what it learned from."""

from pondear.node_runtime.model.about import Credit
from pondear.node_runtime.model.file import Model
from pondear.recordings.labels.licences import BY, joined_licence
from pondear.recordings.labels.records import AudioSet
from pondear.train.features.corpus import Corpus
from pondear.train.options import Recipe

WILDLIFE = Credit(
    "pondear's built-in wildlife: iNaturalist and xeno-canto recordists, InsectSet32 (Faiß, Odé and the Global "
    "Cicada Sound Collection) and the US National Park Service, listed in pondear's wildlife_rows/CREDITS.md",
    BY,
)


def credited(model: Model, corpus: Corpus) -> Model:
    """Adds the data's species names, credits and licence to a model. If the data has no licence, nor has the model."""
    if not isinstance(corpus.data, AudioSet):
        return model
    about = corpus.data.about
    has_wildlife = corpus.options.wildlife and corpus.options.recipe == Recipe.DEFAULT
    credits = (*about.credits, *[WILDLIFE] * has_wildlife)
    return model.with_about(
        species={label: names for label, names in about.species.items() if label in model.labels},
        credits=credits,
        licence=about.licence and joined_licence(credit.licence for credit in credits),
    )
