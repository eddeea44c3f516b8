"""A copy of a quantized model whose activations get the noise of their rounding a second time.

How far that moves the outputs is the measure of the model's own quantization noise. It needs no float model, and owes
nothing to the rewrite that it is used to judge.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxlint.analysis import kinds, walks
from onnxlint.model.dtypes import CODES
from onnxlint.model.elements import Node
from onnxlint.model.encode import make_attribute, make_tensor
from onnxlint.model.graph import Graph
from onnxlint.model.protos import pb
from onnxlint.native.runnable import Runnable

#: Rounding has a variance of 1/12 of a squared step, and so has moving one element in twelve by a step.
_SHARE_MOVED = 1 / 12
_ROUNDING = ("QuantizeLinear", "DynamicQuantizeLinear", "QGemm", "QLinear")


def _rounds_its_result(node: Node) -> bool:
    """Not if its input is constant, or was rounded already and has only been moved since."""
    if not node.op_type.startswith(_ROUNDING) or node.result.dtype not in ("int8", "uint8", "int16", "uint16"):
        return False
    if node.op_type != "QuantizeLinear":
        return True
    return not (node.data.is_constant or walks.maker(node.data, ["DequantizeLinear"], kinds.PICKS | {"MaxPool"}))


def _rounds_its_input(node: Node) -> bool:
    in_8_bits = node.op_type == "MatMulNBits" and node.attrs.get("accuracy_level") == 4
    return in_8_bits or node.op_type in ("DynamicQuantizeLSTM", "DynamicQuantizeMatMul")


def rounds_activations(graph: Graph) -> bool:
    return any(_rounds_its_result(node) or _rounds_its_input(node) for node in graph.nodes)


class Dithered(Runnable):
    """Each run of a session draws other noise, and each session the same."""

    def __init__(self, graph: Graph) -> None:
        self._count = 0
        super().__init__(graph, round_half=False)

    def _place(self, target: pb.GraphProto, node: Node, copy: pb.NodeProto) -> None:
        if _rounds_its_input(node):
            copy.input[0] = self._with_noise(target, copy.input[0])
        if not _rounds_its_result(node):
            super()._place(target, node, copy)
            return
        name, copy.output[0] = copy.output[0], (rounded := self._fresh())
        super()._place(target, node, copy)
        self._moved(target, rounded, str(node.result.dtype))
        target.node[-1].output[0] = name

    def _with_noise(self, target: pb.GraphProto, floats: str) -> str:
        most, least = (self._op(target, op, floats, keepdims=0) for op in ("ReduceMax", "ReduceMin"))
        noise = self._uniform(target, floats, -0.5 / 255, 0.5 / 255)
        return self._op(target, "Add", floats, self._op(target, "Mul", noise, self._op(target, "Sub", most, least)))

    def _moved(self, target: pb.GraphProto, integers: str, dtype: str) -> None:
        """Elements at either end of the type were clipped, as by a Relu, and not rounded."""
        floats, info = self._op(target, "Cast", integers, to=CODES["float32"]), np.iinfo(dtype)
        reach = 0.5 / (1 - _SHARE_MOVED)
        moves = self._op(target, "Floor", self._uniform(target, floats, 0.5 - reach, 0.5 + reach))
        tests = (("Greater", info.min), ("Less", info.max))
        inside = self._op(target, "And", *(self._op(target, op, floats, self._number(end)) for op, end in tests))
        moved = self._op(target, "Where", inside, self._op(target, "Add", floats, moves), floats)
        self._op(target, "Cast", moved, to=CODES[dtype])

    def _uniform(self, target: pb.GraphProto, like: str, low: float, high: float) -> str:
        seed = float(self._count * 7919)
        return self._op(target, "RandomUniformLike", like, low=low, high=high, seed=seed, dtype=CODES["float32"])

    def _number(self, value: float) -> str:
        self.model.graph.initializer.append(make_tensor(name := self._fresh(), np.asarray(value), "float32"))
        return name

    def _op(self, target: pb.GraphProto, op: str, *inputs: str, **attrs: Any) -> str:
        attributes = [make_attribute(name, value) for name, value in attrs.items()]
        return target.node.add(op_type=op, input=inputs, output=[self._fresh()], attribute=attributes).output[0]

    def _fresh(self) -> str:
        self._count += 1
        return f"noise{self._count}"
