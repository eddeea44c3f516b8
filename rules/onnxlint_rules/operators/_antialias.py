"""A Resize with `antialias`, which no release applies, as products with the filter's weights."""

import numpy as np

from onnxlint.api import FLOATS, Array, Edit, Fix, Node, Ref

#: Of one axis's matrix.
MOST_WEIGHTS = 2**24


def as_products(node: Node) -> list[Fix]:
    """A safe fix, if each axis that changes has a fixed length and the pixels' centres are kept."""
    before, after = node.data.shape or (), node.result.shape or ()
    centred = node.attrs.get("coordinate_transformation_mode", "half_pixel") in ("half_pixel", "pytorch_half_pixel")
    stretches = node.attrs.get("keep_aspect_ratio_policy", "stretch") == "stretch"
    if not (centred and stretches and len(before) == len(after) > 1 and node.data.dtype in FLOATS):
        return []
    lengths = {}
    for axis, (old, new) in enumerate(zip(before, after, strict=True)):
        if isinstance(old, int) and isinstance(new, int) and 0 < old * new <= MOST_WEIGHTS and old != new:
            lengths[axis] = old, new
        elif old != new:
            return []
    return [Fix("safe", "Multiply by the filter's weights", lambda: _products(node, lengths))] if lengths else []


def _products(node: Node, lengths: dict[int, tuple[int, int]]) -> Edit:
    edit, rank = Edit(node), node.data.rank or 0
    scales = None if node.input(3) else node.input(2)
    axes = [axis % rank for axis in node.attrs.get("axes") or range(rank)]
    factors = dict(zip(axes, edit.weights(scales).tolist(), strict=True)) if scales else {}
    value: Ref = node.data
    for axis, (old, new) in lengths.items():
        weights = edit.constant(_weights(node, old, new, factors.get(axis, new / old)), node.data.dtype or "float32")
        if axis == rank - 1:
            value = edit.add("MatMul", value, weights)
        else:
            swap = [{axis: rank - 1, rank - 1: axis}.get(other, other) for other in range(rank)]
            value = edit.add(
                "Transpose", edit.add("MatMul", edit.add("Transpose", value, perm=swap), weights), perm=swap
            )
    edit.add("Identity", value, into=node.result)
    return edit


def _weights(node: Node, old: int, new: int, scale: float) -> Array:
    """An `old` by `new` matrix. The filter is stretched by as much as the axis shrinks."""
    cubic = node.attrs["mode"] == "cubic"
    stretch = max(1 / scale, 1)
    margin = 0 if node.attrs.get("exclude_outside") else int(2 * stretch) + 1
    taps = np.arange(-margin, old + margin)
    distance = np.abs(taps[:, None] + 0.5 - (np.arange(new) + 0.5) / scale) / stretch
    if cubic:
        a = node.attrs.get("cubic_coeff_a", -0.75)
        near, far = np.polyval([a + 2, -a - 3, 0, 1], distance), a * np.polyval([1, -5, 8, -4], distance)
        shares = np.select([distance <= 1, distance < 2], [near, far])
    else:
        shares = np.maximum(1 - distance, 0)
    matrix = np.zeros((old, new))
    np.add.at(matrix, taps.clip(0, old - 1), shares / shares.sum(axis=0))  # a tap beyond the edge reads the edge
    return matrix
