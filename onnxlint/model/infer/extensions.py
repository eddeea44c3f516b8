"""Shapes of the operators that only TensorRT's parser defines, and of the retired ONNX ones that it still imports."""

from __future__ import annotations

from onnxlint.model import dims as d
from onnxlint.model.dims import Shape
from onnxlint.model.elements import Node
from onnxlint.model.infer.borrowed import like
from onnxlint.model.infer.common import (
    ABSENT,
    Inputs,
    NotKnownError,
    Shapes,
    Types,
    axis_in,
    integer,
    integers,
    items,
    named_type,
    replaced,
    shape,
    shape_function,
)
from onnxlint.model.info import Info

_FP8 = "float8e4m3fn"
_STANDARD = {
    "TRT_AveragePool": "AveragePool",
    "TRT_Conv": "Conv",
    "TRT_Deconv": "ConvTranspose",
    "TRT_FloorDiv": "Div",
    "TRT_MaxAverageBlendPool": "MaxPool",
    "TRT_MaxPool": "MaxPool",
    "TRT_TopK_Min": "TopK",
}


def _dequantized_type(node: Node, ins: Inputs) -> Types:
    return [named_type(node, "output_dtype") or ("float32" if "MXFP8" in node.op_type else 1)]


@shape_function("ImageScaler ParametricSoftplus ScaledTanh TRT_KVCacheUpdate TRT_MoE TRT_RaggedSoftmax TRT_Scale")
@shape_function("TRT_Attention")
@shape_function("TRT_FP8QuantizeLinear TRT_MXFP8QuantizeLinear", [_FP8])
@shape_function("TRT_INT4QuantizeLinear", ["int4"])
@shape_function("TRT_BlockQuantize", lambda node, ins: [named_type(node, "output_dtype") or _FP8])
@shape_function(
    "TRT_BlockDequantize TRT_FP8DequantizeLinear TRT_INT4DequantizeLinear TRT_MXFP8DequantizeLinear", _dequantized_type
)
def _unchanged(node: Node, ins: Inputs) -> Shapes:
    return ins[0].shape


@shape_function("TRT_AveragePool TRT_Conv TRT_Deconv TRT_FloorDiv TRT_MaxAverageBlendPool TRT_MaxPool")
@shape_function("TRT_TopK_Min", [0, "int32"])
def _standard(node: Node, ins: Inputs) -> Shapes:
    return like(_STANDARD[node.op_type], node, ins[: len(node.inputs)])


@shape_function("TRT_QuantizedAttention")
def _attention(node: Node, ins: Inputs) -> Shapes:
    return ins[0].shape if node.attrs.get("query_form") == "packed_nhd" else like("Attention", node, ins[:3])


@shape_function("TRT_FP4DynamicQuantize", lambda node, ins: ["float4e2m1", named_type(node, "scale_type") or _FP8])
@shape_function("TRT_MXFP8DynamicQuantize", [_FP8, "float8e8m0"])
def _quantized_along_axis(node: Node, ins: Inputs) -> Shapes:
    dims, (axis, block) = shape(ins[0]), (1, 16) if "FP4" in node.op_type else (-1, 32)
    axis = axis_in(integer(node, "axis", axis), len(dims))
    return [dims, replaced(dims, axis, d.ceildiv(dims[axis], integer(node, "block_size", block)))]


def _dynamic_types(node: Node, ins: Inputs) -> Types:
    return [named_type(node, name) or "float32" for name in ("output_type", "scale_type")]


@shape_function("TRT_DynamicQuantize", _dynamic_types)
def _quantized_in_blocks(node: Node, ins: Inputs) -> Shapes:
    blocks = zip(shape(ins[0]), integers(node, "block_shape"), strict=True)
    return [ins[0].shape, tuple(1 if block == -1 else d.ceildiv(dim, block) for dim, block in blocks)]


@shape_function("DistCollective")
def _collective(node: Node, ins: Inputs) -> Shapes:
    """The other operations scale an axis by the number of devices, which is chosen at run time."""
    if node.attrs.get("collective_operation") in ("all_reduce", "broadcast", "reduce"):
        return ins[0].shape
    return tuple(d.symbol((id(node), axis), "opaque") for axis in range(len(shape(ins[0]))))


@shape_function("TRT_FullyConnected")
def _fully_connected(node: Node, ins: Inputs) -> Shape:
    return (*shape(ins[0], 3)[:-3], integer(node, "channels"), 1, 1)


@shape_function("TRT_RNNv2")
def _recurrent(node: Node, ins: Inputs) -> Shapes:
    *batch, length, _ = shape(ins[0])
    hidden, directions = integer(node, "hidden_size"), 2 if node.attrs.get("direction") == "bidirection" else 1
    state = (*batch, integer(node, "layer_count") * directions, hidden)
    return [(*batch, length, hidden * directions), state, state]


@shape_function("TRT_Gather")
def _gather(node: Node, ins: Inputs) -> Shapes:
    return like("Gather", node, [ins[0], Info(shape=shape(ins[1])[integer(node, "nbElementWiseDims", 0) :])])


@shape_function("TRT_MatMul")
def _matmul(node: Node, ins: Inputs) -> Shapes:
    operands = []
    for position, info in enumerate(ins[:2]):
        dims, operation = shape(info), node.attrs.get(f"op_{position}")
        if operation == "vector" and len(dims) > 1:
            raise NotKnownError
        operands.append(Info(shape=(*dims[:-2], *dims[-2:][::-1])) if operation == "transpose" else info)
    return like("MatMul", node, operands)


@shape_function("TRT_Resize")
def _resize(node: Node, ins: Inputs) -> Shapes:
    if ins[1] is not ABSENT:
        return tuple(map(d.as_size, items(ins[1])))
    return tuple(integers(node, "output_dims")) if "output_dims" in node.attrs else like("Upsample", node, ins[:1])


@shape_function("TRT_Slice")
def _slice(node: Node, ins: Inputs) -> Shape:
    return tuple(map(d.as_size, integers(node, "size") if ins[2] is ABSENT else items(ins[2])))


@shape_function("TRT_Shuffle")
def _shuffle(node: Node, ins: Inputs) -> Shapes:
    def permuted(dims: Shapes, name: str) -> Shapes:
        if not isinstance(dims, tuple):
            raise NotKnownError
        return like("Transpose", node, [Info(shape=dims)], perm=integers(node, name)[: len(dims)])

    dims = permuted(ins[0].shape, "first_perm")
    if isinstance(dims, tuple) and (ins[1] is not ABSENT or "reshape_dims" in node.attrs):
        target = integers(node, "reshape_dims") if ins[1] is ABSENT else None
        literal_zero = not integer(node, "zero_is_placeholder")
        dims = like("Reshape", node, [Info(shape=dims), ins[1]], shape=target, allowzero=literal_zero)
    return permuted(dims, "second_perm")
