"""What a folder holds after collecting."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pondear.collect.folder import Folder
from pondear.collect.records import Taxon
from pondear.node_runtime.errors import aligned
from pondear.node_runtime.model.file import BACKGROUND
from pondear.recordings.labels.licences import joined_licence

ENOUGH_RECORDISTS = 5  # training holds each recordist out in one of five folds


class SpeciesCount(NamedTuple):
    label: str
    scientific_name: str
    common_name: str
    recordings: int
    recordists: int


@dataclass(frozen=True)
class Collected:
    folder: Path
    species: list[SpeciesCount]  # those that were asked for, with what earlier runs fetched
    background: int  # recordings
    added: int
    copies: int  # downloads of audio that the folder already had
    failed: list[str]
    licence: str  # that the recordings together allow a model

    @property
    def too_few(self) -> list[SpeciesCount]:
        return [count for count in self.species if count.recordists < ENOUGH_RECORDISTS]

    def table(self) -> str:
        rows = [("class", "recordings", "recordists", "")]
        for count in self.species:
            name, remark = f"{count.label} ({count.scientific_name})", "too few" * (count in self.too_few)
            rows.append((name, str(count.recordings), str(count.recordists), remark))
        return "\n".join(aligned([*rows, (BACKGROUND, str(self.background), "", "")], "<>><"))

    def remarks(self) -> list[str]:
        remarks = [f"Added {self.added:,} recording(s) to {self.folder}."]
        if self.copies:
            remarks.append(f"{self.copies:,} had been posted twice, and each is kept once.")
        if self.failed:
            remarks.append(f"{len(self.failed):,} request(s) failed, as said above. Run this again to retry.")
        if few := [count.scientific_name for count in self.too_few if count.recordings]:
            remarks.append(
                f"Too few recordings, from under {ENOUGH_RECORDISTS} recordists: {', '.join(few)}. "
                "A model will know these poorly, so add recordings of your own."
            )
        if none := [count.scientific_name for count in self.species if not count.recordings]:
            remarks.append(
                f"No usable recordings: {', '.join(none)}. A model will miss these, or take them for relatives."
            )
        if self.licence:
            remarks.append(f"Together, the recordings' licences come to {self.licence}.")
        return remarks


def summarise(folder: Folder, taxa: list[Taxon], added: int, copies: int, failed: list[str]) -> Collected:
    counts = []
    for taxon in taxa:
        label, rows = folder.label_of(taxon), folder.recordings_of(taxon)
        recordists = len({row.group for row in rows})
        counts.append(SpeciesCount(label, taxon.scientific, taxon.common, len(rows), recordists))
    background = sum(row.label == BACKGROUND for row in folder.rows())
    licence = joined_licence(row.licence for row in folder.rows())
    return Collected(folder.path, counts, background, added, copies, failed, licence)
