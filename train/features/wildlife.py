"""Real birds, insects, mammals and geysers, which every model learns as background. Only their features are kept.

`python -m pondear.models DATA wildlife` rebuilds them, and wildlife_rows/CREDITS.md names their recordists.
"""

import io
import json
import lzma
import math
from collections.abc import Collection, Iterable
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.binding import feature_count
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.train.features.presets import default_front_ends

FOLDER = Path(__file__).with_name("wildlife_rows")
SUFFIX = ".npz.xz"
_STEPS_PER_DEVIATION = 3  # coarser than a feature's int8, and as fine as the noise that training adds to it
# The settings that decide which stored front end is nearest.
_COMPARED = ("rate", "frame", "hop", "bands", "low_hz", "high_hz", "corner_hz", "gate_db", "longest_s")


class Wildlife(NamedTuple):
    """The events of each clip as it was recorded, and of its augmented copies. Each of those counts as a clip here."""

    features: NDArray[np.int16]
    clip: NDArray[np.intp]
    bounds: NDArray[np.int64]  # [events, 2], in samples
    subject: NDArray[np.intp]  # of each clip
    seconds: NDArray[np.float64]  # of each clip
    as_recorded: NDArray[np.bool_]  # of each clip
    subjects: tuple[str, ...]
    birds: NDArray[np.bool_]  # of each subject
    exact: bool = True  # otherwise the rows are another front end's, which teach but do not measure

    def only(self, clips: NDArray[np.bool_]) -> "Wildlife":
        rows = clips[self.clip]
        return self._replace(
            features=self.features[rows],
            clip=(np.cumsum(clips) - 1)[self.clip[rows]],
            bounds=self.bounds[rows],
            subject=self.subject[clips],
            seconds=self.seconds[clips],
            as_recorded=self.as_recorded[clips],
        )

    def fold(self, folds: int) -> NDArray[np.intp]:
        """Assigns each clip to one of this many folds. A subject stays whole."""
        return np.unique(self.subject, return_inverse=True)[1] % folds


def pack(wildlife: Wildlife, front_end: FrontEnd) -> bytes:
    centre = wildlife.features.mean(axis=0)
    step = np.maximum(wildlife.features.std(axis=0) / _STEPS_PER_DEVIATION, 1)
    codes = np.rint((wildlife.features - centre) / step).clip(-127, 127).astype(np.int8)
    arrays = wildlife._asdict() | {"features": codes.T.copy(), "centre": centre, "step": step}
    packed = io.BytesIO()
    np.savez(packed, front_end=json.dumps(asdict(front_end)), **arrays)
    return lzma.compress(packed.getvalue())


@lru_cache(maxsize=2)
def _unpack(path: Path) -> tuple[FrontEnd, Wildlife]:
    with np.load(io.BytesIO(lzma.decompress(path.read_bytes()))) as stored:
        settings = json.loads(str(stored["front_end"]))
        features = np.rint(stored["features"].T * stored["step"] + stored["centre"]).clip(-32767, 32767)
        parts = {
            name: stored[name] for name in ("clip", "bounds", "subject", "seconds", "as_recorded", "birds")
        }
        wildlife = Wildlife(
            features.astype(np.int16, "C"), subjects=tuple(stored["subjects"].tolist()), **parts
        )
    return FrontEnd(**settings | {"blocks": tuple(settings["blocks"])}), wildlife


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name.casefold()))


def _named(subjects: Iterable[str], labels: Collection[str]) -> NDArray[np.bool_]:
    """Says whether each subject is one of the classes. "Bird - Killdeer" is `killdeer`."""
    classes = set(map(_letters, labels))
    return np.array([_letters(subject.rpartition(" - ")[2]) in classes for subject in subjects])


def load(front_end: FrontEnd, labels: Collection[str]) -> Wildlife | None:
    """Loads the rows of the nearest front end with the same blocks, if any, without the subjects among `labels`."""
    alike = {
        name: other
        for name, other in default_front_ends().items()
        if set(other.blocks) == set(front_end.blocks) and feature_count(other) == feature_count(front_end)
    }
    if not alike:
        return None

    def distance(other: FrontEnd) -> float:
        pairs = ((getattr(other, name), getattr(front_end, name)) for name in _COMPARED)
        return sum(abs(math.log((a + 1) / (b + 1))) for a, b in pairs)

    name = min(alike, key=lambda name: distance(alike[name]))
    stored, wildlife = _unpack(FOLDER / f"{name}{SUFFIX}")
    kept = ~_named(wildlife.subjects, labels)[wildlife.subject]
    return wildlife.only(kept)._replace(exact=stored == replace(front_end, blocks=stored.blocks))
