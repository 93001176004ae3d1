"""The `onnx` target: the network in integer operators, which give the core's logits exactly."""

from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from pondear.export.metadata import PRODUCER, metadata
from pondear.node_runtime.model.file import Model

OPSET = 13  # with IR version 7, so that runtimes from 2020 on load the file


class _OnnxGraph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def apply(self, operator: str, *operands: Any, result: str = "", **attributes: Any) -> str:
        """Adds a node. An operand is the name of a tensor, or a NumPy constant."""
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        result = result or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def dense(
        self, source: str, zero: int, weights: bytes, biases: tuple[int, ...], shift: int, raise_by: int
    ) -> str:
        """Adds a dense layer, from uint8 with a zero point to uint8 that is `raise_by` above its result."""
        # Both sides are unsigned because onnxruntime's product of uint8 and int8 saturates on AVX2.
        unsigned = (np.frombuffer(weights, np.uint8) ^ 128).reshape(len(biases), -1).T
        sums = self.apply("MatMulInteger", source, unsigned, np.uint8(zero), np.uint8(128))
        offsets = np.array(biases, np.int64) + 1 + (1 << (shift - 1)) + (raise_by << shift)
        sums = self.apply("Add", self.apply("Cast", sums, to=TensorProto.INT64), offsets)
        # Division rounds towards zero, which differs from a shift only where the clip gives 0 anyway.
        levels = self.apply("Clip", self.apply("Div", sums, np.int64(1 << shift)), np.int64(0), np.int64(255))
        return self.apply("Cast", levels, to=TensorProto.UINT8)

    def offset(self, source: str, by: int, to: int, result: str = "") -> str:
        moved = self.apply("Add", self.apply("Cast", source, to=TensorProto.INT32), np.int32(by))
        return self.apply("Cast", moved, to=to, result=result)


def encode(model: Model) -> bytes:
    net, graph = model.network, _OnnxGraph()
    hidden = graph.dense(
        graph.offset("inputs", 128, TensorProto.UINT8), 128, net.w1, net.b1, net.shift1, raise_by=0
    )
    logits = graph.dense(hidden, 0, net.w2, net.b2, net.shift2, raise_by=128)
    graph.offset(logits, -128, TensorProto.INT8, result="logits")
    document = helper.make_model(
        helper.make_graph(
            graph.nodes,
            "pondear",
            [helper.make_tensor_value_info("inputs", TensorProto.INT8, ["events", net.inputs])],
            [helper.make_tensor_value_info("logits", TensorProto.INT8, ["events", len(model.labels)])],
            graph.constants,
        ),
        producer_name=PRODUCER,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=7,
    )
    helper.set_model_props(document, metadata(model))
    return bytes(document.SerializeToString())


def tolerance(model: Model) -> int:
    return 0


def run(content: bytes, inputs: NDArray[np.int8]) -> NDArray[np.int8]:
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    return np.asarray(session.run(["logits"], {"inputs": inputs})[0])
