"""Shapes of operators that make, move or select elements."""

from __future__ import annotations

import math

from onnxlint.model import dims as d
from onnxlint.model.dims import Dim, Shape, Unknown
from onnxlint.model.elements import Node
from onnxlint.model.infer.common import (
    ABSENT,
    ConflictError,
    Inputs,
    NotKnownError,
    axis_in,
    broadcast,
    first,
    items,
    listed,
    numbers,
    present,
    reals,
    replaced,
    required,
    same,
    shape,
    shapes_of,
    unknowns,
)

_TO_THE_END = 2**31 - 1


def selected_dims(node: Node, dims: Shape) -> Shape:
    """The dimensions that a Shape node returns."""
    return dims[node.attrs.get("start", 0) : node.attrs.get("end")]


@shapes_of("Shape")
def _shape(node: Node, ins: Inputs) -> Shape:
    return unknowns(ins[0], 1, "rank") if ins[0].shape is None else (len(selected_dims(node, ins[0].shape)),)


@shapes_of("Size SequenceLength OptionalHasElement")
def _scalar(node: Node, ins: Inputs) -> Shape:
    return ()


@shapes_of("ConcatFromSequence SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SplitToSequence")
def _sequence(node: Node, ins: Inputs) -> None:
    """A sequence counts as a tensor of its elements' type and of unknown rank."""


@shapes_of("ConstantOfShape BlackmanWindow HammingWindow HannWindow")
def _from_contents(node: Node, ins: Inputs) -> Shape:
    return tuple(map(d.as_size, items(ins[0])))


@shapes_of("RandomNormal RandomUniform")
def _from_attribute(node: Node, ins: Inputs) -> Shape:
    return tuple(required(node, "shape"))


@shapes_of("Range")
def _range(node: Node, ins: Inputs) -> Shape:
    start, limit, delta = (first(reals(info)) for info in ins[:3])
    if start == 0 and delta == 1 and isinstance(limit, Unknown) and limit.nonnegative:
        return (limit,)
    if isinstance(start, Unknown) or isinstance(limit, Unknown) or isinstance(delta, Unknown):
        return (d.derive("range", start, limit, delta),)
    span = limit - start
    return (max(0, -(-span // delta) if isinstance(span, int) else math.ceil(span / delta)),)


@shapes_of("Reshape")
def _reshape(node: Node, ins: Inputs) -> Shape:
    target = list(listed(node, "shape", ins[1]) or ())
    if not node.attrs.get("allowzero"):
        target = [ins[0].dim(axis) if dim == 0 else dim for axis, dim in enumerate(target)]
    total = ins[0].volume
    if target.count(-1) > 1:
        raise ConflictError(f"the new shape {d.format_shape(target)} has more than one -1")
    if -1 in target:
        rest = d.volume(d.as_size(dim) for dim in target if dim != -1)
        target[target.index(-1)] = unknowns(ins[0], 1, id(node))[0] if rest == 0 else d.floordiv(total, rest)
    result = tuple(map(d.as_size, target))
    if isinstance(total, int) and d.static(result) is not None and d.volume(result) != total:
        asked = d.format_shape(listed(node, "shape", ins[1]))
        raise ConflictError(f"{d.format_shape(ins[0].shape)} can't be reshaped to {asked}")
    return result


@shapes_of("Flatten")
def _flatten(node: Node, ins: Inputs) -> Shape:
    dims, axis = shape(ins[0]), node.attrs.get("axis", 1)
    return d.volume(dims[:axis]), d.volume(dims[axis:])


@shapes_of("Squeeze")
def _squeeze(node: Node, ins: Inputs) -> Shape:
    dims, axes = shape(ins[0]), listed(node, "axes", ins[1])
    if axes is None:
        return tuple(dim for dim in numbers(dims) if dim != 1)
    if not axes and 1 in dims:
        raise NotKnownError  # runtimes disagree on whether an empty list means "none" or "all"
    dropped = {axis_in(axis, len(dims)) for axis in numbers(axes)}
    for axis in dropped:
        if isinstance(dims[axis], int) and dims[axis] != 1:
            raise ConflictError(f"axis {axis} of {d.format_shape(dims)} is not 1")
    return tuple(dim for axis, dim in enumerate(dims) if axis not in dropped)


@shapes_of("Unsqueeze")
def _unsqueeze(node: Node, ins: Inputs) -> Shape:
    dims, axes = list(shape(ins[0])), numbers(listed(node, "axes", ins[1]) or ())
    for axis in sorted(axis_in(axis, len(dims) + len(axes)) for axis in axes):
        dims.insert(axis, 1)
    return tuple(dims)


@shapes_of("Transpose")
def _transpose(node: Node, ins: Inputs) -> Shape:
    if "perm" not in node.attrs:
        return shape(ins[0])[::-1]
    order = node.attrs["perm"]
    if ins[0].rank not in (None, len(order)):
        raise ConflictError(f"perm has {len(order)} axes and the input has rank {ins[0].rank}")
    if len({axis_in(axis, len(order)) for axis in order}) < len(order):
        raise ConflictError(f"perm {order} names an axis twice")
    return tuple(ins[0].dim(axis) for axis in order)


@shapes_of("Concat")
def _concat(node: Node, ins: Inputs) -> Shape:
    parts = [shape(info) for info in present(ins)]
    result, *others = [dims for dims in parts if dims != (0,)] or parts  # torch.cat allows an empty vector
    axis = axis_in(node.attrs.get("axis", 1), len(result))
    for dims in others:
        if len(dims) != len(result):
            raise ConflictError(f"its inputs have rank {len(result)} and {len(dims)}")
        result = tuple(
            d.add(a, b) if i == axis else same(a, b, f"its inputs' sizes on axis {i}")
            for i, (a, b) in enumerate(zip(result, dims, strict=True))
        )
    return result


@shapes_of("Split")
def _split(node: Node, ins: Inputs) -> list[Shape | None]:
    dims, count = shape(ins[0]), len(node.outputs)
    axis = axis_in(node.attrs.get("axis", 0), len(dims))
    sizes = listed(node, "split", ins[1])
    if sizes:
        if d.static(sizes) is not None:
            same(sum(numbers(sizes)), dims[axis], "the sum of the parts and the axis")
    elif isinstance(length := dims[axis], int):
        part = -(-length // count)
        sizes = [max(0, min(part, length - part * i)) for i in range(count)]
    elif node.opset < 18 or d.mul(d.floordiv(length, count), count) == length:
        sizes = [d.floordiv(length, count)] * count
    else:  # the last part may be shorter
        longer = d.ceildiv(length, count)
        sizes = [longer] * (count - 1) + [d.sub(length, d.mul(longer, count - 1))]
    return [replaced(dims, axis, d.as_size(size)) for size in sizes]


def slice_bounds(node: Node, ins: Inputs) -> list[tuple[int, Dim, Dim, Dim]]:
    """Axis, start, end and step for each sliced axis."""
    starts, ends = listed(node, "starts", ins[1]) or [], listed(node, "ends", ins[2]) or []
    axes = numbers(listed(node, "axes", ins[3]) or range(len(starts)))
    steps = listed(node, "steps", ins[4]) or [1] * len(starts)
    return list(zip((axis_in(axis, len(shape(ins[0]))) for axis in axes), starts, ends, steps, strict=True))


def slice_indices(length: int, start: int, end: int, step: int) -> range:
    if step < 0:
        start = max(start, -length)  # ONNX clamps a start before the first element to it; Python doesn't
    return range(*slice(start, end, step).indices(length))


def _sliced(length: Dim, start: Dim, end: Dim, step: Dim) -> Dim:
    known = d.static((length, start, end, step))
    if known is not None:
        indices = slice_indices(*known)
        return max(0, -((indices.start - indices.stop) // indices.step))
    if start == 0 and step == 1 and (end == length or (isinstance(end, int) and end >= _TO_THE_END)):
        return length
    return d.derive("slice", length, start, end, step)


@shapes_of("Slice")
def _slice(node: Node, ins: Inputs) -> Shape:
    dims = list(shape(ins[0]))
    if ins[3] is not ABSENT and ins[3].array is None:
        return unknowns(ins[3], len(dims), id(node))
    for axis, start, end, step in slice_bounds(node, ins):
        dims[axis] = _sliced(dims[axis], start, end, step)
    return tuple(dims)


@shapes_of("Gather")
def _gather(node: Node, ins: Inputs) -> Shape:
    dims = shape(ins[0])
    return replaced(dims, axis_in(node.attrs.get("axis", 0), len(dims)), *shape(ins[1]))


@shapes_of("GatherElements")
def _gather_elements(node: Node, ins: Inputs) -> Shape:
    return shape(ins[1])


@shapes_of("GatherND")
def _gather_nd(node: Node, ins: Inputs) -> Shape:
    *leading, depth = shape(ins[1])
    return (*leading, *shape(ins[0])[node.attrs.get("batch_dims", 0) + numbers([depth])[0] :])


@shapes_of("Expand")
def _expand(node: Node, ins: Inputs) -> Shape:
    return broadcast(shape(ins[0]), tuple(map(d.as_size, items(ins[1]))))


@shapes_of("Tile")
def _tile(node: Node, ins: Inputs) -> Shape:
    return tuple(d.mul(dim, d.as_size(times)) for dim, times in zip(shape(ins[0]), items(ins[1]), strict=True))


@shapes_of("Pad")
def _pad(node: Node, ins: Inputs) -> Shape:
    dims = list(shape(ins[0]))
    try:
        pads = listed(node, "pads", ins[1]) or []
        axes = numbers(listed(node, "axes", ins[3]) or range(len(dims)))
    except NotKnownError:
        return unknowns(ins[1], len(dims), id(node))
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        if not -len(dims) <= axis < len(dims):
            raise NotKnownError
        dims[axis] = d.as_size(d.add(dims[axis], d.add(before, after)))
    return tuple(dims)


@shapes_of("OneHot")
def _one_hot(node: Node, ins: Inputs) -> Shape:
    dims, depth = shape(ins[0]), first(reals(ins[1]))
    axis = axis_in(node.attrs.get("axis", -1), len(dims) + 1)
    return (*dims[:axis], d.as_size(depth) if isinstance(depth, Unknown) else int(depth), *dims[axis:])


@shapes_of("DepthToSpace SpaceToDepth")
def _blocks(node: Node, ins: Inputs) -> Shape:
    (batch, channels, height, width), block = shape(ins[0]), required(node, "blocksize")
    spatial, depth = (d.mul, d.floordiv) if node.op == "DepthToSpace" else (d.floordiv, d.mul)
    return batch, depth(channels, block * block), spatial(height, block), spatial(width, block)
