"""Trained models, exported by name."""

import numpy as np
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter

from pondear.api import Stream, export, load_model


@pytest.fixture(params=["us-frogs", "anuran"])
def judged(request, data, chorus, events):
    """A shipped model's name, and the core's events for real features."""
    model = load_model(request.param)
    if model.front_end:
        return request.param, events(model, chorus)
    table = np.genfromtxt(next((data / "anuran").glob("*.csv")), delimiter=",", skip_header=1)[::5, :22]
    inputs = (
        np.floor((table - model.scaling.centre) * model.scaling.gain + 0.5).clip(-128, 127).astype(np.int8)
    )
    return request.param, [Stream(model).judge_inputs(row.tobytes()) for row in inputs]


def test_the_network_files_give_the_cores_logits(judged, tmp_path):
    name, heard = judged
    inputs, logits = (
        np.array([np.frombuffer(getattr(event, part), np.int8) for event in heard])
        for part in ("inputs", "logits")
    )
    assert len(set(logits.argmax(axis=1))) > 2
    assert np.array_equal(
        onnxruntime.InferenceSession(export(name, "onnx", tmp_path)).run(None, {"inputs": inputs})[0], logits
    )
    runner = Interpreter(str(export(name, "tflite", tmp_path))).get_signature_runner()
    assert np.abs(runner(inputs=inputs)["logits"].astype(int) - logits).max() <= 1
