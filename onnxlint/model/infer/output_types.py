"""The element types of a node's outputs."""

from __future__ import annotations

from onnxlint.model.elements import Node
from onnxlint.model.infer.common import ABSENT, Inputs, TypeFunction, Types, named_type
from onnxlint.model.tensors import Tensor

_FIXED = {
    op: dtype
    for dtype, ops in {
        "bool": "And Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Not OptionalHasElement Or Xor",
        "int32": "ConvInteger MatMulInteger",
        "int64": "ArgMax ArgMin NonMaxSuppression NonZero SequenceLength Shape Size",
    }.items()
    for op in ops.split()
}
_LIKE_INPUT = {
    "CastLike": 1,
    "OneHot": 2,
    "QLinearConv": 7,
    "QLinearMatMul": 7,
    "RMSNormalization": 1,
    "Where": 1,
}
#: The attribute that sets the type, and the type without it (None: that of the first input).
_BY_ATTRIBUTE: dict[str, tuple[str, str | None]] = {
    **dict.fromkeys(("BitCast", "Cast"), ("to", None)),
    **dict.fromkeys(("Bernoulli", "EyeLike", "RandomNormalLike", "RandomUniformLike"), ("dtype", None)),
    **dict.fromkeys(("RandomNormal", "RandomUniform", "SequenceEmpty"), ("dtype", "float32")),
    **dict.fromkeys(("BlackmanWindow", "HammingWindow", "HannWindow"), ("output_datatype", "float32")),
    "Multinomial": ("dtype", "int32"),
}
_SECOND_OUTPUT = {"MaxPool": "int64", "TopK": "int64", "Unique": "int64"}


def output_types(node: Node, ins: Inputs, types: Types | TypeFunction | None) -> list[str | None]:
    """`types` is what was registered with the operator's shape function."""
    if types is None:
        return [_standard_type(node, ins, position) for position in range(len(node.outputs))]
    entries = types(node, ins) if callable(types) else types
    found = [ins[entry].dtype if isinstance(entry, int) else entry for entry in entries]
    return (found + found[-1:] * len(node.outputs))[: len(node.outputs)]


def _standard_type(node: Node, ins: Inputs, position: int) -> str | None:
    op, first = node.op, ins[0].dtype
    if op in _FIXED:
        return _FIXED[op]
    if op in _LIKE_INPUT:
        return ins[_LIKE_INPUT[op]].dtype
    if op in _BY_ATTRIBUTE:
        attribute, default = _BY_ATTRIBUTE[op]
        return named_type(node, attribute) or default or first
    if position and op in _SECOND_OUTPUT:
        return _SECOND_OUTPUT[op]
    match op:
        case "ConstantOfShape":
            fill = node.attrs.get("value")
            return fill.dtype if isinstance(fill, Tensor) else "float32"
        case "QuantizeLinear":
            return ins[2].dtype if ins[2] is not ABSENT else named_type(node, "output_dtype") or "uint8"
        case "DequantizeLinear":
            return named_type(node, "output_dtype") or ins[1].dtype
        case "DynamicQuantizeLinear":
            return "float32" if position == 1 else "uint8"
        case "Dropout" if position and node.opset >= 10:
            return "bool"
        case "LayerNormalization" if position:
            return named_type(node, "stash_type") or "float32"
        case "BatchNormalization" if position:
            return ins[3].dtype
    return first
