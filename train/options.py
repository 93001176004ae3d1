"""What a user can set, in `train` and `evaluate` alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from pondear.node_runtime.errors import PondearError

PRECISION = 0.8


class Recipe(StrEnum):
    DEFAULT = "default"
    THESIS = "thesis"  # the mean of 22 MFCCs, from 44 mel filters and 25 ms frames every 10 ms, as recorded


class Split(StrEnum):
    GROUP = "group"
    RANDOM = "random"


@dataclass(frozen=True)
class Options:
    """A front-end setting left as None is chosen from the training data."""

    seed: int = 0
    precision: float = PRECISION  # the share of each class's transmitted labels that should be right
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

    def __post_init__(self) -> None:
        if not 0 <= self.precision <= 1:
            raise PondearError(f"The precision is {self.precision}. Give a fraction, such as {PRECISION}.")
        if not 0 <= self.seed < 2**32:
            raise PondearError(f"The seed is {self.seed}. Give a whole number from 0 to {2**32 - 1}.")
        if self.recipe not in list(Recipe):
            raise PondearError(f"There is no recipe {self.recipe!r}. Choose from {', '.join(Recipe)}.")
