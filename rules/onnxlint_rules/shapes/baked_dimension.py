from collections.abc import Iterator

from onnxlint.api import Context, Graph, Hit, Node, Rule, carried_over, rtx, sizes, warning
from onnxlint_rules.shapes._free_batch import free_batch


class BakedDimension(Rule):
    """A dimension is declared dynamic, and the model works at only one size of it.

    ## Why

    Tracing turns a size that passes through Python into a constant: a `view(1, -1)`, an `int(x.shape[0])`, an
    anchor grid or a position embedding made for the example. The input still says that the axis is dynamic.
    A build at that one size works; any other is refused, or builds an engine that can't run it.

    This is reported only for a dimension that no shapes were given for. `profile-conflict` checks those.
    """

    id = "baked-dimension"
    fails_any_runtime = True
    claims = (warning("run", "measured", rtx()), carried_over("run"))
    fixable = True
    help = (
        "Take the size from the tensor, as in x.view(x.shape[0], -1), and export again with dynamic_shapes. If one "
        "size is all that you need, pass it with --dim."
    )

    def check_graph(self, ctx: Context) -> Iterator[Hit]:
        graph = ctx.graph
        left_open = sizes.left_open(graph)
        accepted = sizes.accepted(graph) if left_open else None
        if accepted is None:
            return
        by_node: dict[Node, list[sizes.Dimension]] = {}
        for each in left_open:
            if each in accepted.alone and accepted.alone[each].is_narrow and (node := _stops(graph, accepted, each)):
                by_node.setdefault(node, []).append(each)
        for node, baked in by_node.items():
            told = " and ".join(f"{each.name} {accepted.alone[each]}".replace(" only ", " ") for each in baked)
            inputs = ", ".join(dict.fromkeys(each.places[0][0].name for each in baked))
            batches = [each for each in baked if each.kind == "batch"]
            fixes = free_batch(graph, accepted, batches[0]) if batches else []
            yield Hit(node, f"it works only with {told}, which {inputs} declares dynamic.", fixes=fixes)


def _stops(graph: Graph, accepted: sizes.Accepted, dimension: sizes.Dimension) -> Node | None:
    """The node that fails at twice the size, as inference confirms."""
    doubled = accepted.usual | {dimension: 2 * accepted.usual[dimension]}
    if accepted.stopped_by(doubled) is None:
        return None
    return next(iter(sizes.failures(graph, graph.evaluate(sizes.shapes_at(graph, accepted.completed(doubled))))), None)
