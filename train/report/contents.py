"""What a report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pondear.node_runtime.model.file import Model
from pondear.train.evaluate.results import Results


@dataclass(frozen=True)
class Report:
    results: Results  # on held-out data; or, if the summary has no scores, on the training data
    summary: dict[str, Any]
    faults: Sequence[Sequence[str]] = ()  # of each recording
    model: Model | None = None  # the one that was trained on everything, or the saved one
    model_name: str = "MODEL"  # as a command would name it
    notice: str = ""
    preset: str = ""  # which was chosen, and why
    comparison: dict[str, Any] | None = None  # of an earlier model with this one

    @property
    def is_scored(self) -> bool:
        return "accuracy" in self.summary

    @property
    def models(self) -> Sequence[Model]:
        return [self.model] if self.model else self.results.models
