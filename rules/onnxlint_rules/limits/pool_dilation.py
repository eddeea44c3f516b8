from collections.abc import Iterator

from onnxlint.api import Context, Edit, Fix, Hit, Node, Ref, Rule, kinds, windows
from onnxlint_rules._evidence import IN_PARSER

MOST_TAPS = 16


class PoolDilation(Rule):
    """A pool has a dilation other than 1.

    ## Why

    TensorRT's pooling layer has no dilation, so the parser refuses one, even on an axis whose window is 1.

    ## Fix

    Safe, for a MaxPool or AveragePool with no padding. Each axis becomes the Max or Mean of shifted slices.
    """

    id = "pool-dilation"
    ops = kinds.POOLS
    claims = IN_PARSER
    builder_messages = ("This version of TensorRT does not support dilations other than 1.",)
    help = "Pool with dilation=1, or take torch.maximum of shifted slices such as x[..., :-2] and x[..., 2:]."
    fixable = True

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        dilations = windows.per_axis(node, "dilations")
        if any(dilation != 1 for dilation in dilations):
            yield Hit(node, f"its dilations are {dilations}; a pool takes only 1.", fixes=_fixes(node))


def _fixes(node: Node) -> list[Fix]:
    padded = windows.pads_to_same(node) or node.attrs.get("ceil_mode") or any(map(any, windows.padding(node)))
    if (
        padded
        or node.op == "LpPool"
        or node.output(1)
        or max(node.attrs.get("kernel_shape", ()), default=0) > MOST_TAPS
    ):
        return []
    return [Fix("safe", "Combine shifted slices instead", lambda: _shifted_slices(node))]


def _shifted_slices(node: Node) -> Edit:
    edit = Edit(node)
    value: Ref = node.data
    axes = zip(
        node.attrs["kernel_shape"], windows.per_axis(node, "strides"), windows.per_axis(node, "dilations"), strict=False
    )
    for axis, (size, stride, dilation) in enumerate(axes, 2):
        taps = [
            edit.slice(value, axis, tap * dilation, (tap + 1 - size) * dilation or None, stride) for tap in range(size)
        ]
        value = edit.add("Max" if node.op == "MaxPool" else "Mean", *taps)
    edit.add("Identity", value, into=node.result)
    return edit
