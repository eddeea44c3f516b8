from collections.abc import Iterator

from onnxlint.api import Case, Context, Edit, Fix, Hit, Node, Rule
from onnxlint_rules._evidence import AT_PARSE, PARSE_ERROR

STEPS = range(-(2**31), 2**31)
HUGE_STEP = Case("A step doesn't fit in 32 bits", PARSE_ERROR)


class SliceParameters(Rule):
    """A Slice leaves out `axes` without covering every axis, or has a step that doesn't fit in 32 bits.

    ## Why

    With no `axes`, the parser assumes that `starts` has an entry for each axis, where ONNX lets it cover only
    the first few. A step must be a 32-bit number other than 0.

    ## Fix

    Safe. The axes are written out, and a huge step becomes the largest that fits, which also takes one element.
    """

    id = "slice-parameters"
    ops = ("Slice",)
    claims = AT_PARSE
    cases = (HUGE_STEP,)
    builder_messages = ("The shape of input starts misaligns with the shape of input axes.",)
    help = "Give the Slice its `axes` input, and a step no longer than the axis."
    fixable = True

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        starts, rank = node.input(1), node.data.rank
        if starts is None:
            return
        count = starts.info.volume
        if node.input(3) is None and rank is not None and isinstance(count, int) and count < rank:
            fix = Fix("safe", "Write out its axes", lambda: _with_input(node, 3, list(range(count))))
            yield Hit(node, f"it has no axes, and starts for {count} of its input's {rank} axes.", fixes=[fix])
        steps = node.ints("steps", 4) or []
        if 0 in steps:
            yield Hit(node, "it has a step of 0.")
        elif (huge := [step for step in steps if step not in STEPS]) and node.operands[-1].tensor is not None:
            clamped = [max(STEPS[0], min(step, STEPS[-1])) for step in steps]
            fix = Fix("safe", "Shorten its step", lambda: _with_input(node, 4, clamped))
            yield Hit(node, f"its step {huge[0]:,} doesn't fit in 32 bits.", HUGE_STEP, fixes=[fix])


def _with_input(node: Node, position: int, values: list[int]) -> Edit:
    edit = Edit(node)
    constant = edit.constant(values, node.operands[1].dtype or "int64")
    edit.copy(node, [*node.inputs[:position], constant, *node.inputs[position + 1 :]], node.outputs)
    return edit
