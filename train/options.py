"""What a user can set, in `train` and `evaluate` alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.front_end import FrontEnd

PRECISION = 0.8


class Recipe(StrEnum):
    DEFAULT = "default"
    THESIS = "thesis"  # the mean of 22 MFCCs, from 44 mel filters and 25 ms frames every 10 ms, as recorded


class PresetName(StrEnum):
    CHORUS = "chorus"
    DEEP_CHORUS = "deep-chorus"
    CALLS = "calls"
    FAINT_CALLS = "faint-calls"
    DEEP_CALLS = "deep-calls"
    WORDS = "words"


class Split(StrEnum):
    GROUP = "group"
    RANDOM = "random"


@dataclass(frozen=True)
class Options:
    """A front-end setting left as None is chosen from the training data."""

    seed: int = 0
    precision: float | None = None  # the share of each class's labels that should be right; else the preset's
    false_labels: float | None = None  # the most an hour on background and wildlife, over all classes
    wildlife: bool = True  # whether the built-in wildlife is learned
    preset: PresetName | None = None
    recipe: Recipe = Recipe.DEFAULT
    channel: int | None = None
    rate: int | None = None
    frame: int | None = None
    hop: int | None = None
    bands: int | None = None
    coefficients: int | None = None
    low_hz: int | None = None
    high_hz: int | None = None
    gate_db: float | None = None
    hangover_s: float | None = None
    longest_s: float | None = None
    blocks: Sequence[str] | None = None
    front_end: FrontEnd | None = None  # all of those at once, to keep a survey's stored features valid

    @property
    def wanted_precision(self) -> float:
        """Under this, a class's labels call for advice."""
        return PRECISION if self.precision is None else self.precision

    def __post_init__(self) -> None:
        if self.precision is not None and not 0 <= self.precision <= 1:
            raise PondearError(f"The precision is {self.precision}. Give a fraction, such as {PRECISION}.")
        if self.false_labels is not None and not self.false_labels > 0:
            raise PondearError(f"The false labels an hour are {self.false_labels}. Give a number above 0.")
        if self.preset is not None and self.preset not in list(PresetName):
            raise PondearError(f"There is no preset {self.preset!r}. Choose from {', '.join(PresetName)}.")
        if not 0 <= self.seed < 2**32:
            raise PondearError(f"The seed is {self.seed}. Give a whole number from 0 to {2**32 - 1}.")
        if self.recipe not in list(Recipe):
            raise PondearError(f"There is no recipe {self.recipe!r}. Choose from {', '.join(Recipe)}.")
