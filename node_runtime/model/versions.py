"""How a model keeps its meaning and its id while the format gains fields.

A field that came after version 1 has an implied value: the one with which the core behaves as it did before
the field existed. A file that lacks the field is read with that value, and the id leaves out a field that
holds it. So a stored model has the same id for good, and any other value gives another id.

To add a field, give it a default, which is then its implied value. To change that default later, first
record the old one as `field(default=new, metadata={IMPLIED: old})`.
"""

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, get_origin

IMPLIED = "implied"
_VERSION_1_FIELDS = {
    "FrontEnd": "rate frame hop bands coefficients low_hz high_hz corner_hz gate_lag gate_db hangover_s "
    "longest_s patience_s blocks",
    "Scaling": "centre gain columns",
    "Network": "w1 b1 shift1 w2 b2 shift2",
    "Decision": "sharpness thresholds stickiness activity",
}


def implied_values(kind: Any) -> dict[str, Any]:
    """Lists the fields of a part of a model that a file may lack, with the value that each then has."""
    original = _VERSION_1_FIELDS[kind.__name__].split()
    return {
        member.name: member.metadata.get(IMPLIED, member.default)
        for member in fields(kind)
        if member.name not in original
    }


def to_json(part: Any) -> dict[str, Any]:
    """Returns every field of a part of a model, with bytes as base64."""
    return {
        name: base64.b64encode(value).decode() if isinstance(value, bytes) else value
        for name, value in vars(part).items()
    }


def from_json(kind: Any, stored: Mapping[str, Any]) -> Any:
    """Reads a part of a model from its JSON of any version. Fields that `kind` lacks are passed over."""
    migrated, values = implied_values(kind) | dict(stored), {}
    for member in fields(kind):
        value = migrated[member.name]
        if member.type is bytes:
            value = base64.b64decode(value, validate=True)
        elif isinstance(value, list):
            value = tuple(value)
        if not isinstance(value, get_origin(member.type) or member.type | int):
            raise ValueError(f"{member.name} is of the wrong type")
        values[member.name] = value
    return kind(**values)


def identifying(part: Any) -> dict[str, Any]:
    """Returns the fields of a part of a model that go into its id."""
    implied = implied_values(type(part))
    return {
        name: value for name, value in to_json(part).items() if name not in implied or value != implied[name]
    }


def digest(content: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
