from collections.abc import Iterator

from onnxlint.api import Context, Hit, Node, Rule, by_definition, error, trt, warning
from onnxlint_rules._evidence import BUILD_ERROR, TRT_ISSUES
from onnxlint_rules.control_flow._scopes import runs_inside
from onnxlint_rules.operators._layout import CLASSIC, OR_DECOMPOSE

REPORT = f"{TRT_ISSUES}/4739"


class AttentionInSubgraph(Rule):
    """An Attention node is inside an If or a Loop.

    ## Why

    The compiler loses the scaled query that the parser adds before the layer. A node in a Loop builds if it
    uses nothing that changes between iterations, and one in an If if the condition is constant.

    ## Builder message

    ```text
    myelinOpSetInput: Called with unknown input tensor or sequence name "(Unnamed Layer* 18) [ElementWise]_output"
    ```

    ## Fix

    Safe. The node is spelled out as the ONNX standard defines it, with MatMul and Softmax.
    """

    id = "attention-in-subgraph"
    ops = ("Attention",)
    claims = (
        BUILD_ERROR,
        error("build", "reported", trt("10.16"), source=REPORT),
        warning("build", "reported", CLASSIC, source=REPORT, caveat="Reported on 10.16."),
    )
    help = f"Compute the attention before the branch, or unroll the loop. {OR_DECOMPOSE}"
    fixable = True

    def check(self, node: Node, ctx: Context) -> Iterator[Hit]:
        if node.op not in ctx.plugins and (owner := runs_inside(node, ctx.graph)):
            yield Hit(
                node,
                f"it is inside the {owner.op} '{owner.label}'.",
                related=[owner],
                fixes=by_definition(node, ctx.graph),
            )
