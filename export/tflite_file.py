"""The `tflite` target: the network as two int8 FULLY_CONNECTED operators, written without TensorFlow."""

import struct
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

from pondear.export.metadata import PRODUCER, logit_scale, metadata
from pondear.node_runtime.model.file import HIDDEN, Model

schema: Any = schema_py_generated  # generated code without annotations
INT8_OPERATOR_VERSION = 4


class _Buffer(schema.BufferT):  # type: ignore[misc]
    """A buffer that is aligned to 16 bytes, as the schema asks: a Cortex-M0+ faults on a bias that is not aligned."""

    def Pack(self, builder: Any) -> Any:
        builder.Prep(16, len(self.data or b""))
        return super().Pack(builder)


class _TfliteGraph:
    def __init__(self) -> None:
        self.buffers = [_Buffer()]  # by convention the first is empty
        self.tensors: list[Any] = []
        self.operators: list[Any] = []

    def buffer(self, data: bytes) -> int:
        self.buffers.append(_Buffer(data=list(data)))
        return len(self.buffers) - 1

    def tensor(self, name: str, shape: list[int], scale: float, zero: int = 0, data: bytes = b"") -> int:
        self.tensors.append(
            schema.TensorT(
                name=name,
                shape=shape,
                shapeSignature=None if data else [-1, shape[1]],
                type=schema.TensorType.INT32 if len(shape) == 1 else schema.TensorType.INT8,
                buffer=self.buffer(data) if data else 0,
                quantization=schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero]),
            )
        )
        return len(self.tensors) - 1

    def dense(
        self, source: int, result: int, weights: bytes, biases: tuple[int, ...], shift: int, relu: bool
    ) -> None:
        """Adds a dense layer. The source has a scale of 1, so the runtime's multiplier comes to exactly 2^-shift."""
        name, rows = self.tensors[result].name, len(biases)
        scale = self.tensors[result].quantization.scale[0] / (1 << shift)
        inputs = [
            source,
            self.tensor(f"{name}/weights", [rows, len(weights) // rows], scale, data=weights),
            self.tensor(f"{name}/biases", [rows], scale, data=struct.pack(f"<{rows}i", *biases)),
        ]
        activation = schema.ActivationFunctionType.RELU if relu else schema.ActivationFunctionType.NONE
        self.operators.append(
            schema.OperatorT(
                inputs=inputs,
                outputs=[result],
                builtinOptionsType=schema.BuiltinOptions.FullyConnectedOptions,
                builtinOptions=schema.FullyConnectedOptionsT(fusedActivationFunction=activation),
            )
        )


def encode(model: Model) -> bytes:
    net, graph = model.network, _TfliteGraph()
    inputs = graph.tensor("inputs", [1, net.inputs], 1.0)
    hidden = graph.tensor("hidden", [1, HIDDEN], 1.0, zero=-128)
    logits = graph.tensor("logits", [1, len(model.labels)], logit_scale(model))
    graph.dense(inputs, hidden, net.w1, net.b1, net.shift1, relu=True)
    graph.dense(hidden, logits, net.w2, net.b2, net.shift2, relu=False)
    dense = schema.BuiltinOperator.FULLY_CONNECTED
    document = schema.ModelT(
        version=3,
        description=PRODUCER,
        operatorCodes=[
            schema.OperatorCodeT(
                deprecatedBuiltinCode=dense, builtinCode=dense, version=INT8_OPERATOR_VERSION
            )
        ],
        subgraphs=[
            schema.SubGraphT(
                name="main",
                tensors=graph.tensors,
                inputs=[inputs],
                outputs=[logits],
                operators=graph.operators,
            )
        ],
        signatureDefs=[
            schema.SignatureDefT(
                signatureKey="serving_default",
                inputs=[schema.TensorMapT(name="inputs", tensorIndex=inputs)],
                outputs=[schema.TensorMapT(name="logits", tensorIndex=logits)],
            )
        ],
        metadata=[
            schema.MetadataT(name=name, buffer=graph.buffer(value.encode()))
            for name, value in metadata(model).items()
        ],
        buffers=graph.buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(document.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def tolerance(model: Model) -> int:
    """Returns how far a logit may differ: rounding can move each hidden neuron by a step, and each logit by one."""
    weights = np.frombuffer(model.network.w2, np.int8).astype(int).reshape(-1, HIDDEN)
    return 1 + (int(np.abs(weights).sum(axis=1).max()) >> model.network.shift2)


def run(content: bytes, inputs: NDArray[np.int8]) -> NDArray[np.int8]:
    """Runs a file with the reference kernels, which do not depend on this machine's processor."""
    untyped: Any = Interpreter
    interpreter = untyped(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    return np.asarray(interpreter.get_signature_runner()(inputs=inputs)["logits"])
