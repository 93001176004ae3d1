"""What users stored with a release must open, and mean the same, in every later one. Never regenerate these files."""

from pathlib import Path

import numpy as np

from pondear.node_runtime.engine import Stream
from pondear.node_runtime.model import load_model

HERE = Path(__file__).parent


def test_a_version_1_model_keeps_its_id_and_its_integers():
    model, n = load_model(HERE / "model-1.pondear"), np.arange(48000)
    stream = Stream(model)
    events = (
        stream.push(((n * n // 7 % 251 - 125) * (1 + 40 * (n // 4000 % 4 == 2))).astype(np.int16))
        + stream.flush()
    )
    found = [(*e[:3], round(255 * e.confidence), np.frombuffer(e.logits, np.int8).tolist()) for e in events]
    assert model.id == "bac925c32fae1bb6"
    assert found == [
        (0, 4224, 1, 201, [-16, 26, -11]),
        (7808, 13056, 1, 227, [-19, 29, 15]),
        (23808, 29312, 1, 219, [-29, 25, 22]),
        (39808, 45184, 1, 217, [-13, 24, 17]),
    ]
