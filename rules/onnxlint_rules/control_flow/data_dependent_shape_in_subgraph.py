from collections.abc import Iterator

from onnxlint.api import Context, Hit, Node, Rule, Value, shape_operands, trt, warning
from onnxlint_rules._evidence import BUILD_ERROR, NOT_TRIED, TRT_ISSUES
from onnxlint_rules._operators import POINTWISE
from onnxlint_rules.control_flow._scopes import LOOPS, runs_inside, varies_with
from onnxlint_rules.fusion._paths import downstream
from onnxlint_rules.shapes._sources import shape_sources

IN_A_LOOP = warning("build", "reported", trt("10.0"), source=f"{TRT_ISSUES}/4210", caveat="Reported on 10.5.")


class DataDependentShapeInSubgraph(Rule):
    """Inside an If or a loop, a tensor's shape is computed from data or from the iteration.

    ## Why

    TensorRT-RTX computes such shapes only in the main graph. In a loop that rules out `x[i : i + 2]` and
    `torch.arange(i)`, even where the length is always the same. Indexing with `x[i]`, a Gather, builds.

    Classic TensorRT 10.5 failed on `nn.EmbeddingBag`, which TorchScript exports as a Loop that slices its input
    at offsets read from data. With bags of one size, `nn.Embedding` and a sum need no loop.

    ## Builder message

    ```text
    makeScopeNodesContiguous: Assertion newNodeOrder.size() == g.nodes.size() failed.
    Myelin error from unknown graph
    Device to shape host node should not be folded into myelin.
    ```

    If the size is computed before the If or the loop, the builder crashes instead.
    """

    id = "data-dependent-shape-in-subgraph"
    claims = (BUILD_ERROR, IN_A_LOOP, NOT_TRIED)
    help = "Index with a fixed number of positions, as in x[i + torch.arange(2)], or keep the full size and mask."

    def check_graph(self, ctx: Context) -> Iterator[Hit]:
        if ctx.graph.nodes_of("If", *LOOPS):
            for node in ctx.graph.nodes:
                if node.scope.owner and shape_operands(node) and (owner := runs_inside(node, ctx.graph)):
                    yield from _check(node, owner, ctx)


def _check(node: Node, owner: Node, ctx: Context) -> Iterator[Hit]:
    for value in shape_operands(node):
        if loop := next((outer for outer in node.enclosing() if outer in varies_with(value, ctx.graph)), None):
            cause, owner = "changes with each iteration of", loop
        elif value in shape_sources(ctx.graph).from_device and not (owner.op in LOOPS and _becomes_state(node.result)):
            cause = "is computed from data, inside"
        else:
            continue
        like_report = owner.op in LOOPS and value.info.from_data
        message = f"its size '{value.name}' {cause} the {owner.op} '{owner.label}'."
        yield Hit(node, message, None if like_report else (BUILD_ERROR, NOT_TRIED), related=[owner])
        return


def _becomes_state(value: Value) -> bool:
    """A carried value's shape is fixed, which settles the size."""
    _, passed = downstream(value, POINTWISE)
    return all(len(step.operands) == 1 for step in passed) and (passed[-1].result if passed else value).leaves_scope
