from collections.abc import Iterator

from onnxlint.api import Context, Hit, Node, Rule, note, scopes, trt

REPORT = "https://github.com/onnx/onnx-tensorrt/issues/891"


class LoopComputedCondition(Rule):
    """A Loop ends on a condition that its body computes, and may run once too often.

    ## Why

    A report from December 2022 shows one iteration more than in ONNX Runtime. It may be fixed: the parser in
    TensorRT-RTX carries the condition from one iteration to the next, as it should.
    """

    id = "loop-computed-condition"
    ops = ("Loop",)
    claims = (note("result", "reported", trt(), source=REPORT),)
    help = "Compare the engine's outputs with ONNX Runtime's. If they differ, try a fixed number of iterations."

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        if scopes.can_end_early(node):
            yield Hit(node, "its body computes the condition, and such a loop has been seen to run once too often.")
