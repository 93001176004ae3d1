"""What every archive's replies are turned into."""

from dataclasses import dataclass
from pathlib import Path

from pondear.recordings.audio.discovery import is_audio
from pondear.recordings.labels.licences import BY, BY_NC, BY_NC_SA, BY_SA, CC0

# CC BY-SA cannot be joined with a non-commercial licence, so a model can learn from only one of the two kinds.
LICENCES = (CC0, BY, BY_NC, BY_NC_SA)
COMMERCIAL_LICENCES = (CC0, BY, BY_SA)


@dataclass(frozen=True)
class Taxon:
    """A species or other group, with iNaturalist's number for it."""

    id: int
    scientific: str
    common: str = ""
    rank: str = "species"
    ancestors: tuple[int, ...] = ()

    def holds(self, other: "Taxon") -> bool:
        return self.id == other.id or self.id in other.ancestors

    def __str__(self) -> str:
        return f"{self.common} ({self.scientific})" if self.common else self.scientific


FROGS = Taxon(20979, "Anura", "Frogs and Toads", "order")
BIRDS = Taxon(3, "Aves", "Birds", "class")
INSECTS = Taxon(47158, "Insecta", "Insects", "class")


@dataclass(frozen=True)
class ArchiveSound:
    """A recording that an archive offers."""

    key: str  # the archive and its number there, such as inat-263113; it names the file
    taxon: Taxon
    download: str
    suffix: str
    recordist: str
    full_name: str  # by which one recordist is known in both archives
    licence: str
    credit: str
    url: str
    also: tuple[str, ...] = ()  # the other species that are audible
    rank: int = 0  # among one recordist's sounds, the lower are taken first


def audio_suffix(name: str) -> str:
    """Takes a safe ending from an archive's file name. Audio is read by its content, so a wrong one is harmless."""
    ending = name.rpartition(".")[2].lower()
    return f".{ending}" if ending.isalnum() and is_audio(Path(f"a.{ending}")) else ".mp3"
