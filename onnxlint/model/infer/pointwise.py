"""Shapes of elementwise operators, reductions and matrix products."""

from __future__ import annotations

from functools import reduce

from onnxlint.model.dims import Dim, Shape, as_size, symbol
from onnxlint.model.elements import Node
from onnxlint.model.infer.common import (
    ConflictError,
    Inputs,
    axis_in,
    broadcast,
    first,
    items,
    listed,
    numbers,
    present,
    replaced,
    required,
    same,
    shape,
    shapes_of,
)


@shapes_of(
    "Abs Acos Acosh Asin Asinh Atan Atanh Bernoulli BitCast BitwiseNot Cast CastLike Ceil Celu Clip Cos Cosh "
    "CumProd CumSum DequantizeLinear Dropout Elu Erf Exp Expm1 EyeLike Floor Gelu GroupNormalization "
    "HardSigmoid HardSwish Hardmax Identity InstanceNormalization IsInf IsNaN LRN LeakyRelu Log Log1p "
    "LogSoftmax LpNormalization MeanVarianceNormalization Mish Neg Not PRelu QuantizeLinear RMSNormalization "
    "RandomNormalLike RandomUniformLike Reciprocal Relu ReverseSequence RotaryEmbedding Round Scatter "
    "ScatterElements ScatterND Selu Shrink Sigmoid Sign Sin Sinh Softmax Softplus Softsign Sqrt Swish Tan "
    "Tanh TensorScatter ThresholdedRelu Trilu Optional OptionalGetElement"
)
def _unchanged(node: Node, ins: Inputs) -> Shape | None:
    return ins[0].shape


@shapes_of(
    "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual Max "
    "Mean Min Mod Mul Or Pow Sub Sum Where Xor"
)
def _broadcast(node: Node, ins: Inputs) -> Shape:
    if node.opset < 7:  # only the second operand was broadcast, along an `axis`
        return shape(ins[0])
    return reduce(broadcast, map(shape, present(ins)), shape(ins[0]))


@shapes_of("DynamicQuantizeLinear")
def _dynamic_quantize(node: Node, ins: Inputs) -> list[Shape | None]:
    return [ins[0].shape, (), ()]


def _reduced(dims: Shape, axes: set[int], keep: int) -> Shape:
    return tuple(1 if axis in axes else dim for axis, dim in enumerate(dims) if keep or axis not in axes)


@shapes_of(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare"
)
def _reduce(node: Node, ins: Inputs) -> Shape:
    dims = shape(ins[0])
    axes = {axis_in(axis, len(dims)) for axis in numbers(listed(node, "axes", ins[1]) or ())}
    if not axes and not node.attrs.get("noop_with_empty_axes"):
        axes = set(range(len(dims)))
    return _reduced(dims, axes, node.attrs.get("keepdims", 1))


@shapes_of("ArgMax ArgMin")
def _arg_reduce(node: Node, ins: Inputs) -> Shape:
    dims = shape(ins[0])
    return _reduced(dims, {axis_in(node.attrs.get("axis", 0), len(dims))}, node.attrs.get("keepdims", 1))


@shapes_of("TopK")
def _top_k(node: Node, ins: Inputs) -> Shape:
    dims = shape(ins[0])
    k = node.attrs["k"] if "k" in node.attrs else first(items(ins[1]))
    return replaced(dims, axis_in(node.attrs.get("axis", -1), len(dims)), as_size(k))


@shapes_of("MatMul MatMulInteger QLinearMatMul")
def _matmul(node: Node, ins: Inputs) -> Shape:
    a, b = shape(ins[0]), shape(ins[3 if node.op == "QLinearMatMul" else 1])
    if not a or not b:
        raise ConflictError("an operand is a scalar")
    same(a[-1], b[-2] if len(b) > 1 else b[0], "the inner dimensions")
    return (*broadcast(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


@shapes_of("Gemm")
def _gemm(node: Node, ins: Inputs) -> Shape:
    if any(operand.rank not in (2, None) for operand in ins[:2]):
        raise ConflictError(f"its operands have rank {ins[0].rank} and {ins[1].rank}, not 2")
    row, column = (1 if node.attrs.get("transA") else 0), (0 if node.attrs.get("transB") else 1)
    same(ins[0].dim(1 - row), ins[1].dim(1 - column), "the inner dimensions")
    return ins[0].dim(row), ins[1].dim(column)


@shapes_of("Einsum")
def _einsum(node: Node, ins: Inputs) -> Shape:
    equation = required(node, "equation").replace(" ", "").replace("...", ".")
    terms, arrow, result = equation.partition("->")
    sizes: dict[str, Shape] = {}
    for term, operand in zip(terms.split(","), present(ins), strict=True):
        dims = shape(operand)
        for label in term:
            width = len(shape(operand)) - len(term) + 1 if label == "." else 1
            sizes[label] = broadcast(sizes.get(label, ()), dims[:width])
            dims = dims[width:]
    if not arrow:
        result = "." + "".join(sorted(label for label in sizes if label != "." and terms.count(label) == 1))
    return tuple(dim for label in result for dim in sizes.get(label, ()))


@shapes_of("Det")
def _determinant(node: Node, ins: Inputs) -> Shape:
    return shape(ins[0])[:-2]


def _count(node: Node) -> Dim:
    return symbol((id(node), "count"), "data")


@shapes_of("NonZero")
def _non_zero(node: Node, ins: Inputs) -> Shape:
    known = ins[0].array
    return len(shape(ins[0])), _count(node) if known is None else int((known != 0).sum())


@shapes_of("NonMaxSuppression")
def _nms(node: Node, ins: Inputs) -> Shape:
    return _count(node), 3


@shapes_of("Compress Unique")
def _selection(node: Node, ins: Inputs) -> list[Shape | None]:
    count, axis = _count(node), node.attrs.get("axis")
    if axis is None:
        return [(count,), (count,), (ins[0].volume,), (count,)]
    dims = shape(ins[0])
    return [replaced(dims, axis_in(axis, len(dims)), count), (count,), (ins[0].dim(axis),), (count,)]
