from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from onnxlint.api import (
    Case,
    Context,
    Edit,
    Fix,
    Hit,
    Node,
    NotFixableError,
    Ref,
    Rule,
    Value,
    static,
    trt,
    walks,
    warning,
)

ISSUE = "https://github.com/NVIDIA/TensorRT/issues/2564"
UNDER_FLAG = Case(
    "An FP32 graph, with `--precision fp16`", warning("result", "reported", trt(last="10.16"), source=ISSUE)
)
#: From the square to the normalized value, as (operators, whether the step may be missing).
STEPS = ((("ReduceMean", "ReduceSum"), False), (("Add",), True), (("Sqrt",), False), (("Div", "Reciprocal"), False))


class Fp16DecomposedNorm(Rule):
    """A LayerNorm or RMSNorm is spelled out in FP16, so its squares can overflow.

    ## Why

    Before opset 17, and in hand-written modules, a normalization is Pow, ReduceMean, Sqrt and Div. In FP16
    the square of anything above 256 is infinite, and transformers have such activations. The engine builds,
    and returns zeros, NaNs or poor results. With `--precision fp16` the same happens to an FP32 graph.

    ## Fix

    Safe. A LayerNorm becomes the fused operator at opset 17 and later. Otherwise the pattern runs in FP32.
    """

    id = "fp16-decomposed-norm"
    ops = ("Mul", "Pow")
    claims = (warning("result", "reported", source=ISSUE),)
    cases = (UNDER_FLAG,)
    builder_messages = (
        "Detected layernorm nodes in FP16.",
        "Running layernorm after self-attention in FP16 may cause overflow.",
    )
    help = "Use nn.LayerNorm and export at opset 17 or later, or normalize x.float() and cast the result back."
    fixable = True

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        half = node.data.dtype == "float16"
        if not half and not (node.data.dtype == "float32" and "fp16" in ctx.precision):
            return
        pattern = _pattern(node)
        if pattern:
            centring = _centring(pattern)
            fixes = []
            if centring and node.opset >= 17 and _trailing_shape(pattern[1]):
                fixes.append(Fix("safe", "Use LayerNormalization", lambda: _fused(centring, pattern)))
            if half:
                fixes.append(Fix("safe", "Normalize in FP32", lambda: _in_float32(pattern)))
            if any(earlier.result not in later.inputs for earlier, later in pairwise(pattern)):
                fixes = []  # a no-op inside the pattern would stay in FP16
            where = "in FP16" if half else "in FP16 under --fp16"
            message = (
                f"this spelled-out {'LayerNorm' if centring else 'RMSNorm'} squares {where}: above 256 it overflows."
            )
            yield Hit(node, message, None if half else UNDER_FLAG, related=[*centring, *pattern], fixes=fixes)


def _pattern(square: Node) -> list[Node]:
    if len(square.operands) != 2:
        return []
    if not (square.operands[1].scalar() == 2 if square.op == "Pow" else _are_one(*square.operands)):
        return []
    pattern = [square]
    for ops, optional in STEPS:
        users = [user for user in walks.users(pattern[-1].result, ops) if user.scope is square.scope]
        if ops == ("Sqrt",) and (powers := _inverse_roots(pattern[-1].result)):
            return [*pattern, powers[0]]
        if not users and not optional:
            return []
        pattern += users[:1]
    return pattern


def _are_one(first: Value, second: Value) -> bool:
    return walks.origin(first) is walks.origin(second)


def _inverse_roots(variance: Value) -> list[Node]:
    """`variance ** -0.5`, which stands for both the Sqrt and the Div."""
    powers = [user for user in walks.users(variance, ["Pow"]) if user.scope is variance.scope]
    return [power for power in powers if power.operands[-1].scalar() == -0.5]


def _axes(mean: Node) -> list[int]:
    return sorted(axis % (mean.data.rank or 1) for axis in mean.ints("axes", 1) or ())


def _centring(pattern: list[Node]) -> list[Node]:
    """The ReduceMean and Sub that make the pattern a LayerNorm."""
    sub = pattern[0].data.made_by("Sub")
    mean = sub.operands[-1].made_by("ReduceMean") if sub else None
    return [mean, sub] if sub and mean and mean.data is sub.data and _axes(mean) == _axes(pattern[1]) else []


def _trailing_shape(mean: Node) -> tuple[int, ...] | None:
    axes, shape = _axes(mean), mean.data.shape or ()
    trailing = mean.op == "ReduceMean" and axes and axes == list(range(len(shape)))[-len(axes) :]
    return static(shape[-len(axes) :]) if trailing and mean.attrs.get("keepdims", 1) else None


def _fused(centring: list[Node], pattern: list[Node]) -> Edit:
    divide, source = pattern[-1], centring[0].data
    addends = [value.scalar() for node in pattern if node.op == "Add" for value in node.operands if value.is_constant]
    numerator = divide.data.made_by("Sub")
    complete = divide.op == "Div" and numerator is not None and numerator.inputs == centring[1].inputs
    if not complete or None in addends or len(addends) != len(pattern) - 4:
        raise NotFixableError("the pattern is not quite a LayerNormalization")
    edit, shape = Edit(*centring, *pattern), _trailing_shape(pattern[1]) or ()
    ones = edit.constant(np.ones(shape), source.dtype or "float32")
    epsilon = float(addends[0] or 0) if addends else 0.0
    edit.add("LayerNormalization", source, ones, into=divide.result, axis=-len(shape), epsilon=epsilon)
    return edit


def _in_float32(pattern: list[Node]) -> Edit:
    edit = Edit(*pattern)
    wide: dict[Value, Ref] = {}
    for node in pattern:
        for value in node.operands:
            if value.dtype == "float16" and value not in wide:
                wide[value] = edit.cast(value, "float32")
        wide[node.result] = edit.copy(node, [value and wide.get(value, value) for value in node.inputs])
        if node is pattern[-1] or node.result.leaves_scope or len(node.result.consumers) > 1:
            edit.cast(wide[node.result], "float16", into=node.result)
    return edit
