"""Normalizations. The variance is taken of the centred values: E[x²] - E[x]² goes negative on a near-flat input."""

from __future__ import annotations

from collections.abc import Sequence

from onnxlint.check.edit import Edit, Ref
from onnxlint.model.dtypes import dtype_name
from onnxlint.model.elements import Node


def layer_norm(edit: Edit, node: Node) -> None:
    normal, mean, deviation = _standardized(edit, node, node.data, _trailing_axes(node))
    _scaled(edit, node, normal, node.operands[1:])
    if (output := node.output(1)) is not None:
        edit.cast(mean, _stash_type(node), into=output)
    if (output := node.output(2)) is not None:
        edit.cast(edit.add("Reciprocal", deviation), _stash_type(node), into=output)


def rms_norm(edit: Edit, node: Node) -> None:
    wide = _converted(edit, node.data, node.data.dtype, _working_type(node))
    normal = edit.add("Div", wide, _root_mean_square(edit, node, wide, _trailing_axes(node)))
    _scaled(edit, node, normal, node.operands[1:])


def group_norm(edit: Edit, node: Node) -> None:
    """Before opset 21 the scale and bias have an element for each group, and from then on for each channel."""
    groups, rank = node.attrs["num_groups"], node.data.rank or 0
    channels, *image = (edit.length(node.data, axis) for axis in range(1, rank))
    members = edit.compute("Div", channels, groups)
    grouped = edit.reshape(node.data, [0, groups, members, *image])
    normal, _, _ = _standardized(edit, node, grouped, range(2, rank + 1))
    factors: list[Ref] = list(node.operands[1:])
    if node.opset < 21:
        each = edit.vector([groups, members])
        factors = [edit.add("Expand", edit.reshape(factor, [groups, 1]), each) for factor in factors]
    factors = [edit.reshape(factor, [-1, *[1] * len(image)]) for factor in factors]
    _scaled(edit, node, edit.reshape(normal, [0, channels, *image]), factors)


def _trailing_axes(node: Node) -> range:
    rank = node.data.rank or 1
    return range(node.attrs.get("axis", -1) % rank, rank)


def _stash_type(node: Node) -> str:
    return dtype_name(node.attrs.get("stash_type", 1)) or "float32"


def _working_type(node: Node) -> str:
    return "float64" if node.data.dtype == "float64" else _stash_type(node)


def _converted(edit: Edit, value: Ref, source: str | None, dtype: str | None) -> Ref:
    return value if source == dtype else edit.cast(value, str(dtype))


def _root_mean_square(edit: Edit, node: Node, value: Ref, axes: Sequence[int]) -> Ref:
    epsilon = edit.constant(node.attrs.get("epsilon", 1e-5), _working_type(node))
    return edit.add("Sqrt", edit.add("Add", edit.along("ReduceMean", edit.add("Mul", value, value), axes), epsilon))


def _standardized(edit: Edit, node: Node, value: Ref, axes: Sequence[int]) -> tuple[Ref, Ref, Ref]:
    """The normalized values, their mean and their deviation, all in the working type."""
    wide = _converted(edit, value, node.data.dtype, _working_type(node))
    mean = edit.along("ReduceMean", wide, axes)
    centred = edit.add("Sub", wide, mean)
    deviation = _root_mean_square(edit, node, centred, axes)
    return edit.add("Div", centred, deviation), mean, deviation


def _scaled(edit: Edit, node: Node, normal: Ref, factors: Sequence[Ref]) -> None:
    """Make the node's result: `normal` in the scale's type, times the scale, plus the bias if there is one."""
    scale, *bias = factors
    narrow = _converted(edit, normal, _working_type(node), node.operands[1].dtype)
    product = edit.add("Mul", narrow, scale, into=None if bias else node.result)
    if bias:
        edit.add("Add", product, *bias, into=node.result)
