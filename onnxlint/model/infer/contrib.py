"""Shapes of the operators that ONNX Runtime's optimizer, quantizer and model builder write."""

from __future__ import annotations

from onnxlint.model import dims as d
from onnxlint.model.dims import Dim, Shape
from onnxlint.model.elements import Node
from onnxlint.model.infer.borrowed import like
from onnxlint.model.infer.common import (
    ABSENT,
    Inputs,
    NotKnownError,
    Shapes,
    Types,
    axis_in,
    broadcast,
    integer,
    integers,
    items,
    named_type,
    replaced,
    shape,
    shape_function,
)
from onnxlint.model.info import Info


def _microsoft(names: str) -> str:
    """For the names that mean something else in another domain."""
    return " ".join(f"com.microsoft::{name}" for name in names.split())


@shape_function("BiasAdd BiasGelu BiasSoftmax FastGelu MemcpyFromHost MemcpyToHost QLinearLeakyRelu QLinearSigmoid")
@shape_function("QLinearSoftmax QMoE QuickGelu SkipGroupNorm " + _microsoft("GroupNorm Inverse MoE"))
@shape_function("BiasDropout", [0, "bool"])
def _unchanged(node: Node, ins: Inputs) -> Shapes:
    return ins[0].shape


@shape_function("BiasSplitGelu")
def _gated(node: Node, ins: Inputs) -> Shape:
    return (*shape(ins[0])[:-1], d.floordiv(ins[0].dim(-1), 2))


@shape_function("SimplifiedLayerNormalization", lambda node, ins: [0, named_type(node, "stash_type") or "float32"])
def _simplified_norm(node: Node, ins: Inputs) -> Shapes:
    """TensorRT gives the result the type of the input, where ONNX Runtime gives it that of the scale."""
    return like("LayerNormalization", node, ins[:1])


@shape_function("SkipLayerNormalization SkipSimplifiedLayerNormalization", [0, "float32", "float32", 0])
def _skip_norm(node: Node, ins: Inputs) -> Shapes:
    dims = shape(ins[0])
    return [dims, (*dims[:-1], 1), (*dims[:-1], 1), dims]


@shape_function("EmbedLayerNormalization", [2, "int32", 2])
@shape_function("QEmbedLayerNormalization", ["float32", "int32"])
def _embedding(node: Node, ins: Inputs) -> Shapes:
    embedded = (ins[0].dim(0), ins[0].dim(1), ins[2].dim(1))
    return [embedded, embedded[:1], embedded]


@shape_function("GatherBlockQuantized", [2])
def _gather_quantized(node: Node, ins: Inputs) -> Shape:
    dims = shape(ins[0])
    if ins[0].dtype == "uint8":  # several elements are packed in each byte
        packed = axis_in(integer(node, "quantize_axis", 1), len(dims))
        dims = replaced(dims, packed, d.mul(dims[packed], 8 // integer(node, "bits", 4)))
    return replaced(dims, axis_in(integer(node, "gather_axis", 0), len(dims)), *shape(ins[1]))


@shape_function("MatMulBnb4 MatMulNBits")
def _packed_matmul(node: Node, ins: Inputs) -> Shape:
    return (*shape(ins[0])[:-1], integer(node, "N" if integer(node, "transB", 1) else "K"))


@shape_function("DynamicQuantizeMatMul GemmFastGelu")
@shape_function("MatMulIntegerToFloat", [2])
def _matmul(node: Node, ins: Inputs) -> Shapes:
    return like("MatMul", node, ins[:2])


@shape_function("FusedMatMul TransposeMatMul")
def _transposed_matmul(node: Node, ins: Inputs) -> Shapes:
    operands = []
    for info, side in zip(ins, "AB", strict=False):
        dims = shape(info)
        if integer(node, f"transBatch{side}", 0):
            dims = (*dims[1:-1], *dims[:1], *dims[1:][-1:])
        if integer(node, f"trans{side}", 0):
            dims = (*dims[:-2], *dims[-2:][::-1])
        operands.append(Info(shape=dims))
    return like("MatMul", node, operands)


def _quantized_gemm_type(node: Node, ins: Inputs) -> Types:
    return ["float32" if ins[8] is ABSENT else 8]


@shape_function("FusedGemm")
@shape_function("QGemm", _quantized_gemm_type)
def _gemm(node: Node, ins: Inputs) -> Shapes:
    return like("Gemm", node, [ins[0], ins[3 if node.op_type == "QGemm" else 1]])


@shape_function("CDist")
def _distances(node: Node, ins: Inputs) -> Shape:
    return ins[0].dim(0), ins[1].dim(0)


_WINDOWED = {
    "FusedConv": "Conv",
    "NhwcConv": "Conv",
    "NhwcFusedConv": "Conv",
    "NhwcMaxPool": "MaxPool",
    "QLinearAveragePool": "AveragePool",
    "QLinearConv": "QLinearConv",
    "QLinearGlobalAveragePool": "GlobalAveragePool",
}


@shape_function("FusedConv NhwcConv NhwcFusedConv NhwcMaxPool QLinearAveragePool QLinearGlobalAveragePool")
@shape_function(_microsoft("QLinearConv"), [7])
def _windowed(node: Node, ins: Inputs) -> Shapes:
    op = _WINDOWED[node.op_type]
    if not node.op_type.startswith("Nhwc") and not integer(node, "channels_last", 0):
        return like(op, node, ins)
    moved = [_channels_first(info) for info in ins[: 2 if node.op_type == "NhwcConv" else 1]]
    dims = like(op, node, moved + ins[len(moved) :])
    return (dims[0], *dims[2:], dims[1]) if isinstance(dims, tuple) else None


def _channels_first(info: Info) -> Info:
    dims = shape(info, 3)
    return Info(shape=(dims[0], dims[-1], *dims[1:-1]))


@shape_function("QLinearAdd QLinearMul")
def _quantized_pair(node: Node, ins: Inputs) -> Shape:
    return broadcast(shape(ins[0]), shape(ins[3]))


@shape_function("QLinearWhere", [1])
def _quantized_where(node: Node, ins: Inputs) -> Shapes:
    return like("Where", node, [ins[0], ins[1], ins[4]])


@shape_function("QLinearConcat", [1])
def _quantized_concat(node: Node, ins: Inputs) -> Shapes:
    return like("Concat", node, ins[2::3])


@shape_function("DynamicQuantizeLSTM")
def _quantized_lstm(node: Node, ins: Inputs) -> Shapes:
    return like("LSTM", node, ins[:1], hidden_size=integer(node, "hidden_size"))


@shape_function(_microsoft("CropAndResize"))
def _crops(node: Node, ins: Inputs) -> Shape:
    return (ins[1].dim(0), ins[0].dim(1), *map(d.as_size, items(ins[3])))


@shape_function(_microsoft("Unique"), [0, "int64"])
def _unique(node: Node, ins: Inputs) -> Shapes:
    count = d.symbol((id(node), "count"), "data")
    return [(count,), ins[0].shape, (count,)]


def _total_length(past: Info, axis: int, new: Dim, shares_buffer: bool = False) -> Dim:
    return new if past is ABSENT else past.dim(axis) if shares_buffer else d.add(past.dim(axis), new)


@shape_function(_microsoft("Attention"))
@shape_function("QAttention", [2])
def _projecting_attention(node: Node, ins: Inputs) -> Shapes:
    (batch, length, _), heads = shape(ins[0]), integer(node, "num_heads")
    hidden: Dim = d.floordiv(ins[1].dim(1), 3)
    if "qkv_hidden_sizes" in node.attrs:
        _, _, hidden = integers(node, "qkv_hidden_sizes")
    past = ins[8 if node.op_type == "QAttention" else 4]
    total = _total_length(past, 3, length, bool(integer(node, "past_present_share_buffer", 0)))
    return [(batch, length, hidden), (2, batch, heads, total, d.floordiv(hidden, heads))]


@shape_function("MultiHeadAttention")
def _multi_head_attention(node: Node, ins: Inputs) -> Shapes:
    """Q, K and V may be packed in the first input or K and V in the second, and K and V may be split into heads."""
    query, key, value = ins[:3]
    if query.rank is None or (value is not ABSENT and value.rank is None):
        raise NotKnownError
    heads, batch, length = integer(node, "num_heads"), query.dim(0), query.dim(1)
    head = query.dim(4) if query.rank == 5 else d.floordiv(query.dim(2), heads)
    value_head = head if value is ABSENT else value.dim(3) if value.rank == 4 else d.floordiv(value.dim(2), heads)
    hidden = value.dim(2) if value.rank == 3 else d.mul(heads, value_head)
    new = length if key is ABSENT else key.dim(2 if key.rank == 4 else 1)
    total = _total_length(ins[6], 2, new, shares_buffer=ins[8] is not ABSENT)
    cache = (batch, heads, total)
    return [(batch, length, hidden), (*cache, head), (*cache, value_head), (batch, heads, length, total)]


@shape_function("GroupQueryAttention", lambda node, ins: [0, *[0 if ins[3] is ABSENT else 3] * 2, 0])
def _group_query_attention(node: Node, ins: Inputs) -> Shapes:
    batch, length, hidden = shape(ins[0])
    heads, kv_heads = integer(node, "num_heads"), integer(node, "kv_num_heads")
    packed = ins[1] is ABSENT
    head = d.floordiv(hidden, heads + 2 * kv_heads if packed else heads)
    total = length if ins[3] is ABSENT else d.symbol((id(node), "total"), "data")  # the cache may be updated in place
    cache = (batch, kv_heads, total, head if ins[3] is ABSENT else ins[3].dim(3))
    return [(batch, length, d.mul(head, heads) if packed else hidden), cache, cache, (batch, heads, length, total)]


@shape_function(_microsoft("CausalConvWithState"))
def _causal_conv(node: Node, ins: Inputs) -> Shapes:
    return [ins[0].shape, ins[3].shape]


@shape_function(_microsoft("LinearAttention"), lambda node, ins: [0, 0 if ins[3] is ABSENT else 3])
def _linear_attention(node: Node, ins: Inputs) -> Shapes:
    batch, length, hidden = shape(ins[0])
    heads, kv_heads = integer(node, "q_num_heads"), integer(node, "kv_num_heads")
    value_head = d.floordiv(ins[2].dim(2), kv_heads)
    state = ins[3].shape or (batch, kv_heads, d.floordiv(hidden, heads), value_head)
    return [(batch, length, d.mul(value_head, max(heads, kv_heads))), state]
