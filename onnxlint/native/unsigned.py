"""Run ONNX Runtime's integer products on UINT8 alone.

Without VNNI, its x86 kernels for INT8 weights add pairs of products in 16 bits, which saturate. The result is then
off by a tenth or more, and depends on the machine. Adding 128 to a tensor and to its zero point changes no value.
"""

from __future__ import annotations

from itertools import count

import numpy as np

from onnxlint.model.dtypes import CODES
from onnxlint.model.elements import Node
from onnxlint.model.encode import make_attribute, make_tensor
from onnxlint.model.protos import pb

_RESULT = -1
#: For each operator, the position of each 8-bit tensor and of its zero point.
_ZERO_POINTS = {
    "DynamicQuantizeLSTM": {1: 9, 2: 11},
    "DynamicQuantizeMatMul": {1: 3},
    "MatMulInteger": {0: 2, 1: 3},
    "MatMulIntegerToFloat": {0: 4, 1: 5},
    "QAttention": {0: 6, 1: 7},
    "QGemm": {0: 2, 3: 5, _RESULT: 8},
    "QLinearConv": {0: 2, 3: 5, _RESULT: 7},
    "QLinearMatMul": {0: 2, 3: 5, _RESULT: 7},
}


def on_unsigned(node: Node, copy: pb.NodeProto) -> list[pb.NodeProto]:
    """The nodes that compute what `copy`, a copy of `node`, should. It is changed, and is among them."""
    before: list[pb.NodeProto] = []
    after: list[pb.NodeProto] = []
    names = (f"{copy.output[0]}_unsigned{number}" for number in count())

    def add(nodes: list[pb.NodeProto], op: str, *inputs: str, **attribute: object) -> str:
        nodes.append(pb.NodeProto(op_type=op, input=inputs, output=[next(names)]))
        nodes[-1].attribute.extend(make_attribute(*item) for item in attribute.items())
        return nodes[-1].output[0]

    def shifted(nodes: list[pb.NodeProto], name: str, by: int, dtype: str) -> str:
        """An absent zero point is 0."""
        offset = add(nodes, "Constant")
        nodes[-1].attribute.add(name="value", type=pb.AttributeProto.TENSOR, t=make_tensor("", np.asarray(by), "int32"))
        total = add(nodes, "Add", add(nodes, "Cast", name, to=CODES["int32"]), offset) if name else offset
        return add(nodes, "Cast", total, to=CODES[dtype])

    for position, zero in _ZERO_POINTS.get(node.op_type, {}).items():
        value = node.result if position == _RESULT else node.input(position)
        if value is None or value.dtype != "int8":
            continue
        copy.input.extend([""] * (zero + 1 - len(copy.input)))
        copy.input[zero] = shifted(before, copy.input[zero], 128, "uint8")
        if position == _RESULT:
            result, unsigned = copy.output[0], next(names)
            shifted(after, unsigned, -128, "int8")
            copy.output[0], after[-1].output[0] = unsigned, result
        else:
            copy.input[position] = shifted(before, copy.input[position], 128, "uint8")
    return [*before, copy, *after]
