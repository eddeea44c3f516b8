from collections.abc import Iterator

from onnxlint.api import Case, Context, Edit, Fix, Hit, Node, Rule, error, trt
from onnxlint_rules._evidence import IMPORTERS, PARSE_ERROR

ND_ISSUE = "https://github.com/onnx/onnx-tensorrt/issues/957"
ELEMENTS_ISSUE = "https://github.com/NVIDIA/TensorRT/issues/3750"
IGNORED = "It is ignored with no error, so updates overwrite each other."
ANY_VALUE = Case(
    'ScatterND with `reduction="none"`', error("parse", "documented", trt("10.0", "10.8"), source=IMPORTERS)
)
CASES = {
    "ScatterND": Case(
        "ScatterND",
        PARSE_ERROR,
        error("result", "reported", trt(last="8.6"), source=ND_ISSUE, caveat=IGNORED),
        error("parse", "reported", trt("10.0"), source=ND_ISSUE),
    ),
    "ScatterElements": Case(
        "ScatterElements",
        PARSE_ERROR,
        error("result", "reported", trt(last="8.6"), source=ELEMENTS_ISSUE, caveat=IGNORED),
    ),
}


class ScatterReduction(Rule):
    """A scatter has a `reduction` that the parser refuses or silently ignores.

    ## Why

    TensorRT 8.6 never reads the attribute, so `scatter_add` and `index_add` **give wrong values with no
    error**. From 10.0 ScatterElements reduces through a plugin, which TensorRT-RTX lacks, and ScatterND is
    refused. From 10.0 to 10.8 ScatterND is refused even for `reduction="none"`, which exporters write.

    ## Fix

    Safe, for `reduction="none"`: the attribute is dropped.
    """

    id = "scatter-reduction"
    ops = ("ScatterElements", "ScatterND")
    cases = (ANY_VALUE, *CASES.values())
    builder_messages = ("Attribute reduction is not supported", "Unsupported reduction type")
    help = (
        "If the indices are unique, gather, combine and scatter without a reduction. If not, write the sum as a "
        "product with F.one_hot(index, n), or use scatter_add on TensorRT 10 or later."
    )
    fixable = True

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        reduction = node.attrs.get("reduction")
        if reduction not in (None, "none"):
            yield Hit(node, f'it has reduction="{reduction}", which TensorRT doesn\'t apply.', CASES[node.op])
        elif reduction and node.op == "ScatterND":
            fix = Fix("safe", "Drop the attribute", lambda: _without_attribute(node))
            message = 'it has reduction="none", and the parser refuses the attribute whatever its value.'
            yield Hit(node, message, ANY_VALUE, "Export at opset 15 or lower, or run --fix.", fixes=[fix])


def _without_attribute(node: Node) -> Edit:
    edit = Edit(node)
    edit.copy(node, outputs=node.outputs, reduction=None)
    return edit
