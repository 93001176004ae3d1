"""The TFLite and ONNX files, in the runtimes that people use."""

import io
import json
import sys
from dataclasses import asdict, replace

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from pondear.api import PondearError, export
from pondear.export import onnx_file, tflite_file
from pondear.node_runtime.model.binding import Stream

IN_TFLITE_RUNTIME = """
import io, sys, numpy as np
from tflite_runtime.interpreter import Interpreter
assert np.__version__.startswith("1.")
runner = Interpreter(sys.argv[1]).get_signature_runner()
sys.stdout.buffer.write(runner(inputs=np.load(io.BytesIO(sys.stdin.buffer.read())))["logits"].tobytes())
"""


def core_logits(model, inputs):
    stream = Stream(model)
    return np.array(
        [np.frombuffer(stream.judge_inputs(row.tobytes()).logits, np.int8) for row in inputs], int
    )


@pytest.fixture(scope="module")
def inputs(model, chorus, events):
    """Real features, then rows that saturate."""
    real = np.array([np.frombuffer(event.inputs, np.int8) for event in events(model, chorus)])
    assert len(real) > 20 and len(np.unique(core_logits(model, real))) > 30
    extremes = np.random.default_rng(0).choice(np.array([-128, 127], np.int8), (50, real.shape[1]))
    return np.concatenate([real, extremes])


@pytest.mark.parametrize("kernels", [OpResolverType.AUTO, OpResolverType.BUILTIN_REF])
def test_tflite_is_within_one_in_litert(model, inputs, tmp_path, kernels):
    path = export(model, "tflite", tmp_path)
    interpreter = Interpreter(str(path), experimental_op_resolver_type=kernels)
    assert {tensor["dtype"] for tensor in interpreter.get_tensor_details()} == {np.int8, np.int32}
    logits = interpreter.get_signature_runner()(inputs=inputs)["logits"]
    assert np.abs(logits - core_logits(model, inputs)).max() <= 1


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="tflite-runtime has no wheel for this Python")
def test_tflite_is_within_one_in_tflite_runtime(model, inputs, tmp_path, cached, run):
    def make(folder):
        install = "-m", "pip", "install", "--no-compile", "--target", folder
        run(sys.executable, *install, "tflite-runtime==2.14.0", "numpy<2")

    rows = io.BytesIO()
    np.save(rows, inputs)
    command = sys.executable, "-S", "-c", IN_TFLITE_RUNTIME, export(model, "tflite", tmp_path)
    output = run(*command, input=rows.getvalue(), cwd=cached("tflite-runtime-2.14.0", make))
    assert np.abs(np.frombuffer(output, np.int8) - core_logits(model, inputs).ravel()).max() <= 1


def test_tflite_dequantises_to_the_cores_confidence(model, inputs, tmp_path):
    scale, zero = Interpreter(str(export(model, "tflite", tmp_path))).get_output_details()[0]["quantization"]
    odds = np.exp(scale * (core_logits(model, inputs) - zero))
    expected = [Stream(model).judge_inputs(row.tobytes()).confidence for row in inputs]
    assert odds.max(axis=1) / odds.sum(axis=1) == pytest.approx(expected, abs=0.015)


def test_tflite_aligns_its_weights(model, tmp_path):
    content = export(model, "tflite", tmp_path).read_bytes()
    assert content.index(model.network.w1) % 16 == content.index(model.network.w2) % 16 == 0


@pytest.mark.parametrize("shifts", [(9, 10), (1, 1), (6, 14), (24, 24)])
def test_onnx_is_exact(model, inputs, tmp_path, shifts):
    model = replace(model, network=replace(model.network, shift1=shifts[0], shift2=shifts[1]))
    path = export(model, "onnx", tmp_path)
    onnx.checker.check_model(path, full_check=True)
    (logits,) = onnxruntime.InferenceSession(path).run(["logits"], {"inputs": inputs})
    assert np.array_equal(logits, core_logits(model, inputs))


def read_metadata(path):
    if path.suffix == ".onnx":
        texts = onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map
    else:
        document = schema.ModelT.InitFromPackedBuf(path.read_bytes())
        texts = {
            entry.name.decode(): bytes(document.buffers[entry.buffer].data) for entry in document.metadata
        }
    return {name: json.loads(text) for name, text in texts.items()}


@pytest.mark.parametrize("target", ["tflite", "onnx"])
def test_metadata(model, make_model, tmp_path, target):
    found = read_metadata(export(model, target, tmp_path))
    assert (found["labels"], found["model_id"]) == (list(model.labels), model.id)
    assert found["front_end"] == json.loads(json.dumps(asdict(model.front_end)))
    assert found["scaling"]["gain"] == list(model.scaling.gain)
    assert read_metadata(export(make_model(inputs=22), target, tmp_path))["front_end"] is None


@pytest.mark.parametrize("target", ["tflite", "onnx"])
def test_the_metadata_gives_the_cores_belief_in_each_of_several_labels(several, inputs, tmp_path, target):
    found = read_metadata(export(several, target, tmp_path))
    assert found["activation"] == "sigmoid" and found["decision"]["independent"]
    scores = core_logits(several, inputs) * found["logit_scale"] + found["logit_offsets"]
    beliefs = [
        np.frombuffer(Stream(several).judge_inputs(row.tobytes()).beliefs, np.uint16) for row in inputs
    ]
    assert 1 / (1 + np.exp(-scores)) == pytest.approx(np.array(beliefs) / 32768, abs=0.01)


@pytest.mark.parametrize(("target", "module"), [("tflite", tflite_file), ("onnx", onnx_file)])
def test_a_file_that_differs_from_the_core_is_not_written(make_model, tmp_path, monkeypatch, target, module):
    other = module.encode(make_model(seed=1))
    monkeypatch.setattr(module, "encode", lambda model: other)
    with pytest.raises(PondearError, match="differ from the core's"):
        export(make_model(), target, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shifts", [(1, 1), (6, 5), (9, 6), (6, 14), (24, 24)])
def test_tflite_passes_its_own_check_at_any_scale(model, tmp_path, shifts):
    model = replace(model, network=replace(model.network, shift1=shifts[0], shift2=shifts[1]))
    assert export(model, "tflite", tmp_path).is_file()
