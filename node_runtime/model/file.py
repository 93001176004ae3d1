"""A trained model and its file: versioned JSON, specified in docs/formats.md."""

import json
import math
from bisect import bisect_right
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pondear.node_runtime.errors import MALFORMED, PondearError
from pondear.node_runtime.model import versions
from pondear.node_runtime.model.about import About
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.node_runtime.model.names import NameMatcher
from pondear.node_runtime.model.tables import HIDDEN as HIDDEN
from pondear.node_runtime.outputs import Outputs

FORMAT = "pondear model"
VERSION = 2
SUFFIX = ".pondear"
SHIPPED = Path(__file__).resolve().parents[2] / "models"
BACKGROUND = "background"  # the class that is learned and never transmitted
MAX_CLASSES = 250
MAX_INPUTS = 4096
MAX_FILE_BYTES = 16 << 20
MAX_HALF_LIFE = 1 << 21  # in samples
MAX_SCORE_Q8 = 16384  # 256 log2 of the highest odds
GAIN_ONE = 1024  # a front end's features are scaled in integers, by gain / GAIN_ONE


@dataclass(frozen=True)
class Scaling:
    """input = (feature - centre) * gain, rounded half up and saturated to int8."""

    centre: tuple[float, ...]
    gain: tuple[float, ...]
    columns: tuple[str, ...] = ()  # the features' names, if they came from a table


@dataclass(frozen=True)
class Network:
    """Two dense layers of row-major int8 weights, each rescaled by a rounding shift alone."""

    w1: bytes = field(repr=False)  # [HIDDEN][inputs]
    b1: tuple[int, ...] = field(repr=False)
    shift1: int
    w2: bytes = field(repr=False)  # [classes][HIDDEN]
    b2: tuple[int, ...] = field(repr=False)
    shift2: int

    @property
    def inputs(self) -> int:
        return len(self.w1) // HIDDEN


@dataclass(frozen=True)
class Decision:
    """How logits become labels. Classes exclude each other through a softmax, unless they are independent."""

    sharpness: int  # a step in a logit is worth sharpness / 4096 bits
    thresholds: tuple[float, ...]  # the lowest confidence at which each class is transmitted
    # For a softmax:
    stickiness: int = 0  # after a certain label, the odds on the same class are 1 + this times their own
    activity: int = 0  # the hidden layer's sum at which `sharpness` holds, falling as it rises; 0 for any
    half_life_s: float = 2.0  # of the stickiness
    # For a sigmoid on each class, so that one event can have several labels:
    independent: bool = False
    offsets: tuple[int, ...] = ()  # added to each class's score, in 256ths of a bit
    carry: int = 0  # a score moves this many 256ths of the way to the last event's
    carry_cap: int = 1024  # which counts as at most this far above it, in 256ths of a bit
    carry_gap_s: float = 1.0  # and only if that event ended less than this long before


@dataclass(frozen=True)
class Model:
    labels: tuple[str, ...]
    front_end: FrontEnd | None  # a model of a feature table has none
    network: Network
    scaling: Scaling
    decision: Decision
    evaluation: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    about: About = field(default_factory=About, compare=False, repr=False)

    def __post_init__(self) -> None:
        for part, holds in _rules(self).items():
            if not holds:
                raise PondearError(f"The model's {part} do not fit together or are out of range.")

    @cached_property
    def id(self) -> str:
        """Sixteen hex digits that depend on all that decides what a node transmits."""
        return versions.digest(self._content(versions.identifying))

    @cached_property
    def matcher(self) -> NameMatcher:
        """Finds a transmitted class by any of its names."""
        return NameMatcher((label for label in self.labels if label != BACKGROUND), self.about.species)

    def with_about(self, **values: Any) -> "Model":
        """Returns the same model and id, with other values for the members of `About` that are named."""
        return replace(self, about=replace(self.about, **values))

    def require_front_end(self) -> FrontEnd:
        if self.front_end is None:
            raise PondearError(
                "This model was trained on a feature table, so it has no front end and cannot hear audio. "
                "Export it as a network (c, tflite or onnx), or train a model on recordings."
            )
        return self.front_end

    def with_thresholds(self, thresholds: Mapping[str, float]) -> "Model":
        """Returns the same model, with other thresholds for the classes named."""
        chosen = dict(zip(self.labels, self.decision.thresholds, strict=True))
        evaluation = deepcopy(self.evaluation)
        for name, value in thresholds.items():
            label = self.matcher.find(name)
            if label is None:
                raise PondearError(
                    f"The model transmits no {name!r}. It has: {', '.join(self.matcher.labels)}."
                )
            if not 0 <= value <= 1:
                raise PondearError(f"The threshold of {name!r} is {value}. Choose a value from 0 to 1.")
            if value != chosen[label]:
                _move_false_labels(evaluation, label, value)
            chosen[label] = float(value)
        decision = replace(self.decision, thresholds=tuple(chosen.values()))
        return replace(self, decision=decision, evaluation=evaluation)

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Writes the model's file. It replaces only an intact model, unless `overwrite` is set."""
        with model_outputs(overwrite).file(path) as partial:
            partial.write_text(self.text(), encoding="ascii", newline="\n")

    def text(self) -> str:
        """Returns the content of its file."""
        document = {"format": FORMAT, "version": VERSION, "id": self.id, **self._content(versions.to_json)}
        document["evaluation"] = self.evaluation
        if about := self.about.to_json():
            document["about"] = about
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
        return f"{{\n{lines}\n}}\n"

    def _content(self, describe: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in _PARTS}
        return {"labels": self.labels} | {name: part and describe(part) for name, part in parts.items()}


_PARTS = {"front_end": FrontEnd, "scaling": Scaling, "network": Network, "decision": Decision}


def _move_false_labels(evaluation: dict[str, Any], label: str, threshold: float) -> None:
    """Gives a class the false labels measured at the next lower threshold, which errs on the safe side."""
    with suppress(LookupError, TypeError):  # a version 1 model has no such figures
        figures = evaluation["classes"][label]
        table = figures["trade_off"]
        row = bisect_right(table["threshold"], threshold) - 1
        figures["false_labels_per_hour"] = table["false_labels_per_hour"][row] if row >= 0 else None


def _integers(values: tuple[Any, ...], low: int, high: int) -> bool:
    return all(isinstance(value, int) and low <= value <= high for value in values)


def _rules(model: Model) -> dict[str, bool]:
    """Checks each part for what the core relies on, so that no file can make it overflow or overrun."""
    network, scaling, decision, classes = model.network, model.scaling, model.decision, len(model.labels)
    return {
        "labels": 1 <= len(set(model.labels)) == classes <= MAX_CLASSES
        and all(isinstance(label, str) and label for label in model.labels),
        "weights": 1 <= network.inputs <= MAX_INPUTS
        and (len(network.w1), len(network.w2)) == (HIDDEN * network.inputs, HIDDEN * classes),
        "biases": (len(network.b1), len(network.b2)) == (HIDDEN, classes)
        and _integers(network.b1 + network.b2, -(1 << 29), 1 << 29),
        "shifts": _integers((network.shift1, network.shift2), 1, 24),
        "scales": len(scaling.centre) == len(scaling.gain) == network.inputs
        and all(map(math.isfinite, scaling.centre + scaling.gain))
        and all(isinstance(name, str) for name in scaling.columns),
        "thresholds": len(decision.thresholds) == classes
        and all(0 <= value <= 1 for value in decision.thresholds)
        and _integers((decision.sharpness,), 1, 65535)
        and _integers((decision.activity,), 0, 255 * HIDDEN)
        and _integers((decision.stickiness,), 0, 255),
        "offsets": len(decision.offsets) == (classes if decision.independent else 0)
        and _integers(decision.offsets, -MAX_SCORE_Q8, MAX_SCORE_Q8),
        "carried evidence": _integers((decision.carry,), 0, 255)
        and _integers((decision.carry_cap,), 0, 2 * MAX_SCORE_Q8)
        and 0 <= decision.carry_gap_s <= 3600
        and 0 <= decision.half_life_s * (model.front_end.rate if model.front_end else 1) <= MAX_HALF_LIFE,
        "softmax and sigmoid settings": not (
            decision.stickiness or decision.activity if decision.independent else decision.carry
        ),
    }


def _unknown_fields(document: Mapping[str, Any]) -> list[str]:
    return [
        f"{name}.{key}"
        for name, kind in _PARTS.items()
        for key in document[name] or ()
        if key not in {member.name for member in fields(kind)}
    ]


def parse_model(text: bytes, name: str = "The file") -> Model:
    try:
        document = json.loads(text)
        if document["format"] != FORMAT:
            raise ValueError
    except (ValueError, LookupError, TypeError, RecursionError):
        raise PondearError(
            f"{name} is not a pondear model, or is cut off. `pondear train` makes one."
        ) from None
    if document.get("version") not in range(1, VERSION + 1):
        raise PondearError(
            f"{name} has model format {document.get('version')}, and this pondear reads up to {VERSION}. "
            "Upgrade pondear."
        )
    try:
        front_end = document["front_end"]
        model = Model(
            labels=tuple(document["labels"]),
            front_end=None if front_end is None else versions.from_json(FrontEnd, front_end),
            network=versions.from_json(Network, document["network"]),
            scaling=versions.from_json(Scaling, document["scaling"]),
            decision=versions.from_json(Decision, document["decision"]),
            evaluation=dict(document["evaluation"]),
            about=About.from_json(document.get("about", {})),
        )
        intact, unknown = model.id == document["id"], _unknown_fields(document)
        if not intact and not unknown:
            raise ValueError("its content does not match its id")
    except (PondearError, *MALFORMED) as error:
        raise PondearError(f"{name} is damaged ({error}). Copy it again, or train it again.") from None
    if not intact:  # had the unknown fields held their implied values, the id would have matched
        raise PondearError(f"{name} sets {unknown[0]!r}, which this pondear does not know. Upgrade pondear.")
    return model


def _is_model(path: Path) -> bool:
    try:
        load_model(path)
    except PondearError:
        return False
    return True


def model_outputs(overwrite: bool = False) -> Outputs:
    """Writes model files. A model's id shows that nobody has edited it, so they need no ledger."""
    return Outputs("model", overwrite=overwrite, is_intact=_is_model)


def shipped_models() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob(f"*{SUFFIX}"))


def load_model(source: Model | Path | str) -> Model:
    """Opens a model file, or a shipped model by its name. A model is returned as it is."""
    if isinstance(source, Model):
        return source
    path = Path(source)
    if not path.is_file():
        if str(source) not in shipped_models():
            shipped = ", ".join(shipped_models()) or "none"
            raise PondearError(
                f"There is no model file {source}. Give a path, or a shipped model: {shipped}."
            )
        path = SHIPPED / f"{source}{SUFFIX}"
    if path.stat().st_size > MAX_FILE_BYTES:
        raise PondearError(f"{path} is not a pondear model: it is larger than {MAX_FILE_BYTES >> 20} MiB.")
    return parse_model(path.read_bytes(), str(path))
