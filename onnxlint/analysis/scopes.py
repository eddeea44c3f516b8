"""Where TensorRT puts a node: it goes by what the node depends on, not by the body that it is written in."""

from onnxlint.analysis import kinds, walks
from onnxlint.analysis.cache import per_graph
from onnxlint.model.elements import Node, Value
from onnxlint.model.graph import Graph
from onnxlint.model.liveness import contents_read

_NONE: frozenset[Node] = frozenset()


def is_decided(branching: Node) -> bool:
    """Whether an If's condition is known at build time."""
    return branching.data.is_constant


def varies_with(value: Value, graph: Graph) -> frozenset[Node]:
    """The loops in which a value's contents change from one iteration to the next."""
    return _loop_dependencies(graph).get(value, _NONE)


def runs_inside(node: Node, graph: Graph) -> Node | None:
    """The innermost If or loop that the node stays in, once constant and loop-invariant work is moved out."""
    for owner in node.enclosing():
        if owner.op in kinds.LOOPS:
            if any(owner in varies_with(value, graph) for value in (*node.operands, *node.captures)):
                return owner
        elif not is_decided(owner) and not node.result.is_constant:
            return owner
    return None


def can_end_early(loop: Node) -> bool:
    """Whether the body computes the condition, rather than passing it on or returning true."""
    body, initial = loop.bodies.get("body"), loop.input(1)
    if body is None or not body.outputs or initial is None:
        return False
    condition, first = (walks.origin(value, kinds.SHUFFLES | kinds.CASTS) for value in (body.outputs[0], initial))
    return condition not in (*body.inputs[1:2], first) and not condition.scalar()


@per_graph
def _loop_dependencies(graph: Graph) -> dict[Value, frozenset[Node]]:
    found: dict[Value, frozenset[Node]] = {}

    def visit(nodes: list[Node]) -> None:
        for node in nodes:
            read = (*contents_read(node), *node.captures)
            loops = _NONE.union(*(found[value] for value in read if value in found))
            for body in node.bodies.values():
                found.update(dict.fromkeys(body.inputs, loops | {node}))
                visit(body.nodes)
            if loops:
                found.update(dict.fromkeys(node.results, loops))

    if graph.nodes_of(*kinds.LOOPS):
        visit(graph.main.nodes)
    return found
