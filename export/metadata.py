"""What a network file must carry so that it can be used without the model file."""

import json
import math
from dataclasses import asdict

from pondear.node_runtime.model.file import Model

PRODUCER = "pondear export"


def logit_scale(model: Model) -> float:
    """Returns the factor that turns a logit into a natural logarithm of odds."""
    return model.decision.sharpness / 4096 * math.log(2)


def _logit_offsets(model: Model) -> list[float]:
    """Returns what the core adds to each class's scaled logit."""
    offsets_q8 = model.decision.offsets or (0,) * len(model.labels)
    return [offset / 256 * math.log(2) for offset in offsets_q8]


def metadata(model: Model) -> dict[str, str]:
    """Returns the entries of a TFLite or ONNX file's metadata. Each value is JSON."""
    values = {
        "model_id": model.id,
        "labels": model.labels,
        "front_end": model.front_end and asdict(model.front_end),
        "scaling": asdict(model.scaling),
        "decision": asdict(model.decision),
        "logit_scale": logit_scale(model),
        "logit_offsets": _logit_offsets(model),
        "activation": "sigmoid" if model.decision.independent else "softmax",
        "species": {label: asdict(species) for label, species in model.about.species.items()},
        "licence": model.about.licence,
        "credits": [asdict(credit) for credit in model.about.credits],
    }
    return {name: json.dumps(value) for name, value in values.items()}
