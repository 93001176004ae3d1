"""What a network file must carry so that it can be used without the model file."""

import json
import math
from dataclasses import asdict

from pondear.node_runtime.model.file import Model

PRODUCER = "pondear export"


def logit_scale(model: Model) -> float:
    """The softmax of the logits times this approximates the core's confidence."""
    return model.decision.sharpness / 4096 * math.log(2)


def metadata(model: Model) -> dict[str, str]:
    """Each value is JSON."""
    values = {
        "model_id": model.id,
        "labels": model.labels,
        "front_end": model.front_end and asdict(model.front_end),
        "scaling": asdict(model.scaling),
        "decision": asdict(model.decision),
        "logit_scale": logit_scale(model),
    }
    return {name: json.dumps(value) for name, value in values.items()}
