from collections.abc import Iterator

from onnxlint.api import Case, Context, Hit, Node, Rule, kinds, trt, warning
from onnxlint_rules._evidence import IN_PARSER, OPERATOR_TABLE

#: The newest opset that each run of releases documents. Those in between are held to the next known ceiling.
CEILINGS = ((17, trt(None, "8.6")), (20, trt("10.0", "10.1")), (24, trt("10.2", "11.1")), (25, trt("11.2")))
TOO_NEW = {
    ceiling: Case(f"An opset above {ceiling}", warning("parse", "documented", releases, source=OPERATOR_TABLE))
    for ceiling, releases in CEILINGS
}


class OpsetVersion(Rule):
    """The model's opset is older or newer than the release supports.

    ## Why

    Before opset 7, ONNX broadcast by other rules, and the parser refuses every elementwise operator of such
    a model.

    At the other end the parser has no check. It imports a newer opset by the rules of the newest that it
    knows, and ignores attributes that were added since, so that is a warning. Classic TensorRT documents
    opset 17 for 8.6, 20 for 10.0 and 10.1, 24 for 10.15 and 11.1, and 25 for 11.5. TensorRT-RTX documents no
    ceiling.
    """

    id = "opset-version"
    ops = kinds.ARITHMETIC | {"And", "Equal", "Gemm", "Greater", "Less", "Mean", "Or", "Xor"}
    claims = IN_PARSER
    cases = tuple(TOO_NEW.values())
    builder_messages = ("Pre-opset 7 broadcasting is unsupported in this version of the ONNX parser",)
    help = "Export again with opset_version=17, or upgrade the file with onnx.version_converter."

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        if 0 < node.opset < 7 and (node.op != "Gemm" or node.input(2)):
            yield Hit(node, f"the model has opset {node.opset}, and the parser takes {node.op} only from opset 7.")

    def check_graph(self, ctx: Context) -> Iterator[Hit]:
        opset = ctx.graph.opset
        for ceiling, case in TOO_NEW.items():
            if opset > ceiling:
                message = f"the model has opset {opset}; this release documents none above {ceiling}."
                yield Hit(None, message, case, f"Export with opset_version={ceiling}.")
