"""A trained model and its file: versioned JSON, specified in docs/formats.md."""

import base64
import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, get_origin

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.files import replacing
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.node_runtime.model.tables import HIDDEN as HIDDEN

FORMAT = "pondear model"
VERSION = 1
SUFFIX = ".pondear"
SHIPPED = Path(__file__).resolve().parents[2] / "models"
BACKGROUND = "background"  # the class that is learned and never transmitted
MAX_CLASSES = 250
MAX_INPUTS = 4096
MAX_FILE_BYTES = 16 << 20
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
    sharpness: int  # a step in a logit is worth sharpness / 4096 bits
    thresholds: tuple[float, ...]  # the lowest confidence at which each class is transmitted
    stickiness: int = 0  # after a certain label, the odds on the same class are 1 + this times their own
    activity: int = (
        0  # the hidden layer's sum at which `sharpness` holds, falling as the sum rises; 0 for any
    )


@dataclass(frozen=True)
class Model:
    labels: tuple[str, ...]
    front_end: FrontEnd | None  # a model of a feature table has none
    network: Network
    scaling: Scaling
    decision: Decision
    evaluation: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        for part, holds in _rules(self).items():
            if not holds:
                raise PondearError(f"The model's {part} do not fit together or are out of range.")

    @cached_property
    def id(self) -> str:
        """Sixteen hex digits that depend on all that decides what a node transmits."""
        return _digest(self._content())

    def require_front_end(self) -> FrontEnd:
        if self.front_end is None:
            raise PondearError(
                "This model was trained on a feature table, so it has no front end and cannot hear audio. "
                "Export it as a network (c, tflite or onnx), or train a model on recordings."
            )
        return self.front_end

    def with_thresholds(self, thresholds: Mapping[str, float]) -> "Model":
        """The same model, with other thresholds for the classes named."""
        chosen = dict(zip(self.labels, self.decision.thresholds, strict=True))
        spelling = {label.casefold(): label for label in self.labels if label != BACKGROUND}
        for name, value in thresholds.items():
            label = spelling.get(" ".join(name.split()).casefold())
            if label is None:
                raise PondearError(
                    f"The model transmits no {name!r}. It has: {', '.join(spelling.values())}."
                )
            if not 0 <= value <= 1:
                raise PondearError(f"The threshold of {name!r} is {value}. Choose a value from 0 to 1.")
            chosen[label] = float(value)
        return replace(self, decision=replace(self.decision, thresholds=tuple(chosen.values())))

    def save(self, path: Path | str) -> None:
        document = {"format": FORMAT, "version": VERSION, "id": self.id, **self._content()}
        document["evaluation"] = self.evaluation
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
        with replacing(Path(path)) as partial:
            partial.write_text(f"{{\n{lines}\n}}\n", encoding="ascii")

    def _content(self) -> dict[str, Any]:
        weights = {name: base64.b64encode(getattr(self.network, name)).decode() for name in ("w1", "w2")}
        return {
            "labels": self.labels,
            "front_end": self.front_end and asdict(self.front_end),
            "scaling": asdict(self.scaling),
            "network": asdict(self.network) | weights,
            "decision": asdict(self.decision),
        }


def _digest(content: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _integers(values: tuple[Any, ...], low: int, high: int) -> bool:
    return all(isinstance(value, int) and low <= value <= high for value in values)


def _rules(model: Model) -> dict[str, bool]:
    """What the core relies on, so that no file can make it overflow or read out of bounds."""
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
    }


def _record(kind: Any, stored: Mapping[str, Any]) -> Any:
    """A dataclass from its JSON, in which tuples are lists and bytes are base64."""
    values = {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}
    for member in fields(kind):
        if member.type is bytes:
            values[member.name] = base64.b64decode(stored[member.name], validate=True)
        elif not isinstance(values[member.name], get_origin(member.type) or member.type | int):
            raise ValueError(f"{member.name} is of the wrong type")
    return kind(**values)


def parse_model(text: bytes, name: str = "The file") -> Model:
    try:
        document = json.loads(text)
        if document["format"] != FORMAT:
            raise ValueError
    except (ValueError, LookupError, TypeError, RecursionError):
        raise PondearError(
            f"{name} is not a pondear model, or is cut off. `pondear train` makes one."
        ) from None
    if document.get("version") != VERSION:
        raise PondearError(
            f"{name} has model format {document.get('version')}, and this pondear reads {VERSION}. Upgrade pondear."
        )
    try:
        model = Model(
            labels=tuple(document["labels"]),
            front_end=None if document["front_end"] is None else _record(FrontEnd, document["front_end"]),
            network=_record(Network, document["network"]),
            scaling=_record(Scaling, document["scaling"]),
            decision=_record(Decision, document["decision"]),
            evaluation=dict(document["evaluation"]),
        )
        if model.id != document["id"]:
            raise ValueError("its content does not match its id")
    except (PondearError, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise PondearError(f"{name} is damaged ({error}). Copy it again, or train it again.") from None
    return model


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
