import math
from collections.abc import Iterator

import numpy as np

from onnxlint.api import (
    FLOATS,
    Array,
    Context,
    Edit,
    Fix,
    Hit,
    Node,
    Rule,
    Size,
    Target,
    Value,
    kinds,
    note,
    trt,
    warning,
    windows,
)

ISSUE = "https://github.com/NVIDIA/TensorRT/issues/4715"
UNCONFIRMED = "The reported model also has an oversized pool batch, so the cause is unconfirmed."
CLAIMS = (
    warning("build", "reported", trt("10.15", sm=120), source=ISSUE, caveat=UNCONFIRMED),
    note("build", "reported", trt("10.0"), source=ISSUE, caveat="Reported only for 10.15 on sm_120."),
)


class ConvTranspose3dCast(Rule):
    """A 3D ConvTranspose is compiled together with Casts between float types.

    ## Why

    TensorRT 10.15 on sm_120 found no tactic for a region that held 3D ConvTranspose layers and the Casts
    that autocast leaves around them. That model also has an AveragePool batch above 65,535, which fails in
    the same way, so look at `pool-batch-limit` first. Which nodes share a region is an estimate.

    ## Fix

    Safe. An ordinary Conv computes each phase of the output, and a Transpose interleaves them. Whether that
    cures the failure is unconfirmed.
    """

    id = "conv-transpose-3d-cast"
    ops = ("ConvTranspose",)
    claims = CLAIMS
    builder_messages = (
        "Could not find any implementation for node {ForeignNode[stem_2x_cast + /Cast_202 + ... + disp_castOut]}",
    )
    help = "Export the model in one precision, without autocast, or upsample with F.interpolate and nn.Conv3d."
    fixable = True

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        if node.data.rank != 5:
            return
        targets = [target for claim in CLAIMS for target in ctx.targets if claim.covers(target)]
        region = _region(node, ctx, targets[0])
        casts = [other for other in region if _changes_precision(other)]
        if casts:
            cast = min(casts, key=lambda other: abs(other.index - node.index))
            message = (
                f"this 3D ConvTranspose is likely fused with '{cast.label}', "
                f"a Cast from {cast.data.dtype} to {cast.result.dtype}."
            )
            yield Hit(node, message, related=region, fixes=_fixes(node))


def _region(node: Node, ctx: Context, target: Target) -> tuple[Node, ...]:
    fusion = ctx.fusion(target)
    group = fusion.region_of(node) or fusion.group_of(node)
    return group.nodes if group else ()


def _changes_precision(node: Node) -> bool:
    types = {node.data.dtype, node.result.dtype}
    return node.op in kinds.CASTS and not node.data.is_constant and len(types) == 2 and types <= FLOATS


def _fixes(node: Node) -> list[Fix]:
    if "output_shape" in node.attrs or windows.pads_to_same(node):
        return []
    if len(node.operands) < 2 or not all(_stored(node)):
        return []
    caveat = "That this cures the build failure is unconfirmed."
    return [Fix("safe", "Replace it with an equivalent Conv", lambda: _as_conv(node), caveat)]


def _stored(node: Node) -> list[Value | None]:
    """The weights and bias as stored, looking through the Casts that autocast puts on them."""
    sources = [cast.data if (cast := value.made_by(*kinds.CASTS)) else value for value in node.operands[1:]]
    return [value if value.tensor else None for value in sources]


def _phase_kernels(weights: Array, groups: int, strides: list[int], taps: list[int]) -> Array:
    """From [in, out/groups, *kernel] to a Conv's [out * phases, in/groups, *taps]."""
    spans = [count * stride for count, stride in zip(taps, strides, strict=True)]
    weights = np.pad(weights, [(0, 0), (0, 0), *((0, n - k) for n, k in zip(spans, weights.shape[2:], strict=True))])
    split = [size for pair in zip(taps, strides, strict=True) for size in pair]
    weights = weights.reshape(groups, -1, weights.shape[1], *split).transpose(0, 2, 4, 6, 8, 1, 3, 5, 7)
    return weights[..., ::-1, ::-1, ::-1].reshape(-1, *weights.shape[5:])


def _as_conv(node: Node) -> Edit:
    edit, attrs, dtype = Edit(node), node.attrs, node.data.dtype or "float32"
    weights, *bias = (edit.weights(value) for value in _stored(node) if value)
    strides, dilations = attrs.get("strides", [1] * 3), attrs.get("dilations", [1] * 3)
    pads, groups = attrs.get("pads", [0] * 6), attrs.get("group", 1)
    reach = [(size - 1) * gap + 1 for size, gap in zip(weights.shape[2:], dilations, strict=True)]
    dense = np.zeros((*weights.shape[:2], *reach), weights.dtype)
    dense[..., :: dilations[0], :: dilations[1], :: dilations[2]] = weights
    needed = [size + extra for size, extra in zip(reach, attrs.get("output_padding", [0] * 3), strict=True)]
    taps = [-(-size // stride) for size, stride in zip(needed, strides, strict=True)]

    constants = [_phase_kernels(dense, groups, strides, taps), *(b.repeat(math.prod(strides)) for b in bias)]
    inputs = [edit.constant(array, dtype) for array in constants]
    value = edit.add("Conv", node.data, *inputs, group=groups, kernel_shape=taps, pads=[n - 1 for n in taps] * 2)
    lengths = [edit.compute("Add", edit.length(node.data, 2 + axis), taps[axis] - 1) for axis in range(3)]
    value = edit.reshape(value, [0, weights.shape[1] * groups, *strides, *lengths])
    value = edit.add("Transpose", value, perm=[0, 1, 5, 2, 6, 3, 7, 4])
    full: list[Size] = [edit.compute("Mul", length, stride) for length, stride in zip(lengths, strides, strict=True)]
    value = edit.reshape(value, [0, 0, *full])
    for axis in range(3):
        surplus = taps[axis] * strides[axis] - needed[axis] + pads[3 + axis]
        if pads[axis] or surplus:
            value = edit.slice(value, 2 + axis, pads[axis], -surplus or None)
    edit.add("Identity", value, into=node.result)
    return edit
