from collections.abc import Iterator

from onnxlint.api import (
    Case,
    Context,
    Edit,
    Fix,
    Hit,
    Node,
    Rule,
    Unknown,
    error,
    format_shape,
    operators,
    parsing,
    rtx,
    warning,
)

REFUSED = (error("parse", "measured", rtx(last="1.6")), *operators.checked("Squeeze of a dynamic shape has no axes"))
AT_OPT = Case(
    "A dynamic axis is 1 at the opt shapes",
    *REFUSED,
    error("build", "measured", rtx("1.7"), caveat="A dynamic axis is 1 at the opt shapes, which is refused."),
)
AT_MIN = Case(
    "A dynamic axis is 1 at the min shapes",
    *REFUSED,
    warning("run", "measured", rtx("1.7"), caveat="The engine refuses an input for which a dynamic axis is 1."),
)


class SqueezeWithoutAxes(Rule):
    """A Squeeze has no axes, and its input has a dynamic shape.

    ## Why

    The output's rank would depend on the input's size, and an engine's ranks are fixed. TensorRT-RTX 1.7
    parses it, keeps the dynamic axes, and then requires that none of them is 1.

    ## Fix

    The axes that are always 1 are written out. That is safe if the model declares the resulting rank or
    the profile keeps the dynamic axes above 1. Otherwise it is unsafe: a batch of 1 now keeps its axis.
    """

    id = "squeeze-without-axes"
    ops = ("Squeeze",)
    claims = REFUSED
    cases = (AT_OPT, AT_MIN)
    builder_messages = (
        "Cannot infer squeeze dimensions from a dynamic shape! Please re-export your model with the Squeeze "
        "axes input set.",
        "ISqueezeLayer without an axes input requires dimension 0 to not be 1 at runtime",
    )
    help = "Name the axis: x.squeeze(1), or x[:, 0], in place of x.squeeze()."
    fixable = True

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        shape = node.data.shape or ()
        dynamic = [axis for axis, dim in enumerate(shape) if isinstance(dim, Unknown)]
        sure = dynamic and all(parsing.is_dynamic(shape[axis]) for axis in dynamic)
        if node.input(1) or "axes" in node.attrs or not sure:
            return
        smallest, usual = ([ctx.graph.at(point)[node.data].dim(axis) for axis in dynamic] for point in ("min", "opt"))
        axes = [axis for axis in range(len(shape)) if ctx.graph.at("max")[node.data].dim(axis) == 1]
        never_one = all(isinstance(size, int) and size > 1 for size in smallest)
        safe = never_one and not ctx.graph.profile.is_single  # one shape is no promise that there will be no other
        fix = Fix("safe" if safe else "unsafe", f"Squeeze the axes {axes}", lambda: _with_axes(node, axes))
        claims = AT_OPT if 1 in usual else AT_MIN if 1 in smallest else None
        yield Hit(node, f"it has no axes, and its input's shape {format_shape(shape)} is dynamic.", claims, fixes=[fix])


def _with_axes(node: Node, axes: list[int]) -> Edit:
    edit = Edit(node)
    if axes:
        edit.along("Squeeze", node.data, axes, into=node.result)
    else:
        edit.add("Identity", node.data, into=node.result)
    return edit
