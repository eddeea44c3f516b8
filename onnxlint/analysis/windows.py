"""The sliding window of a convolution or a pool."""

from onnxlint.model.dims import Shape
from onnxlint.model.elements import Node
from onnxlint.model.infer.evaluation import Evaluation


def kernel(node: Node) -> Shape:
    """Empty if it isn't known."""
    weights = node.input(1)
    return tuple(node.attrs.get("kernel_shape") or ((weights and weights.shape) or ())[2:])


def per_axis(node: Node, attribute: str) -> list[int]:
    """The strides or the dilations."""
    return list(node.attrs.get(attribute) or [1] * len(kernel(node)))


def padding(node: Node) -> list[tuple[int, int]]:
    """The explicit padding before and after each spatial axis."""
    pads = node.attrs.get("pads") if node.attrs.get("auto_pad", "NOTSET") in ("NOTSET", "") else None
    pads = pads or [0] * 2 * len(kernel(node))
    return list(zip(pads, pads[len(pads) // 2 :], strict=False))


def pads_to_same(node: Node) -> bool:
    return str(node.attrs.get("auto_pad", "")).startswith("SAME")


def overhang(pool: Node, at: Evaluation) -> str | None:
    """Says where a pool's window is so much larger than its input that the output's length would be negative."""
    if pads_to_same(pool):
        return None
    windows = zip(kernel(pool), per_axis(pool, "strides"), padding(pool), strict=False)
    for axis, (size, stride, pads) in enumerate(windows, 2):
        length = at[pool.data].dim(axis)
        if isinstance(length, int) and isinstance(size, int):
            rounding = stride - 1 if pool.attrs.get("ceil_mode") else 0
            if length + sum(pads) + rounding + stride < size:
                return f"its window spans {size} on axis {axis}, and the padded input {length + sum(pads)}."
    return None


def groups(node: Node) -> int:
    return max(1, int(node.attrs.get("group", 1)))


def channels_per_group(node: Node) -> tuple[int, int] | None:
    """The input and output channels in each group of a Conv or ConvTranspose, if they are known."""
    weight = node.input(1)
    if weight is None:
        return None
    outer, inner = weight.info.dim(0), weight.info.dim(1)
    if not isinstance(outer, int) or not isinstance(inner, int):
        return None
    return (inner, outer // groups(node)) if node.op == "Conv" else (outer // groups(node), inner)
